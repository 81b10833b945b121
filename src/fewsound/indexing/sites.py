"""A table that gives recordings their sites and start times."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product
from pathlib import Path

from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.columns import HEADINGS, Column, Row, plain_heading, rows_of
from fewsound.corpus.labels import visible_text
from fewsound.corpus.sheets import find_sheet, read_text

_HEADINGS = {
    "path": [*HEADINGS["path"], "recording", "folder"],
    "site": ["site", "sitename", "siteid", "location", "station", "place"],
    "date": ["date", "startdate", "day"],
    "start": ["start", "starttime", "time", "datetime", "timestamp"],
}
_DATE_FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d %b %Y")
_TIME_FORMS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")


class PathFinder:
    """The recordings that a cell names, however much of the path it gives and whichever system wrote it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name, self._by_folder = (
            defaultdict[str, list[str]](list),
            defaultdict[tuple[str, ...], list[str]](list),
        )
        for path in paths:
            parts = _parts(path)
            self._by_name[parts[-1]].append(path)
            for depth in range(1, len(parts)):
                self._by_folder[parts[:depth]].append(path)

    def file(self, row: Row) -> str | None:
        written = _parts(row["path"])
        paths = self._by_name.get(written[-1], []) if written else []
        shared = {path: min(len(written), len(_parts(path))) for path in paths}
        found = [path for path, count in shared.items() if _parts(path)[-count:] == written[-count:]]
        if row["path"] in found:
            return row["path"]
        found = [path for path in found if shared[path] == max(shared[path] for path in found)]
        if len(found) > 1:
            raise row.error(f"{row['path']} could be {found[0]} or {found[1]}; give more of the path")
        return found[0] if found else None

    def under(self, row: Row) -> list[str]:
        return self._by_folder.get(_parts(row["path"]), [])


def _parts(path: str) -> tuple[str, ...]:
    parts = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def _columns(header: list[str]) -> dict[str, Column]:
    plain = [plain_heading(heading) for heading in header]
    places = {role: [plain.index(name) for name in names if name in plain] for role, names in _HEADINGS.items()}
    return {role: Column(found[0], header[found[0]]) for role, found in places.items() if found}


def read_sites(table: Path, paths: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Sites, and starts in ISO 8601, by path. A row may name a folder, and a file's own row overrules that."""
    sheet = find_sheet(table, read_text(table), lambda header: "path" in (found := _columns(header)) and len(found) > 1)
    if sheet is None:
        raise FewsoundError(f"{table}: found no header with the column path, and site or start")
    finder, unknown = PathFinder(paths), []
    given: dict[str, list[tuple[int, list[str], str]]] = {"site": [], "start": []}
    records = list(rows_of(table, sheet.records(), _columns(sheet.header)))
    for row, start in zip(records, _starts(records), strict=True):
        file = finder.file(row)
        named = [file] if file else finder.under(row)
        if not named:
            unknown.append(row["path"])
        elif start and not file:
            raise row.error(f"{row['path']} is a folder, and a start belongs to one recording")
        depth = len(_parts(file or row["path"]))
        for role, value in (("site", visible_text(row["site"])), ("start", start)):
            given[role] += [(depth, named, value)] * bool(value)
    if unknown and not any(named for rows in given.values() for _, named, _ in rows):
        raise FewsoundError(f"{table}: names no recording of the archive; its first row has {unknown[0]!r}")
    if unknown:
        warn(f"{table}: {len(unknown):,} of its rows name no recording of the archive, such as {unknown[0]!r}")
    sites, starts = (
        {path: value for _, named, value in sorted(rows, key=lambda row: row[0]) for path in named}
        for rows in given.values()
    )
    return sites, starts


def _starts(rows: Sequence[Row]) -> list[str]:
    """In ISO 8601, or empty. Whether the day or the month comes first is decided for the whole table."""
    written = [" ".join(f"{row['date']} {row['start']}".split()) for row in rows]
    readings = [[_iso(text, order) for text in written] for order in ("%d/%m/%Y", "%m/%d/%Y")]
    readings.sort(key=lambda reading: reading.count(None))
    is_settled = None in readings[1]
    starts = []
    for row, text, start, other in zip(rows, written, *readings, strict=True):
        if start is None or (start != other and not is_settled):
            doubt = "which could have the day or the month first" if start else "which is no date"
            raise row.error(f"the start is {text[:60]!r}, {doubt}; write it year first, such as 2024-05-17 04:30:00")
        starts.append(start)
    return starts


def _iso(text: str, slashed_form: str) -> str | None:
    if not text:
        return ""
    with suppress(ValueError):
        return datetime.fromisoformat(text).isoformat()
    for date, time in product((slashed_form, *_DATE_FORMS), _TIME_FORMS):
        with suppress(ValueError):
            return datetime.strptime(text, date + time).isoformat()
    return None
