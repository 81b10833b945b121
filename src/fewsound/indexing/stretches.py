"""The scorer run on stretches of one recording, each decoded with enough around it to be judged as in the whole."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from fewsound.audio import stream_audio
from fewsound.audio.decode import decode_file
from fewsound.audio.resample import resample
from fewsound.audio.sound import FRAME_RATE
from fewsound.common.arrays import Bools
from fewsound.common.errors import silencing_warnings
from fewsound.scoring import Acceptance, Scorer
from fewsound.scoring.scale import Tuning
from fewsound.scoring.scene import Scene
from fewsound.scoring.search import Search
from fewsound.scoring.segments import Pattern, runs_of
from fewsound.scoring.streaming import Pace, steps
from fewsound.scoring.tracking import Candidate

TICK = 32  # frames; what has been asked of the scorer is noted in these
_ALIGNMENT, _LONGEST_STRETCH = 256, 4096  # frames
_CONTEXT = 0.8  # of the noise floor's window; with this much on either side, confidences hardly differ from a file's
_SEARCHES_KEPT = 256


def delay_of(pattern: Pattern) -> int:
    """The most frames from a segment's middle until it is proposed."""
    return (pattern.reach + pattern.lag) // 2


@dataclass
class Visit:
    """How far one recording has been judged at one speed, by class. Times are those at which segments are proposed."""

    path: Path
    channel: int | None
    frames: int
    asked: dict[int, Bools] = field(default_factory=dict)
    wanted: dict[int, Bools] = field(default_factory=dict)
    decoded: int = 0  # frames
    candidates: dict[int, list[Candidate]] = field(default_factory=dict)

    @property
    def ticks(self) -> int:
        return -(-self.frames // TICK)

    def want(self, number: int, first: float, last: float) -> None:
        """From frame to frame. What lies beyond the end is proposed at the end."""
        if number not in self.wanted:
            self.asked[number], self.wanted[number] = np.zeros((2, self.ticks), bool)
        self.wanted[number][min(max(0, int(first // TICK)), self.ticks - 1) : math.ceil(last / TICK)] = True

    def finish(self, numbers: Iterable[int]) -> None:
        """Nothing more is to be asked about these classes."""
        self.asked = self.wanted = dict.fromkeys(numbers, np.ones(self.ticks, bool))

    def due(self) -> dict[int, Bools]:
        return {number: due for number, wanted in self.wanted.items() if (due := wanted & ~self.asked[number]).any()}


class Judge:
    """For the classes that are heard at one speed. Threads may share it."""

    def __init__(self, scorer: Scorer, slowdown: float) -> None:
        self._slowdown, self._sample_rate = slowdown, scorer.encoder.sample_rate
        self.frame_rate = FRAME_RATE * slowdown
        self.patterns = {n: model.pattern for n, model in enumerate(scorer.models) if model.scale.slowdown == slowdown}
        everything = Acceptance(np.zeros(len(scorer.classes), np.float32))
        self._search_for = lru_cache(_SEARCHES_KEPT)(lambda numbers: Search(scorer.asking_only(numbers), everything))

    def whole(self, visit: Visit) -> None:
        """Judge all of the recording, just as a search of its file does."""
        visit.candidates, search = {}, self._search_for(frozenset(self.patterns))
        visit.finish(self.patterns)
        with silencing_warnings():  # given when it was indexed
            for step in search.all_candidates(stream_audio(visit.path, None, visit.channel), self._slowdown):
                for number, candidates in step.items():
                    visit.candidates.setdefault(number, []).extend(candidates)

    def __call__(self, visit: Visit, bars: Mapping[int, float]) -> None:
        """Judge what is wanted, and all around each segment that reaches its class's bar, so that events are whole."""
        if visit.due() and 2 * visit.decoded >= visit.frames:  # its events are so many that the whole costs less
            self.whole(visit)
        while due := visit.due():
            first, last, margin = self._next_stretch(due)
            scene = self._scene(visit, first * TICK - margin, last * TICK + margin)
            # What an event adds to the stretch is judged in the same scene, as far as half of its margins.
            first = 0 if scene.origin == 0 else first - margin // TICK // 2
            last = visit.ticks if last * TICK + margin >= visit.frames else last + margin // TICK // 2
            while runs := self._runs(visit, first, last):
                for (start, end), numbers in runs.items():
                    self._ask(visit, scene, frozenset(numbers), start, end, bars)
            # A sound that goes on is followed in long strides.
            for number, still_due in visit.due().items():
                if first and still_due[first - 1] and visit.asked[number][first]:
                    visit.want(number, first * TICK - margin, first * TICK)
                if last < visit.ticks and still_due[last] and visit.asked[number][last - 1]:
                    visit.want(number, last * TICK, last * TICK + margin)

    def _next_stretch(self, due: Mapping[int, Bools]) -> tuple[int, int, int]:
        """Its first and last tick, and the frames to decode on either side. Stretches that nearly meet are one."""
        margins = {number: round(_CONTEXT * self.patterns[number].window) for number in due}
        starts, ends = runs_of(np.any(list(due.values()), axis=0), 2 * max(margins.values()) // TICK)
        first, last = int(starts[0]), int(min(ends[0], starts[0] + _LONGEST_STRETCH // TICK))
        return first, last, max(margins[number] for number in due if due[number][first:last].any())

    @staticmethod
    def _runs(visit: Visit, first: int, last: int) -> dict[tuple[int, int], list[int]]:
        """The classes that are due in each run of ticks."""
        runs: dict[tuple[int, int], list[int]] = {}
        for number, due in visit.due().items():
            for start, end in zip(*runs_of(due[first:last], 0), strict=True):
                runs.setdefault((first + int(start), first + int(end)), []).append(number)
        return runs

    def _ask(
        self, visit: Visit, scene: Scene, numbers: frozenset[int], start: int, end: int, bars: Mapping[int, float]
    ) -> None:
        for number in numbers:
            visit.asked[number][start:end] = True
        first, last = start * TICK - scene.origin, math.inf if end == visit.ticks else end * TICK - scene.origin
        for number, candidates in self._search_for(numbers).candidates(scene, self._slowdown, first, last).items():
            visit.candidates.setdefault(number, []).extend(candidates)
            pattern = self.patterns[number]
            for found in (candidate for candidate in candidates if candidate.confidence >= bars[number]):
                after = max(delay_of(pattern), 2 * pattern.tile * found.joins)
                before = pattern.tile * found.joins
                visit.want(number, found.start * self.frame_rate - before, found.end * self.frame_rate + after)

    def _scene(self, visit: Visit, first: int, last: int) -> Scene:
        origin = max(0, first) // _ALIGNMENT * _ALIGNMENT
        seconds = (last - origin) / self.frame_rate if last < visit.frames else math.inf
        with silencing_warnings():  # given when it was indexed
            blocks = resample(decode_file(visit.path, visit.channel, origin / self.frame_rate, seconds), None)
            heard = Tuning(self._slowdown).heard(blocks, self._sample_rate)
            (whole,) = steps(heard, self._sample_rate, Pace(1 << 24, 0, 0), 1)
        scene = whole.scene()
        visit.decoded += len(scene)
        return Scene(scene.sound, scene.power, origin)
