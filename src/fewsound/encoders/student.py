"""A small network distilled from whisper-tiny, which ships inside the package."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fewsound.common.arrays import Floats
from fewsound.common.runtime import Network
from fewsound.encoders.backbone import Part
from fewsound.encoders.pooling import Average, Summary, moments
from fewsound.encoders.spectra import BUILTIN_DEPTH, EMPHASIS, Spectra

GRAPH = Path(__file__).with_name("weights") / "student.onnx"


def student_input(levels: Floats) -> Floats:
    """The floor becomes 0, so that the convolutions' padding is silence."""
    return levels * (2 / BUILTIN_DEPTH) + 2


@cache
def _network() -> Network:
    return Network(GRAPH.read_bytes())


class Student(Part):
    def __init__(self, kinds: Sequence[str]) -> None:
        super().__init__(kinds)
        self._network = _network() if kinds else None

    def frames(self, spectra: Spectra, kind: str) -> Floats:
        assert self._network is not None
        return self._network(features=student_input(spectra.builtin.relative))[0]

    def summarise(self, spectra: Spectra) -> Summary:
        frames, summary = self.frames(spectra, self.kinds[0]), {}
        for kind in self.kinds:
            weights, log_weight = spectra.builtin.weights(EMPHASIS[kind], stride=2)
            summary[f"student {kind}"] = Average(moments(frames, weights), log_weight)
        return summary

    def statistics(self, summary: Summary, kind: str) -> dict[str, Floats]:
        return self.mean_and_spread(summary[f"student {kind}"].values, kind)
