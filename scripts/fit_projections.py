"""Refit the shipped projections: `python scripts/fit_projections.py CORPORA [ENCODER ...]`.

CORPORA holds `esc50`, `librispeech-speakers` and `arabic-speech-commands`, each with a `manifest.csv`.
Only CC0 and CC-BY clips of train and validation classes are read.
"""

import argparse
import csv
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from fewsound import Audio, show_progress
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import rerecord
from fewsound.audio.resample import resample
from fewsound.audio.samples import join
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import Floats, softmax
from fewsound.common.files import atomic_write
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.corpus import Clip, EpisodeSampler, read_corpus
from fewsound.corpus.clip_audio import map_files, read_clips, segments
from fewsound.encoders import KINDS
from fewsound.encoders.backbone import Backbone
from fewsound.encoders.catalogue import SHIPPED
from fewsound.encoders.pooling import merge
from fewsound.encoders.projected import PROJECTIONS, joined, make_backbone
from fewsound.encoders.projection import Projection
from fewsound.heads import Bank

OPEN_LICENCES = ("CC0", "CC-BY")
FOLDS = 4
LIKENESS_CLIPS = 400


@dataclass(frozen=True)
class Recipe:
    corpus: str
    shrinkage: float
    segment: float | None = None
    every: int = 1


# These settings were chosen by cross-validation over the train and validation classes.
RECIPES = {
    "sounds": Recipe("esc50", shrinkage=2.5),
    "voices": Recipe("librispeech-speakers", shrinkage=1.0, segment=3.0, every=2),
    "words": Recipe("arabic-speech-commands", shrinkage=1.0),
}
GROUP_WEIGHTS = {
    "sounds": {"attack": 2.0, "ripple trends": 0.35},
    "voices": {"mel": 1.5, "shape": 1.5, "products": 0.6},
    "words": {"attack": 2.0, "shape trends": 1.5},
}


def open_clips(folder: Path) -> list[Clip]:
    with (folder / "manifest.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    # Only ESC-50 has a licence per clip; the other two corpora are CC BY as a whole.
    allowed = {folder / row["path"] for row in rows if row.get("source_licence", "CC-BY") in OPEN_LICENCES}
    return [c for c in read_corpus(folder) if c.split in ("train", "validation") and c.source in allowed]


def load_sounds(folder: Path, recipe: Recipe) -> tuple[list[Clip], list[Floats]]:
    def cut(clip: Clip, blocks: Iterator[Audio]) -> list[tuple[Clip, Floats]]:
        parts = segments(clip, resample(blocks, SAMPLE_RATE), recipe.segment)
        return [(part, join(audio).samples) for part, audio in parts]

    clips = open_clips(folder)[:: recipe.every]
    parts = [part for own in map_files(lambda c: read_clips(cut, c, None), clips, "Reading", None) for part in own]
    return [clip for clip, _ in parts], [samples for _, samples in parts]


def features_of(backbone: Backbone, kind: str, sounds: list[Floats], *, augmented: bool = False) -> Floats:
    def one(samples: Floats) -> Floats:
        if augmented:
            samples = rerecord(samples, np.random.default_rng(zlib.crc32(samples.tobytes())))
        return joined(backbone, merge(map(backbone.summarise, sounding_pieces([Audio(samples)]))), kind)

    return np.stack(list(track(ordered_map(one, sounds, worker_count(None)), kind, len(sounds))), dtype=np.float32)


def fit_sharpness(clips: list[Clip], vectors: Floats, folds: np.ndarray) -> float:
    """The factor on cosines that best predicts the right class, among classes that their projection never saw."""
    cosines, truths = [], []
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds == fold)
        for shot in (1, 5):
            sampler = EpisodeSampler([clips[row] for row in rows], 5, shot, 5, training=True)
            episodes = sampler.sample(200, np.random.default_rng(0))
            task = Bank(vectors[rows]).task(episodes.supports, episodes.queries.reshape(len(episodes), -1))
            cosines.append(task.prototype_similarity[episodes.real_queries.reshape(len(episodes), -1)])
            truths.append(np.nonzero(episodes.real_queries)[1])
    cosine, truth = np.concatenate(cosines), np.concatenate(truths)
    candidates = np.geomspace(3, 100, 60)
    return max(candidates, key=lambda s: np.log(softmax(s * cosine)[np.arange(len(truth)), truth] + 1e-6).mean())


def fit_kind(name: str, kind: str, clips: list[Clip], sounds: list[Floats]) -> dict[str, Floats]:
    backbone = make_backbone(name, [kind])
    groups = backbone.statistics(backbone.summarise(sounds[0]), kind)
    weights = np.concatenate([np.full(len(v), GROUP_WEIGHTS[kind].get(group, 1.0)) for group, v in groups.items()])
    clean, changed = features_of(backbone, kind, sounds), features_of(backbone, kind, sounds, augmented=True)
    labels = np.unique([clip.label for clip in clips], return_inverse=True)[1]

    def fitted(rows: np.ndarray) -> Projection:
        features = np.concatenate([clean[rows], changed[rows]])
        return Projection.fit(features, np.tile(labels[rows], 2), RECIPES[kind].shrinkage, weights)

    folds = np.random.default_rng(0).permutation(labels.max() + 1)[labels] % FOLDS
    cross_fitted = np.empty_like(clean)
    for fold in range(FOLDS):
        cross_fitted[folds == fold] = fitted(folds != fold)(clean[folds == fold])
    sharpness = np.array([fit_sharpness(clips, cross_fitted, folds)], np.float32)
    return fitted(folds >= 0).tensors(kind) | {f"{kind}.sharpness": sharpness}


def fit_likeness(name: str, projection: Projection, sounds: dict[str, list[Floats]]) -> dict[str, Floats]:
    """Ridge regression from the `sounds` features to which corpus a clip came from."""
    backbone, rng = make_backbone(name, ["sounds"]), np.random.default_rng(0)
    chosen = [sounds[kind][i] for kind in KINDS for i in rng.permutation(len(sounds[kind]))[:LIKENESS_CLIPS]]
    features = projection.standardise(features_of(backbone, "sounds", chosen, augmented=True))
    targets = np.eye(len(KINDS), dtype=np.float32).repeat(LIKENESS_CLIPS, axis=0)
    centred = features - features.mean(axis=0)
    weight = centred.T @ np.linalg.solve(centred @ centred.T + np.eye(len(centred)), targets - targets.mean(axis=0))
    bias = targets.mean(axis=0) - features.mean(axis=0) @ weight
    return {"likeness.weight": weight.astype(np.float32), "likeness.bias": bias.astype(np.float32)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("encoders", nargs="*", default=SHIPPED)
    arguments = parser.parse_args()
    loaded = {kind: load_sounds(arguments.corpora / recipe.corpus, recipe) for kind, recipe in RECIPES.items()}
    for name in arguments.encoders:
        tensors = {key: value for kind in KINDS for key, value in fit_kind(name, kind, *loaded[kind]).items()}
        sounds = {kind: samples for kind, (_, samples) in loaded.items()}
        tensors |= fit_likeness(name, Projection.from_tensors(tensors, "sounds"), sounds)
        with atomic_write(PROJECTIONS / f"{name}.safetensors") as file:
            file.write(save(tensors))
        print(name, {kind: round(tensors[f"{kind}.sharpness"].item(), 1) for kind in KINDS}, flush=True)


if __name__ == "__main__":
    with show_progress():
        main()
