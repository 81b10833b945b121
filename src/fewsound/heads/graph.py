"""The graph head: one small graph for each query, of the query and the supports of its nearest classes.

The network has five label slots. Filling them with the five nearest classes, nearest first, lets it serve any
number of classes at a bounded cost, and makes its answer independent of how classes and examples are ordered.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, softmax, unit
from fewsound.heads.base import Head, Verdict
from fewsound.heads.task import Task
from fewsound.heads.whitening import whitened_means

SLOTS = 5
MOST_PER_CLASS = 10
_PAIRS_AT_ONCE = 6_000  # keeps the edge network's activations in the processor's cache


@dataclass(frozen=True)
class Graphs:
    """G graphs with the same number of supports."""

    episode: Ints  # (G,)
    query: Ints  # (G,)
    supports: Ints  # (G, N - 1)
    classes: Ints  # (G, up to SLOTS) the class in each slot
    members: Floats  # (G, N, SLOTS) one-hot slots; node 0 is the query, and has none


def shortlist(task: Task) -> Iterator[Graphs]:
    """A large class is represented by its most typical supports."""
    supports, order = task.supports, np.argsort(-task.to_means, axis=-1)
    slots = order.argsort(axis=-1)[..., supports.labels]
    chosen = (slots < SLOTS) & supports.most_typical(np.minimum(supports.counts, MOST_PER_CLASS))[:, None]
    sizes = chosen.sum(axis=-1)
    for size in np.unique(sizes):
        episodes, queries = np.nonzero(sizes == size)
        step = max(1, _PAIRS_AT_ONCE // (size * (size + 1) // 2))
        for start in range(0, len(episodes), step):
            episode, query = episodes[start : start + step], queries[start : start + step]
            nodes = np.nonzero(chosen[episode, query])[1].reshape(len(episode), size)
            members = np.eye(SLOTS, dtype=np.float32)[np.take_along_axis(slots[episode, query], nodes, 1)]
            yield Graphs(
                episode, query, nodes, order[episode, query, :SLOTS], np.pad(members, ((0, 0), (1, 0), (0, 0)))
            )


class GraphHead(Head):
    """In the `relative` form the network corrects the prototype head's log odds; in the `paper` form it gives them."""

    name = "gnn"

    def __init__(self, network: Callable[..., list[Floats]], form: str, attends: bool) -> None:
        self._network, self._relative, self._attends = network, form == "relative", attends

    def judge(self, task: Task) -> Verdict:
        probabilities = softmax(task.supports.scale.sharpness * task.to_means)
        attention = np.zeros(task.similarity.shape, np.float32)
        queries = None if self._relative else unit(task.queries())
        for graphs in shortlist(task):
            episode, query = graphs.episode[:, None], graphs.query[:, None]
            if queries is None:
                logits, weights = self._judge_relations(task, graphs)
            else:
                nodes = np.concatenate(
                    [queries[episode, query], task.supports.directions[episode, graphs.supports]], axis=1
                )
                logits, weights = self._network(nodes=nodes, members=graphs.members)
            # The shortlist keeps the probability that the class means gave it, shared out anew.
            share = probabilities[episode, query, graphs.classes].sum(axis=1, keepdims=True)
            probabilities[episode, query, graphs.classes] = share * softmax(logits[:, : graphs.classes.shape[1]])
            attention[episode, query, graphs.supports] = weights / weights.sum(axis=1, keepdims=True)
        return Verdict(probabilities, attention if self._attends else None)

    def _judge_relations(self, task: Task, graphs: Graphs) -> tuple[Floats, Floats]:
        scale, cosines = task.supports.scale, _cosines(task, graphs)
        sharpness = np.full(len(cosines), scale.sharpness, np.float32)
        residual, weights = self._network(nodes=cosines, members=graphs.members, sharpness=sharpness)
        # The prototype head again, with each support counting by its attention.
        members, among, to_query = graphs.members[:, 1:], cosines[:, 1:, 1:], cosines[:, :1, 1:]
        shares = members * (weights[:, :, None] + 1e-9)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
        trust = (shares / np.maximum(shares.max(axis=1, keepdims=True), 1e-30)).sum(axis=2, keepdims=True)
        deviation = trust * (np.eye(len(among[0]), dtype=np.float32) - members @ shares.swapaxes(1, 2))
        to_means = among @ shares
        corrections, lengths = whitened_means(among, to_means, (to_means * shares).sum(axis=1), deviation, scale)
        return residual + scale.sharpness * (to_query @ (shares - corrections))[:, 0] / lengths, weights


def _cosines(task: Task, graphs: Graphs) -> Floats:
    """(G, N, N) between all nodes."""
    used, places = np.unique(graphs.supports, return_inverse=True)
    episode, size = graphs.episode[:, None], graphs.supports.shape[1] + 1
    cosines = np.ones((len(episode), size, size), np.float32)
    cosines[:, 0, 1:] = cosines[:, 1:, 0] = task.similarity[episode, graphs.query[:, None], graphs.supports]
    cosines[:, 1:, 1:] = task.supports.cosines(used)[episode[:, :, None], places[:, :, None], graphs.supports[:, None]]
    return cosines
