"""The permitted audio as one long spectrogram, and heavily augmented crops of it."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from notes import synthetic_notes
from songs import synthetic_song
from torch import Tensor

from fewsound import load_audio
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.mel import MelFrontEnd
from fewsound.audio.samples import Audio
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write, cache_folder
from fewsound.encoders.networks.pooling import BUILTIN_MEL

CROP_FRAMES = 192
TEACHER_MEL = MelFrontEnd(bands=64, fft_size=400, scale="htk", low_hz=125, high_hz=7500)
# How often each source is drawn.
SHARES = {
    "open-sounds": 0.5,
    "esc50": 0.33,
    "insectset32": 0.02,
    "librispeech-speakers": 0.025,
    "arabic-speech-commands": 0.015,
    "notes": 0.06,
    "songs": 0.03,
}
_ONE_IN = {"librispeech-speakers": 6, "arabic-speech-commands": 3}
_OCTAVES = np.linspace(-1, 1, 97)


def _recordings(corpora: Path, source: str) -> Iterator[Floats]:
    if source == "notes":
        yield from synthetic_notes(1500, 1, seed=3).samples
    elif source == "songs":
        yield from (synthetic_song(np.random.default_rng(seed), 2.5) for seed in range(600))
    else:
        with (corpora / source / "manifest.csv").open(newline="", encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["split"] != "test"]
        rows = [row for row in rows if row.get("source_licence", "CC0") in ("CC0", "CC-BY")]
        for row in rows[:: _ONE_IN.get(source, 1)]:
            yield load_audio(corpora / source / row["path"]).samples


@dataclass(frozen=True)
class Spectrograms:
    magnitudes: Tensor  # (frames, bins), the recordings one after another
    recording: Tensor  # which one each frame is of
    odds: Floats  # the cumulative chance that a crop is centred on each frame

    @classmethod
    def of(cls, corpora: Path) -> "Spectrograms":
        path = cache_folder() / "fitting" / "spectrograms.npz"
        if not path.exists():
            with atomic_write(path) as file:
                np.savez(file, **_compute(corpora))
        stored = np.load(path)
        return cls(torch.from_numpy(stored["magnitudes"]), torch.from_numpy(stored["recording"]), stored["odds"])


def _compute(corpora: Path) -> dict[str, np.ndarray]:
    spectra, odds = [], []
    for source, share in SHARES.items():
        weights = []
        for samples in _recordings(corpora, source):
            for piece in sounding_pieces([Audio(samples, SAMPLE_RATE)]):
                magnitudes = BUILTIN_MEL.magnitudes(piece / np.abs(piece).max())
                loudness = np.sqrt(magnitudes.sum(axis=1, dtype=float))
                spectra.append(magnitudes.astype(np.float16))
                # Long recordings repeat themselves, so they count by the root of their length.
                weights.append(loudness / loudness.sum() * np.sqrt(len(loudness)))
        total = sum(weight.sum() for weight in weights)
        odds += [weight * share / total for weight in weights]
    order = np.random.default_rng(0).permutation(len(spectra))
    return {
        "magnitudes": np.concatenate([spectra[number] for number in order]),
        "recording": np.repeat(order, [len(spectra[number]) for number in order]),
        "odds": np.concatenate([odds[number] for number in order]).cumsum(),
    }


def _shifted_filters(octaves: float) -> Floats:
    """The student's and the teacher's filters, hearing a spectrum that is moved up by so many octaves."""
    bins = np.arange(len(BUILTIN_MEL.filters))
    factor = 2**octaves
    width = max(1, 1 / factor)
    moving = np.maximum(0, 1 - np.abs(bins[:, None] - bins / factor) / width) / width
    return (moving @ np.hstack([BUILTIN_MEL.filters, TEACHER_MEL.filters])).astype(np.float32)


class Crops:
    """Gives mel magnitudes as (crops, frames, 2 × 64): the student's bands, then the teacher's."""

    def __init__(self, spectrograms: Spectrograms) -> None:
        self._source = spectrograms
        self._filters = torch.from_numpy(np.stack([_shifted_filters(octaves) for octaves in _OCTAVES]))
        hiss = np.random.default_rng(0).standard_normal(200 * SAMPLE_RATE, np.float32)
        self._hiss = torch.from_numpy(BUILTIN_MEL.magnitudes(hiss)) @ self._filters[len(_OCTAVES) // 2]
        pitch = np.log1p(np.linspace(0, 8000, len(BUILTIN_MEL.filters)) / 200)
        self._ripples = torch.from_numpy(np.cos(np.arange(1, 9)[:, None] * np.pi * pitch / pitch[-1])).float()

    def __call__(self, count: int, rng: np.random.Generator) -> Tensor:
        mel = _peak_normalised(self._sounds(count, rng))
        second = mel.roll(1, 0) * _gains(rng, count, chance=0.35, lowest=-25, highest=0)
        noise = _peak_normalised(self._noise(count, rng)) * _gains(rng, count, chance=0.3, lowest=-60, highest=-15)
        return _peak_normalised(mel.square_().addcmul_(second, second).addcmul_(noise, noise).sqrt_())

    def _sounds(self, count: int, rng: np.random.Generator) -> Tensor:
        source, column = self._source, (count, 1)
        centres = np.searchsorted(source.odds, rng.random(column) * source.odds[-1])
        offsets = np.arange(CROP_FRAMES) - rng.uniform(0.25, 0.75, column) * CROP_FRAMES
        pace = 2 ** (rng.normal(0, 0.3, column) * (rng.random(column) < 0.8))
        frames = torch.from_numpy((centres + offsets * pace).round().astype(int) % len(source.odds))
        # A short recording runs on into its neighbours, or lies alone in silence, perhaps cut shorter still.
        alone = torch.from_numpy(rng.random(column) < 0.5)
        heard = ~alone | (source.recording[frames] == source.recording[centres])
        reach = np.where(rng.random(column) < 0.08, rng.uniform(3, 50, column), np.inf)
        heard &= torch.from_numpy(np.abs(offsets) < reach)
        octaves = rng.normal(0, 1, count) * rng.choice([0, 0.2, 0.5], count, p=[0.15, 0.5, 0.35])
        filters = self._filters[np.abs(octaves[:, None] - _OCTAVES).argmin(axis=1)]
        filters *= self._equaliser(count, rng, decibels=5)[:, :, None]
        magnitudes = source.magnitudes.index_select(0, frames.flatten()).view(count, CROP_FRAMES, -1)
        return (magnitudes.float() @ filters).mul_(heard[:, :, None])

    def _noise(self, count: int, rng: np.random.Generator) -> Tensor:
        starts = rng.integers(len(self._hiss) - CROP_FRAMES, size=count)
        plain = self._filters[len(_OCTAVES) // 2]
        colour = self._equaliser(count, rng, decibels=10) * 10 ** (0.6 * self._ripples[0])
        hiss = torch.stack([self._hiss[start : start + CROP_FRAMES] for start in starts])
        return hiss.mul_((colour @ plain / plain.sum(0))[:, None])

    def _equaliser(self, count: int, rng: np.random.Generator, decibels: float) -> Tensor:
        orders = np.arange(1, len(self._ripples) + 1)
        amounts = rng.normal(0, decibels, (count, len(orders))) / np.sqrt(orders) * rng.random((count, 1))
        return 10 ** (torch.from_numpy(amounts).float() @ self._ripples / 20)


def _gains(rng: np.random.Generator, count: int, chance: float, lowest: float, highest: float) -> Tensor:
    gains = 10 ** (rng.uniform(lowest, highest, count) / 20) * (rng.random(count) < chance)
    return torch.from_numpy(gains).float()[:, None, None]


def _peak_normalised(mel: Tensor) -> Tensor:
    return mel.div_(mel.amax((1, 2), keepdim=True) + 1e-9)
