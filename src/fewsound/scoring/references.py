"""The examples in every view, and what they show about their classes before any query comes.

Shapes are written with V views, E episodes, Q queries, C classes and M members of a class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints, columns_of, namespace
from fewsound.encoders import KINDS
from fewsound.heads import Supports
from fewsound.scoring.views import VIEWS, Views, distances

_MOST_MEMBERS, _FEWEST_OF_A_CLASS = 512, 12
_MOST_JUDGED = 24  # classes, whose examples show how well each view tells classes apart
_MOST_IN_TABLE = 4_000_000  # pairs
_COPY = 1.1  # times the negligible distance
_STEADY_CHANGES = np.log([2.5, 3.5])  # dB between its thirds, at which a sound is steady and at which it is not
_STEADY_LOG_ODDS = np.log(2.7)  # which makes it eight clips in nine
_FAR = np.float32(1e9)
# For each view: a distance that means nothing, and the usual one within a class, for classes of one example.
_NEGLIGIBLE = np.array([0.02, 0.02, 0.02, 0.5, 1.5], np.float32)
_USUAL = np.array([0.6, 0.6, 0.4, 40.0, 90.0], np.float32)


class DistanceTable:
    """Between some segments and the candidates for examples. Episodes reuse pairs, so few are all made at once."""

    def __init__(self, queries: Views, examples: Views, reused: bool) -> None:
        self._queries, self._examples = queries, examples
        self._is_whole = reused and len(queries) * len(examples) <= _MOST_IN_TABLE

    @cached_property
    def _whole(self) -> Floats:
        return distances(self._queries, self._examples).reshape(len(VIEWS), -1)

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        """(V, E, R, K) from rows (E, R) and columns (E, K)."""
        if self._is_whole:
            return self._whole.take(rows[:, :, None] * len(self._examples) + columns[:, None], axis=1, mode="wrap")
        each = [distances(self._queries[r], self._examples[c]) for r, c in zip(rows, columns, strict=True)]
        return np.stack(each, axis=1)


@dataclass(frozen=True)
class Nearness:
    """Logs of distances, as (V, E, Q, C): the mean to a class's examples, to their mean, and to the nearest."""

    typical: Floats
    to_mean: Floats
    nearest: Floats

    @property
    def is_a_copy(self) -> Bools:
        """(E, Q, C) whether the query is one of the class's examples, by its outline and its spectrum."""
        return (self.nearest[2:4] < np.log(_COPY * _NEGLIGIBLE[2:4, None, None, None])).all(axis=0)


