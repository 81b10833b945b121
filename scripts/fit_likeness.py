"""Refit what tells speech from other sounds, to choose the kind: `python scripts/fit_likeness.py CORPORA`."""

import argparse
from pathlib import Path

import numpy as np
from material import Source, cropped
from notes import synthetic_notes
from open_audio import Sounds, first_segments, open_sounds
from safetensors.numpy import save
from sklearn.linear_model import LogisticRegression
from songs import synthetic_song

from fewsound import Audio, load_audio, show_progress
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import add_noise, rerecord
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write
from fewsound.corpus import Clip
from fewsound.encoders.all_kinds import LIKENESS, LIKENESS_KINDS
from fewsound.encoders.parts import open_part

MAY_HOLD_SPEECH = ("human", "crowd", "ambience")  # labels of open-sounds
STRENGTH = 0.003  # the inverse of the penalty on the weights


def elsewhere(samples: Floats, rng: np.random.Generator) -> Floats:
    """At another pitch and through another recorder, often with the quiet of a room before and after."""
    samples = load_audio(Audio(samples, 400 * round(40 * np.exp(rng.normal(0.03, 0.12))))).samples
    if rng.random() < 0.5:
        samples = add_noise(np.pad(samples, rng.integers(0, 3 * SAMPLE_RATE // 2, 2)), rng, rng.uniform(10, 45))
    return rerecord(samples, rng)


def cropped_elsewhere(samples: Floats, rng: np.random.Generator) -> Floats:
    return elsewhere(cropped(samples, rng), rng)


def other_sounds(corpora: Path) -> list[Source]:
    varied = first_segments(corpora / "open-sounds")
    rows = [row for row, clip in enumerate(varied.clips) if clip.label not in MAY_HOLD_SPEECH]
    varied = Sounds([varied.clips[row] for row in rows], [varied.samples[row] for row in rows])
    songs = [synthetic_song(np.random.default_rng(seed), 2.5) for seed in range(100)]
    everyday, speechless = Source("sounds", open_sounds(corpora, "sounds")), Source("speechless", varied)
    return [
        everyday,
        everyday.one_in(2).changed(cropped_elsewhere),
        speechless.one_in(3),
        speechless.one_in(3, 1).changed(cropped_elsewhere),
        Source("single notes", synthetic_notes(200, 1, seed=0)),
        Source("songs", Sounds([Clip(Path("song"), "song")] * len(songs), songs)).changed(cropped),
    ]


def log_odds_layer(negatives: list[Floats], positives: list[Floats]) -> Floats:
    """Weights, then the bias."""
    features = np.concatenate([*negatives, *positives])
    truth = np.arange(len(features)) >= sum(map(len, negatives))
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-3
    fitted = LogisticRegression(C=STRENGTH, class_weight="balanced", max_iter=300)
    fitted.fit((features - mean) / deviation, truth)
    weights = fitted.coef_[0] / deviation
    return np.append(weights, fitted.intercept_[0] - mean @ weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpora = parser.parse_args().corpora
    read, words = (Source(kind, open_sounds(corpora, kind)) for kind in ("voices", "words"))
    running = [read.one_in(12), read.one_in(8, 1).changed(elsewhere)]
    short = [words.one_in(7), words.one_in(3, 1).changed(elsewhere), read.one_in(4, 2).changed(cropped_elsewhere)]
    parts = [open_part(f"builtin.{kind}", "cpu") for kind in LIKENESS_KINDS]
    no_speech, long_speech, short_speech = (
        [source.features(parts) for source in sources] for sources in (other_sounds(corpora), running, short)
    )
    layers = [log_odds_layer(no_speech, long_speech + short_speech), log_odds_layer(long_speech, short_speech)]
    with atomic_write(LIKENESS) as file:
        file.write(save({"layer": np.stack(layers, axis=1, dtype=np.float32)}))


if __name__ == "__main__":
    with show_progress():
        main()
