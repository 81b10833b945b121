"""Intervals, AUC and calibration error."""

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints

Z95 = 1.959964
BINS = 10


def mean_interval(values: Floats) -> float:
    """Half the width of a 95% interval for the mean of values from 0 to 1."""
    return float(Z95 * values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 1.0


def share_interval(share: float, count: int) -> float:
    """The distance from a share to the far end of its 95% Wilson interval, which is not 0 at 100%."""
    pull = Z95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    return float(abs(centre - share) + np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull))


def auc(scores: Floats, positive: Bools) -> float | None:
    """The chance that a positive outscores a negative, ties counting half; None without both."""
    if positive.all() or not positive.any():
        return None
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def class_averaged_auc(scores: Floats, positive: Bools, classes: Ints) -> float | None:
    areas = [auc(scores[classes == number], positive[classes == number]) for number in np.unique(classes)]
    defined = [area for area in areas if area is not None]
    return float(np.mean(defined)) if defined else None


def reliability(confidence: Floats, right: Bools, weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
    """For each tenth of the range that has answers: their mean confidence, accuracy and share of all answers."""
    weights = np.ones(len(right)) if weights is None else weights
    bins = (confidence * BINS).astype(int).clip(0, BINS - 1)
    total, claimed, achieved = (np.bincount(bins, weights * values, BINS) for values in (1, confidence, right))
    used = total > 0
    return claimed[used] / total[used], achieved[used] / total[used], total[used] / total.sum()


def calibration_error(confidence: Floats, right: Bools, weights: Floats | None = None) -> float:
    claimed, achieved, shares = reliability(confidence, right, weights)
    return float(shares @ np.abs(claimed - achieved))
