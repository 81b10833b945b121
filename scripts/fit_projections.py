"""Refit the shipped projections: `python scripts/fit_projections.py CORPORA [ENCODER.KIND ...]`.

CORPORA holds the open corpora, each with a `manifest.csv`. Only CC0 and CC-BY clips of train and validation classes
are read.
"""

import argparse
from collections import Counter
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

import numpy as np
from material import Source, cropped
from notes import synthetic_notes
from open_audio import Sounds, first_segments, open_sounds
from safetensors.numpy import save

from fewsound import show_progress
from fewsound.audio.augment import rerecord
from fewsound.common.arrays import Floats, Ints
from fewsound.common.files import atomic_write
from fewsound.encoders import KINDS
from fewsound.encoders.base import CosineScale
from fewsound.encoders.parts import WEIGHTS, Part, open_part, part_names
from fewsound.encoders.projection import Projection, leading_directions
from fewsound.heads.fitting import fit_scale
from fewsound.training.features import Features
from fewsound.training.frozen import CROSS_FOLDS, cross_fitted, deal_folds

# These settings were chosen by cross-validation over the train and validation classes.
SHRINKAGE = {"sounds": 5.0, "voices": 2.5, "words": 1.5}
GROUP_WEIGHTS = {
    "sounds": {
        "middle": 1.5,
        "late": 1.5,
        "level": 1.5,
        "deviation": 2.0,
        "roughness": 2.0,
        "course": 2.0,
        "mean": 0.6,
        "spread": 0.6,
    },
    "voices": {"spectrum": 1.5, "shape": 1.5, "ripples": 0.7, "covariance": 0.7, "spread": 0.75},
    "words": {},
}
FRAME_DIMENSIONS = {"sounds": 64, "words": 128}
INSTRUMENTS, NOTES_EACH = 180, 8
# The larger models are fitted on fewer clips, to keep this script within minutes.
ONE_IN = {"whisper-base.sounds": 3, "whisper-base.voices": 2, "whisper-small.sounds": 5, "whisper-small.voices": 3}
FRAME_CLIPS = {"builtin": 600, "whisper-tiny": 300, "whisper-base": 120, "whisper-small": 80}


def families(corpora: Path) -> Source:
    """Takes of one source, such as the notes of a sampled instrument, as a class each."""
    varied = first_segments(corpora / "open-sounds")
    sizes = Counter(clip.group for clip in varied.clips)
    rows = sorted(
        (row for row, c in enumerate(varied.clips) if sizes[c.group] > 1), key=lambda r: varied.clips[r].group
    )
    clips = [replace(varied.clips[row], label=f"family {varied.clips[row].group}") for row in rows]
    return Source("families", Sounds(clips, [varied.samples[row] for row in rows]))


def speakers_of_words(corpora: Path) -> Source:
    """They teach that a voice stays the same from one word to another."""
    words = open_sounds(corpora, "words")
    return Source("words", Sounds([replace(c, label=f"speaker {c.group}") for c in words.clips], words.samples))


@cache
def sources_of(corpora: Path, kind: str, one_in: int) -> list[Source]:
    """The first is the kind's corpus as it stands."""
    clean = Source(kind, open_sounds(corpora, kind)).one_in(one_in)
    sources = [clean, clean.one_in(3).changed(rerecord)]
    if kind == "sounds":
        notes = Source("notes", synthetic_notes(INSTRUMENTS // one_in, NOTES_EACH, seed=0))
        sources += [clean.one_in(3, 1).changed(cropped), notes, families(corpora).first_part(one_in)]
    if kind == "voices":
        sources += [clean.one_in(6, 2).changed(cropped), speakers_of_words(corpora).one_in(3).one_in(one_in)]
    return sources


def cross_validated_scale(projection: Projection, features: Floats, labels: Ints, clean: Source) -> CosineScale:
    """On the clean clips, which come first. Classes of other sources take part in every fit."""
    folds, judged = np.full(len(labels), CROSS_FOLDS), np.isin(labels, labels[: len(clean)])
    folds[judged] = deal_folds(labels[judged])
    vectors = cross_fitted(projection, features, labels, folds)
    held_out = Features(clean.sounds.clips, np.arange(len(clean))[:, None], vectors, folds[: len(clean)])
    return CosineScale(*np.mean([astuple(fit_scale(fold.clips, fold.clean())) for fold in held_out.by_fold()], axis=0))


def standardising(features: Floats, parts: list[Part], kind: str) -> Projection:
    """For sounds a group shares one scale, since many of its channels are nearly always silent."""
    names, sizes = zip(*(group for part in parts for group in part.group_sizes.items()), strict=True)
    weights = np.repeat([GROUP_WEIGHTS[kind].get(name, 1.0) for name in names], sizes)
    projection = Projection.standardising(features, SHRINKAGE[kind], weights)
    if kind != "sounds":
        return projection
    deviations = [np.sqrt(group.mean()) for group in np.split(features.var(axis=0), np.cumsum(sizes)[:-1])]
    return replace(projection, scale=(weights / np.repeat(deviations, sizes)).astype(np.float32))


def fit_vectors(parts: list[Part], kind: str, sources: list[Source]) -> dict[str, np.ndarray]:
    features = np.concatenate([source.features(parts) for source in sources])
    labels = np.unique([label for source in sources for label in source.labels], return_inverse=True)[1]
    projection = standardising(features, parts, kind).refitted(features, labels)
    scale = cross_validated_scale(projection, features, labels, sources[0])
    classes = " ".join(sorted(set(sources[0].labels)))
    return projection.tensors() | {
        "cosines": np.array(astuple(scale), np.float32),
        "classes": np.frombuffer(classes.encode(), np.uint8),
    }


def fit_frames(part: Part, kind: str, corpora: Path, clips: int) -> dict[str, np.ndarray]:
    """Standardises the frames, and keeps their leading components. Words' are standardised on read speech."""
    corpus = "voices" if kind == "words" else kind
    source = Source(corpus, open_sounds(corpora, corpus))
    frames = np.concatenate([frames for _, frames in source.one_in(len(source) // clips).heard(part)])
    mean, deviation = frames.mean(axis=0), frames.std(axis=0)
    deviation += 0.1 * deviation.mean()  # some channels are nearly always silent
    directions = leading_directions((frames - mean) / deviation, FRAME_DIMENSIONS[kind])[1]
    matrix = np.ascontiguousarray(directions.T / deviation[:, None], np.float16)
    return {"frames.matrix": matrix, "frames.offset": -mean @ matrix.astype(np.float32)}


def fit(name: str, corpora: Path) -> None:
    encoder, kind = name.split(".")
    parts = [open_part(part, "cpu") for part in part_names(encoder, kind)]
    tensors = fit_vectors(parts, kind, sources_of(corpora, kind, ONE_IN.get(name, 1)))
    if kind in FRAME_DIMENSIONS:
        tensors |= fit_frames(parts[-1], kind, corpora, FRAME_CLIPS[encoder])
    print(name, len(tensors["mean"]), CosineScale(*tensors["cosines"].astype(float).round(3).tolist()), flush=True)
    with atomic_write(WEIGHTS / f"{name}.safetensors") as file:
        file.write(save(tensors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    every = [f"{encoder}.{kind}" for encoder in FRAME_CLIPS for kind in KINDS]
    parser.add_argument("names", nargs="*", default=every)
    arguments = parser.parse_args()
    for name in arguments.names:
        fit(name, arguments.corpora)


if __name__ == "__main__":
    with show_progress():
        main()
