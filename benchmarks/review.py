"""What the review queue's answers teach, beside answers chosen at random: `python benchmarks/review.py CORPORA`."""

import numpy as np
from harness import bench_of, parser_of, print_table, space_of

from fewsound.evaluation.api import Bench
from fewsound.evaluation.metrics import mean_interval
from fewsound.heads.asking import Neighbourhoods

ANSWERS, SHOWN = 20, (0, 1, 2, 5, 10, 15, 20)


def curve(bench: Bench, seed: int, by_queue: bool) -> list[float]:
    """Accuracy on clips of other recordings than those in the folder, after each number of answers."""
    views, clips, rng = bench.heard.bank().queries, bench.corpus.clips, np.random.default_rng(seed)
    labels = np.unique([clip.label for clip in clips], return_inverse=True)[1]
    groups = np.unique([clip.group for clip in clips], return_inverse=True)[1]
    in_folder = (rng.random(groups.max() + 1) < 0.6)[groups]
    folder, asked = rng.permutation(np.flatnonzero(in_folder)), np.flatnonzero(~in_folder)
    answered = list(np.unique(labels[folder], return_index=True)[1])
    near, accuracies = Neighbourhoods(views.direction[folder]), []
    for _ in range(ANSWERS + 1):
        space = space_of(bench, folder[answered], labels[folder[answered]])
        best = space.compare(views[asked]).probabilities[0].argmax(axis=1)
        accuracies.append((space.classes[best] == labels[asked]).mean())
        if by_queue:
            comparison = space.compare(views[folder])
            answers = comparison.answers()
            worth = near.worth(comparison.task.similarity[0].max(axis=1), (answers.known * answers.right)[0])
        else:
            worth = rng.random(len(folder))
        worth[answered] = -1
        answered.append(worth.argmax())
    return accuracies


def main() -> None:
    parser = parser_of(__doc__, ["queue", "random"])
    parser.add_argument("--repeats", type=int, default=60)
    arguments = parser.parse_args()
    bench = bench_of(arguments.corpora, "esc50", "default")

    def row(name: str) -> list[str]:
        curves = np.array([curve(bench, seed, name == "queue") for seed in range(arguments.repeats)])
        return [
            name,
            *(f"{100 * after.mean():.1f} ± {100 * mean_interval(after):.1f}" for after in curves.T[list(SHOWN)]),
        ]

    print_table(["answers", *map(str, SHOWN)], map(row, arguments.sections))


if __name__ == "__main__":
    main()
