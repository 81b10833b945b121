"""AudioSet's segment lists, over a folder of clips that the user has gathered."""

import csv
import re
from pathlib import Path

from fewsound.audio.scan import scan_folder
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.clip import Clip
from fewsound.corpus.sheets import read_sheet, read_text

_ID_LENGTH = 11
_SEGMENT = re.compile(rb'^[\w-]{11}, ?[\d.]+, ?[\d.]+, ?"?/[mtg]/', re.MULTILINE)


def is_segment_list(path: Path) -> bool:
    with path.open("rb") as file:
        return _SEGMENT.search(file.read(1024)) is not None


def read_audioset(folder: Path) -> list[Clip]:
    return [
        clip
        for table in sorted(folder.glob("*segments.csv"))
        if is_segment_list(table)
        for clip in read_segments(table)
    ]


def read_segments(table: Path) -> list[Clip]:
    """Each segment takes the first of its labels. Its clip is any file below whose name starts with its id."""
    files: dict[str, Path] = {}
    for path in scan_folder(table.parent):
        files[path.name[:_ID_LENGTH]] = path
        if path.name.startswith("Y"):  # a common download script's prefix, which shields ids that start with "-"
            files.setdefault(path.name[1 : _ID_LENGTH + 1], path)
    names = _class_names(table.with_name("class_labels_indices.csv"))
    lines = (line for line in read_text(table).splitlines() if line.strip() and not line.startswith(("#", "YTID")))
    rows = list(csv.reader(lines, skipinitialspace=True))
    if short := next((row for row in rows if len(row) < 4), None):
        raise FewsoundError(f"{table}: the row {', '.join(short)[:60]!r} lacks a start, an end or labels")
    firsts = ((row[0], row[3].split(",")[0]) for row in rows if row[0] in files)
    clips = [Clip(files[video], names.get(label, label), group=video) for video, label in firsts]
    if not clips:
        raise FewsoundError(f"{table}: found no clips in {table.parent}; each file's name starts with its YouTube id")
    if len(clips) < len(rows):
        warn(f"{table}: {len(rows) - len(clips):,} of its {len(rows):,} segments have no clip; left out")
    return clips


def _class_names(table: Path) -> dict[str, str]:
    if not table.is_file():
        return {}
    sheet = read_sheet(table, {"id": ["mid"], "name": ["displayname"]}, required=("id", "name"))
    return {row["id"]: row["name"] for row in sheet.rows}
