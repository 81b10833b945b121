"""Learning from unlabelled audio at enrolment: centring on it, then pseudo-labelling it."""

from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, softmax, unit
from fewsound.encoders.base import Scale
from fewsound.heads.calibration import believe
from fewsound.heads.task import Supports

_CENTRING = 0.5
_ROUNDS = 2
_MOST_PER_CLASS = 5  # as in the triplet paper; it also keeps a lopsided pool from swamping a class
_CAUTION = 2.0
_PULL = 1.0


@dataclass(frozen=True)
class Adaptation:
    centre: Floats
    supports: Floats

    def __call__(self, queries: Floats) -> Floats:
        return unit(unit(queries) - self.centre)


def adapt(vectors: Floats, labels: Ints, pool: Floats, scale: Scale) -> Adaptation:
    """Move each class's supports toward the pool's clips that are surely of it.

    A clip counts by the probability that it is of the class, and not of some sound that was never enrolled.
    """
    vectors, pool = unit(vectors), unit(pool)
    task = Supports.of(vectors, labels, scale).task(pool)
    known = believe(task, task.to_prototypes.argmax(axis=-1)).known[0] ** _CAUTION
    # The classes' own mean is part of the domain, so a pool of one sound cannot take the centre with it.
    weights = known / (known.sum() + len(task.supports.counts))
    centre = _CENTRING * (weights @ pool + (1 - weights.sum()) * task.supports.mean_vectors[0].mean(axis=0))
    vectors, pool = unit(vectors - centre), unit(pool - centre)
    start = moved = Supports.of(vectors, labels, scale)
    for _ in range(_ROUNDS):
        votes = softmax(scale.sharpness * moved.task(pool).to_prototypes[0]) * known[:, None]
        votes[(-votes).argsort(axis=0).argsort(axis=0) >= _MOST_PER_CLASS] = 0
        means, mass = start.mean_vectors[0], _PULL * votes.sum(axis=0)[:, None]
        shifts = (_PULL * votes.T @ pool - mass * means) / (start.counts[:, None] + mass)
        moved = Supports.of(unit(vectors + shifts[labels]).astype(np.float32), labels, scale)
    return Adaptation(centre.astype(np.float32), moved.directions[0])
