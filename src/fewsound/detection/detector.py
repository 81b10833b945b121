"""The search itself: one pass over a stream, scoring windows of every length that the classes need."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.audio import Audio
from fewsound.common.arrays import Floats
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
        for frames in frame_stream(blocks, self.encoder, self.chunking, self.band, self.memory, workers=workers):
            yield from search.push(frames)
        yield from search.finish()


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
        self._held: Frames | None = None
        self._now = 0
        self._background: Floats | None = None
        self._ready: list[Found] = []

    def push(self, frames: Frames) -> Iterator[Found]:
        self._held = frames if self._held is None else Frames.join([self._held[-self._reach :], frames])
        self._now += len(frames)
        self._hear_background(frames)
        self._scan(self._held, len(frames), final=False)
        return self._settle(self._now)

    def finish(self) -> Iterator[Found]:
        if self._held is not None:
            self._scan(self._held, 0, final=True)
        return self._settle(np.inf)

    def _hear_background(self, frames: Frames) -> None:
        """A running mean of the encoder's view of the quietest frames."""
        level = np.pad(frames.excess[:, self._bands].mean(axis=1), _QUIET_REACH, mode="edge")
        level = sliding_window_view(level, 2 * _QUIET_REACH + 1).max(axis=1)
        quiet = (level <= np.quantile(level, 0.3)).astype(np.float32)
        vector = self._encoder.pool_frames(frames.features, quiet[None] / quiet.sum())[0]
        share = len(frames) / min(self._now, _BACKGROUND_FRAMES)
        self._background = (
            vector if self._background is None else self._background + share * (vector - self._background)
        )

    def _scan(self, held: Frames, fresh: int, final: bool) -> None:
        """Score the windows whose far flank came with the last `fresh` frames or, at the end, never will."""
        origin = self._now - len(held)
        for bands, lengths in self._users.items():
            scene = Scene(held, np.frombuffer(bands, bool))
            for length, users in lengths.items():
                hop, reach = hop_of(length), length + flank_of(length)
                first = max(0, self._now - fresh - reach + 1)
                starts = np.arange(first + -first % hop, self._now - (length if final else reach) + 1, hop) - origin
                if final and self._now < length:  # the whole stream is shorter than the window
                    starts, length = np.zeros(1, int), self._now
                if len(starts):
                    self._score(scene, starts, length, users, origin)

    def _score(self, scene: Scene, starts: np.ndarray, length: int, users: list[int], origin: int) -> None:
        prominence = scene.prominence(starts, length)
        passing = prominence > min(self._targets[number].gate for number in users)
        if not passing.any():
            return
        starts, prominence = starts[passing], prominence[passing]
        views = scene.views(self._encoder, starts, length)
        for number in users:
            target, assumed = self._targets[number], self._background
            assert assumed is not None
            confidence = target.matcher.confidence(target.matcher(views), target.matcher.likeness(assumed))
            candidates = []
            for row in np.flatnonzero((confidence >= self._thresholds[number]) & (prominence > target.gate)):
                start, end = scene.sounding(starts[row], starts[row] + length, target.pause)
                start, end = origin + start - target.margins[0], origin + end + target.margins[1]  # type: ignore[assignment]
                candidates.append(Candidate(max(0, start), min(end, self._now), float(confidence[row])))
            self._trackers[number].offer(candidates)

    def _settle(self, now: float) -> Iterator[Found]:
        rate = FRAME_RATE * self._encoder.slowdown
        for target, tracker in zip(self._targets, self._trackers, strict=True):
            for event in tracker.settle(now):
                heapq.heappush(
                    self._ready,
                    Found(float(event.start / rate), float(event.end / rate), target.label, event.confidence),
                )
        lead = self._reach + max(target.margins[0] for target in self._targets)
        horizon = np.inf if self._live else min(now - lead, *(tracker.earliest for tracker in self._trackers)) / rate
        while self._ready and self._ready[0].start <= horizon:
            yield heapq.heappop(self._ready)
