"""The audio that shipped weights may be fitted on: CC0 and CC-BY clips of train and validation classes."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewsound.audio import SAMPLE_RATE
from fewsound.common.arrays import Floats
from fewsound.common.errors import silencing_warnings
from fewsound.common.files import cache_folder
from fewsound.corpus import Clip, read_corpus
from fewsound.training.features import Extractor, compute_features

OPEN_LICENCES = ("CC0", "CC-BY")
CORPORA = {"sounds": ("esc50", 5.0), "voices": ("librispeech-speakers", 3.0), "words": ("arabic-speech-commands", 1.0)}


@dataclass(frozen=True)
class Sounds:
    clips: list[Clip]
    samples: list[Floats]


def open_clips(folder: Path) -> list[Clip]:
    with (folder / "manifest.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    # Only ESC-50 has a licence per clip; the other corpora are open as a whole.
    allowed = {folder / row["path"] for row in rows if row.get("source_licence", "CC-BY") in OPEN_LICENCES}
    return [clip for clip in read_corpus(folder) if clip.split in ("train", "validation") and clip.source in allowed]


def load_sounds(clips: list[Clip], seconds: float) -> Sounds:
    """Segments of up to `seconds`, decoded once and kept in the cache for the other scripts."""
    length = round(seconds * SAMPLE_RATE)
    padded = Extractor(
        "samples", SAMPLE_RATE, "float32", lambda a: np.pad(a.samples[:length], (0, max(0, length - len(a.samples))))
    )
    features = compute_features(clips, padded, cache_folder() / "fitting", segment=seconds, channel=None)
    return Sounds(features.clips, [np.asarray(features.inputs[row]) for row in features.rows[:, 0]])


def open_sounds(corpora: Path, kind: str) -> Sounds:
    folder, seconds = CORPORA[kind]
    return load_sounds(open_clips(corpora / folder), seconds)


def first_segments(folder: Path, seconds: float = 5.0) -> Sounds:
    """The start of each open clip of a corpus."""
    clips = open_clips(folder)
    with silencing_warnings():  # many are shorter
        return load_sounds([replace(clip, start=0, end=seconds) for clip in clips], seconds)
