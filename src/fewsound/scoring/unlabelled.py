"""Learning from unlabelled audio at enrolment: centring on it, then pseudo-labelling it."""

from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, sigmoid, softmax, unit
from fewsound.heads import Supports, Task

_CENTRING = 0.75
_MOST_PER_CLASS = 4  # keeps a lopsided pool from swamping a class
_PULL = 0.3  # what a pseudo-label counts for, beside an example
_EVEN_ODDS_AT, _STEEPNESS = 0.9, 5.0  # on the encoder's scale, where clips of one class lie at 1


@dataclass(frozen=True)
class Adaptation:
    centre: Floats
    supports: Supports

    def task(self, queries: Floats) -> Task:
        return self.supports.task(unit(unit(queries) - self.centre))


def adapt(given: Supports, pool: Floats) -> Adaptation:
    """Move each class's supports toward the pool's clips that are surely of it.

    A clip counts by how likely it is to be of the class, and not of some sound that was never enrolled.
    """
    vectors, labels, scale, pool = given.directions[0], given.labels, given.scale, unit(pool)
    task = given.task(pool)
    best, count = task.to_prototypes[0].argmax(axis=-1), len(given.counts)
    known = sigmoid(_STEEPNESS * (scale.relative(task.to_classes[0].max(axis=-1)) - _EVEN_ODDS_AT))
    # No class counts for much more than the rarer ones, and the classes' own mean is part of the domain,
    # so a pool of one sound cannot take the centre with it.
    found = np.bincount(best, known, count)
    even = known * np.minimum(1, (np.quantile(found, 0.25) + 1) / (found + 1e-9))[best]
    weights = (even / (even.sum() + count)).astype(np.float32)
    centre = _CENTRING * (weights @ pool + (1 - weights.sum()) * given.class_means(vectors.T).mean(axis=1))
    vectors, pool = unit(vectors - centre), unit(pool - centre)
    supports = Supports.of(vectors, labels, scale)
    votes = softmax(scale.sharpness * supports.task(pool).to_prototypes[0]) * known[:, None] * _PULL
    votes[(-votes).argsort(axis=0).argsort(axis=0) >= _MOST_PER_CLASS] = 0
    mass = votes.sum(axis=0)[:, None]
    shifts = (votes.T @ pool - mass * supports.mean_vectors[0]) / (supports.counts[:, None] + mass)
    moved = unit(vectors + shifts[labels]).astype(np.float32)
    return Adaptation(centre.astype(np.float32), Supports.of(moved, labels, scale))
