"""A table of `path,label`, with optional `start,end,group,split`, to clips."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from fewsound.audio import Source
from fewsound.common.errors import FewsoundError
from fewsound.corpus.clip import Clip, clean_label
from fewsound.corpus.sheets import Row, read_sheet
from fewsound.corpus.times import TimeReader


def _time_headings(*words: str) -> list[str]:
    return [word + tail for word in words for tail in ("", "time", "s", "sec", "seconds", "times", "ms")]


_COLUMNS = {
    "path": ["path", "filepath", "file", "filename", "audio"],
    "label": ["label", "class", "category", "species"],
    "start": _time_headings("start", "begin", "onset"),
    "end": _time_headings("end", "stop", "offset"),
    "duration": ["duration"],
    "low": ["lowhz", "lowfreq"],
    "high": ["highhz", "highfreq"],
    "group": ["group"],
    "split": ["split"],
}
_SPLITS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
_LONGEST_CODE = 2  # labels this short keep their case, since syllables `a` and `A` often differ


def clean_split(split: str) -> str:
    return _SPLITS.get(split.strip().casefold(), split.strip().casefold())


def read_table(path: Path) -> list[Clip]:
    sheet = read_sheet(path, _COLUMNS, required=("path", "label"))
    if "end" in sheet.headings and "start" not in sheet.headings:
        raise FewsoundError(f"{path}: has the column {sheet.headings['end']!r} but none named start")
    seconds = TimeReader(sheet, ("start", "end", "duration", "low", "high"))
    labels = usual_spellings(row["label"] for row in sheet.rows)
    groups = usual_spellings(row["group"] for row in sheet.rows)
    locate = FileFinder(path.parent)
    clips = []
    for row in sheet.rows:
        for column in ("path", "label"):
            if not row[column]:
                raise row.error(f"the {column} is empty")
        try:
            label = clean_label(labels[row["label"]])
        except FewsoundError as error:
            raise row.error(str(error)) from error
        start, end = span_of(row, seconds)
        source = locate(row, row["path"])
        clips.append(
            Clip(
                source,
                label,
                start,
                end,
                groups[row["group"]] or None,
                clean_split(row["split"]) or None,
                band_of(row, seconds),
            )
        )
    if not clips:
        raise FewsoundError(f"{path}: has a header but no rows")
    return clips


def read_spans(path: Path) -> dict[Source, list[tuple[float, float]]]:
    """A table of `path,start,end`, by file."""
    sheet, locate = read_sheet(path, _COLUMNS, required=("path", "start", "end")), FileFinder(path.parent)
    seconds, spans = TimeReader(sheet, ("start", "end")), dict[Source, list[tuple[float, float]]]()
    for row in sheet.rows:
        start, end = span_of(row, seconds)
        spans.setdefault(locate(row, row["path"]), []).append((start or 0, end or math.inf))
    return spans


def span_of(row: Row, seconds: TimeReader) -> tuple[float | None, float | None]:
    start, end = seconds(row, "start"), seconds(row, "end")
    if start is not None and end is None and (duration := seconds(row, "duration")) is not None:
        end = start + duration
    if start is None and end is not None:
        raise row.error("has an end but no start; write 0 for the start of the file")
    if start is not None and end is not None and end <= start:
        raise row.error(f"the end ({end:g} s) is not after the start ({start:g} s)")
    return start, end


def band_of(row: Row, numbers: TimeReader) -> tuple[float, float] | None:
    low, high = (None if row[column].startswith("-") else numbers(row, column) for column in ("low", "high"))
    return (low or 0.0, high) if high and high > (low or 0) else None


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def usual_spellings(cells: Iterable[str]) -> dict[str, str]:
    """Maps `Dog` and `DOG` to `dog`, if that is the commonest."""
    counts = Counter(cells)
    usual: dict[str, str] = {}
    for cell, _ in counts.most_common():
        usual.setdefault(_fold(cell), cell)
    return {cell: usual[_fold(cell)] if len(cell) > _LONGEST_CODE else cell for cell in counts}


class FileFinder:
    """Finds the files that a table names, even if typed on a system that ignores letter case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listing = cache(self._list)
        self._found: dict[str, Path] = {}

    def __call__(self, row: Row, written: str) -> Path:
        if written not in self._found:
            self._found[written] = self._find(row, written)
        return self._found[written]

    def _find(self, row: Row, written: str) -> Path:
        path = self._folder / os.path.expanduser(written)  # noqa: PTH111 (Path.expanduser can raise)
        if not os.path.lexists(path):
            path = self._folder
            for part in Path(written.replace("\\", "/")).parts:
                names = [part] if os.path.lexists(path / part) else self._listing(path).get(_fold(part), [])
                if len(names) != 1:
                    raise row.error(f"{self._folder / written}: no such file (paths are relative to the table)")
                path /= names[0]
        return path

    @staticmethod
    def _list(folder: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for entry in folder.glob("*"):
            names.setdefault(_fold(entry.name), []).append(entry.name)
        return names
