"""Stretches of frames, described in two views: by the encoder, and by their outline in the spectrogram."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.common.arrays import Bools, Floats, Ints, unit
from fewsound.detection.frames import Frames
from fewsound.encoders import Encoder

# Window lengths in frames, a factor of about 1.4 apart, from 40 ms to 30 s.
LADDER = (2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256, 362, 512, 724, 1024, 1500)
MOST_FLANK = 5
_HOPS = 3.5
_QUIET_REACH = 8  # frames; the gaps inside a trill are not background
_STRETCH, _QUIET_SHARE, _QUIET_EVERY = 500, 0.3, 2
_LONGEST_FINE_HOP = 10
_SLICES = 5
_SHORTEST_TRIMMED = 3
_EMPHASIS = 0.9
_OUTLINE_DEPTH = 3.5
_LOUDER_PART = 0.85
_EVEN_SHARE, _EDGE_SHARE, _EDGE_DEPTH = 0.35, 0.4, 2.5


def hop_of(length: int) -> int:
    return max(1, int(length / _HOPS))


def fine_hop_of(length: int) -> int:
    """For learning, and for a live stream, where a long hop would delay an event."""
    return min(hop_of(length), max(_LONGEST_FINE_HOP, length // 25))


def flank_of(lengths: Ints) -> Ints:
    return np.clip(lengths // 3, 1, MOST_FLANK)


def _totals(values: np.ndarray) -> np.ndarray:
    return np.cumulative_sum(values, axis=0, include_initial=True)


@dataclass(frozen=True)
class Scene:
    """Frames as a class that lives in certain `bands` hears them. Windows are given by their starts and ends."""

    frames: Frames
    bands: np.ndarray

    @cached_property
    def excess(self) -> Floats:
        return self.frames.excess if self.bands.all() else self.frames.excess[:, self.bands]

    @cached_property
    def salience(self) -> Floats:
        """(T,) log10 of the power over the noise floor, with every band given the same floor."""
        return np.log10(np.exp(np.float32(np.log(10)) * self.excess.clip(max=12)).mean(axis=1))

    def prominence(self, start: int, end: int) -> float:
        """The salience of a window's louder part."""
        return float(np.sort(self.salience[start:end])[int(_LOUDER_PART * (end - start))])

    def prominent(self, starts: Ints, ends: Ints, gate: float) -> Bools:
        """Whether each window's prominence is above `gate`."""
        above, lengths = _totals(self.salience > gate), ends - starts
        return above[ends] - above[starts] >= lengths - (_LOUDER_PART * lengths).astype(int)

    def loudness(self, starts: Ints, ends: Ints) -> Floats:
        """Each window's mean salience, with frames weighted as in pooling."""
        weights = np.exp(_EMPHASIS * self.salience.astype(np.float64))
        weighted, total = _totals(weights * self.salience), _totals(weights)
        return (weighted[ends] - weighted[starts]) / (total[ends] - total[starts])

    def _loud(self, starts: Ints, ends: Ints, slack: Ints | int) -> tuple[Ints, Ints]:
        """The loud frames of all windows in a row, each with the number of its window."""

        def spread(starts: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
            firsts, windows = _totals(ends - starts)[:-1], np.arange(len(starts)).repeat(ends - starts)
            return np.arange(len(windows)) + (starts - firsts)[windows], windows, firsts

        frames, _, firsts = spread(starts, ends)
        low, high = (extreme.reduceat(self.salience[frames], firsts) for extreme in (np.minimum, np.maximum))
        even = (high - low < _EVEN_SHARE * high) | (ends - starts <= _SHORTEST_TRIMMED)
        least = np.where(even, low, np.maximum(low + _EDGE_SHARE * (high - low), high - _EDGE_DEPTH)) * 0.999
        frames, windows, _ = spread((starts - slack).clip(min=0), (ends + slack).clip(max=len(self.frames)))
        loud = self.salience[frames] >= least[windows]
        return frames[loud], windows[loud]

    def longest_pause(self, start: int, end: int) -> int:
        return int(np.diff(self._loud(np.array([start]), np.array([end]), 0)[0]).max(initial=0))

    def sounding(self, starts: Ints, ends: Ints, pause: float = np.inf, slack: Ints | int = 0) -> tuple[Ints, Ints]:
        """Each window from its first loud frame to its last, which may lie up to `slack` outside it.

        A longer `pause` divides a window, and the larger part is taken.
        """
        frames, windows = self._loud(starts, ends, slack)
        firsts = np.flatnonzero(np.r_[True, (np.diff(frames) > pause) | (np.diff(windows) > 0)])
        sizes = np.diff(firsts, append=len(frames))
        by_size = np.lexsort((-sizes, windows[firsts]))
        largest = by_size[np.searchsorted(windows[firsts], np.arange(len(starts)))]
        return frames[firsts[largest]], frames[firsts[largest] + sizes[largest] - 1] + 1

    def backgrounds(self, encoder: Encoder, starts: Ints, ends: Ints) -> tuple[Floats, Ints]:
        """The encoder's view of the quietest frames of each stretch, and in which each window starts and ends."""
        level = np.pad(self.excess.mean(axis=1), _QUIET_REACH, mode="edge")
        level = sliding_window_view(level, 2 * _QUIET_REACH + 1).max(axis=1)
        count = max(1, round(len(level) / _STRETCH))
        stretches = np.array_split(np.arange(len(level)), count)
        by_level = [own[level[own].argsort(kind="stable")] for own in stretches]
        quiet = [own[: 1 + int(_QUIET_SHARE * len(own)) : _QUIET_EVERY] for own in by_level]
        edges, rows = _totals(np.array([len(own) for own in quiet])), np.concatenate(quiet)
        vectors = encoder.pool_frames(self.frames.features[rows], np.ones(len(rows), np.float32), edges[:-1], edges[1:])
        return vectors, np.stack([starts, ends - 1]) * count // len(level)

    def views(self, encoder: Encoder, starts: Ints, ends: Ints) -> list[Floats]:
        """Unit vectors, one row per window in each view."""
        return [self._pooled(encoder, starts, ends), self._outline(starts, ends)]

    def _pooled(self, encoder: Encoder, starts: Ints, ends: Ints) -> Floats:
        """Only the frames that some window covers are added up."""
        size = len(self.frames) + 1
        covered = np.cumsum(np.bincount(starts, minlength=size) - np.bincount(ends, minlength=size))[:-1] > 0
        places, weights = _totals(covered), np.exp(_EMPHASIS * self.salience[covered])
        return encoder.pool_frames(self.frames.features[covered], weights, places[starts], places[ends])

    def _outline(self, starts: Ints, ends: Ints) -> Floats:
        """The window's spectrogram in a few slices, and the moment before and after it."""
        flanks = flank_of(ends - starts)
        inner = starts[:, None] + np.outer(ends - starts, np.linspace(0, 1, _SLICES + 1))
        edges = np.column_stack([starts - flanks, inner, ends + flanks]) + MOST_FLANK
        padded, whole = np.pad(self.excess, ((MOST_FLANK, MOST_FLANK + 1), (0, 0)), mode="edge"), edges.astype(int)
        up_to = _totals(padded)[whole] + padded[whole] * (edges - whole).astype(np.float32)[..., None]
        slices = (np.diff(up_to, axis=1) / np.diff(edges).astype(np.float32)[..., None]).reshape(len(starts), -1)
        slices = np.maximum(slices, slices.max(axis=1, keepdims=True) - _OUTLINE_DEPTH)
        return unit(slices - slices.mean(axis=1, keepdims=True))
