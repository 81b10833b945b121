"""Accepted segments of one class to events that do not overlap."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

_SAME_EVENT_OVERLAP = 0.25  # of the shorter of two candidates


@dataclass(frozen=True, order=True)
class Candidate:
    """In seconds. One that `joins` is a piece of a longer sound, which `goes_on` unless it was heard to stop."""

    start: float
    end: float
    confidence: float
    joins: bool = False
    goes_on: bool = False

    def is_same_event(self, other: "Candidate") -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start)
        return shared > _SAME_EVENT_OVERLAP * min(self.end - self.start, other.end - other.start)


class Tracker:
    """Keeps the best of the whole candidates that overlap, and joins pieces that lie within `bridge` of each other.

    An event is settled `patience` after its end, or `long_patience` if it has lasted over `brief` and may go on.
    """

    def __init__(self, bridge: float, patience: float, long_patience: float, brief: float = 0.0) -> None:
        self._brief = brief
        self._bridge, self._patience, self._long_patience = bridge, patience, long_patience
        self._pending: list[Candidate] = []
        self._settled_until = 0.0

    def offer(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            late = self._settled_until - candidate.start
            if late <= (0.5 if candidate.joins else _SAME_EVENT_OVERLAP) * (candidate.end - candidate.start):
                self._pending.append(replace(candidate, start=max(candidate.start, self._settled_until)))

    def open_events(self) -> list[Candidate]:
        """As they stand now, in order."""
        best: list[Candidate] = []
        for candidate in sorted(self._pending, key=lambda candidate: (-candidate.confidence, candidate.start)):
            if candidate.joins or not any(candidate.is_same_event(other) for other in best if not other.joins):
                best.append(candidate)
        events: list[Candidate] = []
        for candidate in sorted(best):
            last = events[-1] if events else None
            if last and (last.joins or candidate.joins) and candidate.start <= last.end + self._gap(last):
                end, confidence = max(last.end, candidate.end), max(last.confidence, candidate.confidence)
                goes_on = candidate.goes_on if candidate.joins else last.goes_on  # only a piece can tell
                events[-1] = Candidate(last.start, end, confidence, joins=True, goes_on=goes_on)
            elif not last or candidate.end > last.end:
                events.append(replace(candidate, start=max(candidate.start, last.end)) if last else candidate)
        return events

    def _gap(self, event: Candidate) -> float:
        return self._bridge if event.goes_on else 0.0

    def _patience_with(self, event: Candidate) -> float:
        return self._long_patience if event.goes_on and event.end - event.start > self._brief else self._patience

    def settle(self, now: float) -> list[Candidate]:
        """The events that no later candidate will change."""
        events, done = self.open_events(), []
        while events and events[0].end + self._patience_with(events[0]) <= now:
            done.append(events.pop(0))
            self._settled_until = done[-1].end
        # A long run is kept as one candidate, so that it costs no more as it grows.
        waiting = [candidate for candidate in self._pending if not candidate.joins]
        self._pending = []
        self.offer([*(event for event in events if event.joins), *waiting])
        joined = [event for event in self._pending if event.joins]
        self._pending = [
            candidate
            for candidate in self._pending
            if candidate.joins or not any(run.start <= candidate.start and candidate.end <= run.end for run in joined)
        ]
        return done
