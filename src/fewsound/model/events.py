"""Events, and finding them in files."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from fewsound.audio import Audio, Source, stream_audio
from fewsound.audio.sources import source_bytes
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map
from fewsound.common.progress import note, track
from fewsound.detection import Detector, Found

_STAMP = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[_T$ -](\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)")
_SHORT_FILE_BYTES = 2 << 20


@dataclass(frozen=True, slots=True)
class Event:
    """
    Attributes:
        path: The file, or None for audio in memory or a live stream.
        start: Seconds from the start of the audio.
        end: Likewise.
        label: The class.
        confidence: From the threshold up to 1. It ranks events, and is not a calibrated probability.
        time: The clock time of the start, where the file's name gives one, such as `20240501_053000.WAV`.
    """

    path: str | None
    start: float
    end: float
    label: str
    confidence: float
    time: str | None = None

    @classmethod
    def of(cls, found: Found, path: str | None = None, began: datetime | None = None) -> "Event":
        event = cls(None, round(found.start, 4), round(found.end, 4), found.label, round(found.confidence, 4))
        return event.in_file(path, began)

    def in_file(self, path: str | None, began: datetime | None) -> "Event":
        time = (began + timedelta(seconds=self.start)).isoformat(timespec="milliseconds") if began else None
        return replace(self, path=path, time=time)


@dataclass(frozen=True, slots=True)
class Searched:
    """Follows the events of each file."""

    source: Source
    seconds: float
    error: str | None = None


def recording_time(name: str) -> datetime | None:
    try:
        return datetime(*map(int, match.groups())) if (match := _STAMP.search(name)) else None  # type: ignore[arg-type]
    except ValueError:
        return None


def search_sources(
    detector: Detector,
    sources: Sequence[Source],
    threshold_of: Callable[[str], float],
    channel: int | None,
    workers: int,
) -> Iterator[Event | Searched]:
    """Short files are spread over the cores whole; a long one is spread chunk by chunk, and its events stream out."""

    def search(source: Source, threads: int) -> Iterator[Event | Searched]:
        path, began = (str(source), recording_time(source.name)) if isinstance(source, Path) else (None, None)
        seconds = 0.0

        def counted(blocks: Iterable[Audio]) -> Iterator[Audio]:
            nonlocal seconds
            for block in blocks:
                seconds += block.seconds
                note(f"{timedelta(seconds=round(seconds))} searched", lasting=False)
                yield block

        try:
            for found in detector.search(counted(stream_audio(source, None, channel)), threshold_of, threads):
                yield Event.of(found, path, began)
        except FewsoundError as error:
            yield Searched(source, seconds, str(error))
        else:
            yield Searched(source, seconds)

    def begin(source: Source) -> Iterable[Event | Searched]:
        alone = len(sources) < workers or source_bytes(source) > _SHORT_FILE_BYTES
        return search(source, workers) if alone else list(search(source, 1))

    for results in track(ordered_map(begin, sources, workers), "Searching", len(sources)):
        yield from results
