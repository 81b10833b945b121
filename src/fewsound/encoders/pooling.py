"""Frames to statistics that can be averaged over the pieces of a long clip."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats


@dataclass(frozen=True)
class Average:
    """A weighted mean, with the log of its total weight."""

    values: Floats
    log_weight: float

    def __add__(self, other: "Average") -> "Average":
        total = float(np.logaddexp(self.log_weight, other.log_weight))
        share = np.exp(other.log_weight - total)
        return Average((1 - share) * self.values + share * other.values, total)


Summary = dict[str, Average]


def merge(summaries: Iterable[Summary]) -> Summary | None:
    merged = None
    for summary in summaries:
        merged = summary if merged is None else {name: merged[name] + part for name, part in summary.items()}
    return merged


@dataclass(frozen=True)
class Levels:
    """A log10 mel spectrogram (frames, bands) relative to its peak, and the level of that peak."""

    relative: Floats
    peak: float

    @classmethod
    def of(cls, mel: Floats, depth: float) -> "Levels":
        peak = max(float(mel.max()), 1e-30)
        return cls(np.log10(np.maximum(mel / peak, 10.0**-depth)), float(np.log10(peak)))

    def weights(self, emphasis: float, stride: int = 1) -> tuple[Floats, float]:
        """A softmax of loudness, summed over every `stride` frames, and the log of what it was divided by."""
        odds = np.exp(emphasis * self.relative.mean(axis=1))
        odds = np.add.reduceat(odds, np.arange(0, len(odds), stride))
        return odds / odds.sum(), float(np.log(odds.sum())) + emphasis * self.peak


def moments(frames: Floats, weights: Floats) -> Floats:
    """The weighted mean of the frames and of their squares, as two rows."""
    return np.stack([weights @ frames, weights @ np.square(frames)])


def mean_and_deviation(average: Average) -> Floats:
    mean, square = average.values
    return np.concatenate([mean, np.sqrt(np.maximum(square - mean * mean, 1e-8))])


def trends(frames: Floats, weights: Floats, count: int) -> Floats:
    """How frames change from the start of the sound to its end: cosine components over cumulative weight."""
    weights = weights**1.5 / (weights**1.5).sum()
    position = np.cumsum(weights) - weights / 2
    basis = np.cos(np.pi * np.arange(1, count + 1, dtype=np.float32)[:, None] * position) * weights
    return (basis @ (frames - weights @ frames)).ravel()
