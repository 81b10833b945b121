"""Learning from unlabelled audio at enrolment: centring on it, then pseudo-labelling it."""

from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, softmax, unit
from fewsound.encoders.base import CosineScale
from fewsound.heads.calibration import believe
from fewsound.heads.task import Supports

_CENTRING = 0.75
_MOST_PER_CLASS = 4  # keeps a lopsided pool from swamping a class
_CAUTION = 4.0
_PULL = 0.3  # what a pseudo-label counts for, beside an example


@dataclass(frozen=True)
class Adaptation:
    centre: Floats
    supports: Floats

    def __call__(self, queries: Floats) -> Floats:
        return unit(unit(queries) - self.centre)


def adapt(vectors: Floats, labels: Ints, pool: Floats, scale: CosineScale) -> Adaptation:
    """Move each class's supports toward the pool's clips that are surely of it.

    A clip counts by the probability that it is of the class, and not of some sound that was never enrolled.
    """
    vectors, pool = unit(vectors), unit(pool)
    task = Supports.of(vectors, labels, scale).task(pool)
    best, count = task.to_prototypes.argmax(axis=-1), len(task.supports.counts)
    known = believe(task, best).known[0] ** _CAUTION
    # No class counts for much more than the rarer ones, and the classes' own mean is part of the domain,
    # so a pool of one sound cannot take the centre with it.
    found = np.bincount(best[0], known, count)
    even = known * np.minimum(1, (np.quantile(found, 0.25) + 1) / (found + 1e-9))[best[0]]
    weights = (even / (even.sum() + count)).astype(np.float32)
    centre = _CENTRING * (weights @ pool + (1 - weights.sum()) * task.supports.mean_vectors[0].mean(axis=0))
    vectors, pool = unit(vectors - centre), unit(pool - centre)
    supports = Supports.of(vectors, labels, scale)
    votes = softmax(scale.sharpness * supports.task(pool).to_prototypes[0]) * known[:, None] * _PULL
    votes[(-votes).argsort(axis=0).argsort(axis=0) >= _MOST_PER_CLASS] = 0
    mass = votes.sum(axis=0)[:, None]
    shifts = (votes.T @ pool - mass * supports.mean_vectors[0]) / (supports.counts[:, None] + mass)
    return Adaptation(centre.astype(np.float32), unit(vectors + shifts[labels]).astype(np.float32))
