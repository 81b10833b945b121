"""A plain template matcher, to set beside detection: one mean spectrogram, slid along a recording."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import find_peaks, oaconvolve

from fewsound import load_audio
from fewsound.audio.decode import form_of
from fewsound.common.arrays import Floats, unit
from fewsound.corpus import Clip

HOPS_A_WINDOW = 4
LEAST_SCORE = 0.05


@lru_cache(maxsize=16)
def excess_of(path: Path, rate: int, window: int) -> Floats:
    """(frames, bins) the log magnitude above each bin's median."""
    samples = np.pad(load_audio(path, rate).samples, window // 2)
    frames = sliding_window_view(samples, window)[:: window // HOPS_A_WINDOW]
    levels = np.log(np.abs(np.fft.rfft(frames * np.hanning(window).astype(np.float32), norm="forward")) + 1e-7)
    return (levels - np.median(levels, axis=0)).clip(min=0)


class Template:
    """It works at the examples' own rate. Their length sets its window, and where they stand out sets its band."""

    def __init__(self, examples: Sequence[Clip]) -> None:
        self._rate = form_of(examples[0].source).sample_rate
        seconds = np.median([example.end - example.start for example in examples])
        self._window = 2 ** round(np.log2(4 * np.sqrt(seconds * self._rate)))
        self._hop_seconds = self._window / HOPS_A_WINDOW / self._rate
        self._length = max(3, round(seconds / self._hop_seconds))
        cuts = np.stack([self._cut(example) for example in examples])
        profile = cuts.mean(axis=(0, 1))
        standing = np.flatnonzero(profile - profile.min() >= np.ptp(profile) / 4)
        self._band = slice(max(0, standing[0] - 2), standing[-1] + 3)
        cuts = cuts[:, :, self._band]
        shapes = unit((cuts - cuts.mean(axis=(1, 2), keepdims=True)).reshape(len(cuts), -1))
        self._shape = shapes.mean(axis=0).reshape(cuts.shape[1:])

    def _cut(self, example: Clip) -> Floats:
        excess = excess_of(example.source, self._rate, self._window)
        middle = (example.start + example.end) / 2 / self._hop_seconds
        first = min(max(0, round(middle - self._length / 2)), len(excess) - self._length)
        return excess[first : first + self._length]

    def peaks(self, path: Path) -> tuple[Floats, Floats]:
        """(peaks, 2) seconds, and each one's mean correlation with the examples."""
        excess, ones = excess_of(path, self._rate, self._window)[:, self._band], np.ones(self._length)
        products = oaconvolve(excess, self._shape[::-1], "valid", axes=0).sum(axis=1)
        sums = np.convolve(excess.sum(axis=1), ones, "valid")
        squares = np.convolve(np.vecdot(excess, excess), ones, "valid")
        scores = products / np.sqrt((squares - sums**2 / self._shape.size).clip(min=1e-6))
        starts = find_peaks(scores, LEAST_SCORE, distance=self._length)[0]
        return np.add.outer(starts, [0, self._length]) * self._hop_seconds, scores[starts]
