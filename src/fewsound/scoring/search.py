"""One pass over a stream, for all classes. A live stream differs from a file only in how far it looks ahead."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, tee

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.sound import FRAME_RATE
from fewsound.common.arrays import Floats
from fewsound.common.parallel import ordered_map
from fewsound.scoring.anomaly import ANOMALY, Watch
from fewsound.scoring.calibrator import Acceptance
from fewsound.scoring.scale import Tuning
from fewsound.scoring.scene import Scene
from fewsound.scoring.scorer import Scorer
from fewsound.scoring.segments import Pattern, Segments
from fewsound.scoring.streaming import Pace, Step, in_turn, steps
from fewsound.scoring.tracking import Candidate, Tracker
from fewsound.scoring.views import focus

_FILE_STEP, _LIVE_STEP_SECONDS, _LONGEST_STEP_SECONDS = 4096, 0.2, 120
_LIVE_PATIENCE = 8  # frames, after every kind of segment of an event has been proposed
_MOST_WORKERS = 4  # each holds megabytes of spectrogram


@dataclass(frozen=True, order=True)
class Found:
    start: float
    end: float
    label: str
    confidence: float


@dataclass(frozen=True)
class _Progress:
    """One step's accepted segments by class, and the seconds up to which that speed has been searched."""

    slowdown: float
    now: float
    candidates: dict[int, list[Candidate]]


