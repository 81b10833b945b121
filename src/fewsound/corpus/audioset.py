"""AudioSet's segment lists, over a folder of clips that the user has gathered."""

import re
from pathlib import Path

from fewsound.audio.scan import scan_folder
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.clip import Clip
from fewsound.corpus.columns import read_rows
from fewsound.corpus.sheets import lines_of, read_text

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
    clips, segments = [], 0
    for line in lines_of(table, read_text(table)):
        if not line.strip() or line.startswith(("#", "YTID")):
            continue
        cells = [cell.strip(' "') for cell in line.split(",")]
        if len(cells) < 4 or not cells[3]:
            raise FewsoundError(f"{table}: the row {line[:60]!r} lacks a start, an end or labels")
        video, label = cells[0], cells[3]
        segments += 1
        if video in files:
            clips.append(Clip(files[video], names.get(label, label), group=video))
    if not clips:
        raise FewsoundError(f"{table}: found no clips in {table.parent}; each file's name starts with its YouTube id")
    if len(clips) < segments:
        warn(f"{table}: {segments - len(clips):,} of its {segments:,} segments have no clip; left out")
    return clips


def _class_names(table: Path) -> dict[str, str]:
    if not table.is_file():
        return {}
    rows = read_rows(table, {"id": "mid", "name": "display_name"}, required=("id", "name"))
    return {row["id"]: row["name"] for row in rows}
