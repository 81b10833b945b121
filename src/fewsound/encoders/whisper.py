"""Statistics of Whisper's early layers."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewsound.audio.mel import MelFrontEnd
from fewsound.common.arrays import Floats
from fewsound.common.runtime import Network
from fewsound.encoders.backbone import Backbone
from fewsound.encoders.pooling import Average, Levels, Summary, mean_and_deviation, merge, moments
from fewsound.encoders.whisper_weights import quantised_graph

FRONT_END = MelFrontEnd(bands=80, fft_size=400, scale="slaney")
_DEPTH = 8.0
_PEAK = 1.0  # every clip is brought to this log10 mel power, typical of speech
_WINDOW_FRAMES = 1000  # attention costs the square of this
_EMPHASIS = {"sounds": 0.75, "voices": 0.4, "words": 0.75}
TAPS = {
    "whisper-tiny": {"sounds": (0, 1, 2), "voices": (0, 1), "words": (3, 4)},
    "whisper-base": {"sounds": (0, 2, 3), "voices": (0, 1, 2), "words": (3, 4)},
    "whisper-small": {"sounds": (1, 3, 5), "voices": (0, 1, 3), "words": (5, 7)},
}


class Whisper(Backbone):
    def __init__(self, name: str, kinds: Sequence[str]) -> None:
        super().__init__(name, kinds)
        self._taps = sorted({tap for kind in kinds for tap in TAPS[name][kind]})
        self._network = Network(quantised_graph(name, self._taps))

    def summarise(self, samples: Floats) -> Summary:
        summary = merge(self._windows(Levels.of(FRONT_END(samples), _DEPTH)))
        assert summary is not None
        return summary

    def _windows(self, levels: Levels) -> Iterator[Summary]:
        for window in np.array_split(levels.relative, -(-len(levels.relative) // _WINDOW_FRAMES)):
            frames = dict(zip(self._taps, self._network(features=(window + _PEAK + 4) / 4), strict=True))
            summary = {}
            for kind in self.kinds:
                weights, log_weight = Levels(window, levels.peak).weights(_EMPHASIS[kind], stride=2)
                for tap in TAPS[self.name][kind]:
                    summary[f"{kind} {tap}"] = Average(moments(frames[tap], weights), log_weight)
            yield summary

    def statistics(self, summary: Summary, kind: str) -> dict[str, Floats]:
        return {f"tap {tap}": mean_and_deviation(summary[f"{kind} {tap}"]) for tap in TAPS[self.name][kind]}