class Search:
    """`acceptance` has a threshold for each class and then, if they are wanted, for anomalies."""

    def __init__(self, scorer: Scorer, acceptance: Acceptance, *, anomalies: bool = False, live: bool = False) -> None:
        self._scorer, self._acceptance, self._live = scorer, acceptance, live
        self._labels = [*scorer.classes, ANOMALY]
        self._watch = Watch(scorer) if anomalies else None
        self._slowdowns = {number: model.scale.slowdown for number, model in enumerate(scorer.models)}
        self._patterns = {number: model.pattern for number, model in enumerate(scorer.models)}
        if self._watch:
            self._slowdowns[len(scorer.classes)] = self._watch.slowdown
            self._patterns[len(scorer.classes)] = self._watch.pattern

    def __call__(
        self, blocks: Iterable[Audio], workers: int = 1, on_start: Callable[[Found], None] | None = None
    ) -> Iterator[Found]:
        """Events in order of their starts; from a live stream, as each one ends."""
        blocks = iter(blocks)
        if (first := next(blocks, None)) is None:
            return
        beyond = self.beyond_reach(first.sample_rate)
        numbers = [number for number in self._patterns if self._labels[number] not in beyond]
        blocks = chain([first], blocks)
        yield from self._events(blocks, numbers, min(workers, _MOST_WORKERS), on_start)
        deque(blocks, maxlen=0)  # with no class in reach, the stream is still read, for its length and its errors

    def beyond_reach(self, sample_rate: int) -> list[str]:
        """The classes whose band lies above all that audio of this rate can hold."""
        bands = zip(self._scorer.classes, (model.scale.band for model in self._scorer.models), strict=True)
        return [label for label, band in bands if band and band[0] >= sample_rate / 2]

    def _events(
        self, blocks: Iterable[Audio], numbers: Sequence[int], workers: int, on_start: Callable[[Found], None] | None
    ) -> Iterator[Found]:
        slowdowns = sorted({self._slowdowns[number] for number in numbers})
        copies = tee(blocks, len(slowdowns)) if len(slowdowns) != 1 else [blocks]
        lanes = {
            slowdown: self._lane(slowdown, copy, workers) for slowdown, copy in zip(slowdowns, copies, strict=True)
        }
        trackers = {number: self._tracker(number) for number in numbers}
        ready, reached = list[Found](), dict.fromkeys(trackers, 0.0)
        announced = dict.fromkeys(trackers, -math.inf)
        for progress in ordered_map(self._progress, in_turn(lanes), workers, ahead=1):
            for number in (number for number in trackers if self._slowdowns[number] == progress.slowdown):
                trackers[number].offer(progress.candidates.get(number, ()))
                events, done = trackers[number].open_events(), trackers[number].settle(progress.now)
                for event in events:
                    if on_start and event.start >= announced[number]:
                        on_start(self._found(number, event))
                    announced[number] = max(announced[number], event.end)
                for event in done:
                    heapq.heappush(ready, self._found(number, event))
                reach = self._patterns[number].reach / (FRAME_RATE * progress.slowdown)
                reached[number] = min([progress.now - reach, *(event.start for event in events[len(done) :])])
            while ready and (self._live or ready[0].start <= min(reached.values())):
                yield heapq.heappop(ready)
        yield from sorted(ready)

    def _found(self, number: int, event: Candidate) -> Found:
        return Found(event.start, event.end, self._labels[number], event.confidence)

    def _tracker(self, number: int) -> Tracker:
        pattern, frames = self._patterns[number], FRAME_RATE * self._slowdowns[number]
        patience = max(pattern.lag, pattern.tile // 2) + _LIVE_PATIENCE if self._live else 2 * pattern.reach
        bridge = max(pattern.tile / 2, pattern.pause)
        long_patience = max(patience, bridge + pattern.tile)
        brief = 1.5 * pattern.longest * (number < len(self._scorer.classes))  # an anomaly has no usual length
        return Tracker(bridge / frames, patience / frames, long_patience / frames, brief / frames)

    def _lane(self, slowdown: float, blocks: Iterable[Audio], workers: int) -> tuple[Pace, Iterator[Step]]:
        patterns = [pattern for number, pattern in self._patterns.items() if self._slowdowns[number] == slowdown]
        before, frames = max(pattern.window + pattern.reach for pattern in patterns), FRAME_RATE * slowdown
        if self._live:
            pace = Pace(max(4, 4 * round(_LIVE_STEP_SECONDS * frames / 4)), before, 0)
        else:
            pace = Pace(_file_step(frames), before, max(pattern.window for pattern in patterns))
        rate = self._scorer.encoder.sample_rate
        return pace, steps(Tuning(slowdown).heard(blocks, rate), rate, pace, workers)

    def _progress(self, item: tuple[float, Step]) -> _Progress:
        slowdown, step = item
        scene = step.scene()
        candidates = self.candidates(scene, slowdown, step.first - scene.origin, step.last - scene.origin)
        return _Progress(slowdown, step.last / (FRAME_RATE * slowdown), candidates)

    def candidates(self, scene: Scene, slowdown: float, first: int, last: float) -> dict[int, list[Candidate]]:
        """By class, the accepted segments that are proposed from frame `first` to frame `last` of the scene."""
        candidates = {}
        for space in (space for space in self._scorer.spaces if space.tuning.slowdown == slowdown):
            for asked in self._scorer.questions(scene, space, first, last):
                candidates[asked.number] = self._accepted(scene, asked.number, asked.segments, asked.probabilities())
        if self._watch and self._watch.slowdown == slowdown:
            number = len(self._scorer.classes)
            candidates[number] = self._accepted(scene, number, *self._watch(scene, first, last))
        return candidates

    def all_candidates(self, blocks: Iterable[Audio], slowdown: float) -> Iterator[dict[int, list[Candidate]]]:
        """Those of a whole stream at one speed, step by step."""
        return (self._progress((slowdown, step)).candidates for step in self._lane(slowdown, blocks, 1)[1])

    def events(self, candidates: Mapping[int, Iterable[Candidate]]) -> list[Found]:
        """From all of a recording's candidates by class, which another search accepted at lower thresholds."""
        return sorted(found for number, offered in candidates.items() for found in self._tracked(number, offered))

    def _tracked(self, number: int, candidates: Iterable[Candidate]) -> Iterator[Found]:
        """Offered in the steps in which a search of the file would come upon them."""
        frames, by_step = FRAME_RATE * self._slowdowns[number], dict[float, list[Candidate]]()
        step, lag = _file_step(frames) / frames, self._patterns[number].lag / frames
        for candidate in candidates:
            if self._acceptance(np.float32(candidate.confidence), number):
                by_step.setdefault((candidate.end + lag * (not candidate.joins)) // step, []).append(candidate)
        tracker = self._tracker(number)
        for place, offered in sorted(by_step.items()):
            yield from (self._found(number, event) for event in tracker.settle(place * step))
            tracker.offer(offered)
        yield from (self._found(number, event) for event in tracker.settle(math.inf))

    def _accepted(self, scene: Scene, number: int, segments: Segments, probabilities: Floats) -> list[Candidate]:
        pattern, frames = self._patterns[number], FRAME_RATE * self._slowdowns[number]
        accepted = self._acceptance(probabilities, np.full(len(probabilities), number))
        segments, candidates = segments[accepted], []
        may_be_silence = number == len(self._scorer.classes) and pattern.is_steady
        for start, end, partial, confidence in zip(
            segments.starts.tolist(), segments.ends.tolist(), segments.partial, probabilities[accepted], strict=True
        ):
            is_loose = (partial or pattern.is_steady) and not may_be_silence
            first, last = _sounding_part(scene, pattern, start, end) if is_loose else (start, end)
            seconds = (scene.origin + first) / frames, (scene.origin + last) / frames
            candidates.append(Candidate(*seconds, float(confidence), bool(partial), bool(partial and last == end)))
        return candidates


def _file_step(frame_rate: float) -> int:
    return int(min(_FILE_STEP, 2 ** math.floor(math.log2(_LONGEST_STEP_SECONDS * frame_rate))))


def _sounding_part(scene: Scene, pattern: Pattern, start: int, end: int) -> tuple[int, int]:
    """A segment without the quiet at either end, where that is longer than the sound's own pauses."""
    power = np.zeros_like(scene.power[start:end])
    bands = slice(pattern.low_band, pattern.high_band)
    power[:, bands] = scene.power[start:end, bands]
    first, last = focus(power)
    return start + first * (first > pattern.pause), start + last if len(power) - last > pattern.pause else end
