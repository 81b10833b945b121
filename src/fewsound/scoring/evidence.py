"""Queries against references: each view's scores for the classes, and the evidence that a query is of one."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewsound.common.arrays import Floats, Ints, namespace, sigmoid
from fewsound.heads import Head, Task, Verdict
from fewsound.heads.prototype import PrototypeHead
from fewsound.scoring import calibrator
from fewsound.scoring.references import Nearness, References

# A sound is plain noise only if it is far nearer to that than to any example: rain hisses, and engines hum.
_NOISE_DISTANCE_FACTOR, _NOISE_HANDICAP, _BENEFIT_OF_DOUBT = 1.8, 0.04, 1.0
# Users mark `_other` to be rid of its like. Where a sound is as near to one as clips of a class usually are, and
# nearer than to the class by more than a margin, that is believed whatever else is seen.
_OTHER_MARGIN, _OTHER_STEEPNESS = 0.06, 12.0
_SAME = 1.004  # a cosine of 1, and what rounding in an 8-bit encoder leaves
_LEAST_DEVIATION = 0.15
_LOST_TO_WRONG_KIND = 0.9  # the share of answers that are mere guesses, where the wrong kind was chosen


@dataclass(frozen=True)
class Outsiders:
    """Each query's cosine, as (E, Q), to the nearest plain noise and the nearest of `count` `_other` examples."""

    noise: Floats
    other: Floats | None = None
    count: int = 0


@dataclass(frozen=True)
class Answers:
    """Each is (E, Q), but `probabilities` is (E, Q, C).

    `known` is the probability that the query is of some class, and `right` that `best` is then the one.
    """

    probabilities: Floats
    best: Ints
    known: Floats
    right: Floats
    attention: Floats | None


def _at(values: Floats, *places: Ints) -> Floats:
    """`values[..., *places]`, which the array API lacks."""
    xp, kept = namespace(places[0]), values.ndim - len(places)
    found = xp.permute_dims(xp.asarray(values), (*range(kept, values.ndim), *range(kept)))[places]
    return xp.permute_dims(found, (*range(1, kept + 1), 0))


