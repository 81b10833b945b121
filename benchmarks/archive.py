"""A made-up archive: FLAC files from several sites and days, with a few known events over real backgrounds."""

import csv
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from scenes import background, samples_of, sounding_part

from fewsound import Audio
from fewsound.audio import SAMPLE_RATE, synthetic
from fewsound.audio.encode import encode
from fewsound.common.arrays import Floats
from fewsound.corpus import read_corpus

FILE_SECONDS, SLOT_SECONDS, FILES_AN_HOUR = 600, 10, 6
SITES, EXAMPLES = ("marsh", "ridge", "village"), 5
DECIBELS = (0, 15)  # of an event over the background
OTHER = "other"


class Sounds:
    """ESC-50's classes, and `bird`, a made-up call. No example shares a recording with an event."""

    def __init__(self, corpora: Path, labels: list[str], rng: np.random.Generator) -> None:
        self._rng, clips = rng, read_corpus(corpora / "esc50")
        self.examples: dict[str, list[Floats]] = {"bird": [self.take("bird") for _ in range(EXAMPLES)]}
        self._clips = {OTHER: [clip for clip in clips if clip.label not in labels]}
        for label in (label for label in labels if label != "bird"):
            of_class = [clip for clip in clips if clip.label == label]
            shown = dict(list({clip.group: clip for clip in of_class}.items())[:EXAMPLES])
            self.examples[label] = [samples_of(clip.source) for clip in shown.values()]
            self._clips[label] = [clip for clip in of_class if clip.group not in shown]

    def take(self, label: str) -> Floats:
        if label == "bird":
            return synthetic.take(label, self._rng).samples
        return sounding_part(samples_of(self._clips[label][self._rng.integers(len(self._clips[label]))].source))


def write_archive(folder: Path, corpora: Path, hours: float, per_hour: Mapping[str, float], seed: int) -> None:
    """Writes `archive/`, `examples/CLASS/CLASS/` and `events.csv`. `other` is any sound of another class."""
    rng, labels = np.random.default_rng(seed), [label for label in per_hour if label != OTHER]
    sounds, rows = Sounds(corpora, labels, rng), [("path", "start", "end", "label")]
    for label in labels:
        (folder / "examples" / label / label).mkdir(parents=True)
        for number, samples in enumerate(sounds.examples[label]):
            (folder / "examples" / label / label / f"{number}.wav").write_bytes(encode(Audio(samples)))
    chances = np.array(list(per_hour.values())) * SLOT_SECONDS / 3600
    for number in range(round(hours * FILES_AN_HOUR)):
        turn, site = divmod(number, len(SITES))
        time = datetime(2024, 5, 1, 4) + timedelta(days=turn // 2, hours=turn % 2)
        path = folder / "archive" / SITES[site] / f"{time:%Y%m%d_%H%M%S}.flac"
        mixed = background(corpora, FILE_SECONDS, rng)
        for slot in range(0, FILE_SECONDS, SLOT_SECONDS):
            if label := rng.choice([*per_hour, ""], p=[*chances, 1 - chances.sum()]):
                sound = sounds.take(label)
                start = slot * SAMPLE_RATE + int(
                    rng.integers(SAMPLE_RATE, (SLOT_SECONDS - 1) * SAMPLE_RATE - len(sound))
                )
                under = mixed[start : start + len(sound)]
                under += sound * (under.std() / sound.std() * 10 ** (rng.uniform(*DECIBELS) / 20))
                rows.append((path, start / SAMPLE_RATE, (start + len(sound)) / SAMPLE_RATE, label))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(Audio(mixed / 100), "flac"))
    with (folder / "events.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
