"""Refit the shipped projections: `python scripts/fit_projections.py CORPORA [ENCODER.KIND ...]`.

CORPORA holds the open corpora, each with a `manifest.csv`. Only CC0 and CC-BY clips of train and validation classes
are read.
"""

import argparse
from dataclasses import astuple
from pathlib import Path

import numpy as np
from material import Source, cropped
from notes import synthetic_notes
from open_audio import open_sounds
from safetensors.numpy import save

from fewsound import show_progress
from fewsound.audio.augment import rerecord
from fewsound.common.arrays import Floats, Ints
from fewsound.common.files import atomic_write
from fewsound.encoders import KINDS
from fewsound.encoders.base import CosineScale
from fewsound.encoders.parts import WEIGHTS, Part, open_part, part_names
from fewsound.encoders.projection import Projection, leading_directions
from fewsound.encoders.whisper_weights import REVISIONS
from fewsound.heads.fitting import fit_scale
from fewsound.training.features import Features
from fewsound.training.frozen import CROSS_FOLDS, cross_fitted, deal_folds

# These settings were chosen by cross-validation over the train and validation classes.
SHRINKAGE = {"sounds": 5.0, "voices": 1.0, "words": 1.5}
GROUP_WEIGHTS = {
    "sounds": {"mean": 0.7, "spread": 0.7},
    "voices": {"spectrum": 1.5, "shape": 1.5, "covariance": 0.7},
    "words": {},
}
RANK = 32
FRAME_CLIPS = {"builtin": 600, "whisper-tiny": 300, "whisper-base": 120, "whisper-small": 80}
FRAME_DIMENSIONS = {"sounds": 64, "words": 128}
# The larger models are fitted on fewer clips, to keep this script within minutes.
ONE_IN = {"whisper-tiny": 9, "whisper-base": 9, "whisper-small": 11}


def sources_of(corpora: Path, encoder: str, kind: str) -> list[Source]:
    """The first is the kind's corpus as it stands."""
    clean = Source(kind, open_sounds(corpora, kind)).one_in(ONE_IN.get(encoder, 1))
    sources = [clean, clean.one_in(3).changed(rerecord)]
    if kind == "sounds" and encoder == "builtin":
        sources += [clean.one_in(3, 1).changed(cropped), Source("notes", synthetic_notes(60, 8, seed=0))]
    return sources


def cross_validated_scale(projection: Projection, features: Floats, labels: Ints, clean: Source) -> CosineScale:
    """On the clean clips, which come first. Classes of other sources take part in every fit."""
    folds, judged = np.full(len(labels), CROSS_FOLDS), np.isin(labels, labels[: len(clean)])
    folds[judged] = deal_folds(labels[judged])
    vectors = cross_fitted(projection, features, labels, folds)
    held_out = Features(clean.sounds.clips, np.arange(len(clean))[:, None], vectors, folds[: len(clean)])
    return CosineScale(*np.mean([astuple(fit_scale(fold.clips, fold.clean())) for fold in held_out.by_fold()], axis=0))


def fit_vectors(parts: list[Part], kind: str, sources: list[Source]) -> dict[str, np.ndarray]:
    groups = [group for part in parts for group in part.group_sizes.items()]
    weights = np.concatenate([np.full(size, GROUP_WEIGHTS[kind].get(name, 1.0)) for name, size in groups])
    features = np.concatenate([source.features(parts) for source in sources])
    labels = np.unique([label for source in sources for label in source.labels], return_inverse=True)[1]
    projection = Projection.standardising(features, SHRINKAGE[kind], weights).refitted(features, labels, RANK)
    scale = cross_validated_scale(projection, features, labels, sources[0])
    classes = " ".join(sorted(set(sources[0].labels)))
    return projection.tensors() | {
        "cosines": np.array(astuple(scale), np.float32),
        "classes": np.frombuffer(classes.encode(), np.uint8),
    }


def fit_frames(part: Part, kind: str, corpora: Path) -> dict[str, np.ndarray]:
    """Standardises the frames, and keeps their leading components. Words' are standardised on read speech."""
    corpus = "voices" if kind == "words" else kind
    source = Source(corpus, open_sounds(corpora, corpus))
    frames = np.concatenate(
        [frames for _, frames in source.one_in(len(source) // FRAME_CLIPS[part.name.partition(".")[0]]).heard(part)]
    )
    mean, deviation = frames.mean(axis=0), frames.std(axis=0)
    deviation += 0.1 * deviation.mean()  # some channels are nearly always silent
    directions = leading_directions((frames - mean) / deviation, FRAME_DIMENSIONS[kind])[1]
    matrix = np.ascontiguousarray(directions.T / deviation[:, None], np.float16)
    return {"frames.matrix": matrix, "frames.offset": -mean @ matrix.astype(np.float32)}


def fit(name: str, corpora: Path) -> None:
    encoder, kind = name.split(".")
    parts = [open_part(part, "cpu") for part in part_names(encoder, kind)]
    tensors = fit_vectors(parts, kind, sources_of(corpora, encoder, kind))
    if kind in FRAME_DIMENSIONS:
        tensors |= fit_frames(parts[-1], kind, corpora)
    print(name, len(tensors["mean"]), CosineScale(*tensors["cosines"].astype(float).round(3).tolist()), flush=True)
    with atomic_write(WEIGHTS / f"{name}.safetensors") as file:
        file.write(save(tensors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    every = [f"{encoder}.{kind}" for encoder in ("builtin", *REVISIONS) for kind in KINDS]
    parser.add_argument("names", nargs="*", default=every)
    arguments = parser.parse_args()
    for name in arguments.names:
        fit(name, arguments.corpora)


if __name__ == "__main__":
    with show_progress():
        main()
