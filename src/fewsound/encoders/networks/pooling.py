"""Levels, and statistics over time that favour loud frames."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewsound.audio.mel import MelFrontEnd

BUILTIN_MEL = MelFrontEnd(bands=64, fft_size=400, scale="htk", low_hz=30, high_hz=7600)
BUILTIN_DEPTH = 7.0  # decades of power below the peak
# How strongly pooling favours loud frames.
EMPHASIS = {"sounds": 0.75, "voices": 0.4, "words": 0.75}
_TO_DECADES = 1 / math.log(10)

# What a part of an encoder gives: `log_weight`, perhaps `frames`, and named groups of features.
Heard = dict[str, Tensor]


class Levels(NamedTuple):
    """A log10 mel spectrogram (frames, bands) relative to its peak, and the level of that peak."""

    relative: Tensor
    peak: Tensor

    def weights(self, emphasis: float, stride: int = 1) -> Tensor:
        """(1, frames / stride): a softmax of loudness, summed over every `stride` frames."""
        odds = sums_of_rows(self._odds(emphasis), stride).reshape(1, -1)
        return odds / odds.sum()

    def log_weight(self, emphasis: float) -> Tensor:
        """The log of what that softmax divides by, at the true level."""
        return self._odds(emphasis).sum().log() + self.peak * emphasis

    def _odds(self, emphasis: float) -> Tensor:
        return (self.relative.mean(dim=1, keepdim=True) * emphasis).exp()


class PowerLevels(nn.Module):
    """FFT magnitudes to `Levels` of mel power, which reach down `depth` decades."""

    filters: Tensor

    def __init__(self, front_end: MelFrontEnd = BUILTIN_MEL, depth: float = BUILTIN_DEPTH) -> None:
        super().__init__()
        self.depth = depth
        self.register_buffer("filters", torch.from_numpy(front_end.filters), persistent=False)

    def forward(self, magnitudes: Tensor) -> Levels:
        mel = (magnitudes * magnitudes) @ self.filters
        peak = mel.max().clamp(min=1e-30)
        return Levels((mel / peak).clamp(min=10**-self.depth).log() * _TO_DECADES, peak.log() * _TO_DECADES)


def sums_of_rows(rows: Tensor, size: int) -> Tensor:
    """The sums of every `size` rows, the last perhaps of fewer."""
    if size == 1:
        return rows
    groups = (rows.shape[0] + size - 1) // size
    return functional.pad(rows, (0, 0, 0, size - 1))[: groups * size].reshape(groups, size, -1).sum(dim=1)


def pair_means(rows: Tensor) -> Tensor:
    """The mean of every two rows. An odd last row stands alone."""
    return (rows[::2] + torch.cat([rows, rows[-1:]])[1::2]) / 2


def mean_and_deviation(rows: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """`weights` is a row that sums to 1."""
    mean = weights @ rows
    return mean, (weights @ (rows * rows) - mean * mean).clamp(min=1e-8).sqrt()


def mean_and_spread(rows: Tensor, weights: Tensor, kind: str) -> Heard:
    """For voices the deviation itself tells more; elsewhere its logarithm does."""
    mean, deviation = mean_and_deviation(rows, weights)
    return {"mean": mean, "spread": deviation if kind == "voices" else (deviation + 0.02).log()}
