"""Made-up sounds, a new take on every call, for the demo and the tests."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from fewsound.audio.encode import encode
from fewsound.audio.samples import SAMPLE_RATE, Audio
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write

Rng = np.random.Generator


def _tone(hz: Floats, harmonics: int = 1, slope: float = 1.0) -> Floats:
    phase = 2 * np.pi * np.cumsum(hz) / SAMPLE_RATE
    numbers = np.arange(1, harmonics + 1)[:, None]
    return (np.sin(numbers * phase) * (numbers * hz < SAMPLE_RATE / 2) / numbers**slope).sum(axis=0)


def _noise(length: int, centre_hz: float, octaves: float, rng: Rng) -> Floats:
    distance = np.log2(np.fft.rfftfreq(length, 1 / SAMPLE_RATE).clip(1) / centre_hz) / octaves
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * np.exp(-(distance**2)), length)
    return noise / noise.std()


def _bird(time: Floats, rng: Rng) -> Floats:
    cycle = time * rng.uniform(6, 9) % 1
    return (
        _tone(rng.uniform(2800, 3800) + rng.uniform(1500, 2500) * cycle) * np.sin(np.pi * (cycle / 0.6).clip(0, 1)) ** 2
    )


def _bell(time: Floats, rng: Rng) -> Floats:
    partials = rng.uniform(500, 750) * np.array([1, 2.02, 2.76, 4.1, 5.4])[:, None]
    return (np.sin(2 * np.pi * partials * time) * np.exp(-time * partials / rng.uniform(300, 450))).sum(axis=0)


def _engine(time: Floats, rng: Rng) -> Floats:
    hz = rng.uniform(35, 55) * (1 + 0.03 * np.sin(2 * np.pi * rng.uniform(0.5, 2) * time))
    return _tone(hz, 40, 0.8) * (1 + 0.3 * _noise(len(time), 400, 2, rng))


def _knock(time: Floats, rng: Rng) -> Floats:
    since = time % rng.uniform(0.22, 0.34)
    return np.exp(-since * rng.uniform(50, 80)) * _noise(len(time), rng.uniform(300, 500), 1.2, rng)


def _siren(time: Floats, rng: Rng) -> Floats:
    return _tone(rng.uniform(800, 1100) + 300 * np.sin(2 * np.pi * rng.uniform(1.5, 2.5) * time + rng.uniform(0, 6)), 5)


def _steam(time: Floats, rng: Rng) -> Floats:
    return _noise(len(time), rng.uniform(3500, 5500), 1, rng) * np.sin(np.pi * time / time[-1]).clip(0) ** 0.5


SOUNDS: dict[str, Callable[[Floats, Rng], Floats]] = {
    "bell": _bell,
    "bird": _bird,
    "engine": _engine,
    "knock": _knock,
    "siren": _siren,
    "steam": _steam,
}


def take(sound: str, rng: Rng) -> Audio:
    """One or two seconds of a sound, at a random pitch, pace and level, over faint noise."""
    samples = SOUNDS[sound](np.arange(int(rng.uniform(1.2, 2) * SAMPLE_RATE)) / SAMPLE_RATE, rng)
    samples = samples / np.abs(samples).max() + rng.uniform(0.001, 0.004) * _noise(len(samples), 500, 4, rng)
    return Audio(samples * rng.uniform(0.2, 0.8))


def scene(sounds: Sequence[str], rng: Rng) -> tuple[Audio, list[tuple[float, float, str]]]:
    """The sounds in order, a second or two apart, over a low rumble; and each one's start and end."""
    parts, events, position = [], [], 0
    for sound in sounds:
        gap, samples = np.zeros(int(rng.uniform(0.8, 2) * SAMPLE_RATE)), take(sound, rng).samples
        parts += [gap, samples]
        position += len(gap) + len(samples)
        events.append(((position - len(samples)) / SAMPLE_RATE, position / SAMPLE_RATE, sound))
    mixed = np.concatenate([*parts, np.zeros(SAMPLE_RATE)])
    return Audio(mixed + 0.004 * _noise(len(mixed), 300, 4, rng)), events


def write_demo_sounds(folder: Path, examples: int = 5, recordings: int = 2) -> dict[Path, str]:
    """Write `examples/<sound>/` and `recordings/`, and return what each recording is."""
    rng = np.random.default_rng(0)
    truth = {folder / "recordings" / f"{s}-{n}.wav": s for s in SOUNDS for n in range(1, recordings + 1)}
    enrolled = {folder / "examples" / s / f"{n}.wav": s for s in SOUNDS for n in range(1, examples + 1)}
    for path, sound in (enrolled | truth).items():
        with atomic_write(path, durable=False) as file:
            file.write(encode(take(sound, rng)))
    return truth


def stock_noises() -> list[Audio]:
    """White, pink and brown noise, and mains hum at both frequencies, pure or buzzing, clean or hissing."""
    rng, noises = np.random.default_rng(0), []
    for seconds, slope in ((1, 0), (4, 0), (2, 0.5), (2, 1)):
        hz = np.fft.rfftfreq(seconds * SAMPLE_RATE, 1 / SAMPLE_RATE).clip(20)
        noises.append(np.fft.irfft(np.fft.rfft(rng.standard_normal(seconds * SAMPLE_RATE)) / hz**slope))
    numbers, time = np.arange(1, 25)[:, None], np.arange(SAMPLE_RATE // 10) / SAMPLE_RATE
    for mains, (slope, tenths), hiss in product((50, 60), ((0.8, 30), (1.7, 15)), (0, 0.001, 0.02)):
        harmonics = np.sin(2 * np.pi * mains * numbers * time + rng.uniform(0, 6, numbers.shape)) / numbers**slope
        hums = np.tile(harmonics.cumsum(axis=0)[[0, 2, 6, 23]], tenths)
        noises += list(hums + hiss * rng.standard_normal(hums.shape))
    return [Audio(0.3 * noise / np.abs(noise).max()) for noise in noises]
