"""What tells voices apart, with no learned weights: the spectrum's shape, and how it ripples in time and frequency."""

import numpy as np
import torch
from torch import Tensor, nn

from fewsound.common.arrays import Floats
from fewsound.encoders.networks.pooling import BUILTIN_MEL, EMPHASIS, Heard, PowerLevels, mean_and_deviation

BANDS = BUILTIN_MEL.bands
RATES_HZ = (0, 2, 4, 8, 16, 30)
SCALES = (0, 0.04, 0.08, 0.17, 0.33)  # cycles per band
REACH, STRIDE = 30, 4  # frames on either side of a filter's centre, and between centres
POSITIONS, ZONES = 16, 8  # filter centres along frequency, averaged in pairs
_ROOT_STEPS, _LOG_TERMS = (19, 12, 8, 6), 14


def _gabor(offsets: Floats, cycles: float, width: float) -> np.ndarray:
    """Complex Gabor filters along axis 0, of zero mean unless `cycles` is 0."""
    envelope = np.exp(-0.5 * (offsets / width) ** 2)
    envelope /= envelope.sum(axis=0)
    wave = envelope * np.exp(2j * np.pi * cycles * offsets)
    return wave - envelope * wave.sum(axis=0) if cycles else wave


def time_filters() -> np.ndarray:
    """(rates, frames). A negative rate follows sweeps in the other direction."""
    offsets = np.arange(-REACH, REACH + 1.0)
    rates = [*RATES_HZ, *(-rate for rate in RATES_HZ[1:])]
    return np.stack([_gabor(offsets, rate / 100, 30 / abs(rate) if rate else 2.5) for rate in rates])


def frequency_filters() -> np.ndarray:
    """(bands, scales, positions)."""
    offsets = np.arange(BANDS)[:, None] - ((np.arange(POSITIONS) + 0.5) * BANDS / POSITIONS - 0.5)
    return np.stack([_gabor(offsets, s, min(0.45 / s, BANDS / 8) if s else BANDS / 24) for s in SCALES], axis=1)


def _distinct_filters() -> Tensor:
    """The places, among rates × scales, of all but the plain average and repeats: scale 0 has no direction."""
    distinct = np.ones((2 * len(RATES_HZ) - 1, len(SCALES)), bool)
    distinct[0, 0] = False
    distinct[len(RATES_HZ) :, 0] = False
    return torch.from_numpy(np.flatnonzero(distinct))


def _constant(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32))


def ripples(levels: Tensor) -> Tensor:
    """The magnitude of every filter in every zone, at every `STRIDE` frames: (steps, rates × scales × zones)."""
    rates, count = len(RATES_HZ), torch.as_tensor(levels.shape[0])
    # Each filter's frames, mirrored at the ends as often as a very short clip needs.
    frames = torch.arange(0, levels.shape[0], STRIDE)[:, None] + torch.arange(-REACH, REACH + 1)
    last = (count - 1).clamp(min=1)
    windows = levels[torch.minimum(last - (frames.abs() % (2 * last) - last).abs(), count - 1)]
    # Both directions of a rate share its cosine and sine parts, so the products stay real.
    one_way = time_filters()[:rates]
    in_time = (_constant(np.concatenate([one_way.real, one_way[1:].imag])) @ windows).transpose(0, 1)
    halves = []
    for half in frequency_filters().reshape(BANDS, -1, POSITIONS // ZONES).transpose(2, 0, 1):
        (real, real_cos, real_sin), (imaginary, imaginary_cos, imaginary_sin) = (
            (in_time @ _constant(part)).split([1, rates - 1, rates - 1]) for part in (half.real, half.imag)
        )
        pairs = [
            (real, imaginary),
            (real_cos - imaginary_sin, imaginary_cos + real_sin),
            (real_cos + imaginary_sin, imaginary_cos - real_sin),
        ]
        halves.append([(a * a + b * b).sqrt() for a, b in pairs])
    both = torch.cat([even + odd for even, odd in zip(*halves, strict=True)])
    return both.transpose(0, 1).flatten(1) * 0.5


def log_matrix(matrix: Tensor, size: int) -> Tensor:
    """Of a positive definite matrix. ONNX has no eigenvalues, so: square roots by Newton and Schulz, then a series."""
    identity, length = _constant(np.eye(size)), (matrix * matrix).sum().sqrt()
    root, three_halves = matrix / length, 1.5 * identity
    for steps in _ROOT_STEPS:
        inverse = identity
        for _ in range(steps):
            correction = torch.addmm(three_halves, inverse, root, alpha=-0.5)
            root, inverse = root @ correction, correction @ inverse
    distance = identity - root
    series = distance / _LOG_TERMS
    for term in range(_LOG_TERMS - 1, 0, -1):
        series = torch.addmm(distance, distance, series, beta=1 / term)
    return length.log() * identity - series * 2.0 ** len(_ROOT_STEPS)


def _band_covariance(shape: Tensor, weights: Tensor) -> Tensor:
    """The upper triangle of the logarithm of the covariance between pairs of bands."""
    size = BANDS // 2
    paired = shape @ _constant(np.eye(size).repeat(2, axis=0) / 2)
    centred = paired - weights @ paired
    covariance = (centred.transpose(0, 1) * weights) @ centred + _constant(0.01 * np.eye(size))
    return log_matrix(covariance, size).flatten()[torch.from_numpy(np.flatnonzero(np.triu(np.ones(size))))]


class VoiceStatistics(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels = PowerLevels()

    def forward(self, magnitudes: Tensor) -> Heard:
        levels, emphasis = self.levels(magnitudes), EMPHASIS["voices"]
        mel, weights = levels.relative, levels.weights(emphasis)
        shape = mel - mel.mean(dim=1, keepdim=True)
        rippling = torch.cat(mean_and_deviation(ripples(mel), levels.weights(emphasis, STRIDE)))
        return {
            "log_weight": levels.log_weight(emphasis),
            "spectrum": torch.cat(mean_and_deviation(mel, weights)),
            "ripples": (rippling.reshape(2, -1, ZONES)[:, _distinct_filters()] + 0.05).log(),
            "shape": torch.cat(mean_and_deviation(shape, weights)),
            "covariance": _band_covariance(shape, weights),
        }
