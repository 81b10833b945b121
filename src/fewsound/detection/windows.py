"""Stretches of frames, described in two views: by the encoder, and by their outline in the spectrogram."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.common.arrays import Floats, Ints, unit
from fewsound.detection.frames import Frames
from fewsound.encoders import Encoder

# Window lengths in frames, a factor of about 1.4 apart, from 40 ms to 30 s.
LADDER = (2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256, 362, 512, 724, 1024, 1500)
MOST_FLANK = 5
_LONGEST_HOP = 10
_SLICES = 5
_SHORTEST_TRIMMED = 3
_EMPHASIS = 0.9
_OUTLINE_DEPTH = 3.5
_EVEN_SHARE, _EDGE_SHARE, _EDGE_DEPTH = 0.35, 0.4, 2.5


def hop_of(length: int) -> int:
    return min(max(1, length // 5), max(_LONGEST_HOP, length // 25))


def flank_of(length: int) -> int:
    return min(max(1, length // 3), MOST_FLANK)


@dataclass(frozen=True)
class Scene:
    """Frames as a class that lives in certain `bands` hears them."""

    frames: Frames
    bands: np.ndarray

    @cached_property
    def excess(self) -> Floats:
        return self.frames.excess[:, self.bands]

    @cached_property
    def salience(self) -> Floats:
        """(T,) log10 of the power over the noise floor, with every band given the same floor."""
        return np.log10(np.exp(np.float32(np.log(10)) * self.excess.clip(max=12)).mean(axis=1))

    def prominence(self, starts: Ints, length: int) -> Floats:
        """The salience of each window's louder part."""
        windows = sliding_window_view(self.salience, length)[starts]
        return np.partition(windows, rank := int(0.85 * length), axis=1)[:, rank]

    def _loud(self, start: int, end: int) -> Ints:
        own = self.salience[start:end]
        if np.ptp(own) < _EVEN_SHARE * own.max() or end - start <= _SHORTEST_TRIMMED:
            return np.arange(start, end)
        return start + np.flatnonzero(
            own >= max(own.min() + _EDGE_SHARE * np.ptp(own), own.max() - _EDGE_DEPTH) * 0.999
        )

    def longest_pause(self, start: int, end: int) -> int:
        return int(np.diff(self._loud(start, end)).max(initial=0))

    def sounding(self, start: int, end: int, pause: float = np.inf) -> tuple[int, int]:
        """A window from its first loud frame to its last. A longer `pause` divides it, and the larger part is taken."""
        loud = self._loud(start, end)
        largest = max(np.split(loud, np.flatnonzero(np.diff(loud) > pause) + 1), key=len)
        return int(largest[0]), int(largest[-1]) + 1

    def views(self, encoder: Encoder, starts: Ints, length: int) -> list[Floats]:
        """Unit vectors, one row per window in each view."""
        return [self._pooled(encoder, starts, length), self._outline(starts, length)]

    def _pooled(self, encoder: Encoder, starts: Ints, length: int) -> Floats:
        first, last = int(starts.min()), int(starts.max()) + length
        places = np.arange(first, last) - starts[:, None]
        weights = np.exp(_EMPHASIS * self.salience[first:last]) * ((places >= 0) & (places < length))
        return encoder.pool_frames(self.frames.features[first:last], weights / weights.sum(axis=1, keepdims=True))

    def _outline(self, starts: Ints, length: int) -> Floats:
        """The window's spectrogram in a few slices, and the moment before and after it."""
        flank = flank_of(length)
        edges = np.concatenate([[-flank], np.linspace(0, length, _SLICES + 1), [length + flank]]).astype(np.float32)
        frames = np.arange(-flank, length + flank, dtype=np.float32)
        shares = (np.minimum(edges[1:, None], frames + 1) - np.maximum(edges[:-1, None], frames)).clip(min=0)
        rows = (starts[:, None] + frames.astype(int)).clip(0, len(self.excess) - 1)
        slices = (shares / shares.sum(axis=1, keepdims=True) @ self.excess[rows]).reshape(len(starts), -1)
        slices = np.maximum(slices, slices.max(axis=1, keepdims=True) - _OUTLINE_DEPTH)
        return unit(slices - slices.mean(axis=1, keepdims=True))
