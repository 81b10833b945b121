"""A table with headings to clips: a list of files, or marks as Raven, BirdNET, warbleR, DCASE or we write them."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path

from fewsound.audio import Source
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.clip import OTHER, UNSURE, Clip
from fewsound.corpus.columns import Column, Row, choose_columns, header_score, how_to_name, plain_heading, rows_of
from fewsound.corpus.labels import UNNAMED, clean_split, label_in, listed, visible_text
from fewsound.corpus.locating import FileFinder, recording_of
from fewsound.corpus.numbers import NumberReader
from fewsound.corpus.raven import merge_views
from fewsound.corpus.sheets import Sheet, find_sheet, lines_of, read_text
from fewsound.corpus.unused import UnusedColumns

_VERDICTS = {"POS", "NEG", "UNK"}
_UNLABELLED_STATUSES = ("unknown", "silent", "error")
# Columns that programs write, which are read here though no user need name them.
_EXTRA_ROLES = ("selection", "view", "status", "confidence", "beginfile", "indir", "folder")
_LOWEST_BAND_TOP = 12.0  # Hz; a band that ends below this was meant in kHz
_FEWEST_CYCLES = 5  # and so was one whose highest frequency swings fewer times than this within a mark


def open_table(path: Path, text: str, given: Mapping[str, str]) -> "TableReader | None":
    sheet = find_sheet(path, text, partial(header_score, given=given))
    return TableReader(sheet, given) if sheet else None


def no_header_error(path: Path, text: str) -> FewsoundError:
    first = next(filter(str.strip, lines_of(path, text)), "")
    return FewsoundError(
        f"{path}: found no header with the columns path and label, or start and end; the first line is "
        f"{first[:120]!r}. Other headings are named with {how_to_name('label')}; "
        "a table without headings must have tabs between start, end and label, as Audacity writes it"
    )


class TableReader:
    """`given` maps roles to the headings that the user named for them."""

    def __init__(self, sheet: Sheet, given: Mapping[str, str]) -> None:
        self._sheet, self._given, self._path = sheet, given, sheet.path
        self._plain = [plain_heading(heading) for heading in sheet.header]
        self._is_raven = any(heading.startswith("begintime") for heading in self._plain) and (
            "path" not in self._plain or "selection" in self._plain
        )
        self._is_dcase = {"audiofilename", "starttime", "endtime"} <= set(self._plain)
        self._is_detectors = "confidence" in self._plain  # BirdNET's results, or ours
        self._left_out = Counter[str]()

    @cached_property
    def is_annotations(self) -> bool:
        """Whether a program for marking recordings wrote it, or it marks the recording beside it."""
        is_birdnet = self._is_detectors and "commonname" in self._plain
        return self._is_raven or self._is_dcase or is_birdnet or "path" not in self._columns

    @cached_property
    def _verdict_columns(self) -> list[Column]:
        """DCASE task 5 gives each class a column of POS, NEG and UNK."""
        places = range(len(self._plain)) if self._is_dcase and not self._given.get("label") else ()
        judged = (place for place in places if _VERDICTS & set(map(str.upper, self._sheet.filled(place))))
        return [Column(place, self._sheet.header[place]) for place in judged]

    @cached_property
    def _columns(self) -> dict[str, Column]:
        columns = choose_columns(self._sheet, self._given, [column.place for column in self._verdict_columns])
        if "start" not in columns:  # then these describe the file, and select nothing in it
            columns = {r: c for r, c in columns.items() if r not in ("duration", "channel") or r in self._given}
        channels = self._sheet.filled(columns["channel"].place) if "channel" in columns else []
        if self._is_detectors and set(channels) == {"1"} and "channel" not in self._given:
            del columns["channel"]  # detectors hear the mix, and write 1 since Raven needs a number
        return columns

    @cached_property
    def _filled_roles(self) -> set[str]:
        return {role for role, column in self._columns.items() if self._sheet.filled(column.place)}

    @cached_property
    def _extras(self) -> dict[str, Column]:
        roles = [role for role in _EXTRA_ROLES if role in self._plain]
        if "infile" not in self._plain:  # only Kaleidoscope splits a path over three columns
            roles = [role for role in roles if role not in ("indir", "folder")]
        return {role: Column(self._plain.index(role), role) for role in roles}

    @cached_property
    def _sample(self) -> list[Row]:
        return list(rows_of(self._path, self._sheet.sample, self._columns | self._extras))

    @cached_property
    def _numbers(self) -> NumberReader:
        return NumberReader(self._sample, self._sheet.delimiter)

    @cached_property
    def _finder(self) -> FileFinder:
        written = [_written_path(row) for row in self._sample if not self._why_no_example(row)]
        return FileFinder(self._path, written, self._is_detectors)

    @cached_property
    def _recording(self) -> Path:
        return recording_of(self._path)

    def describe(self) -> str:
        used = [
            role if column.heading == role else f"{role} from {column.heading!r}"
            for role, column in sorted(self._columns.items(), key=lambda item: item[1].place)
        ]
        used += [f"the class {column.heading!r}" for column in self._verdict_columns]
        places = {column.place for column in (*self._columns.values(), *self._verdict_columns)}
        places |= {self._extras[role].place for role in ("indir", "folder") if role in self._extras}
        unused = [repr(name) for place, name in enumerate(self._sheet.header) if name and place not in places]
        return f"Columns used: {listed(used, 20)}." + f" Not used: {listed(unused, 20)}." * bool(unused)

    def clips(self) -> Iterator[Clip]:
        self._check_columns()
        rows = rows_of(self._path, self._sheet.records(), self._columns | self._extras)
        for row in merge_views(rows) if self._is_raven else rows:
            yield from self._clips_of(row)
        for reason, count in self._left_out.items():
            warn(f"{self._path}: left out {count:,} row(s) {reason}")

    def spans(self) -> dict[Source, list[tuple[float, float]]]:
        by_file: dict[Source, list[tuple[float, float]]] = {}
        for row in rows_of(self._path, self._sheet.records(), self._columns):
            start, end = self._numbers.span(row)
            by_file.setdefault(self._source(row), []).append((start or 0, end or math.inf))
        return by_file

    def _check_columns(self) -> None:
        columns = self._columns
        if not self._sample and not self.is_annotations:
            raise FewsoundError(f"{self._path}: has a header but no rows")
        if "end" in columns and "start" not in columns:
            raise FewsoundError(
                f"{self._path}: has the column {columns['end'].heading!r} but none known as the start; "
                f"name it with {how_to_name('start')}"
            )
        if "path" not in columns and "start" not in columns:
            raise FewsoundError(f"{self._path}: has no column known as the path; name it with {how_to_name('path')}")
        files = set(map(_written_path, self._sample))
        self._check_unused(repeats_files=len(files) <= 0.75 * len(self._sample))
        self._check_band_unit()
        if self._is_raven and len(files) > 1 and "offset" not in {*columns, *self._given}:
            raise FewsoundError(
                f"{self._path}: covers several files, but has no `File Offset (s)` column; add it in Raven"
            )
        if "path" not in columns:
            self._check_one_recording()

    def _check_unused(self, repeats_files: bool) -> None:
        understood = [column.place for column in (*self._extras.values(), *self._verdict_columns)]
        if "status" in self._extras and "best" in self._plain:  # our predictions, whose other columns are scores
            understood += range(len(self._plain))
        if self._is_detectors:
            understood += [place for place, heading in enumerate(self._plain) if heading == "channel"]
        unused = UnusedColumns(self._sheet, self._columns, self._given, understood)
        unused.check_paths()
        unused.check_times(repeats_files)
        unused.check_band()
        if "start" in self._columns:
            unused.check_channel()
        if not self._verdict_columns:
            unused.check_labels()

    def _check_band_unit(self) -> None:
        high = self._columns.get("high")
        if high is None or high.unit:
            return
        marks = [(self._numbers.span(row), band[1]) for row in self._sample if (band := self._numbers.band(row))]
        cycles = [top * (end - (start or 0)) if end else math.inf for (start, end), top in marks]
        if marks and (max(top for _, top in marks) < _LOWEST_BAND_TOP or statistics.median(cycles) < _FEWEST_CYCLES):
            raise FewsoundError(
                f"{self._path}: the band in {high.heading!r} is too low to be in Hz; give its unit in the headings, "
                f"or with {how_to_name('high', f'{high.heading} [kHz]')} and the same for low"
            )

    def _check_one_recording(self) -> None:
        """Raven's times run on through all the files that were open, and only the offsets start again."""
        times = ((self._numbers(row, "start"), self._numbers(row, "offset")) for row in self._sample)
        shifts = [start - offset for start, offset in times if start is not None and offset is not None]
        if shifts and max(shifts) - min(shifts) > 0.01:
            raise FewsoundError(f"{self._path}: covers several files, but has no `Begin File` column; add it in Raven")

    def _why_no_example(self, row: Row) -> str | None:
        if self._is_detectors and row["label"] == "nocall":
            return "of `nocall`, BirdNET's word for a file in which it heard nothing"
        if row["label"] or "label" not in self._columns:
            return None
        if row["status"].casefold() in _UNLABELLED_STATUSES:
            return "that have no label, being unknown, silent or unreadable"
        if row["path"] and "start" in self._columns and not (row["start"] or row["end"]):
            return "with neither a label nor times, which stand for files without events"
        return None

    def _clips_of(self, row: Row) -> Iterator[Clip]:
        if reason := self._why_no_example(row):
            self._left_out[reason] += 1
            return
        start, end = self._span(row)
        if start is not None and start == end:
            self._left_out["of no length, which mark no stretch of sound"] += 1
            return
        labels, source, band = self._labels(row), self._source(row), self._numbers.band(row)
        group, split = visible_text(row["group"]) or None, clean_split(row["split"]) or None
        for label in labels:
            yield Clip(source, label, start, end, group, split, band, _channel(row))

    def _span(self, row: Row) -> tuple[float | None, float | None]:
        start, end = self._numbers.span(row)
        if start is None or end is None:
            if self._is_raven or self._is_dcase or "path" not in self._columns:
                raise row.error("the start or the end is empty")
        elif (offset := self._numbers(row, "offset")) is not None:
            return offset, offset + (end - start)
        elif "offset" in self._filled_roles:
            raise row.error(f"{self._columns['offset'].heading} is empty")
        return start, end

    def _source(self, row: Row) -> Path:
        if written := _written_path(row):
            return self._finder(row, written)
        if "path" in (self._filled_roles if self._is_raven else self._columns):
            raise row.error("the path is empty")
        return self._recording

    def _labels(self, row: Row) -> list[str]:
        if self._verdict_columns:
            names = self._labels_of_verdicts(row)
        elif "label" not in self._columns or (self.is_annotations and row["label"] in ("", "NA")):
            names = [UNNAMED]
        elif not row["label"]:
            raise row.error("the label is empty")
        else:
            names = [row["label"]]
        return [label_in(row, name) for name in names]

    def _labels_of_verdicts(self, row: Row) -> list[str]:
        """POS rows are events and UNK rows are unsure. A row that is NEG for every class is another sound."""
        verdicts = {column.heading: row.cells[column.place].upper() for column in self._verdict_columns}
        if odd := (set(verdicts.values()) - {""} or {""}) - _VERDICTS:
            raise row.error(f"expected POS, NEG or UNK, not {min(odd)!r}")
        positive = [heading for heading, verdict in verdicts.items() if verdict == "POS"]
        return positive or [UNSURE if "UNK" in verdicts.values() else OTHER]


def _written_path(row: Row) -> str:
    name = row["path"] or row["beginfile"]
    return name and "/".join(filter(None, [row["indir"], row["folder"], name]))


def _channel(row: Row) -> int | None:
    number = row["channel"].replace(",", ".").partition(".")[0]
    if number and not (number.isdecimal() and len(number) < 4 and int(number) > 0):
        raise row.error(f"the channel is {row['channel'][:60]!r}; expected a number, counting from 1")
    return int(number) if number else None


def read_spans(path: Path) -> dict[Source, list[tuple[float, float]]]:
    """A table of `path,start,end`, by file."""
    text = read_text(path)
    if (reader := open_table(path, text, {})) is None:
        raise no_header_error(path, text)
    return reader.spans()
