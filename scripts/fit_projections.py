"""Refit the shipped projections: `python scripts/fit_projections.py CORPORA [ENCODER ...]`.

CORPORA holds `esc50`, `librispeech-speakers` and `arabic-speech-commands`, each with a `manifest.csv`.
Only CC0 and CC-BY clips of train and validation classes are read.
"""

import argparse
from dataclasses import astuple
from pathlib import Path

import numpy as np
from notes import synthetic_notes
from open_audio import Sounds, open_sounds
from safetensors.numpy import save

from fewsound import Audio, show_progress
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import add_noise, rerecord
from fewsound.audio.sounding import hop_powers, sounding_pieces
from fewsound.common.arrays import Floats, Ints
from fewsound.common.files import atomic_write
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.encoders import KINDS, SHIPPED
from fewsound.encoders.backbone import Backbone
from fewsound.encoders.base import FRAME_RATE, CosineScale
from fewsound.encoders.pooling import merge
from fewsound.encoders.projected import WEIGHTS
from fewsound.encoders.projection import Projection
from fewsound.heads.fitting import fit_scale
from fewsound.training.features import Features
from fewsound.training.frozen import CROSS_FOLDS, cross_fitted, deal_folds

# These settings were chosen by cross-validation over the train and validation classes.
SHRINKAGE = {"sounds": 2.5, "voices": 1.0, "words": 1.5}
GROUP_WEIGHTS = {
    "sounds": {
        "mean": 0.7,
        "change": 0.7,
        "mel mean": 0.55,
        "mel spread": 0.55,
        "ripples": 0.75,
        "strongest": 0.8,
        "trends": 0.35,
    },
    "voices": {"mel mean": 1.5, "mel spread": 1.5, "shape": 1.5, "products": 0.7},
    "words": {},
}
RERECORDED_ONE_IN = 3
INSTRUMENTS, NOTES_EACH = 100, 8
LIKENESS_CLIPS = 300
FRAME_CLIPS, FRAME_RANK, FRAME_EMPHASIS = 1500, 48, 0.39
# The larger models are fitted on fewer speech segments, to keep this script within minutes.
SPEECH_ONE_IN = {"whisper-base": 2, "whisper-small": 3}


def features_of(backbone: Backbone, kind: str, sounds: list[Floats], *, rerecorded: bool = False) -> Floats:
    def one(number: int) -> Floats:
        samples = rerecord(sounds[number], np.random.default_rng(number)) if rerecorded else sounds[number]
        return backbone.features(merge(map(backbone.summarise, sounding_pieces([Audio(samples)]))), kind)

    return np.stack(list(track(ordered_map(one, range(len(sounds)), worker_count(None)), kind, len(sounds))))


def fit_frames(backbone: Backbone, kind: str, sounds: list[Floats], labels: Ints) -> Projection:
    """For detection, which pools windows of `frames` and mostly hears them over noise."""

    def one(number: int) -> Floats:
        samples, rng = sounds[number % len(sounds)], np.random.default_rng(number)
        samples = samples if number < len(sounds) else add_noise(rerecord(samples, rng), rng, rng.uniform(5, 25))
        frames, powers = backbone.frames(samples), hop_powers(samples, SAMPLE_RATE // FRAME_RATE)
        weights = (powers / powers.max()) ** FRAME_EMPHASIS
        return backbone.span_features(frames[: len(powers)], weights, np.array([0]), np.array([len(powers)]))[0]

    features = np.stack(list(ordered_map(one, range(2 * len(sounds)), worker_count(None))))
    return Projection.standardising(features, SHRINKAGE[kind]).refitted(features, np.tile(labels, 2), FRAME_RANK)


def fit_kind(name: str, kind: str, sounds: Sounds) -> dict[str, np.ndarray]:
    every = SPEECH_ONE_IN.get(name, 1) if kind == "voices" else 1
    backbone, clips, samples = Backbone(name, [kind]), sounds.clips[::every], sounds.samples[::every]
    groups = backbone.groups(backbone.summarise(samples[0]), kind)
    weights = np.concatenate(
        [np.full(len(values), GROUP_WEIGHTS[kind].get(key.partition(":")[2], 1.0)) for key, values in groups.items()]
    )
    clean = features_of(backbone, kind, samples)
    changed = features_of(backbone, kind, samples[::RERECORDED_ONE_IN], rerecorded=True)
    names, labels = np.unique([clip.label for clip in clips], return_inverse=True)
    features, all_labels = np.concatenate([clean, changed]), np.concatenate([labels, labels[::RERECORDED_ONE_IN]])
    standardised_on = len(features)
    if kind == "sounds":
        notes = synthetic_notes(INSTRUMENTS, NOTES_EACH, seed=0)
        features = np.concatenate([features, features_of(backbone, kind, notes.samples)])
        all_labels = np.concatenate([all_labels, len(names) + np.arange(INSTRUMENTS).repeat(NOTES_EACH)])
        standardised_on += len(notes.samples) // 5  # more would pull the centre away from everyday sounds
    projection = Projection.standardising(features[:standardised_on], SHRINKAGE[kind], weights).refitted(
        features, all_labels
    )
    folds = np.full(len(features), CROSS_FOLDS)  # the notes take part in every fit
    folds[all_labels < len(names)] = deal_folds(all_labels[all_labels < len(names)])
    vectors = cross_fitted(projection, features, all_labels, folds)
    real = Features(clips, np.arange(len(clips))[:, None], vectors, folds[: len(clips)])
    scale = np.mean([astuple(fit_scale(own.clips, own.clean())) for own in real.by_fold()], axis=0)
    print(name, kind, CosineScale(*scale.round(3).tolist()), flush=True)
    classes = np.frombuffer(" ".join(names).encode(), np.uint8)
    step = -(-len(samples) // FRAME_CLIPS)
    for_frames = fit_frames(backbone, kind, samples[::step], labels[::step])
    return (
        projection.tensors(kind)
        | for_frames.tensors(f"{kind}.frames")
        | {
            f"{kind}.cosines": scale.astype(np.float32),
            f"{kind}.classes": classes,
        }
    )


def fit_likeness(name: str, projection: Projection, sounds: dict[str, Sounds]) -> dict[str, Floats]:
    """Ridge regression from the `sounds` features to which corpus a clip came from."""
    rng = np.random.default_rng(0)
    chosen = [own.samples[row] for own in sounds.values() for row in rng.permutation(len(own.samples))[:LIKENESS_CLIPS]]
    chosen[: LIKENESS_CLIPS // 5] = synthetic_notes(LIKENESS_CLIPS // 5, 1, seed=0).samples
    # Half the sounds are cut as short as words, so that shortness is not taken for speech.
    for row in range(0, LIKENESS_CLIPS, 2):
        loudest = int(np.abs(chosen[row]).argmax())
        chosen[row] = chosen[row][max(0, loudest - rng.integers(400, 8000)) : loudest + rng.integers(800, 12_000)]
    features = projection.standardise(features_of(Backbone(name, ["sounds"]), "sounds", chosen, rerecorded=True))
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
    sounds = {kind: open_sounds(arguments.corpora, kind) for kind in KINDS}
    for name in arguments.encoders:
        tensors = {key: value for kind in KINDS for key, value in fit_kind(name, kind, sounds[kind]).items()}
        tensors |= fit_likeness(name, Projection.from_tensors(tensors, "sounds"), sounds)
        with atomic_write(WEIGHTS / f"{name}.safetensors") as file:
            file.write(save(tensors))


if __name__ == "__main__":
    with show_progress():
        main()
