"""A stretch of samples with its spectrogram, so that one FFT serves the encoder and every view."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from fewsound.audio.mel import MelFrontEnd
from fewsound.audio.samples import SAMPLE_RATE
from fewsound.common.arrays import Floats, namespace

FRAME_RATE = 100
Band = tuple[float, float]  # Hz

FILTER_BLOCK = 4096  # samples are padded to a multiple of this, since FFTs of prime lengths are slow
_SKIRT_OCTAVES = 0.25
_STOP_GAIN = 1e-3  # not 0, since no encoder was trained on empty bands


@cache
def front_end(sample_rate: int) -> MelFrontEnd:
    """Windows of 25 ms every 10 ms. At 16 kHz its magnitudes are those that the shipped encoders take."""
    window = sample_rate // 40
    return MelFrontEnd(
        bands=64,
        fft_size=window,
        scale="htk",
        low_hz=30,
        high_hz=0.475 * sample_rate,
        window_size=window,
        hop=sample_rate // FRAME_RATE,
        sample_rate=sample_rate,
    )


def band_gains(hz: Floats, band: Band) -> Floats:
    """1 inside the band, falling evenly in decibels outside it."""
    xp = namespace(hz)
    octaves_outside = xp.log2(xp.clip(xp.maximum(band[0] / xp.maximum(hz, 1e-3), hz / band[1]), min=1))
    return xp.astype(_STOP_GAIN ** xp.minimum(1, octaves_outside / _SKIRT_OCTAVES), xp.float32)


class Sound:
    """Samples and magnitudes are each worked out on first use, since an encoder needs only one of them."""

    def __init__(self, samples: Callable[[], Floats], magnitudes: Callable[[], Floats], sample_rate: int) -> None:
        self._samples, self._magnitudes, self.sample_rate = samples, magnitudes, sample_rate

    @classmethod
    def of(cls, samples: Floats, sample_rate: int = SAMPLE_RATE) -> "Sound":
        return cls(lambda: samples, lambda: front_end(sample_rate).magnitudes(samples), sample_rate)

    @cached_property
    def samples(self) -> Floats:
        return self._samples()

    @cached_property
    def magnitudes(self) -> Floats:
        """(frames, FFT bins), with frame t centred on sample t × hop."""
        return self._magnitudes()

    def cut(self, start: int, end: int) -> "Sound":
        """From frame to frame."""
        hop = front_end(self.sample_rate).hop
        return Sound(
            lambda: self.samples[start * hop : end * hop], lambda: self.magnitudes[start:end, :], self.sample_rate
        )

    def within(self, band: Band | None) -> "Sound":
        if band is None:
            return self

        def gains(size: int) -> Floats:
            return band_gains(np.fft.rfftfreq(size, 1 / self.sample_rate), band)

        def filtered() -> Floats:
            size = -(-len(self.samples) // FILTER_BLOCK) * FILTER_BLOCK
            return np.fft.irfft(np.fft.rfft(self.samples, size) * gains(size), size)[: len(self.samples)]

        window = front_end(self.sample_rate).fft_size
        return Sound(filtered, lambda: self.magnitudes * gains(window), self.sample_rate)
