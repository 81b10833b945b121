"""Random changes that leave a sound what it is: rooms, microphones, noise and bandwidth."""

import numpy as np

from fewsound.audio.samples import SAMPLE_RATE
from fewsound.common.arrays import Floats

Rng = np.random.Generator


def _filtered(samples: Floats, hz: Floats, decibels: Floats, rate: int) -> Floats:
    size = -(-len(samples) // 4096) * 4096  # FFTs of prime lengths are slow
    gains = 10 ** (np.interp(np.fft.rfftfreq(size, 1 / rate), hz, decibels) / 20)
    return np.fft.irfft(np.fft.rfft(samples, size) * gains.astype(np.float32), size)[: len(samples)]


def microphone(samples: Floats, rng: Rng, decibels: float = 4.0, rate: int = SAMPLE_RATE) -> Floats:
    """A smooth random frequency response."""
    hz = np.geomspace(60, rate / 2, 8)
    return _filtered(samples, hz, rng.normal(0, decibels, len(hz)), rate)


def band_limit(samples: Floats, rng: Rng, rate: int = SAMPLE_RATE) -> Floats:
    """The loss of the top of the band, as from a low sample rate or a codec."""
    edge = rate / 2 * rng.choice([0.5, 0.69, rng.uniform(0.5, 1), rng.uniform(0.85, 1)])
    return _filtered(samples, np.array([0.92 * edge, edge, 1.1 * edge]), np.array([0.0, -12, -90]), rate)


def add_noise(samples: Floats, rng: Rng, decibels_below: float, rate: int = SAMPLE_RATE) -> Floats:
    """Noise of a random colour, from white to brown."""
    hz = np.geomspace(50, rate / 2, 8)
    slope = -rng.uniform(0, 20) * np.log10(hz / 50) + rng.normal(0, 2, len(hz))
    noise = _filtered(rng.standard_normal(len(samples), np.float32), hz, slope, rate)
    return samples + noise * np.float32(samples.std() / (noise.std() + 1e-12) * 10 ** (-decibels_below / 20))


def room(samples: Floats, rng: Rng, rate: int = SAMPLE_RATE) -> Floats:
    """Reverberation: a direct sound and a tail of decaying noise."""
    length = int(rng.uniform(0.1, 0.7) * rate)
    response = rng.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
    response *= 10 ** (rng.uniform(-15, 0) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = -(-(len(samples) + length) // 4096) * 4096
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size), size)[: len(samples)]


def rerecord(samples: Floats, rng: Rng, rate: int = SAMPLE_RATE) -> Floats:
    """The same sound as another recorder, somewhere else, might have caught it."""
    if rng.random() < 0.3:
        samples = room(samples, rng, rate)
    if rng.random() < 0.5:
        samples = microphone(samples, rng, rate=rate)
    if rng.random() < 0.7:
        samples = add_noise(samples, rng, rng.uniform(10, 45), rate)
    if rng.random() < 0.35:
        samples = band_limit(samples, rng, rate)
    return samples
