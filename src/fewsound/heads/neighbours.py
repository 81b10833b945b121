"""The vote of the nearest supports, for classes that hold several distinct sounds."""

import numpy as np

from fewsound.common.arrays import Floats, Ints, softmax
from fewsound.heads.base import Head, Verdict
from fewsound.heads.task import Task

VOTERS = 3


def vote(similarity: Floats, labels: Ints, voters: int) -> Ints:
    """The commonest label among the most similar supports (the last axis). Ties go to the nearest."""
    ballots = labels[np.argsort(-similarity, axis=-1)[..., :voters]]
    tallies = (ballots[..., :, None] == ballots[..., None, :]).sum(axis=-1)
    return np.take_along_axis(ballots, tallies.argmax(axis=-1)[..., None], -1)[..., 0]


class NeighboursHead(Head):
    name = "neighbours"

    def __init__(self, voters: int = VOTERS) -> None:
        self.voters = voters

    def judge(self, task: Task) -> Verdict:
        winner = vote(task.similarity, task.supports.labels, self._voters(task))[..., None]
        # Votes are too coarse for probabilities, which come from each class's nearest support.
        closeness = np.maximum.reduceat(task.similarity, task.supports.starts, axis=-1)
        np.put_along_axis(closeness, winner, closeness.max(axis=-1, keepdims=True) + 1e-4, -1)
        return Verdict(softmax(task.supports.scale.sharpness * closeness))

    def influence(self, task: Task, verdict: Verdict) -> Floats:
        """The supports that voted, for the winner or not."""
        ranks = np.argsort(-task.similarity, axis=-1).argsort(axis=-1)
        return (ranks < self._voters(task)).astype(np.float32)

    def _voters(self, task: Task) -> int:
        """No more than the smallest class has, or that class could never win."""
        return min(self.voters, int(task.supports.counts.min()))