@dataclass(frozen=True)
class References:
    supports: Supports
    among: Callable[[Ints, Ints], Floats]  # a `DistanceTable` of the examples
    rows: Ints  # (E, S) each support's row in that table
    traits: Floats  # (E, S, 2)
    kind: str | None
    doubt: Floats | float = 0.0  # for each episode, the probability that another kind is meant

    @cached_property
    def _members(self) -> tuple[Ints, Bools]:
        """(M, C) supports spread evenly over each class, and which of them are not padding."""
        counts = self.supports.counts
        kept = np.minimum(counts, max(_FEWEST_OF_A_CLASS, _MOST_MEMBERS // len(counts)))
        places = np.arange(kept.max())[:, None]
        return self.supports.starts + np.minimum(places, kept - 1) * counts // kept, places < kept

    @cached_property
    def columns(self) -> Ints:
        """(E, M × C) the rows of the table that a query is measured against."""
        return self.rows[:, self._members[0].ravel()]

    def _log(self, values: Floats) -> Floats:
        """The vectors' distances are put on one footing for all encoders."""
        units = np.ones(len(VIEWS), np.float32)
        units[0] = 1 - self.supports.scale.between
        shape = (-1,) + (1,) * (values.ndim - 1)
        return namespace(values).log(values / units.reshape(shape) + _NEGLIGIBLE.reshape(shape))

    @cached_property
    def _within(self) -> tuple[Floats, Floats]:
        """(V, E, C, M) each member's mean distance to the others of its class, and to the nearest of them."""
        members, real = self._members
        rows = self.rows[:, members.T].reshape(-1, len(members))
        pairs = self.among(rows, rows).reshape(len(VIEWS), len(self.rows), *members.T.shape, -1)
        peers = real.T[:, None] & ~np.eye(len(members), dtype=bool)
        typical = (pairs * peers).sum(axis=-1) / np.maximum(peers.sum(axis=-1), 1).astype(np.float32)
        return typical, np.where(peers, pairs, _FAR).min(axis=-1)

    @cached_property
    def _shares(self) -> Floats:
        """(C, M) for means over a class's members."""
        real = self._members[1].T
        return (real / real.sum(axis=1, keepdims=True)).astype(np.float32)

    def _nearness(self, typical: Floats, nearest: Floats, classes: int) -> Nearness:
        sizes = self._members[1].sum(axis=0, dtype=np.float32)
        radius = ((self._within[0] * self._shares).sum(axis=-1) * (sizes - 1) / (2 * sizes))[:, :, None, :classes]
        to_mean = namespace(typical).maximum(typical - radius, typical / 8)
        return Nearness(self._log(typical), self._log(to_mean), self._log(nearest))

    def nearness(self, to_columns: Floats) -> Nearness:
        """From the queries' distances (V, E, Q, M × C)."""
        xp, (count, classes) = namespace(to_columns), self._members[0].shape
        shape = (*to_columns.shape[:3], classes)
        # Members go first, since sums along a short inner axis are slow.
        each = xp.reshape(xp.permute_dims(xp.reshape(to_columns, (-1, count, classes)), (1, 0, 2)), (count, -1))
        typical = xp.sum(xp.reshape(each, (count, -1, classes)) * self._shares.T[:, None], axis=0)
        return self._nearness(xp.reshape(typical, shape), xp.reshape(xp.min(each, axis=0), shape), classes)

    @cached_property
    def spreads(self) -> Floats:
        """(3, V, E, C) the logs of a class's usual mean and nearest distance, and the deviation of the latter.

        A class of one example takes after the others.
        """
        typical, nearest = map(self._log, self._within)
        usual_typical, usual_nearest = ((values * self._shares).sum(axis=-1) for values in (typical, nearest))
        deviation = np.sqrt((np.square(nearest - usual_nearest[..., None]) * self._shares).sum(axis=-1))
        measured, has_peers = np.stack([usual_typical, usual_nearest, deviation]), self.supports.counts > 1
        if has_peers.any():
            return np.where(has_peers, measured, measured[..., has_peers].mean(axis=-1, keepdims=True))
        usual = np.log(np.stack([_USUAL, _USUAL, np.ones_like(_USUAL)]))
        return np.broadcast_to(usual[:, :, None, None], measured.shape)

    @cached_property
    def _separation(self) -> Floats:
        """(4, V, E) from the examples, each left out in turn: how often its class is nearest, and by what margin;
        then the mean and the least distance between classes."""
        members, real = (part[:_FEWEST_OF_A_CLASS, :_MOST_JUDGED] for part in self._members)
        count = members.shape[1]
        if count == 1:
            return np.zeros((4, len(VIEWS), len(self.rows)), np.float32)
        asked, labels = members[real], np.nonzero(real)[1]
        pairs = self.among(self.rows[:, asked], self.rows[:, asked])
        peers = (labels[:, None] == np.arange(count)).astype(np.float32)
        is_home, sizes = peers.astype(bool), peers.sum(axis=0) - peers
        typical = pairs @ peers / np.maximum(sizes, 1)
        nearness = self._nearness(typical, typical, count)
        foreign = nearness.typical[:, :, ~is_home]
        leads = np.where(is_home, _FAR, nearness.to_mean).min(axis=-1) - nearness.to_mean[:, :, is_home]
        leads = leads[:, :, sizes[is_home] > 0]
        doubt = leads.shape[-1] + 2
        size = np.sqrt(np.square(leads).sum(axis=-1, keepdims=True) / doubt) + 1e-3
        skill = (np.tanh(4 * leads / size) / 2 + 0.5 - 1 / count).sum(axis=-1) / (1 - 1 / count) / doubt
        margin = (leads / size).sum(axis=-1) / doubt
        return np.stack([skill, margin, foreign.mean(axis=-1), foreign.min(axis=-1)], dtype=np.float32)

    @property
    def skill(self) -> Floats:
        """(V, E) from 0, where a view labels the examples no better than chance, towards 1."""
        return self._separation[0]

    @cached_property
    def class_traits(self) -> Floats:
        """(2, E, C)."""
        return self.supports.class_means(np.moveaxis(self.traits, 2, 0))

    @cached_property
    def prior(self) -> Floats:
        """(E,) the log odds to add to those of being known, which suppose that three clips in four are.

        Where every class is a steady sound, they are the states of a machine, and most of what it does.
        """
        steadiness = np.interp(self.class_traits[1].max(axis=1), _STEADY_CHANGES, [1, 0])
        return (steadiness * _STEADY_LOG_ODDS).astype(np.float32)

    @cached_property
    def _setting(self) -> list[float]:
        scale, counts = self.supports.scale, self.supports.counts
        return [
            *(self.kind == kind for kind in KINDS),
            np.log(min(len(counts), 30)),
            len(counts) == 1,
            counts.max() == 1,
            np.log(max(1 - scale.within, 1e-4) / (1 - scale.between)),
            min(scale.sharpness * (scale.within - scale.between), 20),
        ]

    @cached_property
    def task_context(self) -> Floats:
        """(E, features) what decides how much each view counts between classes."""
        skill, margin, between, closest = self._separation
        seconds, change = self.class_traits
        beats_chance = np.tanh(skill.max(axis=0) * np.sqrt(min(len(self.supports.labels), 100)) / 2)
        columns = [
            *self._setting,
            np.mean(1 / np.minimum(self.supports.counts, 20)),
            *skill,
            beats_chance,
            *margin,
            *(skill[1:] - skill[0]),
            *(between - self.spreads[0].mean(axis=-1)),
            between[0],
            closest[0],
            seconds.mean(axis=1),
            seconds.std(axis=1),
            change.mean(axis=1),
        ]
        return columns_of(columns)

    @cached_property
    def class_context(self) -> Floats:
        """(E, C, features) what decides how near a sound must come to be of a class."""
        typical, nearest, deviation = self.spreads
        columns = [
            *self._setting,
            1 / np.minimum(self.supports.counts, 20),
            *typical,
            *(typical - nearest)[[0, 3]],
            *deviation[[0, 3]],
            self._separation[2, 0, :, None],
            self.skill[0, :, None],
            *self.class_traits,
        ]
        return columns_of(columns)
