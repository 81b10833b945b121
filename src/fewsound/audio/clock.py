"""When a recording started, and the clock time of any moment in it."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path, PurePath

from fewsound.audio import recorders
from fewsound.audio.inspection import inspect_file
from fewsound.audio.name_times import NameTimes
from fewsound.common.errors import warn

_ROUNDING = timedelta(seconds=2)
_YEARS = range(1971, 2200)  # a clock that was never set starts at 1970 or before


@dataclass(frozen=True)
class Clock:
    """
    Attributes:
        start: The time of the first sample. It has a zone only where the file or the user gave one.
        expansion: How many times slower than life the file plays.
        skips: For each stretch that the recorder left out: where in the file, and the seconds left out up to there.
    """

    start: datetime
    expansion: int = 1
    skips: tuple[tuple[float, float], ...] = ()

    def time_at(self, seconds: float) -> datetime:
        """`seconds` count through the file, as a player shows them."""
        passed = bisect_right(self.skips, seconds, key=lambda skip: skip[0])
        skipped = self.skips[passed - 1][1] if passed else 0.0
        return self.start + timedelta(seconds=(seconds + skipped) / self.expansion)


def recording_clock(path: Path, names: NameTimes | None = None, name: str | None = None) -> Clock | None:
    """A recording's clock, from its recorder's notes and its name, or None if neither gives a time.

    Args:
        path: The file. One that cannot be opened raises `FewsoundError`.
        names: The pattern and zone of the time in names, where the user gave them.
        name: The file's true name, if `path` is a copy under another.
    """
    names, named = names or NameTimes(), PurePath(name) if name else path.absolute()
    wav = inspect_file(path).wav
    if wav:
        noted = recorders.noted_start(wav)
    else:
        from fewsound.audio.containers import tag_text

        noted = recorders.audiomoth_start(tag_text(path).encode(errors="replace"))
    if noted and noted.year not in _YEARS:
        noted = None
    start = _reconciled(names.start_in(named), noted, name or str(path), names.pattern)
    if start is None:
        return None
    if wav is None:
        return Clock(names.zoned(start))
    skips = recorders.audiomoth_skips(path, named.name, wav)
    totals = zip((place for place, _ in skips), accumulate(length for _, length in skips), strict=True)
    return Clock(names.zoned(start), recorders.time_expansion(wav), tuple(totals))


def _reconciled(in_name: datetime | None, noted: datetime | None, name: str, pattern: str | None) -> datetime | None:
    """Notes are finer and know their zone, but editors copy them unchanged into each piece, so a name overrules."""
    if pattern and not (in_name or noted):
        warn(f"{name}: its name does not fit the time pattern {pattern!r}, so it has no clock time")
    if in_name is None or noted is None:
        return in_name or noted
    if _agree(in_name, noted):
        return noted.replace(tzinfo=noted.tzinfo or in_name.tzinfo)
    if not pattern:
        warn(f"{name}: its name says that it starts at {in_name}, and its header at {noted}; using the name")
    return in_name


def _agree(in_name: datetime, noted: datetime) -> bool:
    if in_name.tzinfo and noted.tzinfo:
        return abs(in_name - noted) <= _ROUNDING
    readings = [noted, noted.astimezone(UTC)] if noted.tzinfo else [noted]
    return any(abs(in_name.replace(tzinfo=None) - time.replace(tzinfo=None)) <= _ROUNDING for time in readings)
