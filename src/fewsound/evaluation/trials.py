"""Every answer given during an evaluation, and the figures drawn from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints
from fewsound.corpus import Clip
from fewsound.evaluation.metrics import auc, calibration_error, class_averaged_auc
from fewsound.heads.confidence import Measures

_UNKNOWN_SHARE = 0.25


@dataclass(frozen=True)
class Trials:
    """One entry per query. `truth` and `answer` index `labels`; `clip` indexes `clips` and `vectors`.

    `answer` is the nearest class, whether or not it was `accepted`. A query is `enrolled` if its own class was.
    """

    labels: Sequence[str]
    clips: Sequence[Clip]
    vectors: Floats
    episode: Ints
    clip: Ints
    truth: Ints
    answer: Ints
    enrolled: Bools
    accepted: Bools
    known: Floats
    right_if_known: Floats
    probabilities: Floats
    attention: Floats | None

    @cached_property
    def closed(self) -> "Trials":
        """The queries of enrolled classes."""
        if self.enrolled.all():
            return self
        columns = {item.name: getattr(self, item.name) for item in fields(self)[3:]}
        return replace(self, **{name: own[self.enrolled] for name, own in columns.items() if own is not None})

    @cached_property
    def right(self) -> Bools:
        return self.truth == self.answer

    @cached_property
    def labelled_right(self) -> Bools:
        """An enrolled sound must get its label, and any other sound none."""
        return np.where(self.enrolled, self.right & self.accepted, ~self.accepted)

    def as_labelled(self) -> "Trials":
        """With the labels as the answers: a query that was turned away is taken for the last of `labels`."""
        return replace(self, answer=np.where(self.accepted, self.answer, len(self.labels) - 1))

    def episode_accuracies(self) -> Floats:
        return np.bincount(self.episode, self.right) / np.bincount(self.episode)

    def class_accuracy(self) -> dict[str, float]:
        asked = np.bincount(self.truth, minlength=len(self.labels))
        right = np.bincount(self.truth, self.right, minlength=len(self.labels))
        return {self.labels[n]: float(100 * right[n] / asked[n]) for n in np.flatnonzero(asked).tolist()}

    def confusions(self, most: int = 10) -> list[dict[str, Any]]:
        wrong = Counter(zip(self.truth[~self.right].tolist(), self.answer[~self.right].tolist(), strict=True))
        return [
            {"label": self.labels[truth], "taken_for": self.labels[answer], "count": count}
            for (truth, answer), count in wrong.most_common(most)
        ]

    def confidence_measures(self, hybrid_weight: float) -> dict[str, Floats]:
        """Each turned so that higher means surer."""
        measures = Measures.of(self.probabilities, self.attention, hybrid_weight)
        named = {
            "confidence": self.right_if_known,
            "posterior": measures.posterior,
            "entropy": 1 - measures.entropy,
            "hybrid": measures.hybrid,
        }
        return named | (
            {} if measures.attention_entropy is None else {"attention_entropy": 1 - measures.attention_entropy}
        )

    def aucs(self, hybrid_weight: float) -> dict[str, dict[str, float | None]]:
        """How well each measure tells right answers from wrong: pooled, and averaged over the classes answered."""
        return {
            name: {
                "pooled": auc(values, self.right),
                "class_averaged": class_averaged_auc(values, self.right, self.answer),
            }
            for name, values in self.confidence_measures(hybrid_weight).items()
        }

    def open_set(self) -> dict[str, float | None]:
        """Shares in percent. `ece` weighs the queries so that a quarter are of unknown classes."""
        figures: dict[str, float | None] = {"accepted": float(100 * self.accepted[self.enrolled].mean())}
        if self.enrolled.all():
            return figures | dict.fromkeys(("rejected", "auroc", "ece"))
        share = self.enrolled.mean()
        weights = np.where(self.enrolled, (1 - _UNKNOWN_SHARE) / share, _UNKNOWN_SHARE / (1 - share))
        return figures | {
            "rejected": float(100 - 100 * self.accepted[~self.enrolled].mean()),
            "auroc": auc(self.known, self.enrolled),
            "ece": calibration_error(self.known * self.right_if_known, self.right, weights),
        }
