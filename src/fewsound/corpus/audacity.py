"""Audacity's label files, which have no headings, to clips."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.clip import Clip
from fewsound.corpus.columns import Column, Row, is_numeric
from fewsound.corpus.labels import UNNAMED, label_in
from fewsound.corpus.locating import recording_of
from fewsound.corpus.numbers import NumberReader
from fewsound.corpus.sheets import lines_of, unquote

_STARTS_WITH_NUMBER = re.compile(r'[\s"]{0,9}[-+]?(\d{1,30}[.,]?\d{0,30}|[.,]\d+)([eE][-+]?\d+)?[" ]*(\t|$)')
_COLUMNS = {role: Column(place, role) for place, role in enumerate(("start", "end", "label", "low", "high", "more"))}
_SAMPLE_ROWS = 10_000


def open_labels(path: Path, text: str) -> "LabelReader | None":
    top = islice(filter(str.strip, lines_of(path, text)), 3)
    return LabelReader(path, text) if any("\t" in line and _STARTS_WITH_NUMBER.match(line) for line in top) else None


class LabelReader:
    is_annotations = True

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text

    def describe(self) -> str:
        return "Columns used: start, end and label, as Audacity orders them."

    def clips(self) -> Iterator[Clip]:
        rows = self._rows()
        sample = list(islice(rows, _SAMPLE_ROWS))
        numbers, source = NumberReader(sample, "\t"), recording_of(self._path)
        if more := next((row for row in sample if row["more"]), None):
            warn(f"{self._path}, line {more.line}: took the third column for the label, and not {more['more'][:60]!r}")
        regions = points = 0
        for row in chain(sample, rows):
            start, end = numbers.span(row)
            if start is None or end is None:
                raise row.error("the start or the end is empty")
            if start == end:
                points += 1
                continue
            regions += 1
            yield Clip(source, label_in(row, row["label"] or UNNAMED), start, end, band=numbers.band(row))
        if not regions:
            raise FewsoundError(f"{self._path}: has only point labels; select each sound, then add its label")
        if points:
            warn(f"{self._path}: left out {points} point label(s), which mark no stretch of sound")

    def _rows(self) -> Iterator[Row]:
        """Each label, with the band from the line after it, which starts with a backslash."""
        row = None
        for number, line in enumerate(lines_of(self._path, self._text), 1):
            first, second, third, *rest = map(unquote, f"{line}\t\t".split("\t"))
            if first == "\\":
                if row and not row["low"]:
                    row.cells[3:5] = second, third
            elif any(map(_STARTS_WITH_NUMBER.match, (first, second))) or (row and line.strip()):  # else a title
                if row:
                    yield row
                end = second if third or _STARTS_WITH_NUMBER.match(second) else first
                more = " ".join(cell for cell in rest if cell and not is_numeric([cell]))  # BirdNET adds a confidence
                row = Row(self._path, number, [first, end, third, "", "", more], _COLUMNS)
        if row:
            yield row
