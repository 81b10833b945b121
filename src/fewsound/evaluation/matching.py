"""Pairing detections with marked events, one to one, as DCASE task 5 does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewsound.common.arrays import Floats

LEAST_OVERLAP = 0.3


@dataclass(frozen=True)
class Counts:
    hits: int = 0
    false_alarms: int = 0
    misses: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.hits + other.hits, self.false_alarms + other.false_alarms, self.misses + other.misses)

    def figures(self) -> dict[str, Any]:
        """Precision, recall and F-measure, in percent."""
        return {
            "precision": 100 * self.hits / max(1, self.hits + self.false_alarms),
            "recall": 100 * self.hits / max(1, self.hits + self.misses),
            "f_measure": 200 * self.hits / max(1, 2 * self.hits + self.false_alarms + self.misses),
        }


def _fits(span: Floats, marked: Floats, tolerance: float | None) -> list[int]:
    if tolerance is not None:
        return np.flatnonzero(np.abs(marked[:, 0] - span[0]) <= tolerance + 1e-9).tolist()
    shared = np.minimum(marked[:, 1], span[1]) - np.maximum(marked[:, 0], span[0])
    together = np.maximum(marked[:, 1], span[1]) - np.minimum(marked[:, 0], span[0])
    return np.flatnonzero(shared > LEAST_OVERLAP * together).tolist()


def paired(found: Floats, marked: Floats, tolerance: float | None) -> list[int]:
    """The rows of `found` in a largest one-to-one pairing, by augmenting paths. Both are (events, 2) seconds."""
    fits = [_fits(span, marked, tolerance) for span in found]
    holder: dict[int, int] = {}
    held: dict[int, int] = {}
    for first in range(len(found)):
        came_from, rows, free = dict[int, int](), [first], None
        while rows and free is None:
            row = rows.pop()
            for mark in (mark for mark in fits[row] if mark not in came_from):
                came_from[mark] = row
                if mark not in holder:
                    free = mark
                    break
                rows.append(holder[mark])
        while free is not None:
            row = holder[free] = came_from[free]
            held[row], free = free, held.get(row)
    return sorted(held)


def count(found: Floats, marked: Floats, unsure: Floats, tolerance: float | None = None) -> Counts:
    """A leftover detection that pairs with an unsure span counts neither way."""
    hits = paired(found, marked, tolerance)
    excused = paired(np.delete(found, hits, axis=0), unsure, tolerance)
    return Counts(len(hits), len(found) - len(hits) - len(excused), len(marked) - len(hits))
