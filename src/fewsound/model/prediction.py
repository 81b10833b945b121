"""The answer for one clip."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "unknown", "silent", "error"]


@dataclass(frozen=True, slots=True)
class Influence:
    """An example that an answer leaned on: its share of the answer, and its cosine to the clip."""

    example: str
    label: str
    weight: float
    similarity: float


@dataclass(frozen=True, slots=True)
class Prediction:
    """
    Attributes:
        path: The file, or None for audio in memory.
        status: `ok`, `unknown` (none of the classes), `silent` or `error`.
        label: The class, or None unless the status is `ok`.
        best: The nearest class, also where the status is `unknown`.
        confidence: The probability that `best` is right, allowing for "none of these" unless the set is closed.
        scores: Every class's probability, supposing that the sound is one of them.
        error: Why the file could not be read.
        known: The probability that the sound is of some enrolled class. The threshold applies to this.
        posterior: The largest score.
        entropy: The scores' entropy, from 0 (one class has it all) to 1 (all alike).
        hybrid: `hybrid_weight` × posterior + (1 − `hybrid_weight`) × (1 − entropy).
        attention_entropy: Likewise for the weights on the examples, from heads that have them.
        explanation: With `explain`, the examples that counted most.
    """

    path: str | None
    status: Status
    label: str | None = None
    best: str | None = None
    confidence: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    known: float | None = None
    posterior: float | None = None
    entropy: float | None = None
    hybrid: float | None = None
    attention_entropy: float | None = None
    explanation: list[Influence] | None = None
