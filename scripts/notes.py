"""Synthesised notes on made-up instruments. They teach a projection that one source plays many pitches."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from open_audio import Sounds

from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import add_noise, room
from fewsound.common.arrays import Floats
from fewsound.corpus import Clip

Rng = np.random.Generator
PARTIALS = 24


@dataclass(frozen=True)
class Instrument:
    centre_hz: float
    slope: float
    even_gain: float
    body: Floats  # decibels, over the frequencies of the partials
    attack: float
    decay: float  # per second; 0 for a note that is held
    vibrato: float
    breath: float
    stretch: float

    @classmethod
    def random(cls, rng: Rng) -> "Instrument":
        struck = rng.random() < 0.4
        return cls(
            centre_hz=np.exp(rng.uniform(np.log(70), np.log(800))),
            slope=rng.uniform(0.6, 2.4),
            even_gain=rng.choice([1, 1, 1, 0.15]),
            body=rng.normal(0, 5, 10),
            attack=rng.uniform(0.002, 0.01) if struck else rng.uniform(0.02, 0.25),
            decay=rng.uniform(1, 7) * struck,
            vibrato=rng.choice([0, rng.uniform(0.002, 0.012)]) * (not struck),
            breath=rng.uniform(25, 60),
            stretch=rng.choice([0, rng.uniform(0, 0.002)]) * struck,
        )

    def play(self, rng: Rng) -> Floats:
        time = np.arange(int(rng.uniform(0.5, 3) * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
        numbers = np.arange(1, PARTIALS + 1)
        hz = self.centre_hz * 2 ** rng.uniform(-1.1, 1.1) * numbers * (1 + self.stretch * numbers**2)
        decibels = np.interp(np.log(hz), np.linspace(np.log(50), np.log(8000), 10), self.body) + rng.normal(
            0, 3, PARTIALS
        )
        gains = (
            10 ** (decibels / 20)
            * np.where(numbers % 2, 1, self.even_gain)
            / numbers ** (self.slope + rng.normal(0, 0.3))
        )
        warped = time + self.vibrato * rng.uniform(0, 1.5) / 35 * np.sin(rng.uniform(30, 40) * time)
        fading = np.exp(-self.decay * rng.uniform(0.6, 1.6) * np.sqrt(numbers, dtype=np.float32)[:, None] * time)
        tone = (gains * (hz < 7800)).astype(np.float32) @ (
            np.sin((2 * np.pi * hz[:, None] * warped).astype(np.float32)) * fading
        )
        envelope = np.minimum(1, np.minimum(time / self.attack, (time[-1] - time) / 0.08))
        note = add_noise(tone, rng, self.breath + 20 * bool(self.decay)) * envelope
        note = room(np.pad(note, (0, SAMPLE_RATE // 4)), rng) if rng.random() < 0.5 else note
        return (0.5 * note / np.abs(note).max()).astype(np.float32)


def synthetic_notes(instruments: int, takes: int, seed: int, centre_hz: float | None = None) -> Sounds:
    rng, clips, samples = np.random.default_rng(seed), [], []
    for number in range(instruments):
        instrument = Instrument.random(rng)
        instrument = replace(instrument, centre_hz=centre_hz or instrument.centre_hz)
        clips += [Clip(Path(f"note-{number}-{take}"), f"synthetic-{number}") for take in range(takes)]
        samples += [instrument.play(rng) for _ in range(takes)]
    return Sounds(clips, samples)
