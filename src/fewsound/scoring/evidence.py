"""Queries against references: each view's scores for the classes, and the evidence that a query is of one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewsound.common.arrays import Floats, Ints, sigmoid
from fewsound.heads import Head, Task, Verdict
from fewsound.heads.prototype import PrototypeHead
from fewsound.scoring import calibrator
from fewsound.scoring.references import Nearness, References

# A sound is plain noise only if it is far nearer to that than to any example: rain hisses, and engines hum.
_NOISE_DISTANCE_FACTOR, _NOISE_HANDICAP, _BENEFIT_OF_DOUBT = 1.8, 0.04, 1.0
_LEAST_DEVIATION = 0.15
_LOST_TO_WRONG_KIND = 0.7  # the share of answers that are mere guesses, where the wrong kind was chosen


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


@dataclass(frozen=True)
class Comparison:
    """`predict`, `detect` and `evaluate` all end here. The head judges the task as `adapted` to unlabelled audio."""

    references: References
    head: Head
    task: Task
    adapted: Task
    nearness: Nearness
    traits: Floats  # (E, Q, 2)
    outsiders: Outsiders

    @cached_property
    def verdict(self) -> Verdict:
        return self.head.judge(self.adapted)

    @cached_property
    def scores(self) -> Floats:
        """(E, Q, C, scores) the head's, then the other views'."""
        verdict = self.verdict if self.head.joins_views else PrototypeHead().judge(self.adapted)
        nearness = self.nearness
        views = [*nearness.to_mean[1:], nearness.nearest[0], nearness.nearest[3]]
        return np.stack([np.log(verdict.probabilities + 1e-12), *(-view for view in views)], axis=-1, dtype=np.float32)

    @cached_property
    def calibrated(self) -> Floats:
        """(E, Q, C) the probability of each class, supposing that the query is of one."""
        layers = calibrator.layers_of("classes")
        probabilities = calibrator.class_probabilities(layers, self.references.task_context, self.scores)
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
        references, scale, asked = self.references, self.task.supports.scale, (episodes, queries, classes)
        count = len(references.supports.counts)
        is_asked = classes[:, None] == np.arange(count)
        usual_typical, usual_nearest, deviation = references.spreads[:, :, episodes, classes]
        typical, nearest = self.nearness.typical[:, *asked], self.nearness.nearest[:, *asked]
        cosines = scale.relative(self.task.to_prototypes[episodes, queries])
        cosine = cosines[is_asked]
        head_logits = self.scores[episodes, queries, :, 0]
        rival = np.where(is_asked, -np.inf, head_logits).max(axis=1) if count > 1 else -3
        seconds = self.traits[episodes, queries, 0]
        evidence = [
            cosine,
            *-typical[:4],
            *(usual_typical - typical),
            *(usual_nearest - nearest)[:4],
            *np.arcsinh((usual_nearest - nearest) / (deviation + _LEAST_DEVIATION))[[0, 3]],
            np.arcsinh(head_logits[is_asked] - rival),
            np.minimum(np.arcsinh(head_logits[is_asked] - rival), 0),
            cosine - (cosines.sum(axis=1) - cosine) / max(count - 1, 1),
            self._lead_over_others(*asked),
            -np.abs(seconds - references.class_traits[0, episodes, classes]),
        ]
        of_query = [seconds, np.full(len(classes), np.log1p(self.outsiders.count))]
        context = np.column_stack([references.class_context[episodes, classes], *of_query]).astype(np.float32)
        return context, np.stack(evidence, axis=1, dtype=np.float32)

    @cached_property
    def _nearest_cosines(self) -> Floats:
        return np.maximum.reduceat(self.task.similarity, self.task.supports.starts, axis=-1)

    def _lead_over_others(self, episodes: Ints, queries: Ints, classes: Ints) -> Floats:
        """0 unless an `_other` example is nearer than the class's, so that those far from it change nothing."""
        if self.outsiders.other is None:
            return np.zeros(len(classes))
        mine = np.maximum(self._nearest_cosines, self.task.to_means)[episodes, queries, classes]
        return np.log((1.02 - self.outsiders.other[episodes, queries]) / (1.02 - mine)).clip(-3, 0)

    @cached_property
    def beyond_noise(self) -> Floats:
        """(E, Q, C) near 1, unless a query is plain hiss or hum."""
        scale = self.task.supports.scale
        noise = 1 - (1 - self.outsiders.noise) * _NOISE_DISTANCE_FACTOR - _NOISE_HANDICAP * (1 - scale.between)
        return sigmoid(scale.sharpness * (self._nearest_cosines - noise[..., None]) + _BENEFIT_OF_DOUBT)

    def known(self, classes: Ints) -> Floats:
        """(E, Q) that each query is of an enrolled class, where `classes` are the nearest and three in four are."""
        episodes, queries = np.indices(classes.shape).reshape(2, -1)
        odds = calibrator.log_odds(calibrator.layers_of("known"), *self.inputs(episodes, queries, classes.ravel()))
        return (sigmoid(odds) * self.beyond_noise[episodes, queries, classes.ravel()]).reshape(classes.shape)

    def answers(self) -> Answers:
        best = self.probabilities.argmax(axis=-1)
        right = np.take_along_axis(self.calibrated, best[..., None], -1)[..., 0]
        return Answers(self.probabilities, best, self.known(best), right, self.verdict.attention)
