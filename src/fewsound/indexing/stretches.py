"""The scorer run on stretches of one recording, each decoded with enough around it to be judged as in the whole."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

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


def delay_of(pattern: Pattern) -> int:
    """The most frames from a segment's middle until it is proposed."""
    return (pattern.reach + pattern.lag) // 2


@dataclass
class Visit:
    """How far one recording has been judged at one speed. Times are those at which segments are proposed."""

    path: Path
    channel: int | None
    frames: int
    asked: Bools = field(init=False)
    wanted: Bools = field(init=False)
    decoded: int = 0  # frames
    candidates: dict[int, list[Candidate]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.asked, self.wanted = np.zeros((2, -(-self.frames // TICK)), bool)

    def want(self, first: float, last: float) -> None:
        """From frame to frame. What lies beyond the end is proposed at the end."""
        self.wanted[min(max(0, int(first // TICK)), len(self.wanted) - 1) : math.ceil(last / TICK)] = True


class Judge:
    """For the classes that are heard at one speed. Threads may share it."""

    def __init__(self, scorer: Scorer, slowdown: float) -> None:
        self._search = Search(scorer, Acceptance(np.zeros(len(scorer.classes), np.float32)))
        self._slowdown, self._sample_rate = slowdown, scorer.encoder.sample_rate
        self.frame_rate = FRAME_RATE * slowdown
        self.patterns = {n: model.pattern for n, model in enumerate(scorer.models) if model.scale.slowdown == slowdown}
        self._window = max(pattern.window for pattern in self.patterns.values())
        self._reach = max(pattern.reach for pattern in self.patterns.values())

    def __call__(self, visit: Visit, bars: Mapping[int, float]) -> None:
        """Judge what is wanted, and all around each segment that reaches its class's bar, so that events are whole."""
        if visit.decoded >= visit.frames:  # the stretches have cost as much as the whole would
            visit.wanted[:] = True
        around = (self._window + self._reach) // TICK
        while (due := visit.wanted & ~visit.asked).any():
            starts, ends = runs_of(due, 2 * around)
            first, last = int(starts[0]), int(min(ends[0], starts[0] + _LONGEST_STRETCH // TICK))
            scene = self._scene(visit, first * TICK - self._window - self._reach, last * TICK + self._window)
            # What an event adds to the stretch is judged in the same scene, as far as half of its margins.
            first = 0 if scene.origin == 0 else first - around // 2
            last = len(due) if scene.origin + len(scene) >= visit.frames - 1 else last + self._window // TICK // 2
            while (inside := (visit.wanted & ~visit.asked)[first:last]).any():
                for start, end in zip(*runs_of(inside, 0), strict=True):
                    self._ask(visit, scene, first + int(start), first + int(end), bars)
            # A sound that goes on is followed in long strides.
            if first and visit.asked[first] and visit.wanted[first - 1]:
                visit.want(first * TICK - self._window, first * TICK)
            if last < len(due) and visit.wanted[last]:
                visit.want(last * TICK, last * TICK + self._window)

    def _ask(self, visit: Visit, scene: Scene, start: int, end: int, bars: Mapping[int, float]) -> None:
        visit.asked[start:end] = True
        first, last = start * TICK - scene.origin, math.inf if end == len(visit.asked) else end * TICK - scene.origin
        for number, candidates in self._search.candidates(scene, self._slowdown, first, last).items():
            visit.candidates.setdefault(number, []).extend(candidates)
            pattern = self.patterns[number]
            for found in (candidate for candidate in candidates if candidate.confidence >= bars[number]):
                after = max(delay_of(pattern), 2 * pattern.tile * found.joins)
                before = pattern.tile * found.joins
                visit.want(found.start * self.frame_rate - before, found.end * self.frame_rate + after)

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
