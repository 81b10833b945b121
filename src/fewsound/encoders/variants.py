"""Cheap changes to an example's spectrogram that leave it of its class.

Only words gain from them. For sounds and voices, changes of pitch, pace, tilt, noise and room moved one-shot accuracy
by no more than its noise: the projections already shrink those directions.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from fewsound.audio.sound import Sound
from fewsound.common.arrays import Floats


@cache
def _shifting(bins: int, factor: float) -> Floats:
    """The matrix that multiplies every frequency by `factor`."""
    sources, width = np.minimum(np.arange(bins) / factor, bins - 1), max(1, 1 / factor)
    return (np.maximum(0, 1 - np.abs(np.arange(bins)[:, None] - sources) / width) / width).astype(np.float32)


def shifted(magnitudes: Floats, semitones: float) -> Floats:
    return magnitudes @ _shifting(magnitudes.shape[1], 2 ** (semitones / 12))


def paced(magnitudes: Floats, pace: float) -> Floats:
    return magnitudes[np.arange(0, len(magnitudes) - 0.01, pace).astype(int)]


def word_variants(sound: Sound) -> list[Sound]:
    """The word as a higher, a lower, a faster and a slower speaker might say it. The samples stay as they were."""

    def variant(change: Callable[[Floats, float], Floats], amount: float) -> Sound:
        return Sound(lambda: sound.samples, lambda: change(sound.magnitudes, amount), sound.sample_rate)

    return [variant(shifted, 2), variant(shifted, -2), variant(paced, 1.25), variant(paced, 0.8)]
