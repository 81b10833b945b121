"""Every answer given during an evaluation, and the figures drawn from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints
from fewsound.corpus import Clip

Z95 = 1.959964


@dataclass(frozen=True)
class Trials:
    """One entry per query. `truth` and `answer` index `labels`; `clip` indexes `clips`."""

    labels: Sequence[str]
    clips: Sequence[Clip]
    episode: Ints
    clip: Ints
    truth: Ints
    answer: Ints
    probabilities: Floats

    @property
    def right(self) -> Bools:
        return self.truth == self.answer

    def episode_accuracies(self) -> Floats:
        return np.bincount(self.episode, self.right) / np.bincount(self.episode)

    def class_accuracy(self) -> dict[str, float]:
        asked = np.bincount(self.truth, minlength=len(self.labels))
        right = np.bincount(self.truth, self.right, minlength=len(self.labels))
        return {
            self.labels[index]: float(100 * right[index] / asked[index]) for index in np.flatnonzero(asked).tolist()
        }

    def confusions(self, most: int = 10) -> list[dict[str, Any]]:
        wrong = Counter(zip(self.truth[~self.right].tolist(), self.answer[~self.right].tolist(), strict=True))
        return [
            {"label": self.labels[truth], "taken_for": self.labels[answer], "count": count}
            for (truth, answer), count in wrong.most_common(most)
        ]


def mean_interval(values: Floats) -> float:
    """Half the width of a 95% interval for the mean of values from 0 to 1."""
    return float(Z95 * values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 1.0


def share_interval(share: float, count: int) -> float:
    """The distance from a share to the far end of its 95% Wilson interval, which is not 0 at 100%."""
    pull = Z95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    return float(abs(centre - share) + np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull))


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Accuracies and `ci95`, half the width of the 95% interval, are in percent.

    `kinds` counts the episodes in which each kind was used. `failed` counts clips that could not be read.
    """

    accuracy: float
    ci95: float
    encoder: str
    kind: str | None
    head: str
    split: str
    way: int | None = None
    shot: int | None = None
    episodes: int | None = None
    seed: int | None = None
    kinds: dict[str, int] = field(default_factory=dict)
    classes: int
    clips: int
    failed: int
    class_accuracy: dict[str, float] = field(repr=False)
    confusions: list[dict[str, Any]] = field(repr=False)
    trials: Trials = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.compare}
