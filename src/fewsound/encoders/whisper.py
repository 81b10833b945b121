"""Statistics of Whisper's layers."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.runtime import Network
from fewsound.encoders.backbone import Part
from fewsound.encoders.pooling import Average, Levels, Summary, merge, moments
from fewsound.encoders.spectra import EMPHASIS, WHISPER_DEPTH, Spectra
from fewsound.encoders.whisper_weights import quantised_graph

_PEAK = 1.0  # every clip is brought to this log10 mel power, typical of speech
_WINDOW_FRAMES = 1000  # attention costs the square of this
_SILENCE_AROUND_WORDS = 30  # frames; the later blocks hear a word better when it does not fill their input
TAPS = {
    "whisper-tiny": {"sounds": (0, 1, 2), "voices": (0, 1), "words": (2, 3, 4)},
    "whisper-base": {"sounds": (0, 2, 3), "voices": (0, 1, 2), "words": (3, 4)},
    "whisper-small": {"sounds": (1, 3, 5), "voices": (0, 1, 3), "words": (5, 7)},
}


def whisper_input(levels: Floats) -> Floats:
    return (levels + _PEAK + 4) / 4


class Whisper(Part):
    """One pass, shared by kinds that pad alike: `words` alone, or `sounds` and `voices`."""

    def __init__(self, name: str, kinds: Sequence[str]) -> None:
        super().__init__(kinds)
        self._own_taps = TAPS[name]
        self._taps = sorted({tap for kind in kinds for tap in TAPS[name][kind]})
        self._network = Network(quantised_graph(name, self._taps)) if kinds else None
        self._padding = _SILENCE_AROUND_WORDS if "words" in kinds else 0

    def _states(self, levels: Floats, padding: int) -> dict[str, Floats]:
        assert self._network is not None
        padded = np.pad(levels, ((padding, padding), (0, 0)), constant_values=-WHISPER_DEPTH) if padding else levels
        states = dict(zip(self._taps, self._network(features=whisper_input(padded)), strict=True))
        own = slice(padding // 2, -padding // 2 or None)
        return {kind: np.concatenate([states[tap][own] for tap in self._own_taps[kind]], axis=1) for kind in self.kinds}

    def frames(self, spectra: Spectra, kind: str) -> Floats:
        return self._states(spectra.whisper.relative, 0)[kind]

    def summarise(self, spectra: Spectra) -> Summary:
        summary = merge(self._windows(spectra.whisper))
        assert summary is not None
        return summary

    def _windows(self, levels: Levels) -> Iterator[Summary]:
        for window in np.array_split(levels.relative, -(-len(levels.relative) // _WINDOW_FRAMES)):
            summary = {}
            for kind, frames in self._states(window, self._padding).items():
                weights, log_weight = Levels(window, levels.peak).weights(EMPHASIS[kind], stride=2)
                if kind == "sounds":
                    change = frames[2:] - frames[:-2]
                    summary["whisper change"] = Average(weights[2:] @ np.square(change, out=change), log_weight)
                summary[f"whisper {kind}"] = Average(moments(frames, weights), log_weight)
            yield summary

    def statistics(self, summary: Summary, kind: str) -> dict[str, Floats]:
        groups = self.mean_and_spread(summary[f"whisper {kind}"].values, kind)
        return groups | ({"change": self.spread(summary["whisper change"].values, kind)} if kind == "sounds" else {})
