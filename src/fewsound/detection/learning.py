"""Marked examples, with the audio around them, to what the detector looks for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.audio import Audio
from fewsound.common.arrays import Floats
from fewsound.common.parallel import ordered_map
from fewsound.corpus import OTHER
from fewsound.detection.frames import Band, Chunking, Frames, bands_within, frame_stream
from fewsound.detection.matching import Matcher, Unmarked, fit_matcher
from fewsound.detection.windows import LADDER, Scene, fine_hop_of
from fewsound.encoders import Encoder
from fewsound.encoders.base import FRAME_RATE

_MOST_EXAMPLES, _MOST_UNMARKED, _MOST_RIVALS = 30, 600, 200
_SHORTEST_MEMORY = 8 * FRAME_RATE
_GATE_SHARE, _HIGHEST_GATE = 0.55, 0.85
_FAINT_SHARE, _SHORT_CALL = 0.65, 30


@dataclass(frozen=True)
class Mark:
    """An example. Times are seconds in `source`, of which `audio` gives the part from `offset` on.

    Without `start` and `end` the example is a whole clip, and the event is its loud part.
    """

    label: str
    source: str
    offset: float
    start: float | None
    end: float | None
    band: Band | None
    audio: Callable[[], Iterable[Audio]]
    seconds: float


@dataclass(frozen=True)
class Target:
    """One class, in frames. `margins` is how much room its examples leave around their loud part."""

    label: str
    lengths: tuple[int, ...]
    typical: float
    margins: tuple[float, float]
    pause: float  # a longer silence than this lies between two events
    bands: np.ndarray
    gate: float  # windows less prominent than this are not scored
    loudness: float
    matcher: Matcher

    def handicap(self, loudness: Floats) -> Floats:
        """What a window far fainter than the examples loses from its score. Backgrounds seldom mimic a short call."""
        faintness = 1 - loudness / max(_FAINT_SHARE * self.loudness, 1e-6)
        return faintness.clip(min=0) * min(1, self.typical / _SHORT_CALL)


@dataclass(frozen=True)
class _Take:
    """A mark's frames; the event is `start` to `end` in them, and frame 0 is frame `origin` of its file."""

    mark: Mark
    frames: Frames
    origin: int
    start: int
    end: int


def widest(bands: Sequence[Band | None]) -> Band | None:
    given = [band for band in bands if band]
    return (min(low for low, _ in given), max(high for _, high in given)) if len(given) == len(bands) > 0 else None


def _sounding(scene: Scene, start: int, end: int) -> tuple[int, int]:
    (first,), (last,) = scene.sounding(np.array([start]), np.array([end]))
    return int(first), int(last)


