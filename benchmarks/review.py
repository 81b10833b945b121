"""What the review queue's answers teach, beside answers chosen at random: `python benchmarks/review.py CORPORA`."""

import sys
from pathlib import Path

import numpy as np
from harness import bench_of, print_table

from fewsound.evaluation.api import Bench
from fewsound.evaluation.metrics import mean_interval
from fewsound.heads.asking import Neighbourhoods
from fewsound.model.classifier import Classifier

ANSWERS, SHOWN, REPEATS = 20, (0, 1, 2, 5, 10, 15, 20), 60


def curve(bench: Bench, seed: int, by_queue: bool) -> list[float]:
    """Accuracy on clips of other recordings than those in the folder, after each number of answers."""
    vectors, clips, rng = bench.corpus.vectors, bench.corpus.clips, np.random.default_rng(seed)
    labels, groups = (
        np.array([clip.label for clip in clips]),
        np.unique([clip.group for clip in clips], return_inverse=True)[1],
    )
    in_folder = (rng.random(groups.max() + 1) < 0.6)[groups]
    folder, asked = rng.permutation(np.flatnonzero(in_folder)), np.flatnonzero(~in_folder)
    answered, near, accuracies = (
        list(np.unique(labels[folder], return_index=True)[1]),
        Neighbourhoods(vectors[folder]),
        [],
    )
    for _ in range(ANSWERS + 1):
        own = folder[answered]
        classifier = Classifier(bench.encoder, bench.head, vectors[own], list(labels[own]), list(labels[own]), None)
        accuracies.append(
            (np.array(classifier.classes)[classifier.answers(vectors[asked])[1].best[0]] == labels[asked]).mean()
        )
        task, answers = classifier.answers(vectors[folder])
        worth = (
            near.worth(task.similarity[0].max(axis=1), (answers.known * answers.right)[0])
            if by_queue
            else rng.random(len(folder))
        )
        worth[answered] = -1
        answered.append(worth.argmax())
    return accuracies


def row(name: str, bench: Bench) -> list[str]:
    curves = np.array([curve(bench, seed, name == "queue") for seed in range(REPEATS)])
    return [
        name,
        *(f"{100 * curves[:, count].mean():.1f} ± {100 * mean_interval(curves[:, count]):.1f}" for count in SHOWN),
    ]


if __name__ == "__main__":
    esc50 = bench_of(Path(sys.argv[1]), "esc50", "whisper-tiny")
    print_table(["answers", *map(str, SHOWN)], [row("queue", esc50), row("random", esc50)])
