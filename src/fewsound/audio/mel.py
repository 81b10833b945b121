"""The one mel front end, with settings per network."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewsound.common.arrays import Floats

_SLANEY_KNEE_HZ, _SLANEY_KNEE_MEL, _SLANEY_LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


@dataclass(frozen=True)
class MelFrontEnd:
    """`scale` is Slaney's (triangles linear in Hz, of equal area) or HTK's (linear in mel, of height 1)."""

    bands: int
    fft_size: int
    scale: Literal["slaney", "htk"]
    low_hz: float = 0.0
    high_hz: float = 8000.0
    power: bool = True
    centred: bool = True
    window_size: int = 400
    hop: int = 160
    sample_rate: int = 16_000

    def __call__(self, samples: Floats) -> Floats:
        """Mel power or magnitude, as (frames, bands)."""
        spectrum = self.magnitudes(samples)
        return (np.square(spectrum, out=spectrum) if self.power else spectrum) @ self.filters

    def magnitudes(self, samples: Floats) -> Floats:
        """(frames, FFT bins). Centred, there is one frame per whole hop."""
        if self.centred:
            count = max(1, len(samples) // self.hop)
            samples = np.pad(samples, self.window_size // 2, mode="reflect")
        else:
            samples = np.pad(samples, (0, max(0, self.window_size - len(samples))))
            count = 1 + (len(samples) - self.window_size) // self.hop
        frames = as_strided(samples, (count, self.window_size), (self.hop * samples.itemsize, samples.itemsize))
        # NumPy transforms several frames at once only if they need no padding, and stays in single
        # precision only with a norm, which the window undoes.
        windowed = (np.zeros if self.fft_size > self.window_size else np.empty)((count, self.fft_size), np.float32)
        np.multiply(frames, self._window, out=windowed[:, : self.window_size])
        return np.abs(np.fft.rfft(windowed, norm="forward"))

    @cached_property
    def _window(self) -> Floats:
        return (np.hanning(self.window_size + 1)[:-1] * self.fft_size).astype(np.float32)

    @cached_property
    def filters(self) -> Floats:
        """The triangular weights, as (FFT bins, bands)."""
        bins = np.fft.rfftfreq(self.fft_size, 1 / self.sample_rate)
        if self.scale == "htk":
            edges: Floats = np.linspace(np.log1p(self.low_hz / 700), np.log1p(self.high_hz / 700), self.bands + 2)
            bins = np.log1p(bins / 700)
        else:
            low, high = _slaney_mel(np.array([self.low_hz, self.high_hz]))
            edges = _slaney_hz(np.linspace(low, high, self.bands + 2))
        lower, centre, upper = edges[:-2], edges[1:-1], edges[2:]
        rising, falling = (
            (bins[:, None] - lower) / (centre - lower),
            (upper - bins[:, None]) / (upper - centre),
        )
        weights = np.maximum(0, np.minimum(rising, falling))
        return (weights * 2 / (upper - lower) if self.scale == "slaney" else weights).astype(np.float32)


def _slaney_mel(hz: Floats) -> Floats:
    above = np.log(np.maximum(hz, _SLANEY_KNEE_HZ) / _SLANEY_KNEE_HZ) / _SLANEY_LOG_STEP
    return np.minimum(hz, _SLANEY_KNEE_HZ) * _SLANEY_KNEE_MEL / _SLANEY_KNEE_HZ + above


def _slaney_hz(mel: Floats) -> Floats:
    below = np.minimum(mel, _SLANEY_KNEE_MEL) * _SLANEY_KNEE_HZ / _SLANEY_KNEE_MEL
    return below * np.exp(np.maximum(mel - _SLANEY_KNEE_MEL, 0) * _SLANEY_LOG_STEP)
