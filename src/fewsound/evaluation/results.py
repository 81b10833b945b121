"""What `evaluate` returns."""

from dataclasses import dataclass, field, fields
from typing import Any

from fewsound.evaluation.metrics import calibration_error
from fewsound.evaluation.trials import Trials

_DERIVED = ("class_accuracy", "confusions", "ece", "auc", "open_set")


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
    hybrid_weight: float = field(repr=False)
    trials: Trials = field(repr=False, compare=False)

    @property
    def counted(self) -> Trials:
        """The answers that `accuracy` counts: in episodes the nearest class, and from a model its labels."""
        return self.trials.closed if self.episodes else self.trials.as_labelled()

    @property
    def class_accuracy(self) -> dict[str, float]:
        return self.counted.class_accuracy()

    @property
    def confusions(self) -> list[dict[str, Any]]:
        return self.counted.confusions()

    @property
    def ece(self) -> float:
        """The expected calibration error of the closed-set confidence."""
        return calibration_error(self.trials.closed.right_if_known, self.trials.closed.right)

    @property
    def auc(self) -> dict[str, dict[str, float | None]]:
        return self.trials.closed.aucs(self.hybrid_weight)

    @property
    def open_set(self) -> dict[str, float | None]:
        return self.trials.open_set()

    def to_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in (*(item.name for item in fields(self) if item.compare), *_DERIVED)
        }
