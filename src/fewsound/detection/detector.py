"""The search itself: one pass over a stream, scoring windows of every length that the classes need."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.audio import Audio
from fewsound.common.arrays import Floats
from fewsound.common.parallel import ordered_map
from fewsound.detection.frames import Chunking, Frames, frame_stream
from fewsound.detection.learning import Lesson, Mark, Target
from fewsound.detection.tracking import Candidate, Tracker
from fewsound.detection.windows import MOST_FLANK, Scene, flank_of, hop_of
from fewsound.encoders import Encoder
from fewsound.encoders.base import FRAME_RATE

_QUIET_REACH = 8  # frames; the gaps inside a trill are not background
_BACKGROUND_FRAMES = 20 * FRAME_RATE  # how long the memory of the background lasts


@dataclass(frozen=True, order=True)
class Found:
    start: float
    end: float
    label: str
    confidence: float


@dataclass(frozen=True)
class Detector:
    """Targets may come from separate lessons, if those agree on the encoder and the band."""

    encoder: Encoder
    chunking: Chunking
    targets: Sequence[Target]
    band: tuple[float, float] | None
    memory: int

    @classmethod
    def learn(cls, marks: Sequence[Mark], encoder: Encoder, chunking: Chunking, workers: int = 1) -> "Detector":
        lesson = Lesson(marks, encoder, chunking, workers)
        return cls(encoder, chunking, list(lesson.targets()), lesson.band, lesson.memory)

    def search(
        self, blocks: Iterable[Audio], threshold_of: Callable[[str], float], workers: int = 1
    ) -> Iterator[Found]:
        """Events in order of their starts; from a live stream, as each one ends."""
        search = _Search(self, threshold_of)
        frames = frame_stream(blocks, self.encoder, self.chunking, self.band, self.memory, workers=workers)
        for now, candidates in ordered_map(search.scan, search.steps(frames), workers):
            yield from search.settle(now, candidates)


@dataclass(frozen=True)
class _Step:
    """The frames up to `now`, of which the last `fresh` are new. None are new at the stream's end."""

    held: Frames
    fresh: int
    now: int
    background: Floats


class _Search:
    def __init__(self, detector: Detector, threshold_of: Callable[[str], float]) -> None:
        self._encoder, self._targets = detector.encoder, detector.targets
        self._thresholds = [threshold_of(target.label) for target in self._targets]
        self._live = detector.chunking.patience is not None
        self._trackers = [
            Tracker(t.typical, detector.chunking.patience or max(t.lengths) + MOST_FLANK) for t in self._targets
        ]
        # Classes that share their bands and a length share those windows.
        self._users: dict[bytes, dict[int, list[int]]] = {}
        for number, target in enumerate(self._targets):
            for length in target.lengths:
                self._users.setdefault(target.bands.tobytes(), {}).setdefault(length, []).append(number)
        self._reach = max(max(target.lengths) for target in self._targets) + 2 * MOST_FLANK
        self._bands = np.any([target.bands for target in self._targets], axis=0)
        self._ready: list[Found] = []

    def steps(self, stream: Iterable[Frames]) -> Iterator[_Step]:
        """The background is a running mean of the encoder's view of the quietest frames."""
        step = None
        for frames in stream:
            quiet = self._quiet_part(frames)
            step = step or _Step(frames[:0], 0, 0, quiet)
            now = step.now + len(frames)
            background = step.background + len(frames) / min(now, _BACKGROUND_FRAMES) * (quiet - step.background)
            step = _Step(Frames.join([step.held[-self._reach :], frames]), len(frames), now, background)
            yield step
        if step:
            yield replace(step, fresh=0)

    def _quiet_part(self, frames: Frames) -> Floats:
        level = np.pad(frames.excess[:, self._bands].mean(axis=1), _QUIET_REACH, mode="edge")
        level = sliding_window_view(level, 2 * _QUIET_REACH + 1).max(axis=1)
        quiet = (level <= np.quantile(level, 0.3)).astype(np.float32)
        return self._encoder.pool_frames(frames.features, quiet[None] / quiet.sum())[0]

    def scan(self, step: _Step) -> tuple[float, list[list[Candidate]]]:
        """Each class's candidates among the windows whose far flank has just come or, at the end, never will."""
        final, candidates = not step.fresh, [list[Candidate]() for _ in self._targets]
        for bands, lengths in self._users.items():
            scene = Scene(step.held, np.frombuffer(bands, bool))
            for length, users in lengths.items():
                hop, reach = hop_of(length), length + flank_of(length)
                first = max(0, step.now - step.fresh - reach + 1)
                starts = np.arange(first + -first % hop, step.now - (length if final else reach) + 1, hop)
                starts -= step.now - len(step.held)
                if final and step.now < length:  # the whole stream is shorter than the window
                    starts, length = np.zeros(1, int), step.now
                for number, candidate in self._score(step, scene, starts, length, users) if len(starts) else ():
                    candidates[number].append(candidate)
        return np.inf if final else step.now, candidates

    def _score(
        self, step: _Step, scene: Scene, starts: np.ndarray, length: int, users: list[int]
    ) -> Iterator[tuple[int, Candidate]]:
        prominence = scene.prominence(starts, length)
        passing = prominence > min(self._targets[number].gate for number in users)
        if not passing.any():
            return
        starts, prominence, origin = starts[passing], prominence[passing], step.now - len(step.held)
        views = scene.views(self._encoder, starts, length)
        for number in users:
            target = self._targets[number]
            confidence = target.matcher.confidence(target.matcher(views), target.matcher.likeness(step.background))
            for row in np.flatnonzero((confidence >= self._thresholds[number]) & (prominence > target.gate)):
                first, last = scene.sounding(starts[row], starts[row] + length, target.pause)
                start, end = origin + first - target.margins[0], origin + last + target.margins[1]
                yield number, Candidate(max(0, start), min(end, step.now), float(confidence[row]))

    def settle(self, now: float, candidates: Sequence[list[Candidate]]) -> Iterator[Found]:
        rate = FRAME_RATE * self._encoder.slowdown
        for target, tracker, own in zip(self._targets, self._trackers, candidates, strict=True):
            tracker.offer(own)
            for event in tracker.settle(now):
                heapq.heappush(
                    self._ready,
                    Found(float(event.start / rate), float(event.end / rate), target.label, event.confidence),
                )
        lead = self._reach + max(target.margins[0] for target in self._targets)
        horizon = np.inf if self._live else min(now - lead, *(tracker.earliest for tracker in self._trackers)) / rate
        while self._ready and self._ready[0].start <= horizon:
            yield heapq.heappop(self._ready)
