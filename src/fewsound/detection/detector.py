"""The search itself: one pass over a stream, scoring windows of every length that the classes need."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.audio import Audio
from fewsound.common.parallel import ordered_map
from fewsound.detection.frames import Chunking, Frames, frame_stream
from fewsound.detection.learning import Lesson, Mark, Target
from fewsound.detection.scanning import Scanner, Step, reach_of
from fewsound.detection.tracking import Candidate, Tracker
from fewsound.encoders import Encoder
from fewsound.encoders.base import FRAME_RATE

_BACKGROUND_FRAMES = 8 * FRAME_RATE  # of a live stream's past
_MOST_SCANNERS = 3  # each holds tens of megabytes of windows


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
        for now, candidates in ordered_map(search.scanner, search.steps(frames), min(workers, _MOST_SCANNERS), ahead=1):
            yield from search.settle(now, candidates)


class _Search:
    def __init__(self, detector: Detector, threshold_of: Callable[[str], float]) -> None:
        self._encoder, self._targets = detector.encoder, detector.targets
        self._live, patience = detector.chunking.live, detector.chunking.patience
        self.scanner = Scanner(self._encoder, self._live, self._targets, threshold_of)
        self._trackers = [Tracker(own.typical, patience or reach_of(max(own.lengths))) for own in self._targets]
        self._reach = reach_of(max(max(target.lengths) for target in self._targets))
        self._ready: list[Found] = []

    def steps(self, stream: Iterable[Frames]) -> Iterator[Step]:
        keep, now, held = max(self._reach, _BACKGROUND_FRAMES * self._live), 0, None
        for frames in stream:
            held, now = frames[:0] if held is None else held, now + len(frames)
            yield Step(held, frames, now)
            held = (Frames.join([held, frames]) if len(frames) < keep else frames)[-keep:]
        if held is not None:
            yield Step(held, held[:0], now)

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
