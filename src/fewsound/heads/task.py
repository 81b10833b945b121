"""What a head is asked: queries against labelled supports, for one episode or many.

Shapes are written with E episodes, Q queries, S supports, C classes and D dimensions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints, namespace, unit
from fewsound.encoders.base import CosineScale
from fewsound.heads.whitening import whitened_means

_MOST_IN_GRAM = 6_000
_MOST_SAMPLED = 512
_SUSPECT_LEAD = 0.4
_MOST_IN_ONE_HOT = 1 << 14


@dataclass(frozen=True)
class Supports:
    """Everything that can be worked out before a query comes, on first use."""

    labels: Ints  # (S,) class numbers, ascending, with none skipped
    scale: CosineScale
    cosines: Callable[[Ints], Floats]  # (E, R, S) between some R of the supports and all of them
    vectors: Callable[[], Floats]  # (E, S, D) at their own lengths

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.labels, prepend=-1))

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.labels)

    @cached_property
    def directions(self) -> Floats:
        return unit(self.vectors())

    def class_means(self, values: Floats) -> Floats:
        """From (..., S) to (..., C)."""
        xp = namespace(values)
        if xp is np and len(self.labels) * len(self.counts) > _MOST_IN_ONE_HOT:
            return np.add.reduceat(values, self.starts, axis=-1) / self.counts.astype(np.float32)
        return xp.reshape(xp.reshape(values, (-1, len(self.labels))) @ self._averaging, (*values.shape[:-1], -1))

    @cached_property
    def _averaging(self) -> Floats:
        return ((self.labels[:, None] == np.arange(len(self.counts))) / self.counts).astype(np.float32)

    @cached_property
    def mean_vectors(self) -> Floats:
        """(E, C, D) of the vectors at their own lengths."""
        return self.class_means(self.vectors().swapaxes(1, 2)).swapaxes(1, 2)

    @cached_property
    def sample(self) -> Ints:
        """The supports whose spread stands for all: every one, unless they are many; then a few of each class."""
        if len(self.labels) <= _MOST_SAMPLED:
            return np.arange(len(self.labels))
        rank = np.arange(len(self.labels)) - self.starts[self.labels]
        return np.sort(np.argsort(rank // 4, kind="stable")[:_MOST_SAMPLED])

    @cached_property
    def _sampled(self) -> tuple[Floats, Floats]:
        cosines = self.cosines(self.sample)
        return cosines[:, :, self.sample], self.class_means(cosines)

    @property
    def sample_to_classes(self) -> Floats:
        """(E, R, C) each sampled support's mean cosine to each class's supports."""
        return self._sampled[1]

    @cached_property
    def typicality(self) -> Floats:
        """(E, S) each support's mean cosine to its own class's supports, itself included."""
        if len(self.sample) == len(self.labels):
            return self.sample_to_classes[:, self.sample, self.labels]
        parts = np.split(self.directions, self.starts[1:], axis=1)
        return np.concatenate([np.einsum("esd,ed->es", own, own.mean(axis=1)) for own in parts], axis=1)

    @cached_property
    def squared_mean_lengths(self) -> Floats:
        return self.class_means(self.typicality).clip(min=1e-9)

    @cached_property
    def whitening(self) -> tuple[Floats, Floats]:
        """A support that lies far nearer another class is left out: it would shrink the very line between the two."""
        own, rows = self.labels[self.sample], np.arange(len(self.sample))
        sizes, to_classes = self.counts[own].astype(np.float32), self.sample_to_classes
        to_peers = (to_classes[:, rows, own] * sizes - 1) / np.maximum(sizes - 1, 1)
        to_rival = np.where(own[:, None] == np.arange(len(self.counts)), -1, to_classes).max(axis=-1)
        trusted = (to_rival - to_peers < _SUSPECT_LEAD * (self.scale.within - self.scale.between)).astype(np.float32)
        peers = (own[:, None] == own) * trusted[:, None]
        averaging = peers / np.maximum(peers.sum(axis=-1, keepdims=True), 1)
        deviation = trusted[:, :, None] * (np.eye(len(own), dtype=np.float32) - averaging)
        return whitened_means(*self._sampled, self.squared_mean_lengths, deviation, self.scale)

    def most_typical(self, quota: np.ndarray) -> Bools:
        """(E, S) in each class, the `quota` (C,) supports that lie nearest its mean."""
        order = np.lexsort((-self.typicality, np.broadcast_to(self.labels, self.typicality.shape)))
        return order.argsort(axis=-1) - self.starts[self.labels] < quota[self.labels]

    @classmethod
    def of(cls, vectors: Floats, labels: Ints, scale: CosineScale) -> "Supports":
        """A model's examples (S, D), in classes of any size."""
        supports: Supports = cls(
            labels, scale, lambda rows: supports.directions[:, rows] @ supports.directions[0].T, lambda: vectors[None]
        )
        return supports

    def task(self, queries: Floats) -> "Task":
        return Task(self, (unit(queries) @ self.directions[0].T)[None, ...], lambda: queries[None])


@dataclass(frozen=True)
class Task:
    supports: Supports
    similarity: Floats  # (E, Q, S) cosines
    queries: Callable[[], Floats]  # (E, Q, D) at their own lengths

    @cached_property
    def to_classes(self) -> Floats:
        """(E, Q, C) the mean cosine to each class's supports."""
        return self.supports.class_means(self.similarity)

    @cached_property
    def to_means(self) -> Floats:
        """(E, Q, C) the cosine to each class's mean."""
        return self.to_classes / np.sqrt(self.supports.squared_mean_lengths)[:, None]

    @cached_property
    def to_prototypes(self) -> Floats:
        """As `to_means`, after shrinking the directions in which the supports of one class differ."""
        if self.supports.counts.max() == 1:
            return self.to_means
        corrections, lengths = self.supports.whitening
        xp, sample, sampled = namespace(self.similarity), self.supports.sample, self.similarity
        if len(sample) < len(self.supports.labels):
            sampled = xp.take(sampled, xp.asarray(sample), axis=2)
        return (self.to_classes - sampled @ corrections) / lengths[:, None]


class Bank:
    """A corpus's vectors. Episodes reuse the same pairs, so a small corpus has all its cosines made once."""

    def __init__(self, vectors: Floats, scale: CosineScale) -> None:
        self.vectors, self.scale, self._directions = vectors, scale, unit(vectors)

    @cached_property
    def _gram(self) -> Floats:
        return self._directions @ self._directions.T

    def similarity(self, rows: Ints, columns: Ints) -> Floats:
        """Cosines (E, R, C) between rows (E, R) and columns (E, C)."""
        if len(self.vectors) <= _MOST_IN_GRAM:
            starts = (rows * len(self.vectors)).astype(np.int32)
            return self._gram.take(starts[:, :, None] + columns[:, None, :].astype(np.int32), mode="wrap")
        return np.stack([self._directions[r] @ self._directions[c].T for r, c in zip(rows, columns, strict=True)])

    def task(self, supports: Ints, labels: Ints, queries: Ints) -> Task:
        """From indices: supports (E, S) and queries (E, Q)."""
        own = Supports(
            labels,
            self.scale,
            lambda rows: self.similarity(supports[:, rows], supports),
            lambda: self.vectors[supports],
        )
        return Task(own, self.similarity(queries, supports), lambda: self.vectors[queries])

    def episode_task(self, supports: Ints, queries: Ints) -> Task:
        """From supports (E, way, shot) and queries (E, way, queries)."""
        count, way, shot = supports.shape
        return self.task(supports.reshape(count, -1), np.arange(way).repeat(shot), queries.reshape(count, -1))
