"""What was heard at each site, by day or by hour, beside how long was recorded."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Literal

from fewsound.audio import NameTimes
from fewsound.common.errors import check_choice, warn
from fewsound.common.files import PathLike
from fewsound.indexing import Recording
from fewsound.model.indexed import IndexedEvent, by_whom
from fewsound.scoring import Threshold
from fewsound.survey.consulting import ModelLike, consulting
from fewsound.survey.searching import report_errors

Period = Literal["day", "hour"]
_Slot = tuple[str, str | None, int | None]  # site, day and hour
_HOUR = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Presence:
    """There is a row only where something was recorded. One with hours and no detections means "not heard".

    Attributes:
        day: Such as `2024-05-17`. None by hour, and for recordings with no clock.
        hour: Of the day, from 0 to 23, over all days. None by day, and for recordings with no clock.
        detections: Those that people rejected are left out, and those that they marked are counted.
        confirmed: How many of them are people's.
        estimated: How many come from the index alone, without the audio.
        best_confidence: None without detections.
        hours: Recorded, at a sample rate that can hold the class.
    """

    site: str
    day: str | None
    hour: int | None
    label: str
    detections: int
    confirmed: int
    estimated: int
    best_confidence: float | None
    hours: float


def presence(
    model: ModelLike,
    index: PathLike,
    *,
    by: Period = "day",
    threshold: Threshold | None = None,
    time_zone: str | None = None,
    channel: int | None = None,
    workers: int | None = None,
) -> list[Presence]:
    """A row for each site, day and class.

    Args:
        model: A model, its file, or examples.
        index: The index, or its path.
        by: `day`, or `hour` of the day.
        threshold: As in `Model.detect`.
        time_zone: Where days and hours are counted, such as `Europe/Oslo`, for clocks that state their zone.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    check_choice("period", by, ("day", "hour"))
    calendar = _Calendar(by, NameTimes(zone=time_zone).time_zone())
    hours, tallies, errors = dict[_Slot, defaultdict[int, float]](), defaultdict[tuple[_Slot, str], _Tally](_Tally), []
    with consulting(model, index, channel, workers) as consultation:
        search, recordings = consultation.model.searcher(threshold), consultation.catalogue.recordings
        for answer in consultation.answers(threshold):
            if answer.error:
                errors.append(answer.error)
                continue
            recording = answer.recording
            for slot, recorded in calendar.hours_of(recording):
                hours.setdefault(slot, defaultdict(float))[recording.sample_rate] += recorded
            for event in consultation.overridden(recording, search.events(answer.candidates), by_whom(answer)):
                tallies[calendar.slot_at(recording, event.start), event.label].add(event)
    report_errors(errors, len(recordings))
    if timeless := [recording.path for recording in recordings if recording.clock is None]:
        warn(
            f"{len(timeless):,} of {len(recordings):,} recordings, such as {timeless[0]}, have no time, so their rows "
            f"have no {by}; give `fewsound index` a --time-pattern, or a table of --sites with their start"
        )
    labels = sorted({*consultation.model.classes, *(label for _, label in tallies)})
    slots = sorted(hours, key=lambda slot: (slot[0], slot[1:] == (None, None), slot[1] or "", slot[2] or 0))
    beyond = {rate: search.beyond_reach(rate) for rate in {recording.sample_rate for recording in recordings}}

    def recorded_for(slot: _Slot, label: str) -> float:
        return sum((part for rate, part in hours[slot].items() if label not in beyond[rate]), 0.0)

    return [tallies[slot, label].row(slot, label, recorded_for(slot, label)) for slot in slots for label in labels]


class _Tally:
    def __init__(self) -> None:
        self._counts, self._best = Counter[str](), 0.0

    def add(self, event: IndexedEvent) -> None:
        self._counts[event.by] += 1
        self._best = max(self._best, event.confidence)

    def row(self, slot: _Slot, label: str, hours: float) -> Presence:
        total, counts = self._counts.total(), self._counts
        best = self._best if total else None
        return Presence(*slot, label, total, counts["person"], counts["estimate"], best, round(hours, 6))


@dataclass(frozen=True)
class _Calendar:
    by: Period
    zone: tzinfo | None

    def _local(self, time: datetime) -> datetime:
        return time.astimezone(self.zone) if time.tzinfo and self.zone else time

    def _slot(self, site: str, time: datetime) -> _Slot:
        local = self._local(time)
        return (site, local.date().isoformat(), None) if self.by == "day" else (site, None, local.hour)

    def slot_at(self, recording: Recording, seconds: float) -> _Slot:
        clock = recording.clock
        return self._slot(recording.site, clock.time_at(seconds)) if clock else (recording.site, None, None)

    def hours_of(self, recording: Recording) -> Iterator[tuple[_Slot, float]]:
        """By the clock, so the quiet that a triggered recorder listened to and left out counts."""
        if recording.clock is None:
            yield (recording.site, None, None), recording.seconds / 3600
            return
        time, end = recording.clock.time_at(0), recording.clock.time_at(recording.seconds)
        while time < end:
            local = self._local(time)
            passed = timedelta(minutes=local.minute, seconds=local.second, microseconds=local.microsecond)
            until = min(end, time + _HOUR - passed)
            yield self._slot(recording.site, time), (until - time) / _HOUR
            time = until
