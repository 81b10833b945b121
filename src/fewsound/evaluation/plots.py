"""The report's plots. Each takes what `evaluate` returned, and gives a Matplotlib figure."""

from collections.abc import Sequence

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import require_extra
from fewsound.evaluation.lettering import drawable
from fewsound.evaluation.metrics import reliability
from fewsound.evaluation.results import Evaluation

require_extra("report", "matplotlib", "sklearn")

from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

BLUE, ORANGE, GREY = "#2f6fb0", "#e07b1a", "#8a8f98"
_MOST_CLASSES, _MOST_POINTS = 50, 600


def _figure(width: float = 5, height: float = 3.6, **labels: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(**labels)
    return figure, axes


def accuracy_by_shots(evaluations: Sequence[Evaluation]) -> Figure:
    figure, axes = _figure(xlabel="examples of each class", ylabel="accuracy (%)")
    shots = [evaluation.shot or 0 for evaluation in evaluations]
    accuracies = [evaluation.accuracy for evaluation in evaluations]
    margins = [evaluation.ci95 for evaluation in evaluations]
    axes.errorbar(shots, accuracies, margins, fmt="o-", color=BLUE, capsize=3)
    axes.set_xticks(shots)
    return figure


def class_accuracy(evaluation: Evaluation) -> Figure:
    """The hardest classes first."""
    shares = sorted(evaluation.class_accuracy.items(), key=lambda item: item[1])[:_MOST_CLASSES][::-1]
    figure, axes = _figure(height=max(3.6, 0.8 + 0.2 * len(shares)), xlabel="right (%)")
    bars = axes.barh(range(len(shares)), [share for _, share in shares], color=BLUE)
    axes.set_yticks(range(len(shares)), [drawable(label) for label, _ in shares])
    axes.bar_label(bars, fmt="%.0f", padding=3, fontsize=8)
    axes.set(xlim=(0, 108), ylim=(-0.6, len(shares) - 0.4))
    return figure


def confusion_matrix(evaluation: Evaluation) -> Figure:
    """Each row in percent of that class's queries; of many classes, the hardest."""
    trials, accuracy = evaluation.counted, evaluation.class_accuracy
    hardest = sorted(range(len(trials.labels)), key=lambda number: accuracy.get(trials.labels[number], 101))
    shown = [n for n in sorted(hardest[:_MOST_CLASSES]) if trials.labels[n] in accuracy or n in trials.answer]
    counts = np.array([np.bincount(trials.answer[trials.truth == n], minlength=len(trials.labels)) for n in shown])
    shares = (100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[:, shown]
    side = max(4.6, 2 + 0.2 * len(shown))
    figure, axes = _figure(side + 0.4, side, xlabel="answer", ylabel="truth")
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=10)
    names = [drawable(trials.labels[number]) for number in shown]
    axes.set_xticks(range(len(shown)), names, rotation=60, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set_yticks(range(len(shown)), names, fontsize=8)
    for row, column in np.argwhere(shares >= 0.5):
        share = shares[row, column]
        axes.text(
            column, row, f"{share:.0f}", ha="center", va="center", fontsize=7, color="white" if share > 40 else "black"
        )
    return figure


def reliability_diagram(evaluation: Evaluation) -> Figure:
    figure, axes = _figure(xlabel="confidence", ylabel="share right")
    trials = evaluation.trials.closed
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for name, values, colour in (
        ("confidence", trials.right_if_known, BLUE),
        ("posterior", trials.probabilities.max(axis=1), ORANGE),
    ):
        claimed, achieved, shares = reliability(values, trials.right)
        axes.plot(claimed, achieved, color=colour, label=name)
        axes.scatter(claimed, achieved, 6 + 250 * shares, colour)
    axes.legend(frameon=False)
    return figure


def accuracy_by_coverage(evaluation: Evaluation) -> Figure:
    """Accuracy when only the surest answers are kept, by each measure of confidence."""
    figure, axes = _figure(xlabel="answers kept, surest first (%)", ylabel="accuracy (%)")
    trials = evaluation.trials.closed
    kept = np.unique(np.linspace(max(1, len(trials.right) // 20), len(trials.right), 100).astype(int))
    for name, values in trials.confidence_measures(evaluation.hybrid_weight).items():
        right = trials.right[np.argsort(-values, kind="stable")].cumsum()
        axes.plot(100 * kept / len(right), 100 * right[kept - 1] / kept, label=name.replace("_", " "))
    axes.legend(frameon=False)
    return figure


def tsne(evaluation: Evaluation) -> Figure:
    """The vectors by class; the probabilities and any attention weights, right against wrong."""
    trials, rng = evaluation.trials.closed, np.random.default_rng(0)
    # Wrong answers are rare, so they get up to a third of the points.
    wrong = rng.permutation(np.flatnonzero(~trials.right))[: _MOST_POINTS // 3]
    sample = np.concatenate([rng.permutation(np.flatnonzero(trials.right))[: _MOST_POINTS - len(wrong)], wrong])
    panels = {"probabilities": trials.probabilities} | (
        {} if trials.attention is None else {"attention weights": trials.attention}
    )
    figure = Figure(figsize=(3.9 * (1 + len(panels)), 3.9), layout="constrained")
    first, *others = figure.subplots(1, 1 + len(panels))
    clips, rows = np.unique(trials.clip, return_index=True)
    chosen = rng.permutation(len(clips))[:_MOST_POINTS]
    first.scatter(
        *_flattened(trials.vectors[clips[chosen]], "cosine").T, 9, trials.truth[rows[chosen]] % 20, cmap="tab20"
    )
    first.set_title("vectors, by class")
    for axes, (title, values) in zip(others, panels.items(), strict=True):
        points = _flattened(values[sample], "euclidean")
        for name, kept, colour, marker in (("right", trials.right, BLUE, "o"), ("wrong", ~trials.right, ORANGE, "x")):
            axes.scatter(*points[kept[sample]].T, 12, colour, marker=marker, label=name, linewidths=0.8, alpha=0.75)
        axes.set_title(title)
    others[-1].legend(frameon=False)
    for axes in (first, *others):
        axes.set(xticks=[], yticks=[])
    return figure


def _flattened(rows: Floats, metric: str) -> Floats:
    from sklearn.manifold import TSNE

    if len(rows) < 4:
        return np.eye(len(rows), 2)
    return TSNE(
        perplexity=min(30, (len(rows) - 1) / 3), metric=metric, init="random", max_iter=500, random_state=0
    ).fit_transform(rows)
