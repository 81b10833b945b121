"""Times in a table's cells, to seconds."""

import re
import unicodedata
from collections.abc import Collection

from fewsound.corpus.sheets import Row, Sheet

_UNITS = {
    "": 1.0,
    "s": 1.0,
    "sec": 1.0,
    "secs": 1.0,
    "seconds": 1.0,
    "ms": 1e-3,
    "min": 60.0,
    "minutes": 60.0,
    "hz": 1.0,
    "khz": 1e3,
}
_EMPTY = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be a little over one, or over a thousand
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")


class TimeReader:
    """Reads the time columns of one sheet, with the decimal mark that the sheet as a whole uses."""

    def __init__(self, sheet: Sheet, columns: Collection[str]) -> None:
        self._sheet = sheet
        cells = (row[column] for row in sheet.rows for column in columns)
        self._marks = {mark for cell in cells if (mark := _decimal_mark(cell))}

    def __call__(self, row: Row, column: str) -> float | None:
        written = row[column]
        if written.casefold() in _EMPTY:
            return None
        text, unit = self._split_unit(row, column)
        mark = _decimal_mark(text) or self._mark_of_sheet(row, column, text)
        if not re.fullmatch(r"[^.,]*([.,]\d{3})*([.,][^.,]*)?", text):
            text = ""
        text = text.replace("," if mark == "." else ".", "").replace(",", ".")
        if clock := _CLOCK.fullmatch(text):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
        if _NUMBER.fullmatch(text) and unit in _UNITS and len(text) < 40:
            return float(text) * _UNITS[unit]
        if _NUMBER.fullmatch(text):
            raise row.error(f"{column} is in {unit!r}; give it in seconds")
        raise row.error(f"{column} is {written!r}; expected seconds from 0 up, such as 12.5 or 1:02.5")

    def _split_unit(self, row: Row, column: str) -> tuple[str, str]:
        text = re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", row[column]).casefold())
        number = text.rstrip("abcdefghijklmnopqrstuvwxyz")
        heading = self._sheet.headings[column].casefold()
        in_heading = re.search(r"[(\[]\s*([a-z]+)\s*[)\]]|[ _](ms)$", heading)
        return number, text[len(number) :] or (in_heading[1] or in_heading[2] if in_heading else "")

    def _mark_of_sheet(self, row: Row, column: str, text: str) -> str:
        if not _GROUPED.fullmatch(text):
            return "," if text.count(".") > 1 else "."
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if not self._marks and ("." in text or self._sheet.delimiter == ";"):
            return text[-4]
        raise row.error(
            f"{column} is {row[column]!r}, which may have a decimal mark or a thousands separator; "
            "write all times with a decimal point and no separators"
        )


def _decimal_mark(text: str) -> str | None:
    """The decimal mark that a number shows beyond doubt, if any."""
    marks = re.findall(r"[.,]", text)
    if not marks or _GROUPED.fullmatch(text.rstrip("smecin ")) or marks.count(marks[-1]) > 1:
        return None
    return marks[-1]
