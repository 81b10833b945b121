"""The time in a file's name."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import PurePath

from fewsound.common.errors import FewsoundError

# Codes of `strptime`, which cannot search by itself. `%s` and `%h` are Unix time, in decimal and hexadecimal.
_FIELDS = {
    **dict.fromkeys("ymdHIMS", r"\d\d"),
    "Y": r"(?:19|20)\d\d",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "b": r"[A-Za-z]{3}",
    "p": r"[AaPp][Mm]",
    "z": r"Z|[-+]\d\d:?\d\d",
    "s": r"\d{10}",
    "h": r"[\dA-Fa-f]{8}",
}
_WHOLE_DATES = ("s", "h", "Yj", "yj", "Ymd", "ymd", "Ybd", "ybd")
_LONGEST_PATTERN, _MOST_WILDCARDS = 200, 2
# Year first, since any other order can be read in two ways. They are regular expressions around the codes.
_USUAL_FORMS = (
    r"%Y-?%m-?%dT%H[-_.:]?%M[-_.:]?%S(?:\.%f)?%z",
    r"%Y[-_.]?%m[-_.]?%d[_T$ -]?%H[-_.:]?%M[-_.:]?%S(?=Z(?![A-Za-z])|\+)%z",
    r"%Y[-_.]?%m[-_.]?%d[_T$ -]?%H[-_.:]?%M[-_.:]?%S",
    r"\d{3,10}\.%y%m%d%H%M%S",  # SoundTrap
)
# A piece that `detect --clips` or BirdNET cut from a recording keeps that recording's name, and starts later.
_PIECE = re.compile(r"(?:_\d{5,}\.\d{3}(?:_\d+)?|_\d+\.\d+s_\d+\.\d+s)\.\w+$")
_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([-+])(\d\d?)(?::?([ \d]\d))?)?", re.IGNORECASE)


@dataclass(frozen=True)
class NameTimes:
    """How files' names give their start.

    Attributes:
        pattern: Such as `%d%m%y_%H%M`, found anywhere in the name. `*` is any text, and `/` reaches into folders.
        zone: Of times that state none: `UTC`, an offset such as `-05:00`, or a place such as `Europe/Oslo`.
    """

    pattern: str | None = None
    zone: str | tzinfo | None = None

    def __post_init__(self) -> None:
        self._forms()
        self.time_zone()

    def start_in(self, path: PurePath) -> datetime | None:
        if _PIECE.search(path.name):
            return None
        name = "/".join(path.parts[-1 - (self.pattern or "").count("/") :])
        for form in self._forms():
            expression = re.sub("%(.)", lambda code: f"({_FIELDS[code[1]]})", form)
            for match in re.finditer(rf"(?<!\d){expression}(?!\d)", name):
                fields = zip(re.findall("%(.)", form), match.groups(), strict=True)
                with suppress(ValueError):  # digits that are no date
                    return _parsed({code: text for code, text in fields if text})
        return None

    def zoned(self, time: datetime) -> datetime:
        """With a fixed offset, so that adding seconds stays right when summer time begins or ends."""
        offset = (time if time.tzinfo else time.replace(tzinfo=self.time_zone())).utcoffset()
        return time if offset is None else time.replace(tzinfo=timezone(offset))

    def _forms(self) -> tuple[str, ...]:
        if self.pattern is None:
            return _USUAL_FORMS
        if not isinstance(self.pattern, str) or len(self.pattern) > _LONGEST_PATTERN:
            raise FewsoundError(f"a time pattern is a text of up to {_LONGEST_PATTERN} characters")
        codes = set(re.findall("%(.?)", self.pattern, re.DOTALL))
        if unknown := codes - set(_FIELDS):
            known = " ".join(f"%{code}" for code in _FIELDS)
            raise FewsoundError(f"the time pattern {self.pattern!r} has %{min(unknown)}; it can use {known}")
        if not any(codes >= set(date) for date in _WHOLE_DATES):
            raise FewsoundError(
                f"the time pattern {self.pattern!r} needs a year, a month and a day, as in %Y%m%d_%H%M%S; "
                "with a /, it can take them from a folder's name"
            )
        if self.pattern.count("*") > _MOST_WILDCARDS:
            raise FewsoundError(f"the time pattern {self.pattern!r} has more than {_MOST_WILDCARDS} of *")
        return (re.escape(self.pattern).replace(r"\*", "[^/]*?"),)

    def time_zone(self) -> tzinfo | None:
        if self.zone is None or isinstance(self.zone, tzinfo):
            return self.zone
        with suppress(ValueError):
            return utc_offset(str(self.zone))
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(str(self.zone))
        except (KeyError, ValueError, OSError) as error:
            raise FewsoundError(
                f"unknown time zone {self.zone!r}; give UTC, an offset such as -05:00, or a place such as Europe/Oslo"
            ) from error


def utc_offset(text: str) -> timezone:
    """From `UTC`, `UTC-5`, `+05:30` and the like. Anything else raises `ValueError`."""
    match = _OFFSET.fullmatch(text.strip())
    if match is None or not match.group():
        raise ValueError(text)
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def _parsed(fields: dict[str, str]) -> datetime:
    for code, base in (("s", 10), ("h", 16)):
        if code in fields:
            return datetime.fromtimestamp(int(fields[code], base), UTC)
    return datetime.strptime(" ".join(fields.values()), " ".join(f"%{code}" for code in fields))