@dataclass(frozen=True)
class Comparison:
    """`predict`, `detect`, `evaluate` and `export` all end here.

    The head judges the task as `adapted` to unlabelled audio.
    """

    references: References
    head: Head
    task: Task
    adapted: Task
    nearness: Nearness
    traits: Floats  # (E, Q, 2)
    outsiders: Outsiders

    @cached_property
    def _xp(self) -> Any:
        return namespace(self.traits)

    @cached_property
    def verdict(self) -> Verdict:
        return self.head.judge(self.adapted)

    @cached_property
    def scores(self) -> Floats:
        """(E, Q, C, scores) the head's, then the other views'."""
        verdict = self.verdict if self.head.joins_views else PrototypeHead().judge(self.adapted)
        xp, nearness = self._xp, self.nearness
        views = [*nearness.to_mean[1:, ...], nearness.nearest[0, ...], *nearness.nearest[3:, ...]]
        scores = xp.stack([xp.log(verdict.probabilities + 1e-12), *(-view for view in views)], axis=-1)
        return xp.astype(scores, xp.float32, copy=False)

    @cached_property
    def calibrated(self) -> Floats:
        """(E, Q, C) the probability of each class, supposing that the query is of one."""
        layers, context = calibrator.layers_of("classes"), self._xp.asarray(self.references.task_context)
        probabilities = calibrator.class_probabilities(layers, context, self.scores, self._xp)
        guessing = np.reshape(self.references.doubt, (-1, 1, 1)).astype(np.float32) * _LOST_TO_WRONG_KIND
        return (1 - guessing) * probabilities + guessing / probabilities.shape[-1]

    @property
    def joined_verdict(self) -> Verdict:
        return Verdict(self.probabilities, self.verdict.attention)

    @property
    def probabilities(self) -> Floats:
        return self.calibrated if self.head.joins_views else self.verdict.probabilities

    def inputs(self, episodes: Ints, queries: Ints, classes: Ints) -> tuple[Floats, Floats]:
        """The calibrator's context and evidence for each of N questions: is that episode's query of that class?"""
        xp, references, asked = self._xp, self.references, (episodes, queries, classes)
        count = len(references.supports.counts)
        is_asked = classes[:, None] == np.arange(count)
        usual_typical, usual_nearest, deviation = _at(references.spreads, episodes, classes)
        typical, nearer = _at(self.nearness.typical, *asked), usual_nearest - _at(self.nearness.nearest, *asked)
        deviations_nearer = xp.asinh(nearer / (deviation + _LEAST_DEVIATION))
        relative = self.task.supports.scale.relative
        cosine, cosines = relative(self.task.to_prototypes[asked]), relative(self.task.to_prototypes[episodes, queries])
        head_logits = self.scores[..., 0]
        rival = xp.max(xp.where(is_asked, -np.inf, head_logits[episodes, queries]), axis=1) if count > 1 else -3
        lead, seconds = xp.asinh(head_logits[asked] - rival), self.traits[..., 0][episodes, queries]
        evidence = [
            cosine,
            *-typical[:4, :],
            *(usual_typical - typical),
            *nearer,
            deviations_nearer[0, :],
            *deviations_nearer[3:, :],
            lead,
            xp.minimum(lead, 0),
            cosine - (xp.sum(cosines, axis=1) - cosine) / max(count - 1, 1),
            self._lead_over_others(*asked),
            -xp.abs(seconds - _at(references.class_traits[0], episodes, classes)),
        ]
        of_query = xp.stack([seconds, xp.full_like(seconds, math.log1p(self.outsiders.count))], axis=1)
        context = xp.concat([xp.asarray(references.class_context)[episodes, classes], of_query], axis=1)
        return context, xp.astype(xp.stack(evidence, axis=1), xp.float32, copy=False)

    def _nearest_cosine(self, episodes: Ints, queries: Ints, classes: Ints) -> Floats:
        is_of_class = classes[:, None] == self.task.supports.labels
        return self._xp.max(self._xp.where(is_of_class, self.task.similarity[episodes, queries], -np.inf), axis=1)

    def _lead_over_others(self, episodes: Ints, queries: Ints, classes: Ints) -> Floats:
        """0 unless an `_other` example is nearer than the class's, so that those far from it change nothing."""
        xp, asked = self._xp, (episodes, queries, classes)
        if self.outsiders.other is None:
            return xp.zeros(classes.shape, dtype=xp.float32)
        mine = xp.maximum(self._nearest_cosine(*asked), self.task.to_means[asked])
        return xp.clip(xp.log((_SAME - self.outsiders.other[episodes, queries]) / (_SAME - mine)), -3, 0)

    def beyond_outsiders(self, episodes: Ints, queries: Ints, classes: Ints) -> Floats:
        """For each question, near 1 unless the query is plain hiss or hum, or plainly nearer to an `_other` example."""
        scale, to_noise = self.task.supports.scale, self.outsiders.noise[episodes, queries]
        noise = 1 - (1 - to_noise) * _NOISE_DISTANCE_FACTOR - _NOISE_HANDICAP * (1 - scale.between)
        lead = self._nearest_cosine(episodes, queries, classes) - noise
        beyond_noise = sigmoid(scale.sharpness * lead + _BENEFIT_OF_DOUBT)
        if self.outsiders.other is None:
            return beyond_noise
        xp, lag = self._xp, self._lead_over_others(episodes, queries, classes) + _OTHER_MARGIN
        closeness = xp.clip(2 * (scale.relative(self.outsiders.other[episodes, queries]) - 1), 0, 1)
        return beyond_noise * xp.exp(_OTHER_STEEPNESS * closeness * xp.minimum(lag, 0))

    def known(self, classes: Ints) -> Floats:
        """(E, Q) that each query is of an enrolled class, where `classes` are the nearest and three in four are."""
        xp = self._xp
        asked = [xp.reshape(xp.asarray(numbers), (-1,)) for numbers in (*np.indices(classes.shape), classes)]
        odds = calibrator.log_odds(calibrator.layers_of("known"), *self.inputs(*asked), xp)
        odds = xp.reshape(odds, classes.shape) + self.references.prior[:, None]
        return sigmoid(odds) * xp.reshape(self.beyond_outsiders(*asked), classes.shape)

    def answers(self) -> Answers:
        best = self.probabilities.argmax(axis=-1)
        right = np.take_along_axis(self.calibrated, best[..., None], -1)[..., 0]
        return Answers(self.probabilities, best, self.known(best), right, self.verdict.attention)
