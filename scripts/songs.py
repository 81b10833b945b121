"""Synthesised songs of made-up birds. The open corpora hold few sounds that are this high and this quick."""

import numpy as np

from fewsound.audio import SAMPLE_RATE
from fewsound.common.arrays import Floats

Rng = np.random.Generator


def _syllable(rng: Rng, centre_hz: float) -> Floats:
    seconds = np.exp(rng.uniform(np.log(0.015), np.log(0.4)))
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE

    def wandering(spread: float) -> Floats:
        knots = rng.integers(2, 7)
        return np.interp(time, np.linspace(0, seconds, knots), rng.normal(0, spread, knots))

    flutter = np.sin(2 * np.pi * rng.uniform(15, 140) * time) * rng.choice([0, rng.random()])
    roughness = rng.standard_normal(len(time)) * rng.choice([0, 0, rng.uniform(0, 0.5)])
    hz = centre_hz * np.exp(wandering(rng.uniform(0.02, 0.35)) + 0.12 * flutter)
    phase = 2 * np.pi * np.cumsum(hz * (1 + roughness)) / SAMPLE_RATE
    numbers = np.arange(1, rng.choice([2, 3, 10]))[:, None]
    partials = np.sin(numbers * phase) * (numbers * hz < 7900) * 10 ** rng.uniform(-1.5, 0, numbers.shape)
    envelope = np.sin(np.pi * time / seconds).clip(min=0) ** rng.uniform(0.3, 2) * np.exp(wandering(0.5))
    return partials.sum(axis=0) * envelope * (1 + 0.7 * flutter)


def synthetic_song(rng: Rng, seconds: float) -> Floats:
    """A few syllables, each repeated, with gaps between."""
    syllables = [_syllable(rng, np.exp(rng.uniform(np.log(600), np.log(6000)))) for _ in range(rng.integers(1, 6))]
    gap, parts = np.exp(rng.uniform(np.log(0.01), np.log(0.3))), list[Floats]()
    while sum(map(len, parts)) < seconds * SAMPLE_RATE:
        silence = int(gap * rng.uniform(0.5, 1.5) * SAMPLE_RATE)
        parts += [np.pad(syllables[rng.integers(len(syllables))], (0, silence))] * rng.integers(1, 5)
    song = np.concatenate(parts)[: int(seconds * SAMPLE_RATE)]
    return (0.5 * song / (np.abs(song).max() + 1e-9)).astype(np.float32)
