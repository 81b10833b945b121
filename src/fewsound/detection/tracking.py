"""Overlapping candidates of one class to events."""

from dataclasses import dataclass, replace

_SAME_EVENT_OVERLAP = 0.25  # of the shorter of two candidates
_LONG_FRAMES = 50
_BRIDGE_SHARE = 0.15


@dataclass(frozen=True)
class Candidate:
    start: float
    end: float
    confidence: float

    def overlaps(self, other: "Candidate") -> bool:
        shared = 1 + min(self.end, other.end) - max(self.start, other.start)  # for very short ones, touching counts
        return shared > _SAME_EVENT_OVERLAP * min(self.end - self.start, other.end - other.start)


class Tracker:
    """Keeps the best of the candidates that overlap. Long sounds vary in length, so their neighbours are joined."""

    def __init__(self, typical: float, patience: float) -> None:
        self._bridge = _BRIDGE_SHARE * typical if typical >= _LONG_FRAMES else None
        self._patience = patience
        self._pending: list[Candidate] = []
        self._last: Candidate | None = None

    @property
    def earliest(self) -> float:
        return min((candidate.start for candidate in self._pending), default=float("inf"))

    def offer(self, candidates: list[Candidate]) -> None:
        self._pending += [own for own in candidates if not (self._last and self._last.overlaps(own))]

    def settle(self, now: float) -> list[Candidate]:
        """The events that ended at least `patience` before `now`."""
        kept: list[Candidate] = []
        for candidate in sorted(self._pending, key=lambda own: (-own.confidence, own.start)):
            if not any(candidate.overlaps(other) for other in kept):
                kept.append(candidate)
        events: list[Candidate] = []
        for candidate in sorted(kept, key=lambda own: own.start):
            if events and self._bridge is not None and candidate.start - events[-1].end < self._bridge:
                confidence = max(events[-1].confidence, candidate.confidence)
                events[-1] = replace(events[-1], end=max(events[-1].end, candidate.end), confidence=confidence)
            else:
                events.append(candidate)
        done = [event for event in events if event.end + self._patience <= now]
        self._last = done[-1] if done else self._last
        waiting = events[len(done) :]
        # Of a long run, only the event so far and the latest candidates matter.
        recent = [own for own in self._pending if own.end + self._patience > now and not any(map(own.overlaps, done))]
        self._pending = list(dict.fromkeys([*waiting, *recent]))
        return done
