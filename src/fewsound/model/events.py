"""Events, and finding them in files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from fewsound.audio import Audio, Clock, NameTimes, Source, recording_clock, source_name, stream_audio
from fewsound.audio.sources import source_bytes
from fewsound.common.errors import FewsoundError, warn
from fewsound.common.parallel import ordered_map
from fewsound.common.progress import note, track
from fewsound.model.channels import searched_channel
from fewsound.scoring.search import Found, Search

_SHORT_FILE_BYTES = 2 << 20


@dataclass(frozen=True, slots=True)
class Event:
    """
    Attributes:
        path: The file, or None for audio in memory or a live stream.
        start: Seconds from the start of the audio.
        end: Likewise.
        label: The class.
        confidence: The probability that it is an event of that class.
        time: The clock time of the start, in ISO 8601, where the recorder's notes or the file's name give one.
    """

    path: str | None
    start: float
    end: float
    label: str
    confidence: float
    time: str | None = None

    @classmethod
    def of(cls, found: Found, path: str | None = None, clock: Clock | None = None) -> "Event":
        event = cls(None, round(found.start, 4), round(found.end, 4), found.label, round(found.confidence, 4))
        return event.in_file(path, clock)

    def in_file(self, path: str | None, clock: Clock | None) -> "Event":
        time = clock.time_at(self.start).isoformat(timespec="milliseconds") if clock else None
        return replace(self, path=path, time=time)


@dataclass(frozen=True, slots=True)
class Searched:
    """Follows the events of each file."""

    source: Source
    seconds: float
    error: str | None = None


def warning_of_reach(search: Search, blocks: Iterable[Audio], name: str) -> Iterator[Audio]:
    """Finding nothing must not pass for absence where the audio could not have held the sound."""
    for number, block in enumerate(blocks):
        if not number and (labels := search.beyond_reach(block.sample_rate)):
            warn(f"{name}: its sample rate, {block.sample_rate:,} Hz, is too low to hold {', '.join(labels[:8])}")
        yield block


def search_sources(
    search_stream: Search,
    sources: Sequence[Source],
    channel: int | None,
    workers: int,
    name_times: NameTimes | None = None,
    marked_channel: int | None = None,
) -> Iterator[Event | Searched]:
    """Short files are spread over the cores whole; a long one is spread chunk by chunk, and its events stream out."""

    def search(source: Source, threads: int) -> Iterator[Event | Searched]:
        path = str(source) if isinstance(source, Path) else None
        seconds = 0.0

        def counted(blocks: Iterable[Audio]) -> Iterator[Audio]:
            nonlocal seconds
            for block in warning_of_reach(search_stream, blocks, source_name(source)):
                seconds += block.seconds
                note(f"{timedelta(seconds=round(seconds))} searched", lasting=False)
                yield block

        try:
            clock = recording_clock(source, name_times) if isinstance(source, Path) else None
            blocks = stream_audio(source, None, searched_channel(source, channel, marked_channel))
            for found in search_stream(counted(blocks), threads):
                yield Event.of(found, path, clock)
        except FewsoundError as error:
            yield Searched(source, seconds, str(error))
        else:
            yield Searched(source, seconds)

    def begin(source: Source) -> Iterable[Event | Searched]:
        alone = len(sources) < workers or source_bytes(source) > _SHORT_FILE_BYTES
        return search(source, workers) if alone else list(search(source, 1))

    for results in track(ordered_map(begin, sources, workers), "Searching", len(sources)):
        yield from results
