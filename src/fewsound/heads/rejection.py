"""Turning away sounds that are none of the classes."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from fewsound.audio import synthetic
from fewsound.common.arrays import Floats, sigmoid, unit
from fewsound.common.errors import FewsoundError
from fewsound.encoders import Encoder
from fewsound.encoders.base import CosineScale
from fewsound.encoders.cache import VectorCache
from fewsound.heads.task import Task

DEFAULT_THRESHOLD = 0.55
EVERY_CLASS = "*"
Threshold = float | Mapping[str, float]

# A sound is plain noise only if it is far nearer to that than to any example: rain hisses, and engines hum.
_NOISE_DISTANCE_FACTOR, _NOISE_HANDICAP = 1.8, 0.04
BENEFIT_OF_DOUBT = 1.0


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
def noise_vectors(encoder: Encoder) -> Floats:
    """Kept in the cache, since they take longer to make than one file does to label."""
    cache = VectorCache()
    entry = cache.entry(Path(synthetic.__file__), encoder.fingerprint)
    if entry and (stored := cache.get(entry)):
        return stored["vectors"]
    vectors = unit(np.stack([encoder.embed_stream([noise]) for noise in synthetic.stock_noises()]))
    if entry:
        cache.put(entry, {"vectors": vectors})
    return vectors


def noise_nearness(cosines: Any, scale: CosineScale) -> Any:
    return 1.0 - (1.0 - cosines) * _NOISE_DISTANCE_FACTOR - _NOISE_HANDICAP * (1 - scale.between)


def nearness_to_others(queries: Floats, encoder: Encoder, scale: CosineScale, others: Floats | None = None) -> Floats:
    """Each query's cosine to the nearest `_other` example or, with a handicap, to plain noise or mains hum."""
    directions = unit(queries)
    nearness = noise_nearness((directions @ noise_vectors(encoder).T).max(axis=-1), scale)
    return nearness if others is None or not len(others) else np.maximum(nearness, (directions @ others.T).max(axis=-1))


def doubt_factor(task: Task, nearness: Floats) -> Floats:
    """(E, Q) near 1 unless a query is nearer to some other sound than to every example."""
    return sigmoid(task.supports.scale.sharpness * (task.similarity.max(axis=-1) - nearness) + BENEFIT_OF_DOUBT)
