"""The relation network's head: a learned comparison of the query with each class's mean."""

from collections.abc import Callable

import numpy as np

from fewsound.common.arrays import Floats, softmax
from fewsound.heads.base import Head, Verdict
from fewsound.heads.task import Task


class RelationHead(Head):
    name = "relation"

    def __init__(self, network: Callable[..., list[Floats]]) -> None:
        self._network = network

    def judge(self, task: Task) -> Verdict:
        log_odds = self._network(queries=task.queries(), prototypes=task.supports.mean_vectors)[0]
        return Verdict(softmax(-np.logaddexp(0, -log_odds)))  # the relation scores, scaled to sum to 1
