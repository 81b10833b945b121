"""Scoring the windows that each new batch of frames completes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.detection.frames import Frames
from fewsound.detection.learning import Target
from fewsound.detection.tracking import Candidate
from fewsound.detection.windows import MOST_FLANK, Scene, fine_hop_of, flank_of, hop_of
from fewsound.encoders import Encoder

_SLACK_ONE_IN, _SHORTEST_WITH_SLACK = 4, 16
_SHORTEST_SHARE = 0.5  # of a class's shortest window; anything briefer is some click within it


def _slack_of(lengths: Ints) -> Ints:
    """How far an event may reach outside its best window. Short calls follow each other too closely for that."""
    return lengths // _SLACK_ONE_IN * (lengths >= _SHORTEST_WITH_SLACK)


def reach_of(length: int) -> int:
    """The frames that a window needs, with what lies on either side."""
    return length + 2 * max(length // _SLACK_ONE_IN, MOST_FLANK)


@dataclass(frozen=True)
class Step:
    """The frames up to `now`. At the stream's end comes one more step, with none fresh."""

    held: Frames
    fresh: Frames
    now: int

    @property
    def origin(self) -> int:
        return self.now - len(self.held) - len(self.fresh)


class Scanner:
    """Keeps no state, so steps may be scanned on several threads."""

    def __init__(
        self, encoder: Encoder, live: bool, targets: Sequence[Target], threshold_of: Callable[[str], float]
    ) -> None:
        self._encoder, self._live, self._targets = encoder, live, targets
        self._thresholds = [threshold_of(target.label) for target in targets]
        # Classes that share their bands share their windows.
        self._users: dict[bytes, list[int]] = {}
        for number, target in enumerate(targets):
            self._users.setdefault(target.bands.tobytes(), []).append(number)

    def __call__(self, step: Step) -> tuple[float, list[list[Candidate]]]:
        """The time reached, and each class's candidates."""
        frames, candidates = Frames.join([step.held, step.fresh]), [list[Candidate]() for _ in self._targets]
        for bands, users in self._users.items():
            lengths = sorted({length for number in users for length in self._targets[number].lengths})
            windows = np.concatenate([self._windows(step, length) for length in lengths], axis=1)
            for number, spans, confidence in self._score(Scene(frames, np.frombuffer(bands, bool)), windows, users):
                starts, ends = (spans + step.origin).clip(0, step.now).tolist()
                candidates[number] = list(map(Candidate, starts, ends, confidence.tolist()))
        return step.now if len(step.fresh) else np.inf, candidates

    def _windows(self, step: Step, length: int) -> Ints:
        """The start, end and nominal length of those whose far side has just come or, at the end, never will."""
        fresh, size = len(step.fresh), np.array(length)
        hop = fine_hop_of(length) if self._live else hop_of(length)
        reach = length + int(max(flank_of(size), 0 if self._live else _slack_of(size)))
        first = max(0, step.now - fresh - reach + 1)
        starts = np.arange(first + -first % hop, step.now - (reach if fresh else length) + 1, hop)
        if not fresh:  # the grid stops short of the stream's end, and the whole stream may be shorter than the window
            starts = np.append(starts, max(0, step.now - length))
        ends = (starts + length).clip(max=step.now)
        return np.stack([starts - step.origin, ends - step.origin, np.full_like(starts, length)])

    def _score(self, scene: Scene, windows: Ints, users: list[int]) -> Iterator[tuple[int, Floats, Floats]]:
        (starts, ends, lengths), targets = windows, [self._targets[number] for number in users]
        wanted = np.array([np.isin(lengths, own.lengths) & scene.prominent(starts, ends, own.gate) for own in targets])
        if not (needed := wanted.any(axis=0)).any():
            return
        starts, ends = starts[needed], ends[needed]
        views, loudness = scene.views(self._encoder, starts, ends), scene.loudness(starts, ends)
        backgrounds, nearest = scene.backgrounds(self._encoder, starts, ends)
        for number, target, own in zip(users, targets, wanted[:, needed], strict=True):
            background = target.matcher.likeness(backgrounds)[nearest].max(axis=0)
            confidence = target.matcher.confidence(target.matcher(views) - target.handicap(loudness), background)
            if (own := own & (confidence >= self._thresholds[number])).any():
                first, last = scene.sounding(starts[own], ends[own], target.pause, _slack_of((ends - starts)[own]))
                spans = np.array([first - target.margins[0], last + target.margins[1]])
                lasting = spans[1] - spans[0] >= _SHORTEST_SHARE * min(target.lengths)
                yield number, spans[:, lasting], confidence[own][lasting]