class Lesson:
    """Passes the examples through the same path as the audio to be searched."""

    def __init__(self, marks: Sequence[Mark], encoder: Encoder, chunking: Chunking, workers: int) -> None:
        self._marks, self._encoder, self._chunking = marks, encoder, chunking
        self._rate = FRAME_RATE * encoder.slowdown
        by_class: dict[str, list[Mark]] = {}
        for mark in marks:
            by_class.setdefault(mark.label, []).append(mark)
        self.band = widest([mark.band for mark in marks if mark.label != OTHER])
        longest = min(max(mark.seconds for mark in marks if mark.label != OTHER) * self._rate, LADDER[-1])
        self.memory = max(_SHORTEST_MEMORY, round(4 * longest))
        used = [mark for own in by_class.values() for mark in own[:: -(-len(own) // _MOST_EXAMPLES)]]
        self._takes = list(ordered_map(self._take, used, workers))

    def _take(self, mark: Mark) -> _Take:
        parts, origin = [], round(mark.offset * self._rate)
        for part in frame_stream(mark.audio(), self._encoder, self._chunking, self.band, self.memory):
            parts.append(part)
            if mark.end is None and sum(map(len, parts)) > 2 * LADDER[-1]:  # of a very long clip, its beginning
                break
        frames = Frames.join(parts)
        start = min(round((mark.start or 0) * self._rate) - origin, len(frames) - 1)
        if mark.end is None:
            start, end = _sounding(Scene(frames, bands_within(None, self._encoder)), start, len(frames))
        else:
            end = min(max(round(mark.end * self._rate) - origin, start + 1), len(frames))
        return _Take(mark, frames, origin, start, min(end, start + LADDER[-1]))

    def targets(self) -> Iterator[Target]:
        for label in sorted({take.mark.label for take in self._takes} - {OTHER}):
            yield self._target(label, [take for take in self._takes if take.mark.label == label])

    def _target(self, label: str, takes: list[_Take]) -> Target:
        bands = bands_within(widest([take.mark.band for take in takes]), self._encoder)
        scenes, spans = [Scene(take.frames, bands) for take in takes], np.array([(t.start, t.end) for t in takes])
        sizes = spans[:, 1] - spans[:, 0]
        typical = float(np.median(sizes))
        shortest, longest = np.quantile(sizes, [0.1, 0.9]) * [0.8, 1.25]
        nearest = min(LADDER, key=lambda length: abs(np.log(length / typical)))
        lengths = tuple(length for length in LADDER if shortest <= length <= longest or length == nearest)
        loud = np.array([_sounding(scene, *span) for scene, span in zip(scenes, spans, strict=True)])
        prominences = [scene.prominence(*span) for scene, span in zip(scenes, spans, strict=True)]
        gate = min(_GATE_SHARE * float(np.median(prominences)), _HIGHEST_GATE)
        loudness = float(np.median([scene.loudness(*span[:, None]) for scene, span in zip(scenes, spans, strict=True)]))
        examples = [self._views(take, bands) for take in takes]
        matcher = fit_matcher(
            [np.stack(view) for view in zip(*examples, strict=True)],
            self._unmarked(label, bands, nearest, gate, examples[0]),
            typical,
        )
        pause = 1.5 * max(scene.longest_pause(*span) for scene, span in zip(scenes, spans, strict=True)) + typical / 5
        before, after = np.median((loud - spans) * [1, -1], axis=0)
        return Target(label, lengths, typical, (float(before), float(after)), pause, bands, gate, loudness, matcher)

    def _views(self, take: _Take, bands: np.ndarray) -> list[Floats]:
        """Of the marked span, and of it shifted a little, since the search's grid will be off."""
        length = take.end - take.start
        starts = (take.start + (fine_hop_of(length) + 1) // 2 * np.array([-1, 0, 0, 0, 1])).clip(
            0, len(take.frames) - length
        )
        return Scene(take.frames, bands).views(self._encoder, starts, starts + length)

    def _unmarked(self, label: str, bands: np.ndarray, length: int, gate: float, like: list[Floats]) -> Unmarked:
        """Place 0 holds the examples of other classes, which are never taken for unmarked events."""
        own = [take for take in self._takes if take.mark.label == label]
        marked = [m for m in self._marks if m.label == label and m.end is not None]
        rivals = [take for take in self._takes if take.mark.label != label and not self._overlaps(take, marked)]
        parts = [
            [view[1:2] for view in self._views(take, bands)] for take in rivals[:: 1 + len(rivals) // _MOST_RIVALS]
        ]
        places, seen = [np.zeros(len(parts), int)], set()
        for take in own:
            in_file = [mark for mark in marked if mark.source == take.mark.source]
            every = self._unmarked_starts(take, in_file, length) if in_file and len(take.frames) >= length else []
            starts = np.array([start for start in every if (take.mark.source, take.origin + start) not in seen], int)
            seen |= {(take.mark.source, take.origin + start) for start in starts}
            if len(starts):
                scene = Scene(take.frames, bands)
                # The prominent windows, which are the ones that the search will score, and a few others.
                starts = starts[scene.prominent(starts, starts + length, gate) | (np.arange(len(starts)) % 10 == 0)]
                starts = starts[:: 1 + len(starts) * len(own) // _MOST_UNMARKED]
                parts.append(scene.views(self._encoder, starts, starts + length))
                places.append(max(place.max(initial=0) for place in places) + 1 + starts // (3 * length // 2))
        views = [np.concatenate([view[:0], *(part[number] for part in parts)]) for number, view in enumerate(like)]
        return Unmarked(views, np.concatenate(places))

    def _overlaps(self, take: _Take, marks: Sequence[Mark]) -> bool:
        start, end = (take.origin + take.start) / self._rate, (take.origin + take.end) / self._rate
        return any(
            m.source == take.mark.source and (m.start or 0) < end - 0.02 and start + 0.02 < (m.end or 0) for m in marks
        )

    def _unmarked_starts(self, take: _Take, marks: Sequence[Mark], length: int) -> list[int]:
        """Up to the file's last mark only, since what follows is where people stopped marking."""
        spans = np.array([(mark.start or 0, mark.end) for mark in marks]) * self._rate - take.origin
        hop, end = fine_hop_of(length), min(len(take.frames), spans[:, 1].max())
        starts = np.arange(-take.origin % hop, end - length + 1, hop).astype(int)
        shared = np.minimum(starts[:, None] + length, spans[:, 1]) - np.maximum(starts[:, None], spans[:, 0])
        return starts[(shared < 0.15 * np.minimum(length, np.ptp(spans, axis=1))).all(axis=1)].tolist()
