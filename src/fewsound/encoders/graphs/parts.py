"""What the parts of a shipped encoder share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.graphs import Value

# How strongly pooling favours loud frames.
EMPHASIS = {"sounds": 0.75, "voices": 0.4, "words": 0.75}
DEPTHS = {"whisper_mel": 8.0, "builtin_mel": 7.0}
_TO_LOG10 = 1 / np.log(10)
Values = dict[str, Value]


@dataclass(frozen=True)
class Levels:
    """A log10 mel spectrogram (frames, bands) relative to its peak, and the level of that peak."""

    relative: Value
    peak: Value

    @classmethod
    def of(cls, mel: Value, depth: float) -> "Levels":
        peak = mel.reduce("Max")("Max", 1e-30)
        return cls((mel / peak)("Max", 10.0**-depth)("Log") * _TO_LOG10, peak("Log") * _TO_LOG10)

    def _odds(self, emphasis: float) -> Value:
        return (self.relative.reduce("Mean", 1) * emphasis)("Exp")

    def emphasised(self, emphasis: float, stride: int) -> Value:
        """(1, frames / stride) a softmax of loudness, summed over every `stride` frames."""
        odds = in_groups_of_rows(self._odds(emphasis), stride).reshape(1, -1)
        return odds / odds.reduce("Sum")

    def weights(self, kind: str, stride: int = 1) -> Value:
        return self.emphasised(EMPHASIS[kind], stride)

    def log_weight(self, kind: str) -> Value:
        """The log of what that softmax divides by, at the true level."""
        return self._odds(EMPHASIS[kind]).reduce("Sum")("Log") + self.peak * EMPHASIS[kind]


class Part(ABC):
    front_end: str
    kinds: Sequence[str]

    @abstractmethod
    def frames(self, levels: Levels, kind: str) -> Value:
        """(frames, features) at 50 frames a second."""

    @abstractmethod
    def summary(self, levels: Levels) -> Mapping[str, Values]:
        """For each kind, weighted means that can be averaged with those of other windows."""

    @abstractmethod
    def statistics(self, summary: Callable[[str], Value], kind: str) -> Values:
        """Named groups of features, each a row."""


def in_groups_of_rows(values: Value, size: int) -> Value:
    """The sums of every `size` rows, the last perhaps of fewer."""
    if size == 1:
        return values
    padded = values("Pad", [0, size - 1], 0.0, [0])
    return values.graph.op("Sum", *(padded.slice(row, values.length() + row, step=size) for row in range(size)))


def drawn(weights: Value, count: int) -> tuple[Value, Value]:
    """At most `count` frames, at even steps of cumulative weight, and the weights with which they stand for all."""
    reached = weights("CumSum", 1) >= (np.arange(count)[:, None] + 0.5) / count
    rows, _, _, times = weights.graph.many("Unique", 4, reached.float()("ArgMax", axis=1, keepdims=0))
    return rows, times.float().reshape(1, -1) * (1 / count)


def moments(frames: Value, weights: Value) -> Values:
    return {"mean": weights @ frames, "square": weights @ (frames * frames)}


def span_moments(frames: Value, weights: Value, spans: Value) -> tuple[Value, Value]:
    """The mean and the mean square from frames `spans[0]` to `spans[1]`, by running totals. `weights` is a column."""

    def totals(values: Value) -> Value:
        running = values.graph.concat([values, values.slice(0, 1)])("CumSum", 0, exclusive=1)
        return running("Gather", spans("Gather", 1)) - running("Gather", spans("Gather", 0))

    weighted, share = frames * weights, totals(weights)("Reciprocal")
    return totals(weighted) * share, totals(weighted * frames) * share


def deviation(variance: Value) -> Value:
    return variance("Max", 1e-8)("Sqrt")


def spread(variance: Value, kind: str) -> Value:
    """For voices the deviation itself tells more; elsewhere its logarithm does."""
    return deviation(variance) if kind == "voices" else (deviation(variance) + 0.02)("Log")


def mean_and_spread(mean: Value, square: Value, kind: str) -> Values:
    return {"mean": mean, "spread": spread(square - mean * mean, kind)}
