"""Proposing the spans of a scene that may be a class's events. It errs towards too many: the scorer judges them."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fewsound.common.arrays import Bools, Floats, Ints
from fewsound.encoders import Encoder
from fewsound.encoders.base import FRAME_STRIDE
from fewsound.scoring.matching import alignments, correlations, running_maximum
from fewsound.scoring.scene import Scene


@dataclass(frozen=True)
class SegmentSettings:
    """Lengths are in frames of 10 ms, as heard."""

    template_steps: int = 16  # a template has from this many steps to twice as many
    shortest_floor: int = 1024  # the window of the noise floor; more for long sounds, which must not fill it
    longest_flank: int = 16  # looked at on either side; a live stream waits for it
    least_gate: float = 4.0  # dB over the floor, which plain noise seldom reaches
    edge_depth: float = 14.0  # dB under the examples' prominence, at which calls part that follow each other closely
    match_share: float = 0.4  # of the examples' match, that a peak must reach
    warped_match_share: float = 0.55
    least_match: float = 0.3  # with less between the examples, their spectrograms have no shape in common
    sure_match: float = 0.55  # with more, that shape says where an event begins and ends
    shifts: tuple[int, ...] = (-4, -2, 2, 4)  # mel bands, by which another caller may be higher or lower
    shifted_share: float = 0.8  # of the match at another pitch, that counts
    tiles: tuple[int, int] = (100, 200)  # for a steady sound, and for one whose examples are long
    shortest_lasting: int = 60  # a briefer sound that seems to go on is many events
    most_run: float = 2.0  # times the longest example, and the least share of the shortest
    least_run: float = 0.3


SETTINGS = SegmentSettings()


def stride_for(length: int) -> int:
    return 2 ** max(0, math.floor(math.log2(length / SETTINGS.template_steps)))


def floor_window_for(length: int) -> int:
    return SETTINGS.shortest_floor * 2 ** max(0, math.ceil(math.log2(3 * length / SETTINGS.shortest_floor)))


def flank_for(length: int) -> int:
    """In steps of the stride."""
    return max(1, min(max(2, length // 4), SETTINGS.longest_flank) // stride_for(length))


def levels_of(ratios: Floats) -> Floats:
    return 10 * np.log10(np.maximum(ratios, 1))


def salience_of(ratios: Floats) -> Floats:
    """dB over the floor, with every band given the same floor."""
    return levels_of(ratios @ np.full(ratios.shape[1], 1 / ratios.shape[1], np.float32))


def runs_of(loud: Bools, pause: int) -> tuple[Ints, Ints]:
    """The starts and ends of the loud stretches, across pauses of up to so many steps."""
    steps = np.flatnonzero(loud)
    breaks = np.flatnonzero(np.diff(steps) > pause + 1)
    return (steps[np.r_[0, breaks + 1]], steps[np.r_[breaks, -1]] + 1) if len(steps) else (steps, steps)


@dataclass(frozen=True)
class Pattern:
    """What a class's events look like, in frames at its speed."""

    shortest: int
    length: int
    longest: int
    lead: int  # how much room the examples leave before their loud part
    tail: int  # and after it
    pause: int  # a longer quiet than this lies between two events
    low_band: int
    high_band: int
    prominence: float  # dB over the floor
    is_steady: bool
    is_marked: bool  # so that its events have been shown to begin and end
    match: float  # what an example scores against the others
    templates: Floats  # (examples, steps, bands)
    frames: Floats  # the encoder's, of one example after another, where time is warped
    frame_counts: Ints

    @property
    def stride(self) -> int:
        return stride_for(self.length)

    @property
    def window(self) -> int:
        return SETTINGS.shortest_floor if self.is_steady else floor_window_for(self.length)

    @property
    def is_warped(self) -> bool:
        return len(self.frames) > 0

    @property
    def has_shape(self) -> bool:
        return self.is_warped or self.is_marked or self.match >= SETTINGS.least_match

    @property
    def tile(self) -> int:
        """The length of the pieces in which a sound that goes on is judged; 0 if it never does."""
        short, long = SETTINGS.tiles
        if self.is_steady:
            return long if self.length >= 1.5 * long else short
        lasts = self.length >= SETTINGS.shortest_lasting and not (self.is_warped or self.is_marked)
        lasts &= self.match < SETTINGS.sure_match
        return short * 2 ** min(2, max(0, round(math.log2(self.length / short)))) * lasts

    @property
    def lag(self) -> int:
        """How long after a segment's end it is proposed, at most."""
        return max(self.pause, 2 * flank_for(self.length) * self.stride) + 2 * self.stride

    @property
    def reach(self) -> int:
        """The most frames from a segment's start until it is proposed."""
        return max(round(SETTINGS.most_run * self.longest), self.tile) + self.lead + self.tail + self.lag


