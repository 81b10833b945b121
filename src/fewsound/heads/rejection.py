"""Turning away sounds that are none of the classes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Real

import numpy as np

from fewsound.audio.synthetic import stock_noises
from fewsound.common.arrays import Floats, sigmoid, unit
from fewsound.common.errors import FewsoundError
from fewsound.encoders import Encoder
from fewsound.encoders.base import Scale
from fewsound.heads.task import Task

DEFAULT_THRESHOLD = 0.55
EVERY_CLASS = "*"
Threshold = float | Mapping[str, float]

# A sound is plain noise only if it is far nearer to that than to any example: rain hisses, and engines hum.
_NOISE_DISTANCE_FACTOR, _NOISE_HANDICAP = 1.8, 0.04
_BENEFIT_OF_DOUBT = 1.0


def threshold_map(threshold: Threshold | None, classes: Sequence[str]) -> dict[str, float]:
    """Checked, by class; `*` stands for the classes not named."""
    given = {} if threshold is None else dict(threshold) if isinstance(threshold, Mapping) else {EVERY_CLASS: threshold}
    for label, value in given.items():
        if label != EVERY_CLASS and label not in classes:
            raise FewsoundError(f"a threshold is given for {label!r}, which is not one of {', '.join(classes[:20])}")
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise FewsoundError(f"a threshold must be from 0 to 1, not {value!r}")
    return {label: float(value) for label, value in given.items()}


def threshold_of(label: str, *maps: Mapping[str, float], default: float = DEFAULT_THRESHOLD) -> float:
    """From the first map that sets it."""
    return next((own[key] for own in maps for key in (label, EVERY_CLASS) if key in own), default)


@lru_cache(maxsize=16)
def _noise_vectors(encoder: Encoder) -> Floats:
    return unit(np.stack([encoder.embed_stream([noise]) for noise in stock_noises()]))


def nearness_to_others(queries: Floats, encoder: Encoder, scale: Scale, others: Floats | None = None) -> Floats:
    """Each query's cosine to the nearest `_other` example or, with a handicap, to plain noise or mains hum."""
    directions = unit(queries)
    distance = 1 - (directions @ _noise_vectors(encoder).T).max(axis=-1)
    nearness = 1 - _NOISE_DISTANCE_FACTOR * distance - _NOISE_HANDICAP * (1 - scale.between)
    return nearness if others is None or not len(others) else np.maximum(nearness, (directions @ others.T).max(axis=-1))


def doubt_factor(task: Task, nearness: Floats) -> Floats:
    """(E, Q) near 1 unless a query is nearer to some other sound than to every example."""
    return sigmoid(task.supports.scale.sharpness * (task.similarity.max(axis=-1) - nearness) + _BENEFIT_OF_DOUBT)
