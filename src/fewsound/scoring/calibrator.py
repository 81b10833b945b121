"""Scores to probabilities, and the one rule for accepting.

A small network looks at the context, which is what the examples show, and gives the weights of the evidence. No weight
is negative, so a closer match is never less sure. `scripts/fit_calibration.py` fits it through these same functions,
which is why they take the array library as `xp`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from fewsound.common.errors import FewsoundError

WEIGHTS = Path(__file__).with_name("weights") / "calibration.safetensors"
DEFAULT_THRESHOLD = 0.55
EVERY_CLASS = "*"
CONDITIONS = 2  # that a sound must all meet
Threshold = float | Mapping[str, float]
Array = Any
Layers = Mapping[str, Array]

_CONTEXT_REACH = 3.0  # deviations; beyond what was simulated, the context is taken to be at its edge


@cache
def layers_of(network: str) -> Layers:
    """`classes`, `known`, `event` or `kind`."""
    prefix = f"{network}."
    return {name.removeprefix(prefix): value for name, value in load_file(WEIGHTS).items() if name.startswith(prefix)}


def outputs(layers: Layers, context: Array, xp: Any = np) -> Array:
    standard = xp.clip((context - layers["mean"]) / layers["deviation"], -_CONTEXT_REACH, _CONTEXT_REACH)
    return xp.tanh(standard @ layers["first"] + layers["first_bias"]) @ layers["last"] + layers["last_bias"]


def _positive(values: Array, xp: Any) -> Array:
    return xp.log(1 + xp.exp(xp.clip(values, -30, 30)))


def class_probabilities(layers: Layers, context: Array, scores: Array, xp: Any = np) -> Array:
    """(E, Q, C) from the context (E, features) and each view's scores (E, Q, C, scores)."""
    found = outputs(layers, context, xp)[:, None, None, :]
    logits = xp.sum(scores * _positive(found[..., 1:], xp), axis=-1)
    highest = getattr(xp, "amax", xp.max)  # PyTorch's `max` also gives places
    odds = xp.exp(logits - highest(logits, axis=-1, keepdims=True))
    guessing = 1 / (1 + xp.exp(-found[..., 0]))  # the chance that the examples do not show what is meant
    return (1 - guessing) * odds / xp.sum(odds, axis=-1, keepdims=True) + guessing / scores.shape[2]


def log_odds(layers: Layers, context: Array, evidence: Array, xp: Any = np) -> Array:
    """(N,) that each sound is of the class asked about, from the context and the evidence, each (N, features)."""
    found = xp.reshape(outputs(layers, context, xp), (-1, CONDITIONS, layers["evidence_mean"].shape[0] + 1))
    standard = (evidence - layers["evidence_mean"]) / layers["evidence_deviation"]
    conditions = xp.sum(_positive(found[..., 1:], xp) * standard[:, None, :], axis=-1) + found[..., 0]
    return -xp.log(xp.sum(xp.exp(-xp.clip(conditions, -60, 30)), axis=-1))


def threshold_map(threshold: Threshold | None, classes: Sequence[str]) -> dict[str, float]:
    """Checked, by class; `*` stands for the classes not named."""
    given = {} if threshold is None else dict(threshold) if isinstance(threshold, Mapping) else {EVERY_CLASS: threshold}
    for label, value in given.items():
        if label != EVERY_CLASS and label not in classes:
            raise FewsoundError(f"a threshold is given for {label!r}, which is not one of {', '.join(classes[:20])}")
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise FewsoundError(f"a threshold must be from 0 to 1, not {value!r}")
    return {label: float(value) for label, value in given.items()}


@dataclass(frozen=True)
class Acceptance:
    """A clip gets its label, and an event is reported, when its probability reaches its class's threshold."""

    thresholds: np.ndarray

    @classmethod
    def of(cls, classes: Sequence[str], *maps: Mapping[str, float], closed_set: bool = False) -> "Acceptance":
        """Each class takes its threshold from the first map that sets it."""

        def threshold(label: str) -> float:
            found = (given[key] for given in maps for key in (label, EVERY_CLASS) if key in given)
            return 0.0 if closed_set else next(found, DEFAULT_THRESHOLD)

        return cls(np.array([threshold(label) for label in classes], np.float32))

    def __call__(self, probabilities: Array, classes: Array, xp: Any = np) -> Array:
        """`classes` holds the number of the class that each probability is for."""
        return probabilities >= xp.take(xp.asarray(self.thresholds), classes, axis=0)
