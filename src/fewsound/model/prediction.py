"""The answer for one clip."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "unknown", "silent", "error"]


@dataclass(frozen=True, slots=True)
class Prediction:
    """
    Attributes:
        path: The file, or None for audio in memory.
        status: `ok`, `unknown` (none of the classes), `silent` or `error`.
        label: The class, or None unless the status is `ok`.
        best: The nearest class, also where the status is `unknown`.
        confidence: The probability that `best` is right.
        scores: Every class's probability, supposing that the sound is one of them.
        error: Why the file could not be read.
    """

    path: str | None
    status: Status
    label: str | None = None
    best: str | None = None
    confidence: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None
