"""The recordings that a table means, after it has been typed, moved, or made on another computer."""

import filecmp
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath

from fewsound.audio.scan import has_audio_suffix, visible_entries
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.columns import Row
from fewsound.corpus.labels import fold

_LEVELS_ABOVE = 3  # how far above a table its project's folder may lie
_AUDIO_FOLDERS = ("audio", "recordings", "sounds", "wav", "wavs")
_NAMES_ITS_RECORDING = re.compile(r"\.(Table\.\d|BirdNET\.)", re.IGNORECASE)


def _is_named_after(table: Path, stem: str) -> bool:
    return bool(re.match(rf"{re.escape(fold(stem))}(?![^\W_])", fold(table.name)))


def recording_of(table: Path) -> Path:
    """The audio file beside a table whose name the table's starts with, or the only one there."""
    audio = [table.with_name(entry.name) for entry in visible_entries(table.parent) if has_audio_suffix(entry.name)]
    named = [path for path in audio if _is_named_after(table, path.stem)]
    longest = max((len(path.stem) for path in named), default=0)
    found = [path for path in named if len(path.stem) == longest] or audio
    unmatched = table.stem[longest:]
    said = _NAMES_ITS_RECORDING.search(table.name)
    names_another = said and (not named or re.search(r"\d", table.name[longest : said.start()]))
    if len({path.stem for path in found}) != 1 or names_another:
        raise FewsoundError(
            f"{table}: cannot tell which recording it marks; put it beside the recording, and start its name the "
            "same way (night.txt or night.Table.1.selections.txt for night.wav)"
        )
    recording = max(found, key=lambda path: (_is_named_after(table, path.name), path.stat().st_size))
    if re.match(r"[_-]\d" if named else r".*\d", unmatched):
        warn(f"{table}: is taken to mark the recording {recording.name}, though their names differ")
    return recording


def _parts(written: str) -> tuple[str, ...]:
    """Without a drive or a root, whichever system wrote it."""
    path = PureWindowsPath(written)
    return path.parts[1:] if path.anchor else path.parts


