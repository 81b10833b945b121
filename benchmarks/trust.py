"""Unknown sounds, calibration, unlabelled audio and other recorders, on the test classes.

`python benchmarks/trust.py CORPORA [ENCODER ...]`
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import CORPORA, bench_of, print_table

from fewsound import Audio, load_audio
from fewsound.audio.augment import add_noise, microphone, room
from fewsound.audio.probing import read_span
from fewsound.corpus import EpisodeSampler
from fewsound.evaluation.api import Bench
from fewsound.evaluation.episodic import episode_accuracies
from fewsound.evaluation.protocol import Protocol
from fewsound.heads import Bank
from fewsound.heads.rejection import DEFAULT_THRESHOLD
from fewsound.model.classifier import Asking, Classifier

OPEN_SETS = ((5, 5), (5, 1), (1, 5))
POOL, POOL_EPISODES = 50, 300
CHANGES = {
    "unchanged": lambda samples, rng: samples,
    "another microphone": microphone,
    "a room": room,
    "noise 10 dB down": lambda samples, rng: add_noise(samples, rng, 10),
    "8 kHz": lambda samples, rng: load_audio(load_audio(Audio(samples), 8000)).samples,
}


def open_set_cells(bench: Bench) -> tuple[list[str], list[str]]:
    results = [bench.of_episodes(Protocol(way, shot, unknown=5), DEFAULT_THRESHOLD) for way, shot in OPEN_SETS]
    shares = ["{accepted:.0f} / {rejected:.0f} ({auroc:.3f})".format(**result.open_set) for result in results]
    return shares, [f"{result.ece:.3f} / {result.open_set['ece']:.3f}" for result in results[1::-1]]


def noise_rejected(bench: Bench) -> str:
    """White noise and hum of other lengths and strengths than the stock ones, against 100 models."""
    rng, time = np.random.default_rng(1), np.arange(56_000) / 16_000
    hums = [sum(np.sin(2 * np.pi * hz * n * time + n) / n**1.5 for n in range(1, 7)) for hz in (50, 60)]
    noises = [
        rng.normal(0, 0.1, 48_000),
        rng.uniform(-0.5, 0.5, 80_000),
        *(0.2 * hum + rng.normal(0, 1e-4, len(time)) for hum in hums),
    ]
    vectors, labels = bench.encoder.embed([Audio(noise) for noise in noises]), list(np.arange(5).repeat(5).astype(str))
    answers = [
        Classifier(bench.encoder, bench.head, bench.corpus.vectors[own.ravel()], labels, labels, None).predict(
            [None] * 4, vectors, Asking()
        )
        for own in EpisodeSampler(bench.corpus.clips, 5, 5).sample(100, rng).supports
    ]
    return f"{100 * np.mean([p.status == 'unknown' for own in answers for p in own]):.0f}"


def pool_gains(bench: Bench) -> list[str]:
    """The change in 1-shot accuracy. A pool never holds the episode's supports or queries."""
    vectors, labels, rng = (
        bench.corpus.vectors,
        np.array([clip.label for clip in bench.corpus.clips]),
        np.random.default_rng(0),
    )
    episodes, names, gains = EpisodeSampler(bench.corpus.clips, 5, 1, 8).sample(POOL_EPISODES, rng), list("01234"), []
    for supports, queries in zip(episodes.supports[:, :, 0], episodes.queries, strict=True):
        free = rng.permutation(np.setdiff1d(np.arange(len(labels)), [*supports, *queries.ravel()]))
        own, other = free[np.isin(labels[free], labels[supports])], free[~np.isin(labels[free], labels[supports])]
        lopsided = own[np.argsort(labels[own] != labels[supports[0]], kind="stable")]
        pools = [own[:0], own[:POOL], np.r_[own[: POOL // 5], other[: 4 * POOL // 5]], lopsided[: 3 * POOL // 5]]
        models = (
            Classifier(bench.encoder, bench.head, vectors[supports], names, names, vectors[pool]) for pool in pools
        )
        right = [
            (model.answers(vectors[queries[queries >= 0]])[1].best[0] == np.nonzero(queries >= 0)[0]).mean()
            for model in models
        ]
        gains.append(np.subtract(right[1:], right[0]))
    return [f"{100 * gain:+.1f}" for gain in np.mean(gains, axis=0)]


def across_recorders(bench: Bench) -> list[str]:
    """5-shot accuracy with clean supports and changed queries."""
    clips, rng, cells = bench.corpus.clips[:: 1 + len(bench.corpus.clips) // 450], np.random.default_rng(0), []
    sounds = [load_audio(read_span(clip.source, clip.start or 0, clip.end or 60)).samples for clip in clips]
    episodes, clean = EpisodeSampler(clips, 5, 5).sample(300, rng), None
    shifted = replace(episodes, queries=np.where(episodes.real_queries, episodes.queries + len(clips), -1))
    for change in CHANGES.values():
        vectors = bench.encoder.embed([Audio(change(samples, rng)) for samples in sounds])
        clean = vectors if clean is None else clean
        bank = Bank(np.r_[clean, vectors], bench.encoder.scale)
        cells.append(f"{100 * episode_accuracies(shifted, bank, bench.head).mean():.0f}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("encoders", nargs="*", default=["whisper-tiny", "builtin"])
    arguments = parser.parse_args()
    benches = {
        f"`{encoder}`, {name}": bench_of(arguments.corpora, name, encoder)
        for encoder in arguments.encoders
        for name in CORPORA
    }
    cells = {name: open_set_cells(bench) for name, bench in benches.items()}
    print_table(
        [
            "accepted / rejected (AUROC)",
            *(f"{way}-way {shot}-shot" for way, shot in OPEN_SETS),
            "noise and hum rejected",
        ],
        ([name, *cells[name][0], noise_rejected(bench)] for name, bench in benches.items()),
    )
    print_table(["ECE, closed / open", "1-shot", "5-shot"], ([name, *own[1]] for name, own in cells.items()))
    print_table(
        ["pool", "of the classes", "80% other sounds", "mostly one class"],
        ([name, *pool_gains(own)] for name, own in benches.items()),
    )
    print_table(["queries", *CHANGES], ([name, *across_recorders(bench)] for name, bench in benches.items()))


if __name__ == "__main__":
    main()
