"""Times and frequencies in a table's cells, to seconds and hertz."""

import re
import unicodedata
from collections.abc import Iterable

from fewsound.corpus.columns import FREQUENCIES, TIMES, Row

_SECONDS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
_HERTZ = {"": 1.0, "hz": 1.0, "khz": 1e3}
_EMPTY = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be a little over one, or over a thousand
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")
_LONGEST_NUMBER = 40


class NumberReader:
    """Reads the numbers of one table, with the decimal mark that its `sample` of rows uses."""

    def __init__(self, sample: Iterable[Row], delimiter: str) -> None:
        self._delimiter = delimiter
        cells = (row[role] for row in sample for role in TIMES + FREQUENCIES)
        self._marks = {mark for cell in cells if (mark := _decimal_mark(cell))}

    def __call__(self, row: Row, role: str) -> float | None:
        written = row[role]
        if written.casefold() in _EMPTY:
            return None
        text = re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", written).casefold())
        number = text.rstrip("abcdefghijklmnopqrstuvwxyz")
        unit = text[len(number) :] or row.columns[role].unit
        number = self._with_decimal_point(row, role, number) if len(number) < _LONGEST_NUMBER else ""
        units, usual = (_HERTZ, "hertz") if role in FREQUENCIES else (_SECONDS, "seconds")
        if _NUMBER.fullmatch(number):
            if unit not in units:
                raise row.error(f"{role} ({row.columns[role].heading}) is in {unit!r}; give it in {usual}")
            return float(number) * units[unit]
        if role in TIMES and (clock := _CLOCK.fullmatch(number)):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
        example = "12.5 or 1:02.5" if role in TIMES else "1500"
        raise row.error(f"{role} is {written[:60]!r}; expected {usual} from 0 up, such as {example}")

    def span(self, row: Row) -> tuple[float | None, float | None]:
        """The start and the end, which are equal for a point."""
        start, end = self(row, "start"), self(row, "end")
        if start is not None and end is None and (duration := self(row, "duration")) is not None:
            end = start + duration
        if start is None and end is not None:
            raise row.error("has an end but no start; write 0 for the start of the file")
        if start is not None and end is not None and end < start:
            raise row.error(f"the end ({end:g} s) is not after the start ({start:g} s)")
        return start, end

    def band(self, row: Row) -> tuple[float, float] | None:
        """Audacity writes -1 for an edge that is not set."""
        low, high = (None if row[role].startswith("-") else self(row, role) for role in FREQUENCIES)
        if low and high and high < low:
            raise row.error(f"the high frequency ({high:g} Hz) is below the low one ({low:g} Hz)")
        return (low or 0.0, high) if high and high > (low or 0) else None

    def _with_decimal_point(self, row: Row, role: str, number: str) -> str:
        mark = _decimal_mark(number) or self._mark_of_table(row, role, number)
        thousands = "," if mark == "." else "."
        if thousands in number and not re.fullmatch(rf"\+?\d{{1,3}}([{thousands}]\d{{3}})+([{mark}]\d*)?", number):
            return ""
        return number.replace(thousands, "").replace(",", ".")

    def _mark_of_table(self, row: Row, role: str, number: str) -> str:
        if not _GROUPED.fullmatch(number):
            return "," if number.count(".") > 1 else "."
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if not self._marks and ("." in number or self._delimiter == ";"):
            return number[-4]
        raise row.error(
            f"{role} is {row[role]!r}, which may have a decimal mark or a thousands separator; "
            "write all numbers with a decimal point and no separators"
        )


def _decimal_mark(text: str) -> str | None:
    """The decimal mark that a number shows beyond doubt, if any."""
    marks = re.findall(r"[.,]", text)
    if not marks or _GROUPED.fullmatch(text.casefold().rstrip("smecinkhz ")) or marks.count(marks[-1]) > 1:
        return None
    return marks[-1]