class FileFinder:
    """Finds the files that one table names. `sample` holds the paths of its first rows, as written.

    A table that `is_results` was written by a program, whose paths start from wherever it was run.
    """

    def __init__(self, table: Path, sample: Collection[str], is_results: bool) -> None:
        self._is_results = is_results
        self._table, self._folder, self._sample = table, table.parent, dict.fromkeys(filter(None, sample))
        self._above = list(self._folder.resolve().parents[:_LEVELS_ABOVE])
        self._name_counts = Counter(fold(PureWindowsPath(written).name) for written in self._sample)
        self._listing, self._folders_like = cache(_list_folded), cache(self._find_folders_like)
        self._found: dict[str, Path] = {}
        self._written_as: dict[str, str] = {}

    def __call__(self, row: Row, written: str) -> Path:
        if written not in self._found:
            expanded = os.path.expanduser(written) if "\0" not in written else written  # noqa: PTH111 (never raises)
            if PureWindowsPath(expanded).root:
                path, missing = self._find_absolute(row, expanded), f"{written}: no such file, there or near the table"
            else:
                path = self._below(self._base, expanded)
                missing = f"{self._base / written}: no such file (paths are relative to the table)"
            if path is None:
                raise row.error(missing)
            if os.path.isdir(path):  # noqa: PTH112 (never raises)
                raise row.error(f"{path}: is a folder; give each audio file a row")
            self._found[written] = path
        return self._found[written]

    @cached_property
    def _base(self) -> Path:
        """One folder for all relative paths: the table's or, failing that, the one near it that holds them all."""
        relative = [written for written in self._sample if not PureWindowsPath(written).root and written[0] != "~"]
        if not relative:
            return self._folder
        if any(self._below(self._folder, written) for written in relative):
            self._tell_of_working_folder(relative[0])
            return self._folder
        for_audio = [
            self._below(folder, name) for folder in (self._folder, *self._above[:1]) for name in _AUDIO_FOLDERS
        ]
        others = {folder.resolve(): folder for folder in (*filter(None, for_audio), *self._above, Path())}.values()
        fitting = [folder for folder in others if all(self._below(folder, written) for written in relative)]
        if len(fitting) > 1:
            raise FewsoundError(
                f"{self._table}: cannot tell which files it means, since both {fitting[0].resolve()} and "
                f"{fitting[1].resolve()} hold {relative[0]}; put the table in the folder that its paths start from"
            )
        if fitting and not self._is_results and fitting[0] not in for_audio:
            warn(f"{self._table}: its files are not in its own folder, so took those in {fitting[0].resolve()}")
        return fitting[0] if fitting else self._folder

    def _tell_of_working_folder(self, written: str) -> None:
        used, other = self._below(self._folder, written), self._below(Path(), written)
        if self._is_results and used and other and _differ(used, other):
            warn(f"{self._table}: two recordings of one name differ; used {used}, which lies by the table, not {other}")

    def _below(self, folder: Path, written: str) -> Path | None:
        """Even if typed on a system that ignores letter case, or separates folders the other way."""
        if os.path.lexists(folder / written):
            return folder / written
        for part in Path(written.replace("\\", "/")).parts:
            names = [part] if os.path.lexists(folder / part) else self._listing(folder).get(fold(part), [])
            if len(names) != 1:
                return None
            folder /= names[0]
        return folder

    def _find_folders_like(self, parts: tuple[str, ...]) -> list[Path]:
        """Folders near the table that end as `parts` do, the longest match first, and last the table's own."""
        tails = ("/".join(parts[first:]) for first in range(max(0, len(parts) - 20), len(parts)))
        found = (self._below(base, tail) for tail in tails for base in (self._folder, *self._above))
        return [*filter(None, found), self._folder]

    def _copies(self, written: str) -> Iterator[Path]:
        *folders, name = _parts(written) or ("",)
        if name:
            yield from filter(None, (self._below(folder, name) for folder in self._folders_like(tuple(folders))))

    def _find_absolute(self, row: Row, written: str) -> Path | None:
        """The path may be of another computer, or of a card that has since been recorded over."""
        as_written = self._below(Path(), written) if Path(written).is_absolute() else None
        found = [*filter(None, [as_written]), *self._copies(written)]
        if not found:
            return None
        best = found[0]
        if self._name_counts[fold(best.name)] <= 1:  # else each namesake is another row's file
            best = self._settle_rivals(row, best, found)
        earlier = self._written_as.setdefault(os.path.realpath(best), written)
        both_exist = as_written and os.path.lexists(earlier)  # and so are links to one file
        if not both_exist and PureWindowsPath(earlier) != PureWindowsPath(written):
            raise row.error(
                f"two recordings have the same name, {earlier} and {written}, and only {best} was found; "
                "keep each in its folder, near the table"
            )
        return best

    def _settle_rivals(self, row: Row, best: Path, found: list[Path]) -> Path:
        rivals = [path for path in found[1:] if _differ(best, path)]
        if not rivals:
            return best
        beside = [path for path in rivals if path.parent == self._folder and _is_named_after(self._table, path.stem)]
        used, other = (beside[0], best) if beside else (best, rivals[0])
        reason = "which lies beside the table" if beside else f"which {row.columns['path'].heading} names"
        warn(f"{self._table}: two recordings of one name differ; used {used}, {reason}, and not {other}")
        return used


def _differ(first: Path, second: Path) -> bool:
    are_two_files = first.is_file() and second.is_file() and not first.samefile(second)
    return are_two_files and not filecmp.cmp(first, second, shallow=False)


def _list_folded(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    if os.path.isdir(folder):  # noqa: PTH112 (never raises)
        for entry in folder.glob("*"):
            names.setdefault(fold(entry.name), []).append(entry.name)
    return names
