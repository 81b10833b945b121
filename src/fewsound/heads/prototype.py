"""Heads that compare a query with each class's mean."""

import numpy as np

from fewsound.common.arrays import softmax
from fewsound.heads.base import Head, Verdict
from fewsound.heads.task import Task

_TRIMMED_ONE_IN = 5


class PrototypeHead(Head):
    """The nearest class mean, discounting the ways in which the examples of one class differ."""

    name = "prototype"

    def judge(self, task: Task) -> Verdict:
        return Verdict(softmax(task.supports.scale.sharpness * task.to_prototypes))


class MeanHead(Head):
    """The nearest class mean, by plain cosine."""

    name = "mean"
    is_baseline = True

    def judge(self, task: Task) -> Verdict:
        return Verdict(softmax(task.supports.scale.sharpness * task.to_means))


class EuclideanHead(Head):
    """The prototypical network's head: squared distance to the mean, on vectors at their own length."""

    name = "euclidean"
    is_baseline = True

    def judge(self, task: Task) -> Verdict:
        means = task.supports.mean_vectors
        # The query's own squared length is the same for every class, and drops out of the softmax.
        return Verdict(softmax(2 * task.queries() @ means.swapaxes(1, 2) - np.square(means).sum(axis=-1)[:, None]))


class TrimmedHead(Head):
    """The mean of each class without the fifth of its supports that lie farthest from the others."""

    name = "trimmed"

    def judge(self, task: Task) -> Verdict:
        supports = task.supports
        kept = supports.most_typical(supports.counts - supports.counts // _TRIMMED_ONE_IN)[:, None]
        lengths = np.linalg.norm(supports.class_means(supports.directions.swapaxes(1, 2) * kept), axis=1)
        cosines = supports.class_means(task.similarity * kept) / np.maximum(lengths, 1e-6)[:, None]
        weights = np.broadcast_to(kept / kept.sum(axis=-1, keepdims=True), task.similarity.shape)
        return Verdict(softmax(supports.scale.sharpness * cosines), weights)
