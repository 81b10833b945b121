"""Delimited text as spreadsheets and people save it, to rows of named cells."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fewsound.common.errors import FewsoundError, naming_os_errors

MOST_TABLE_BYTES = 200 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 50
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Spreadsheets run text with these starts as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?![-+]?\d+(\.\d+)?$)[=+\-@\t\r]")


@dataclass(frozen=True)
class Row:
    where: str
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: str) -> FewsoundError:
        return FewsoundError(f"{self.where}: {cause}")


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    headings: Mapping[str, str]  # each column that was found, to its heading as written
    delimiter: str


def guard_cell(text: str) -> str:
    """Text that a spreadsheet will show, and not run. `read_sheet` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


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
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def read_sheet(
    path: Path, columns: Mapping[str, Collection[str]], required: Collection[str], keep_others: bool = False
) -> Sheet:
    """Read the `columns`, each known by any of its headings, in order of preference. Others go by their own."""
    text = read_text(path)
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter)
        for line, header in islice(records, _MOST_TITLE_LINES):
            places = _match_header(header, columns, f"{path}, line {line}")
            if all(column in places for column in required):
                if keep_others:
                    places |= {name: at for at, name in enumerate(header) if name and at not in places.values()}
                rows = list(_rows(path, records, header, places))
                return Sheet(rows, {column: header[place] for column, place in places.items()}, delimiter)
    first = next(filter(str.strip, text.splitlines()), "")
    raise FewsoundError(
        f"{path}: found no header with the columns {' and '.join(required)}; the first line is {first[:80]!r}"
    )


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [cell.strip().strip("\ufeff\u200b\x1a") for cell in record]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error:  # an unclosed quote swallowed the rest
        yield reader.line_num, ["\n"]


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"[(\[].*", "", heading)).casefold()


def _match_header(header: list[str], columns: Mapping[str, Collection[str]], where: str) -> dict[str, int]:
    plain = [plain_heading(heading) for heading in header]
    places = {}
    for column, headings in columns.items():
        if found := next((heading for heading in headings if heading in plain), None):
            if plain.count(found) > 1:
                raise FewsoundError(f"{where}: two columns are named {header[plain.index(found)]!r}")
            places[column] = plain.index(found)
    return places


def _rows(
    path: Path, records: Iterator[tuple[int, list[str]]], header: list[str], places: Mapping[str, int]
) -> Iterator[Row]:
    for line, record in records:
        where = f"{path}, line {line}"
        if record == header or (record[0].startswith("# ") and not any(record[1:])):
            continue
        if any(record[len(header) :]):
            raise FewsoundError(
                f"{where}: has {len(record)} cells under {len(header)} headings; "
                "put quotes around a value that holds the separator, such as a decimal comma"
            )
        cells = {column: record[place] for column, place in places.items() if place < len(record)}
        if any("\n" in cell for cell in (record[0], *cells.values())):
            raise FewsoundError(f"{where}: a cell runs over several lines; is a quote left open above?")
        for column, cell in cells.items():
            if cell.startswith("'") and _FORMULA.match(cell):
                cells[column] = cell[1:]
        yield Row(where, cells)
