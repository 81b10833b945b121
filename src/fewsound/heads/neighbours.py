"""The vote of the nearest supports, for classes that hold several distinct sounds."""

import numpy as np

from fewsound.common.arrays import Floats, Ints, softmax
from fewsound.heads.base import Head
from fewsound.heads.task import Task

VOTERS = 3


def vote(similarity: Floats, labels: Ints, voters: int | Ints) -> Ints:
    """The commonest label among the most similar supports (the last axis). Ties go to the nearest."""
    most = int(np.max(voters))
    nearest = np.argpartition(-similarity, most - 1, axis=-1)[..., :most]
    order = np.argsort(-np.take_along_axis(similarity, nearest, -1), axis=-1)
    ballots = labels[np.take_along_axis(nearest, order, -1)]
    counted = np.arange(most) < np.asarray(voters)[..., None]
    tallies = ((ballots[..., :, None] == ballots[..., None, :]) & counted[..., None, :]).sum(axis=-1)
    return np.take_along_axis(ballots, tallies.argmax(axis=-1)[..., None], -1)[..., 0]


class NeighboursHead(Head):
    name = "neighbours"

    def __init__(self, voters: int = VOTERS) -> None:
        self.voters = voters

    def probabilities(self, task: Task, sharpness: float) -> Floats:
        # No more voters than the smallest class has, or that class could never win.
        voters = np.where(task.counts > 0, task.counts, self.voters).min(axis=-1).clip(1, self.voters)
        winner = vote(task.usable_similarity, task.labels, voters)[..., None]
        # Votes are too coarse for probabilities, which come from each class's nearest support.
        closeness = np.maximum.reduceat(task.usable_similarity, task.starts, axis=-1).clip(min=-1)
        np.put_along_axis(closeness, winner, closeness.max(axis=-1, keepdims=True) + 1e-4, -1)
        return softmax(sharpness * closeness)
