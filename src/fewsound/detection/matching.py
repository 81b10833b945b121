"""A score that is 0 for the unmarked audio and 1 for a new event of the class, with its own threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints, sigmoid
from fewsound.heads.rejection import DEFAULT_THRESHOLD

# Ridges on the unmarked windows' covariance. Under the small one, any window learned from scores near 0.
_PRIOR, _LENIENT_PRIOR = 0.005, 0.3
_ONE_EXAMPLE_SCORE = (0.6, 0.65)  # per view, what a new event is taken to score against the example's own 1
_USUAL_SPREAD = 0.15
_SUSPECT_SCORE, _UNMARKED_EVENT_SCORE = 0.6, 0.85
_LOWEST_THRESHOLD, _HIGHEST_THRESHOLD = 0.65, 0.88
_THRESHOLD_LIFT = 0.17  # the best of many windows scores higher than an example left out
_FEWEST_UNMARKED = 20
_MOST_BACKGROUND = 0.8
_OUTLINE_FRAMES = 15


@dataclass(frozen=True)
class Unmarked:
    """Windows in each view. Those near each other in time share a `place`."""

    views: list[Floats]
    places: Ints

    def __getitem__(self, rows: np.ndarray) -> "Unmarked":
        return Unmarked([view[rows] for view in self.views], self.places[rows])


@dataclass(frozen=True)
class Matcher:
    directions: list[Floats]  # one per view
    offset: float
    threshold: float
    encoder_offset: float  # the first view's part of `offset`

    def likeness(self, vectors: Floats) -> Floats:
        """What the encoder's view of each sound adds to the score."""
        return vectors @ self.directions[0] - self.encoder_offset

    def __call__(self, views: Sequence[Floats]) -> Floats:
        return sum(view @ direction for view, direction in zip(views, self.directions, strict=True)) - self.offset  # type: ignore[return-value]

    def confidence(self, scores: Floats, background: Floats) -> Floats:
        """The default threshold on confidence falls at the threshold on scores, raised by a look-alike background."""
        threshold = self.threshold + (1 - self.threshold) * background.clip(0, _MOST_BACKGROUND)
        return sigmoid(
            2.5 * (scores - threshold) / (1 - self.threshold) + np.log(DEFAULT_THRESHOLD / (1 - DEFAULT_THRESHOLD))
        )


def _discriminant(examples: Floats, others: Floats, single: float, prior: float) -> tuple[Floats, float, Floats]:
    """A direction and an offset, and what each example scores when left out.

    The direction is the examples' mean, with the directions in which other sounds vary shrunk. `examples` is
    (examples, takes, D); a take is the example on another alignment of the grid.
    """
    centre = others.sum(axis=0) / (len(others) + _FEWEST_UNMARKED)
    spread, means = (
        (others - centre) / np.sqrt(np.float32(len(others) + _FEWEST_UNMARKED)),
        examples.mean(axis=1) - centre,
    )
    ridge = spread @ spread.T + prior * np.eye(len(spread), dtype=np.float32)
    whitened = means - np.linalg.solve(ridge, spread @ means.T).T @ spread
    direction = whitened.mean(axis=0)
    if len(means) == 1:
        left_out = single * means @ direction
    else:
        left_out = ((whitened.sum(axis=0) - whitened) * means).sum(axis=1) / (len(means) - 1)
    # Examples that share nothing would otherwise blow the scale up.
    typical = max(float(left_out.mean()), 0.3 * float(means.mean(axis=0) @ direction), 1e-9)
    return direction / typical, float(centre @ direction) / typical, left_out / typical


def _spread(left_out: Floats) -> float:
    return float(np.sqrt((np.square(left_out - 1).sum() + 2 * _USUAL_SPREAD**2) / (len(left_out) + 1)))


def _hardest(scores: Floats, places: Ints) -> float:
    """What the most alike other sounds score: the mean of the best few places."""
    peaks = np.zeros(places.max(initial=0) + 3)
    np.maximum.at(peaks, places, scores)
    return float(np.sort(peaks)[-3:].mean())


def _fit(examples: Sequence[Floats], unmarked: Unmarked, length: float, prior: float) -> Matcher:
    fitted = [_discriminant(*own, prior) for own in zip(examples, unmarked.views, _ONE_EXAMPLE_SCORE, strict=True)]
    doubts = [
        _spread(left_out) + 0.5 * max(0.2, _hardest(view @ direction - offset, unmarked.places))
        for (direction, offset, left_out), view in zip(fitted, unmarked.views, strict=True)
    ]
    # An outline pins a short call down; of a long one it mostly says that something started and stopped.
    weights = np.array(doubts) ** -2 * [1, min(1, (_OUTLINE_FRAMES / length) ** 2)]
    weights /= weights.sum()
    directions = [np.float32(weight) * own[0] for weight, own in zip(weights, fitted, strict=True)]
    offset, left_out = float(weights @ [own[1] for own in fitted]), weights @ np.stack([own[2] for own in fitted])
    scores = Matcher(directions, offset, 0, 0)(unmarked.views)
    threshold = (_hardest(scores, unmarked.places) + 1 - 0.5 * _spread(left_out)) / 2 + _THRESHOLD_LIFT
    return Matcher(
        directions,
        offset,
        float(np.clip(threshold, _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD)),
        float(weights[0] * fitted[0][1]),
    )


def fit_matcher(examples: Sequence[Floats], unmarked: Unmarked, length: float) -> Matcher:
    """Unmarked audio that scores like the examples is taken for events that were left unmarked, and set aside."""

    def places_above(matcher: Matcher, score: float) -> Bools:
        return np.isin(unmarked.places, unmarked.places[(matcher(unmarked.views) > score) & (unmarked.places > 0)])

    suspect = places_above(_fit(examples, unmarked, length, _LENIENT_PRIOR), _SUSPECT_SCORE)
    matcher = _fit(examples, unmarked[~suspect], length, _PRIOR)
    guilty = suspect & places_above(matcher, _UNMARKED_EVENT_SCORE)
    return matcher if (guilty == suspect).all() else _fit(examples, unmarked[~guilty], length, _PRIOR)
