"""Delimited text as spreadsheets, programs and people save it, to a header and records of cells."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from fewsound.audio.scan import has_audio_suffix
from fewsound.common.errors import FewsoundError, naming_os_errors

MOST_TABLE_BYTES = 200 << 20
MOST_TABLE_LINES = 3_000_000
_LONGEST_LINE = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ",;\t| "
_JSON = "json"  # in place of a delimiter: one object a line
_MOST_TITLE_LINES = 50
_SAMPLE_ROWS = 10_000  # what a column holds is judged from these, so that the rest need never be in memory
_PADDING = "\ufeff\u200b\x1a"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LINE = re.compile(r"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_RAVEN_HEADER = re.compile(r"(?:^|\t)\W*begin[\W_]*time", re.IGNORECASE | re.MULTILINE)
# Spreadsheets run text with these starts as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]?\d+(\.\d+)?$)[=+\-@\t\r]")

Record = tuple[int, list[str]]  # a line's number, and its cells


def guard_cell(text: str) -> str:
    """Text that a spreadsheet will show, and not run. Reading a table undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def unquote(cell: str) -> str:
    """For formats without quoting, where a quote is text unless R or a spreadsheet put a pair around the cell."""
    quoted = _QUOTED.fullmatch(cell := cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def line_error(path: Path, line: int, cause: str) -> FewsoundError:
    return FewsoundError(f"{path}, line {line}: {cause}")


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    with naming_os_errors(path):
        if path.stat().st_size > MOST_TABLE_BYTES:
            raise FewsoundError(f"{path}: is over {MOST_TABLE_BYTES >> 20} MB, too large for a table")
        data = path.read_bytes()
    if data.startswith(_WORKBOOK_STARTS):
        raise FewsoundError(f"{path}: is a workbook or an archive; save the table as CSV")
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
    if not readings:
        raise FewsoundError(f"{path}: is not a text table; save it as CSV in UTF-8")
    # Nearly any bytes are valid Windows text, so the order decides, and not how likely the words look.
    text = str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
    if max(text.count("\n"), text.count("\r")) > MOST_TABLE_LINES:
        raise FewsoundError(f"{path}: has over {MOST_TABLE_LINES:,} lines, too many for a table")
    return text


def lines_of(path: Path, text: str) -> Iterator[str]:
    """One at a time, since a list of them takes several times the text's memory."""
    for number, match in enumerate(_LINE.finditer(text), 1):
        if match.end() - match.start() > _LONGEST_LINE:
            raise line_error(path, number, f"is over {_LONGEST_LINE >> 20} MB long, too long for a row of a table")
        yield match[1]


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: str
    delimiter: str
    header: list[str]
    header_line: int

    @cached_property
    def sample(self) -> list[Record]:
        return list(islice(self.records(), _SAMPLE_ROWS))

    def filled(self, place: int) -> list[str]:
        """The sample's cells in one column, without the empty ones."""
        return [cells[place] for _, cells in self.sample if cells[place]]

    def records(self) -> Iterator[Record]:
        """Those below the header, each with a cell for every heading."""
        width = len(self.header)
        for line, cells in self._below_header():
            if cells == self.header or (cells[0].startswith(("# ", "```")) and not any(cells[1:])):
                continue
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif any(cells[width:]):
                raise line_error(
                    self.path,
                    line,
                    f"has {len(cells)} cells under {width} headings; "
                    "put quotes around a value that holds the separator, such as a decimal comma",
                )
            yield line, cells

    def _below_header(self) -> Iterator[Record]:
        return (record for record in _records(self.path, self.text, self.delimiter) if record[0] > self.header_line)

    def with_row_names(self) -> "Sheet":
        """R's `write.table` numbers its rows in a first column that has no heading."""
        rows = [cells for _, cells in islice(self._below_header(), _MOST_TITLE_LINES)]
        numbered = all(len(cells) == len(self.header) + 1 and cells[0].isdecimal() for cells in rows)
        quoted = self.text.startswith('"')  # else the cell too many may be half of a number with a decimal comma
        if numbered and any(cells[-1] for cells in rows) and (quoted or self.delimiter != ","):
            return replace(self, header=["", *self.header])
        return self


def find_sheet(path: Path, text: str, header_score: Callable[[list[str]], int]) -> Sheet | None:
    """The header is the first line, of those near the top, with the highest score above zero."""
    for delimiter in [_JSON] if re.match(r'\s*\{\s*"', text) else _DELIMITERS:
        top = islice(_records(path, text, delimiter, checked=False), _MOST_TITLE_LINES)
        line, header = max(top, key=lambda record: header_score(record[1]), default=(0, []))
        if header_score(header):
            return Sheet(path, text, delimiter, header, line).with_row_names()
    return None


def _records(path: Path, text: str, delimiter: str, checked: bool = True) -> Iterator[Record]:
    lines = lines_of(path, text)
    if delimiter == _JSON:
        records = _json_records(path, lines)
    elif delimiter == "\t" and _RAVEN_HEADER.search(text[:20_000]):  # Raven knows no quoting
        records = ((number, list(map(unquote, line.split("\t")))) for number, line in enumerate(lines, 1))
    else:
        records = _csv_records(path, lines, delimiter, checked)
    for number, record in records:
        cells = [cell.strip().strip(_PADDING) for cell in record]
        if any(cells):
            yield number, cells


def _csv_records(path: Path, lines: Iterator[str], delimiter: str, checked: bool) -> Iterator[Record]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    first = 1
    try:
        for record in reader:
            if checked and reader.line_num > first and any(_holds_a_row(cell, delimiter) for cell in record):
                raise line_error(path, first, "a cell runs over the rows below; is a quote left open?")
            yield first, record
            first = reader.line_num + 1
    except csv.Error as error:
        if checked:
            raise line_error(path, first, f"{error}; is a quote left open?") from error


def _holds_a_row(cell: str, delimiter: str) -> bool:
    """Tells rows swallowed after a stray quote, such as a ditto mark, from a note of several lines."""
    for line in cell.split("\n")[1:]:
        parts = [part.strip() for part in line.split(delimiter)]
        numbers = sum(bool(re.fullmatch(r"[\d.,:]+", part)) for part in parts)
        if len(parts) > 1 and (numbers > 1 or any(map(has_audio_suffix, parts))):
            return True
    return False


def _json_records(path: Path, lines: Iterator[str]) -> Iterator[Record]:
    """The keys of the first objects are the header."""
    objects = ((number, _json_object(path, number, line)) for number, line in enumerate(lines, 1))
    first = list(islice(objects, _MOST_TITLE_LINES))
    keys = list(dict.fromkeys(key for _, fields in first for key in fields))
    yield 0, keys
    for number, fields in chain(first, objects):
        yield number, [fields.get(key, "") for key in keys]


def _json_object(path: Path, number: int, line: str) -> dict[str, str]:
    try:
        fields = json.loads(line.strip() or "{}", parse_float=str, parse_int=str)
        return {key: value if isinstance(value, str) else "" for key, value in fields.items()}
    except (ValueError, AttributeError, RecursionError) as error:
        raise line_error(path, number, "is not one JSON object") from error
