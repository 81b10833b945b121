"""Raven selection tables, Audacity label files and DCASE task 5 tables, to clips."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fewsound.audio.scan import has_audio_suffix, visible_entries
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.clip import OTHER, UNSURE, Clip, clean_label
from fewsound.corpus.sheets import Row, Sheet, plain_heading, read_sheet, read_text
from fewsound.corpus.tables import FileFinder, band_of, span_of, usual_spellings
from fewsound.corpus.times import TimeReader

UNNAMED = "event"
_RAVEN_COLUMNS = {
    "selection": ["selection"],
    "channel": ["channel"],
    "start": ["begintime"],
    "end": ["endtime"],
    "low": ["lowfreq"],
    "high": ["highfreq"],
    "label": ["annotation", "label", "commonname", "species", "speciescode", "class", "calltype", "call", "type"],
    "file": ["beginfile"],
    "path": ["beginpath"],
    "offset": ["fileoffset"],
}
_DCASE_COLUMNS = {"path": ["audiofilename"], "start": ["starttime"], "end": ["endtime"]}
_AUDACITY_LINE = re.compile(r'[\s"]*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?[" ]*(\t|$)')
_VERDICTS = {"POS", "NEG", "UNK"}


def annotation_reader(path: Path) -> Callable[[Path], list[Clip]] | None:
    lines = [line for line in read_text(path)[:20_000].splitlines() if line.strip()]
    for line in lines[:50]:
        headings = {plain_heading(cell) for cell in re.split("[\t,;]", line)}
        if headings >= {"begintime", "endtime"} and (
            headings & {"selection", "view", "beginfile"} or "path" not in headings
        ):
            return read_raven
        if headings >= {"audiofilename", "starttime", "endtime"}:
            return read_dcase
        if "path" in headings:
            return None
    return read_audacity if any("\t" in line and _AUDACITY_LINE.match(line) for line in lines[:3]) else None


def recording_of(table: Path) -> Path:
    """The audio file beside a table whose name the table's starts with, or the only one there."""
    audio = [table.with_name(entry.name) for entry in visible_entries(table.parent) if has_audio_suffix(entry.name)]
    named = [path for path in audio if re.match(rf"{re.escape(path.stem)}(?![^\W_])", table.name, re.IGNORECASE)]
    longest = [path for path in named if len(path.stem) == max(len(own.stem) for own in named)] or audio
    if len({path.stem for path in longest}) != 1:
        raise FewsoundError(
            f"{table}: cannot tell which recording it marks; put it beside the recording, and start its name the "
            "same way (night.txt or night.Table.1.selections.txt for night.wav)"
        )
    return max(longest, key=lambda path: path.stat().st_size)


def read_raven(path: Path) -> list[Clip]:
    sheet = read_sheet(path, _RAVEN_COLUMNS, required=("start", "end"))
    numbers = TimeReader(sheet, ("start", "end", "offset", "low", "high"))
    selections: dict[object, Row] = {}
    for row in sheet.rows:  # a selection stands once in each view, and only the spectrogram's has its band
        key = row["selection"] or row.where, row["channel"], row["start"], row["file"] or row["path"]
        cells = {**selections[key].cells} if key in selections else {}
        spectrogram = not cells or (row["low"] or "0").strip("0.,")
        selections[key] = Row(
            row.where, cells | {c: v for c, v in row.cells.items() if v and (spectrogram or not cells.get(c))}
        )
    rows, locate = list(selections.values()), FileFinder(path.parent)
    if len({row["file"] or row["path"] for row in rows}) > 1 and "offset" not in sheet.headings:
        raise FewsoundError(f"{path}: covers several files, but has no `File Offset (s)` column; add it in Raven")
    labels = usual_spellings(row["label"] for row in rows)
    on_channels = any(row["channel"] not in ("", "1") for row in rows)
    clips = []
    for row in rows:
        start, end = _whole_span(row, numbers)
        if (offset := numbers(row, "offset")) is not None:
            start, end = offset, offset + end - start
        channel = int(row["channel"]) if on_channels and row["channel"].isdecimal() else None
        label = clean_label(labels[row["label"]] or UNNAMED)
        clips.append(
            Clip(_raven_source(path, row, locate), label, start, end, band=band_of(row, numbers), channel=channel)
        )
    return clips


def _raven_source(table: Path, row: Row, locate: FileFinder) -> Path:
    """`Begin Path` is the path on the computer where the table was made, so the bare name is tried too."""
    if not row["path"] and not row["file"]:
        return recording_of(table)
    if row["path"] and (table.parent / row["path"]).is_file():
        return table.parent / row["path"]
    return locate(row, row["file"] or re.split(r"[\\/]", row["path"])[-1])


def _whole_span(row: Row, numbers: TimeReader) -> tuple[float, float]:
    start, end = span_of(row, numbers)
    if start is None or end is None:
        raise row.error("the start or the end is empty")
    return start, end


def read_audacity(path: Path) -> list[Clip]:
    rows: list[Row] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in line.split("\t", 2)] + ["", ""]
        if cells[0] == "\\":
            if rows and "low" not in rows[-1].cells:
                rows[-1] = replace(rows[-1], cells={**rows[-1].cells, "low": cells[1], "high": cells[2]})
        elif any(map(_AUDACITY_LINE.match, cells[:2])) or (rows and any(cells)):  # else a title or a header
            end = cells[1] if cells[2] or _AUDACITY_LINE.match(cells[1]) else cells[0]
            rows.append(Row(f"{path}, line {number}", {"start": cells[0], "end": end, "label": cells[2]}))
    numbers = TimeReader(Sheet(rows, dict.fromkeys(("start", "end", "low", "high"), ""), "\t"), ("start", "end"))
    regions = [row for row in rows if row["start"] != row["end"]]
    if not regions:
        raise FewsoundError(f"{path}: has only point labels; select each sound, then add its label")
    if len(regions) < len(rows):
        warn(f"{path}: left out {len(rows) - len(regions)} point label(s), which mark no stretch of sound")
    source, labels = recording_of(path), usual_spellings(row["label"] for row in regions)
    return [
        Clip(source, clean_label(labels[r["label"]] or UNNAMED), *_whole_span(r, numbers), band=band_of(r, numbers))
        for r in regions
    ]


def read_dcase(path: Path) -> list[Clip]:
    """POS rows are events and UNK rows are unsure. A row that is NEG for every class is another sound."""
    sheet = read_sheet(path, _DCASE_COLUMNS, required=_DCASE_COLUMNS, keep_others=True)
    others = [heading for heading in sheet.headings if heading not in _DCASE_COLUMNS]
    classes = [heading for heading in others if any(row[heading].upper() in _VERDICTS for row in sheet.rows)] or others
    numbers, locate, clips = TimeReader(sheet, ("start", "end")), FileFinder(path.parent), []
    for row in sheet.rows:
        values = {heading: row[heading].upper() for heading in classes}
        if odd := (set(values.values()) - {""} or set(values.values())) - _VERDICTS:
            raise row.error(f"expected POS, NEG or UNK, not {odd.pop()!r}")
        labels = [heading for heading, value in values.items() if value == "POS"] if classes else [UNNAMED]
        labels = labels or [UNSURE if "UNK" in values.values() else OTHER]
        clips += [Clip(locate(row, row["path"]), clean_label(label), *_whole_span(row, numbers)) for label in labels]
    return clips
