"""A small network distilled from whisper-tiny, which ships inside the package."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fewsound.common.graphs import Value
from fewsound.encoders.graphs.parts import DEPTHS, Levels, Part, Values, mean_and_spread, moments

GRAPH = Path(__file__).parents[1] / "weights" / "student.onnx"


class Student(Part):
    front_end = "builtin_mel"

    def __init__(self, kinds: Sequence[str]) -> None:
        self.kinds = kinds

    def input(self, levels: Levels) -> Value:
        """The floor becomes 0, so that the convolutions' padding is silence."""
        return levels.relative * (2 / DEPTHS[self.front_end]) + 2.0

    def frames(self, levels: Levels, kind: str) -> Value:
        """The network steps 40 ms and gives two frames a step, so it may give one too many."""
        frames = levels.relative.graph.inline(GRAPH.read_bytes(), self.input(levels))
        return frames.slice(0, (levels.relative.length() + 1) / 2)

    def summary(self, levels: Levels) -> Mapping[str, Values]:
        frames = self.frames(levels, self.kinds[0])
        return {kind: moments(frames, levels.weights(kind, stride=2)) for kind in self.kinds}

    def statistics(self, summary: Callable[[str], Value], kind: str) -> Values:
        return mean_and_spread(summary("mean"), summary("square"), kind)
