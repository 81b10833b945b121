"""The one contract of every head."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.trained import Trained
from fewsound.heads.task import Task


@dataclass(frozen=True)
class Verdict:
    probabilities: Floats  # (E, Q, C), summing to 1
    attention: Floats | None = None  # (E, Q, S), from heads that weigh the supports


class Head(ABC):
    """`trained` is set where the head came from a trained folder."""

    name: str
    trained: Trained | None = None
    is_baseline = False

    @property
    def joins_views(self) -> bool:
        """A baseline or a trained head answers alone, so that methods are compared as they were published."""
        return self.trained is None and not self.is_baseline

    @abstractmethod
    def judge(self, task: Task) -> Verdict: ...

    def influence(self, task: Task, verdict: Verdict) -> Floats:
        """(E, Q, S) how much each support counted for the answer, on any scale.

        A head that compares with class means leans on the winning class's supports, each by its cosine.
        """
        winning = task.supports.labels == verdict.probabilities.argmax(axis=-1)[..., None]
        return winning * np.maximum(task.similarity, 1e-6) * (1 if verdict.attention is None else verdict.attention)
