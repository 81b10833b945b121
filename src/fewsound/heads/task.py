"""What a head is asked: queries against labelled supports, for one episode or many.

Shapes are written with E episodes, Q queries, S supports, C classes and D dimensions. Vectors have length 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints

_MOST_IN_GRAM = 6_000


@dataclass(frozen=True)
class Task:
    labels: Ints  # (S,) class numbers, ascending, with none skipped
    similarity: Floats  # (E, Q, S) cosines
    sum_lengths: Floats  # (E, 1 or Q, C) the length of the sum of each class's supports
    vectors: Callable[[], tuple[Floats, Floats]]  # supports (E, S, D) and queries (E, Q, D), on demand
    present: Bools | None = None  # (Q, S) False where a query is that support, and may not use it

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.labels, prepend=-1))

    @cached_property
    def counts(self) -> Ints:
        """(1 or Q, C) the supports that a query has of each class."""
        if self.present is None:
            return np.bincount(self.labels)[None]
        return np.add.reduceat(self.present, self.starts, axis=-1, dtype=np.int64)

    @cached_property
    def usable_similarity(self) -> Floats:
        return self.similarity if self.present is None else np.where(self.present, self.similarity, -np.inf)

    @cached_property
    def prototype_similarity(self) -> Floats:
        """(E, Q, C) the cosine to each class's mean, or −1 where it has no support."""
        similarity = self.similarity if self.present is None else self.similarity * self.present
        cosines = np.add.reduceat(similarity, self.starts, axis=-1) / np.maximum(self.sum_lengths, 1e-6)
        return cosines if self.present is None else np.where(self.counts > 0, cosines, -1)


class SupportSet:
    """A model's examples, in classes of any size."""

    def __init__(self, vectors: Floats, labels: Ints) -> None:
        self.vectors, self.labels = vectors, labels
        sums = np.add.reduceat(vectors, np.flatnonzero(np.diff(labels, prepend=-1)))
        self._sum_lengths = np.linalg.norm(sums, axis=1)

    def task(self, queries: Floats) -> Task:
        similarity = (queries @ self.vectors.T)[None]
        return Task(
            self.labels,
            similarity,
            self._sum_lengths[None, None],
            lambda: (self.vectors[None], queries[None]),
        )

    def held_out_task(self, rows: Ints) -> Task:
        """The given supports as queries, each judged without itself."""
        task, own = self.task(self.vectors[rows]), self.labels[rows]
        to_own_sum = (task.similarity[0] * (self.labels == own[:, None])).sum(axis=1)
        lengths = np.tile(self._sum_lengths, (len(rows), 1))
        lengths[np.arange(len(rows)), own] = np.sqrt(np.maximum(self._sum_lengths[own] ** 2 - 2 * to_own_sum + 1, 0))
        present = np.arange(len(self.labels)) != rows[:, None]
        return Task(self.labels, task.similarity, lengths[None], task.vectors, present)


class Bank:
    """A corpus's vectors. Episodes reuse the same pairs, so a small corpus has all its cosines made once."""

    def __init__(self, vectors: Floats) -> None:
        self.vectors = vectors

    @cached_property
    def _gram(self) -> Floats:
        return self.vectors @ self.vectors.T

    def similarity(self, rows: Ints, columns: Ints) -> Floats:
        """Cosines (E, R, C) between rows (E, R) and columns (E, C)."""
        if len(self.vectors) <= _MOST_IN_GRAM:
            return self._gram[rows[:, :, None], columns[:, None, :]]
        return np.stack([self.vectors[r] @ self.vectors[c].T for r, c in zip(rows, columns, strict=True)])

    def task(self, supports: Ints, queries: Ints) -> Task:
        """From indices: supports (E, C, shot) and queries (E, Q)."""
        count, way, shot = supports.shape
        flat, by_class = supports.reshape(count, -1), supports.reshape(-1, shot)
        lengths = np.sqrt(np.maximum(self.similarity(by_class, by_class).sum(axis=(1, 2)), 0))
        return Task(
            np.arange(way).repeat(shot),
            self.similarity(queries, flat),
            lengths.reshape(count, 1, way),
            lambda: (self.vectors[flat], self.vectors[queries]),
        )
