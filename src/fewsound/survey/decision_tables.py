"""Decisions to and from tables: CSV, Raven's, and any that `enroll` reads."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Literal

from fewsound.common.errors import FewsoundError, check_choice, warn
from fewsound.common.files import PathLike, as_path, atomic_write, check_writable
from fewsound.corpus import OTHER, Table, read_corpus
from fewsound.corpus.clip import UNSURE
from fewsound.corpus.columns import Column, Row, choose_columns, header_score, plain_heading, rows_of
from fewsound.corpus.labels import label_in
from fewsound.corpus.numbers import NumberReader
from fewsound.corpus.raven import merge_views
from fewsound.corpus.sheets import Sheet, find_sheet, guard_cell, read_text
from fewsound.indexing import Decision, Index, Recording
from fewsound.indexing.catalogue import Catalogue
from fewsound.indexing.decisions import Verdict
from fewsound.indexing.sites import PathFinder
from fewsound.model.formats import csv_line, tab_line
from fewsound.survey.detections import Detection

Format = Literal["csv", "raven"]
_COLUMNS = ("path", "start", "end", "label", "verdict", "was", "who", "when", "id", "fingerprint")
_RAVEN_COLUMNS = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)",
    "Begin File", "Begin Path", "File Offset (s)", "Annotation", *map(str.title, _COLUMNS[4:]),
)  # fmt: skip
_SPELLINGS: dict[Verdict, str] = {
    "confirmed": "confirmed confirm yes y true 1 right correct ok",
    "rejected": "rejected reject no n false 0 wrong incorrect",
    "relabelled": "relabelled relabeled relabel",
    "marked": "marked mark",
}
_VERDICTS = {word: verdict for verdict, words in _SPELLINGS.items() for word in words.split()}
_UNDECIDED = ("", "?", "unsure", "na", "n/a", "nan")
_USUAL_HIGHEST_HZ = 8000.0


def format_for(path: Path) -> Format:
    return "raven" if path.suffix.lower() == ".txt" else "csv"


def decisions_text(index: PathLike, format: Format = "csv") -> str:
    """Those that hold, oldest first; for Raven, by recording. It works on a damaged index too."""
    check_choice("format", format, ("csv", "raven"))
    opened = Index.of(index)
    try:
        catalogue = opened.catalogue
    except FewsoundError as error:
        warn(f"{error}. Recordings are named as they were when each decision was made")
        catalogue = Catalogue(Path())
    decisions = [decision.followed(catalogue) for decision in opened.log.standing()]
    if format == "raven":
        return "".join(_raven_lines(decisions, catalogue))
    return "".join(map(csv_line, [_COLUMNS, *([getattr(each, name) for name in _COLUMNS] for each in decisions)]))


def _raven_lines(decisions: Sequence[Decision], catalogue: Catalogue) -> Iterator[str]:
    """Raven counts time through all the files. A decision on a whole recording is a point at its start."""
    yield tab_line(_RAVEN_COLUMNS)
    earlier, numbered = 0.0, enumerate(sorted(decisions, key=lambda decision: decision.path), 1)
    for path, rows in groupby(numbered, key=lambda row: row[1].path):
        recording, latest = catalogue.by_path.get(path), 0.0
        band = 0.0, recording.sample_rate / 2 if recording else _USUAL_HIGHEST_HZ
        for number, decision in rows:
            start, end = float(decision.start or 0), float(decision.end or 0)
            place = guard_cell(PurePosixPath(path).name), guard_cell(str(catalogue.root / path)), start
            words = (guard_cell(getattr(decision, name) or "") for name in _COLUMNS[3:])
            yield tab_line([number, "Spectrogram 1", 1, earlier + start, earlier + end, *band, *place, *words])
            latest = max(latest, end)
        earlier += recording.seconds if recording else latest


def export_decisions(index: PathLike, path: PathLike, format: Format | None = None, *, overwrite: bool = False) -> None:
    """Write the decisions that hold as CSV or, to a `.txt` file, as a Raven table."""
    file = as_path(path)
    Index.of(index).check_outside(file)
    check_writable(file, overwrite)
    text = decisions_text(index, format or format_for(file))
    with atomic_write(file) as written:
        written.write(text.encode(errors="backslashreplace"))


def sample_text(detections: Iterable[Detection], clips: Mapping[Detection, Path] | None = None) -> str:
    """A table in which a person fills in each `verdict`. It has no confidences, which would sway them."""
    lines = [csv_line([*_COLUMNS[:5], *["clip"] * bool(clips)])]
    for each in detections:
        clip = [str(clips[each])] if clips else []
        lines.append(csv_line([each.recording.path, each.start, each.end, each.label, "", *clip]))
    return "".join(lines)


def import_decisions(index: PathLike, table: PathLike, *, who: str | None = None) -> list[Decision]:
    """Append a table's decisions, and return those that are new. If any row is wrong, none is appended.

    Args:
        index: The index, or its path.
        table: With `path`, `start`, `end`, `label` and `verdict`, or a `Table` that names its columns. A row with
            an empty verdict is passed over. Without that column, the rows are marks, in any form that `enroll` reads.
        who: The person, for rows that name none.
    """
    opened, path = Index.of(index), as_path(table)
    given, catalogue = table.columns if isinstance(table, Table) else {}, opened.catalogue
    sheet = None if path.is_dir() else find_sheet(path, read_text(path), partial(header_score, given=given))
    if sheet and ("path" in (columns := _columns(sheet, given)) or "verdict" in columns):
        read = _TableReader(sheet, columns, catalogue).decisions()
    else:
        read = _marks(table, catalogue)
    standing = [decision.followed(catalogue) for decision in opened.log.standing()]
    taken, latest, new = {each.id: each for each in standing}, {_place(each): each for each in standing}, []
    for decision in read:
        repeated = taken.get(decision.id), latest.get(_place(decision))
        if not any(other and _content(other) == _content(decision) for other in repeated):
            # A row that was edited after its export is a new decision, and the old one stays.
            new.append(replace(decision.renewed() if decision.id in taken else decision, who=decision.who or who))
            taken[new[-1].id] = latest[_place(decision)] = new[-1]
    return list(opened.log.append(new))


def _place(decision: Decision) -> tuple[object, ...]:
    span = (None if time is None else round(time, 4) for time in (decision.start, decision.end))
    return decision.path, decision.fingerprint, *span, decision.label


def _content(decision: Decision) -> tuple[object, ...]:
    return *_place(decision), decision.verdict, decision.was


def _columns(sheet: Sheet, given: Mapping[str, str]) -> dict[str, Column]:
    plain = [plain_heading(heading) for heading in sheet.header]
    plain = ["verdict" if heading == "decision" and "verdict" not in plain else heading for heading in plain]
    roles = [role for role in (*_COLUMNS[4:], "selection", "view", "confidence") if role in plain]
    return choose_columns(sheet, given) | {role: Column(plain.index(role), role) for role in roles}


def _mark(recording: Recording, start: float | None, end: float | None, label: str | None) -> Decision:
    if label == OTHER:
        return Decision.on(recording, start, end, "rejected", None)
    return Decision.on(recording, start, end, "marked", label)


def _marks(table: PathLike, catalogue: Catalogue) -> Iterator[Decision]:
    recordings = {catalogue.file_of(recording).resolve(): recording for recording in catalogue.recordings}
    for clip in (clip for clip in read_corpus(table) if clip.label != UNSURE):
        if not isinstance(clip.source, Path) or clip.source.resolve() not in recordings:
            raise FewsoundError(f"{as_path(table)}: marks {clip.source}, which is not a recording of the index")
        recording = recordings[clip.source.resolve()]
        end = recording.seconds if clip.end is None and clip.start is not None else clip.end
        yield _mark(recording, clip.start, end, clip.label)


class _TableReader:
    def __init__(self, sheet: Sheet, columns: Mapping[str, Column], catalogue: Catalogue) -> None:
        self._sheet, self._columns, self._catalogue = sheet, columns, catalogue
        self._numbers = NumberReader(rows_of(sheet.path, sheet.sample, columns), sheet.delimiter)
        self._finder = PathFinder(catalogue.by_path)

    def decisions(self) -> Iterator[Decision]:
        path, columns = self._sheet.path, self._columns
        for role in (role for role in ("path", "label") if role not in columns):
            raise FewsoundError(f"{path}: has no column known as the {role}")
        if "confidence" in columns and "verdict" not in columns:
            raise FewsoundError(f"{path}: holds a model's answers; add a column `verdict`, with yes or no in each row")
        rows = rows_of(path, self._sheet.records(), columns)
        for row in merge_views(rows) if "selection" in columns else rows:
            word = re.sub(r"[.,]0+$", "", row["verdict"].casefold()) if "verdict" in columns else "marked"
            if word not in _VERDICTS and word not in _UNDECIDED:
                raise row.error(f"the verdict is {row['verdict'][:60]!r}; expected yes, no, relabelled or marked")
            label, was = (label_in(row, row[role]) if row[role] else None for role in ("label", "was"))
            if word in _VERDICTS and label != UNSURE:
                yield self._decision(row, _VERDICTS[word], label, was)

    def _decision(self, row: Row, verdict: Verdict, label: str | None, was: str | None) -> Decision:
        recording, (start, end) = self._recording(row), self._span(row)
        if start is not None and end is None:
            raise row.error("has a start but no end")
        try:
            if verdict == "marked":
                decision = _mark(recording, start, end, label)
            else:
                decision = Decision.on(recording, start, end, verdict, label, was)
        except FewsoundError as error:
            raise row.error(str(error)) from error
        return replace(decision, id=row["id"] or decision.id, who=row["who"] or None, when=row["when"] or decision.when)

    def _span(self, row: Row) -> tuple[float | None, float | None]:
        start, end = self._numbers.span(row)
        if start is not None and end is not None and (offset := self._numbers(row, "offset")) is not None:
            start, end = offset, offset + end - start
        return (None, None) if start == end == 0 else (start, end)

    def _recording(self, row: Row) -> Recording:
        """An exported decision is on the content that it names, wherever that is now, or even if it has gone."""
        fingerprint, catalogue = row["fingerprint"], self._catalogue
        if not fingerprint:
            if path := self._finder.file(row):
                return catalogue.by_path[path]
            raise row.error(f"{row['path'][:200]!r} is not a recording of the index")
        with suppress(FewsoundError):
            if (path := self._finder.file(row)) and catalogue.by_path[path].fingerprint == fingerprint:
                return catalogue.by_path[path]
        gone = Recording(row["path"], fingerprint, "", float("inf"), 0, 0, 0, 0)
        return catalogue.by_fingerprint.get(fingerprint, gone)
