"""Sparse scenes with known events, mixed from a corpus's clips over real backgrounds that change."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fewsound import Audio, load_audio
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.encode import encode, levelled
from fewsound.audio.sounding import hop_powers
from fewsound.common.arrays import Floats
from fewsound.corpus import Clip, read_corpus

BACKGROUNDS = ("rain", "wind", "sea_waves", "crickets", "washing_machine", "train", "crackling_fire")
SLOT_SECONDS = 10  # each holds one event or one distractor, so there are three of each a minute
HOP = SAMPLE_RATE // 100
FADE = SAMPLE_RATE // 2


@cache
def samples_of(path: Path) -> Floats:
    return load_audio(path).samples


@cache
def backgrounds(corpora: Path) -> list[Floats]:
    """ESC-50 clips of steady sounds, none from a test class, without those padded with silence."""
    clips = [samples_of(clip.source) for clip in read_corpus(corpora / "esc50") if clip.label in BACKGROUNDS]
    return [clip / clip.std() for clip in clips if hop_powers(clip, 25 * HOP).min() > 0.02 * clip.var()]


def background(corpora: Path, seconds: int, rng: np.random.Generator) -> Floats:
    """Another recording every 10 to 40 s, up to 6 dB louder or quieter, cross-faded."""
    mixed, start, clips = np.zeros((seconds + 50) * SAMPLE_RATE, np.float32), 0, backgrounds(corpora)
    while start < seconds * SAMPLE_RATE:
        clip, length = clips[rng.integers(len(clips))], int(rng.uniform(10, 40) * SAMPLE_RATE)
        fades = np.sqrt(np.minimum(np.arange(length), np.arange(length)[::-1]).clip(max=FADE) / FADE)
        mixed[start : start + length] += np.resize(np.r_[clip, clip[::-1]], length) * fades * 2 ** rng.uniform(-1, 1)
        start += length - FADE
    return mixed[: seconds * SAMPLE_RATE]


def sounding_part(samples: Floats, margin: int = 0) -> Floats:
    """With `margin` hops on either side."""
    powers = hop_powers(samples, HOP)
    loud = np.flatnonzero(powers > powers.max() / 300)
    return samples[max(0, loud[0] - margin) * HOP : (loud[-1] + 1 + margin) * HOP]


@dataclass(frozen=True)
class Placed:
    start: float
    end: float


def write_scene(
    path: Path,
    corpora: Path,
    clips: Sequence[Clip],
    label: str,
    decibels: tuple[float, float],
    rng: np.random.Generator,
) -> list[Placed]:
    """Each event is from another recording or speaker."""
    by_group = {clips[row].group: clips[row] for row in rng.permutation(len(clips)) if clips[row].label == label}
    events, others = list(by_group.values())[:25], [clip for clip in clips if clip.label != label]
    slots = events + [others[row] for row in rng.choice(len(others), len(events), replace=False)]
    mixed, placed = background(corpora, SLOT_SECONDS * len(slots), rng), []
    for slot, row in enumerate(rng.permutation(len(slots))):
        sound = sounding_part(samples_of(slots[row].source))
        start = slot * SLOT_SECONDS * SAMPLE_RATE + int(
            rng.integers(SAMPLE_RATE, (SLOT_SECONDS - 1) * SAMPLE_RATE - len(sound))
        )
        under = mixed[start : start + len(sound)]
        under += sound * (under.std() / sound.std() * 10 ** (rng.uniform(*decibels) / 20))
        if slots[row].label == label:
            placed.append(Placed(start / SAMPLE_RATE, (start + len(sound)) / SAMPLE_RATE))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(levelled(Audio(mixed))))
    return placed


def write_scenes(
    folder: Path, corpora: Path, clips: Sequence[Clip], labels: Sequence[str], decibels: tuple[float, float]
) -> Path:
    """A detection corpus with one scene for each of the labels, each in a folder of its own."""
    rng, lines = np.random.default_rng(0), ["path,start,end,label"]
    for label in labels:
        placed = write_scene(folder / label / "scene.wav", corpora, clips, label, decibels, rng)
        lines += [f"{label}/scene.wav,{event.start:.3f},{event.end:.3f},{label}" for event in placed]
    (folder / "events.csv").write_text("\n".join(lines) + "\n")
    return folder
