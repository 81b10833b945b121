"""Thresholds for a stated precision, from decisions on a sample, or for a stated rate of false alarms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from fewsound.audio import AudioLike
from fewsound.common.arrays import Floats, sigmoid
from fewsound.common.errors import FewsoundError, warn
from fewsound.indexing import sources_of
from fewsound.model import Event, Model
from fewsound.survey.consulting import ModelLike, model_of
from fewsound.survey.detections import FLOOR, Detection, log_odds

FEWEST_DECISIONS = 20
_CHANCE_OF_REACHING = 0.65  # a higher one would give up many events for a little more certainty
_DRAWS, _SCORE_STEP = 400, 0.05
_SHARES_OUTSIDE = (5, 95)  # percentiles, so an interval holds nine in ten


class Interval(NamedTuple):
    """An estimate, and the range that holds the truth nine times in ten."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> "Interval":
        return cls(float(draws.mean()), *np.percentile(draws, _SHARES_OUTSIDE).tolist())


class Quality:
    """How good one class's detections are at any threshold, as far as the decisions on them show.

    The chance that a detection is right is taken to rise with its score as a logistic curve, from a floor to a ceiling.
    The curves that fit the decisions are applied to all the detections, so the sample may favour any scores.
    """

    def __init__(self, label: str, detections: Sequence[Detection]) -> None:
        decided = [detection for detection in detections if detection.decision]
        self.label, self.decided, self.right = label, len(decided), sum(bool(each.is_right) for each in decided)
        ranked = sorted(detections, key=lambda detection: -detection.confidence)
        self._confidences = np.array([detection.confidence for detection in ranked])
        scores, self._bins = np.unique(np.round(log_odds(ranked) / _SCORE_STEP), return_inverse=True)
        tally = np.zeros((2, len(scores)))
        for detection, column in zip(ranked, self._bins.tolist(), strict=True):
            if detection.decision:
                tally[int(not detection.is_right), column] += 1
        self._chances = _fitting_curves(scores * _SCORE_STEP, *tally)

    def _counts(self, threshold: float) -> Floats:
        return np.bincount(self._bins[self._confidences >= threshold], minlength=self._chances.shape[1]).astype(float)

    def count(self, threshold: float) -> int:
        return int((self._confidences >= threshold).sum())

    def precision(self, threshold: float) -> Interval | None:
        """The share of the detections from that threshold up that are right; None if there are none."""
        counts = self._counts(threshold)
        return Interval.of(self._chances @ counts / counts.sum()) if counts.any() else None

    def recall(self, threshold: float) -> Interval:
        """The share of all the right detections that reach it. Events that scored under the floor are not counted."""
        return Interval.of(self._chances @ self._counts(threshold) / (self._chances @ self._counts(0)))

    def threshold_for(self, precision: float) -> float | None:
        """The lowest that reaches the precision two times in three; None if none does, or too few are decided."""
        check_precision(precision)
        counts = self._counts(0)[::-1]
        precisions = (self._chances[:, ::-1] * counts).cumsum(axis=1) / counts.cumsum()
        reaching = np.flatnonzero((precisions >= precision).mean(axis=0) >= _CHANCE_OF_REACHING)
        if self.decided < FEWEST_DECISIONS or not len(reaching):
            return None
        return math.floor(self._confidences[int(counts[: reaching[-1] + 1].sum()) - 1] * 1e5) / 1e5


def check_precision(precision: float) -> None:
    if not isinstance(precision, Real) or not 0 < precision < 1:
        raise FewsoundError(f"a precision must lie between 0 and 1, such as 0.9, not {precision!r}")


def _fitting_curves(scores: Floats, right: Floats, wrong: Floats) -> Floats:
    """(draws, scores) chances of being right, from a grid of curves, each drawn as often as it fits the decisions."""
    middles = np.linspace(scores.min() - 2, scores.max() + 2, 41)
    slopes, floors, ceilings = np.geomspace(0.3, 8, 9), [0, 0.03, 0.1, 0.25], [0.999, 0.99, 0.97, 0.94, 0.9, 0.8, 0.65]
    grid = np.meshgrid(middles, slopes, floors, ceilings)
    middle, slope, floor, ceiling = (np.reshape(axis, (-1, 1)) for axis in grid)
    chances = (floor + (ceiling - floor) * sigmoid(slope * (scores - middle))).clip(1e-6)
    likelihood = np.log(chances) @ right + np.log1p(-chances) @ wrong
    reached = np.exp(likelihood - likelihood.max()).cumsum()
    return np.asarray(chances[np.searchsorted(reached, (np.arange(_DRAWS) + 0.5) / _DRAWS * reached[-1])])


def quality(detections: Sequence[Detection]) -> dict[str, Quality]:
    """By class. The model's own examples, and estimates without audio, would mislead and are left out."""
    by_label: dict[str, list[Detection]] = {}
    for detection in detections:
        if not detection.is_example and not detection.is_estimate:
            by_label.setdefault(detection.label, []).append(detection)
    return {label: Quality(label, found) for label, found in sorted(by_label.items())}


@dataclass(frozen=True)
class _Alarms:
    hours: float
    confidences: dict[str, list[float]]


def false_alarm_thresholds(
    model: ModelLike, audio: AudioLike, per_hour: float, *, channel: int | None = None, workers: int | None = None
) -> dict[str, float]:
    """For each class, the lowest threshold, from 0.2 up, that gives at most so many false alarms an hour.

    Args:
        model: A model, its file, or examples.
        audio: Recordings, or an index of them, known to hold none of the classes.
        per_hour: For each class.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    if not isinstance(per_hour, Real) or not 0 < per_hour < math.inf:
        raise FewsoundError(f"false alarms an hour must be a number above 0, not {per_hour!r}")
    alarms = _alarms(model_of(model), audio, channel, workers)
    # A threshold just above the k-th highest alarm is passed by k more, on average, in as much new audio.
    rank = math.floor(per_hour * alarms.hours + 1e-9)
    if not rank:
        raise FewsoundError(
            f"{alarms.hours:.3g} hours of audio cannot show a rate of {per_hour:g} false alarms an hour; "
            f"give at least {1 / per_hour:.3g} hours, or allow more"
        )
    ranked = {label: sorted(found, reverse=True) for label, found in alarms.confidences.items()}
    return {
        label: min(1.0, round(found[rank - 1] + 1e-4, 4)) if len(found) >= rank else FLOOR
        for label, found in ranked.items()
    }


def _alarms(model: Model, audio: AudioLike, channel: int | None, workers: int | None) -> _Alarms:
    seconds, confidences = 0.0, {label: list[float]() for label in model.classes}
    for item in model.search(sources_of(audio), threshold=FLOOR, channel=channel, workers=workers):
        if isinstance(item, Event):
            if getattr(item, "by", "model") == "estimate":
                raise FewsoundError(f"{item.path}: is missing or has changed, and a threshold needs the audio")
            if getattr(item, "by", "model") == "model":
                confidences[item.label].append(item.confidence)
        elif item.error:
            warn(f"{item.error}; left out")
        else:
            seconds += item.seconds
    return _Alarms(seconds / 3600, confidences)