@dataclass(frozen=True)
class Segments:
    """Spans in frames of the scene. A `partial` one is a piece of a sound that may go on."""

    starts: Ints
    ends: Ints
    partial: Bools

    @classmethod
    def whole(cls, starts: ArrayLike, ends: ArrayLike) -> "Segments":
        return cls(np.array(starts, int), np.array(ends, int), np.zeros(np.size(starts), bool))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: np.ndarray) -> "Segments":
        return Segments(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class Matches:
    """For each place of the examples in the scene: their mean and best score, and the span that they take.

    `shifted` is the mean score at the best other pitch.
    """

    mean: Floats
    best: Floats
    shifted: Floats
    starts: Ints
    ends: Ints


class Scan:
    """A scene as one class hears it. Only what is proposed from frame `first` to frame `last` is wanted."""

    def __init__(
        self, scene: Scene, pattern: Pattern, encoder: Encoder, first: int = 0, last: float = math.inf
    ) -> None:
        self.scene, self.pattern, self._encoder, self._first, self._last = scene, pattern, encoder, first, last
        self._stride = pattern.stride
        self._all_ratios = scene.ratios(pattern.window, self._stride)
        self._ratios = self._all_ratios[:, pattern.low_band : pattern.high_band]
        self.salience = salience_of(self._ratios)

    @cached_property
    def matches(self) -> Matches:
        if self.pattern.is_warped:
            return self._warped_matches()
        flank, steps = flank_for(self.pattern.length), self.pattern.templates.shape[1]
        # A call may be cut off by either end of the recording.
        beyond = max(flank + steps // 3, steps - len(self._ratios))
        pattern, reach = self.pattern, max(SETTINGS.shifts)
        low, high = max(0, pattern.low_band - reach), min(pattern.high_band + reach, self._all_ratios.shape[1])
        room = reach - (pattern.low_band - low), reach - (high - pattern.high_band)
        levels = np.pad(levels_of(self._all_ratios[:, low:high]), ((beyond, beyond), room))
        width, mean = pattern.templates.shape[2], pattern.templates.mean(axis=0, keepdims=True)
        scores = correlations(levels[:, reach : reach + width], pattern.templates)
        moved = [correlations(levels[:, reach + shift :][:, :width], mean)[0] for shift in SETTINGS.shifts]
        starts = (np.arange(scores.shape[1]) - beyond + flank) * self._stride
        return Matches(scores.mean(axis=0), scores.max(axis=0), np.max(moved, axis=0), starts, starts + pattern.length)

    def _warped_matches(self) -> Matches:
        before = -(-self.pattern.reach // 100) * 100  # so that classes of about one length share the frames
        start = max(0, self._first - before) // FRAME_STRIDE * FRAME_STRIDE
        frames = self.scene.frames(self._encoder, start, int(min(len(self.scene), self._last + 100)))
        examples = np.split(self.pattern.frames, self.pattern.frame_counts.cumsum()[:-1])
        scores, origins = alignments(frames, examples)
        # The examples end at slightly different frames. The exact score breaks the ties that this makes.
        scores = 0.9 * running_maximum(scores, 1) + 0.1 * scores
        starts = start + np.median(origins, axis=0).astype(int) * FRAME_STRIDE
        ends = start + np.arange(1, len(frames) + 1) * FRAME_STRIDE
        return Matches(scores.mean(axis=0), scores.max(axis=0), scores.mean(axis=0), starts, ends)

    def segments(self) -> Segments:
        pattern, none = self.pattern, np.zeros((2, 0), int)
        whole = none
        if self.salience[max(0, self._first - pattern.reach) // self._stride :].max(initial=0) > 2.5:
            peaks = self._peaks() if pattern.has_shape else none
            whole = peaks if pattern.is_warped else np.hstack([peaks, *map(self._runs, self._gates)])
        whole = whole.clip(0, len(self.scene))
        whole = np.unique(whole[:, whole[1] > whole[0]], axis=1)
        starts, ends = np.hstack([whole, self.tiles() if pattern.tile else none])
        return Segments(starts, ends, np.arange(len(starts)) >= whole.shape[1])

    @property
    def _gates(self) -> list[float]:
        """One that keeps a faint event whole, and one that parts loud events."""
        low = min(SETTINGS.least_gate + self.pattern.prominence / 10, 2 * SETTINGS.least_gate)
        high = self.pattern.prominence - SETTINGS.edge_depth
        return [low, high] if high > low + 3 else [low]

    def _are_due(self, frames: Ints) -> Bools:
        return (frames >= self._first) & (frames < self._last)

    def _peaks(self) -> Ints:
        pattern, matches = self.pattern, self.matches
        step = FRAME_STRIDE if pattern.is_warped else self._stride
        radius = flank_for(pattern.length) * self._stride
        share = SETTINGS.warped_match_share if pattern.is_warped else SETTINGS.match_share
        scores = np.maximum(matches.mean, SETTINGS.shifted_share * matches.shifted)
        is_peak = scores >= np.maximum(running_maximum(scores, -(-radius // step)), share * pattern.match)
        is_peak &= self._are_due(matches.ends + 2 * radius + self._stride)
        return np.stack([matches.starts[is_peak], matches.ends[is_peak]])

    def _runs(self, gate: float) -> Ints:
        pattern, stride = self.pattern, self._stride
        starts, ends = np.stack(runs_of(self.salience > gate, pattern.pause // stride)) * stride
        lengths = ends - starts + pattern.lead + pattern.tail
        fit = (lengths >= SETTINGS.least_run * pattern.shortest) & (lengths <= SETTINGS.most_run * pattern.longest)
        fit &= self._are_due(ends + pattern.lag)
        return np.stack([starts[fit] - pattern.lead, ends[fit] + pattern.tail])

    def tiles(self) -> Ints:
        """A steady sound may have become the floor, so it is looked for everywhere. Others, where sound goes on."""
        tile, count = self.pattern.tile, len(self.scene)
        starts = np.arange(-self.scene.origin % (tile // 2), count - tile + 1, tile // 2)
        if self._last == math.inf:  # the grid stops short of the end, and the recording may be shorter than a tile
            starts = np.union1d(starts, [max(0, count - tile)])
        ends = np.minimum(starts + tile, count)
        wanted = self._are_due(ends)
        if not self.pattern.is_steady:
            first, last = np.stack(runs_of(self.salience > self._gates[0], self.pattern.pause // self._stride))
            lasting = (last - first) * self._stride > self.pattern.longest
            inside = np.minimum(ends[:, None], last[lasting] * self._stride)
            inside -= np.maximum(starts[:, None], first[lasting] * self._stride)
            wanted &= (inside >= 0.7 * tile).any(axis=1)
        return np.stack([starts[wanted], ends[wanted]])

    def prominences(self, starts: Ints, ends: Ints) -> Floats:
        """dB over the floor, with the loud frames counting most."""
        totals = np.cumulative_sum(10 ** (self.salience.astype(float) / 20), include_initial=True)
        first = (starts // self._stride).clip(0, len(self.salience) - 1)
        last = np.maximum(-(-ends // self._stride), first + 1).clip(max=len(self.salience))
        return 20 * np.log10((totals[last] - totals[first]) / (last - first))

    def matches_at(self, segments: Segments) -> Floats:
        """(3, segments) the highest mean, best and shifted score of the places that have about a segment's middle."""
        matches, length = self.matches, self.pattern.length
        middles = np.maximum.accumulate(matches.starts + matches.ends)  # doubled, as are the others here
        asked, reach = segments.starts + segments.ends, np.abs(segments.ends - segments.starts - length)
        reach = np.maximum(reach, max(length / 2, 2 * self._stride))
        first = np.searchsorted(middles, asked - reach).clip(max=len(middles) - 1)
        last = np.maximum(np.searchsorted(middles, asked + reach, side="right"), first + 1)
        scores = np.pad(np.stack([matches.mean, matches.best, matches.shifted]), ((0, 0), (0, 1)))
        return np.maximum.reduceat(scores, np.column_stack([first, last]).ravel(), axis=1)[:, ::2]

    def usual_matches(self, segments: Segments) -> tuple[Floats, Floats]:
        """The median and the spread of the score around each segment: how much this recording resembles the class."""
        if self.pattern.is_warped:
            return np.zeros(len(segments)), np.full(len(segments), 0.1)
        window, matches, found = self.pattern.window, self.matches, {}
        blocks = (segments.ends + self.scene.origin) // window
        for block in np.unique(blocks).tolist():
            middle = (block + 0.5) * window - self.scene.origin
            scores = np.sort(matches.mean[np.abs(matches.ends - min(middle, len(self.scene) - window)) <= 1.5 * window])
            low, median, high = scores[(len(scores) * np.array([0.25, 0.5, 0.75])).astype(int)]
            found[block] = median, 0.74 * (high - low)
        medians, spreads = np.array([found[block] for block in blocks.tolist()]).reshape(-1, 2).T
        return medians, spreads
