"""Measuring an encoder's scale, on classes that it was not fitted on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fewsound.common.arrays import Floats, softmax, unit
from fewsound.corpus import Clip, EpisodeSampler
from fewsound.encoders.base import CosineScale, Encoder
from fewsound.heads.task import Bank

_EPISODES, _MOST_FOR_A_GUESS = 400, 2000
_DOUBT = 0.01  # stands for the errors that a small, easy validation set does not show


def fit_scale(clips: Sequence[Clip], vectors: Floats) -> CosineScale:
    sizes, bank = Counter(clip.label for clip in clips), Bank(vectors, CosineScale(1, 1, 0))
    way, cosines, truths = min(5, len(sizes)), [], []
    for shot in (1, min(5, min(sizes.values()) - 1)):
        episodes = EpisodeSampler(clips, way, shot, 5, training=True).sample(_EPISODES, np.random.default_rng(0))
        task = bank.episode_task(episodes.supports, episodes.queries)
        cosines.append(task.to_means[episodes.real_queries.reshape(_EPISODES, -1)])
        truths.append(np.eye(way, dtype=bool)[np.nonzero(episodes.real_queries)[1]])
    within, between = float(cosines[0][truths[0]].mean()), float(cosines[0][~truths[0]].mean())
    within = max(within, between + 0.05 * (1 - between), between + 1e-6)
    cosine, target = np.concatenate(cosines), np.concatenate(truths) * (1 - _DOUBT) + _DOUBT / way
    candidates = np.geomspace(0.3, 30, 60) / (within - between)
    sharpness = max(candidates, key=lambda factor: (target * np.log(softmax(factor * cosine) + 1e-9)).sum())
    together = (task.supports.squared_mean_lengths.mean() * shot - 1) / (shot - 1) if shot > 1 else within
    return CosineScale(float(sharpness), within, between, float(together - between) / (within - between))


def scale_for(encoder: Encoder, vectors: Floats, labels: Sequence[str]) -> CosineScale:
    """The encoder's own scale or, for one that a user brought, what these examples suggest."""
    return encoder.scale if encoder.scale_is_known else guess_scale(vectors, labels, encoder.scale)


def guess_scale(vectors: Floats, labels: Sequence[str], fallback: CosineScale | None = None) -> CosineScale:
    step, numbers = 1 + len(labels) // _MOST_FOR_A_GUESS, np.unique(labels, return_inverse=True)[1]
    directions, same = unit(vectors[::step]), numbers[::step, None] == numbers[::step]
    cosines, peers = directions @ directions.T, same & ~np.eye(len(same), dtype=bool)
    within = float(cosines[peers].mean()) if peers.any() else None
    if not same.all():
        return CosineScale.guessed(float(cosines[~same].mean()), within)
    return (
        (fallback or CosineScale.guessed(0, None))
        if within is None
        else CosineScale.guessed(1 - (1 - min(within, 0.999)) / 0.6, within)
    )
