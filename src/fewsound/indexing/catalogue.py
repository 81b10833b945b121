"""The list of an archive's recordings. It is one SQLite file, replaced whole, so a reader never sees half an update."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from fewsound.audio import Clock
from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import atomic_write

FORMAT = 1
CATALOGUE = "recordings.sqlite"
_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE settings (name TEXT, value TEXT);
CREATE TABLE recordings (
    path BLOB, fingerprint TEXT, site TEXT, seconds REAL, sample_rate INTEGER, channels INTEGER,
    size INTEGER, modified INTEGER, start TEXT, expansion INTEGER, skips TEXT, given_site TEXT, given_start TEXT
);
"""


@dataclass(frozen=True, slots=True)
class Recording:
    """
    Attributes:
        path: Under the archive's folder, with `/` between its parts.
        fingerprint: Of the file's content, by which frames and decisions follow it when it moves.
        site: Its folder under the archive's, unless a table gave one.
        seconds: Its length.
        clock: When it was recorded, if that is known.
        given_site: What a table said, which outlasts a move.
        given_start: Likewise, in ISO 8601.
    """

    path: str
    fingerprint: str
    site: str
    seconds: float
    sample_rate: int
    channels: int
    size: int
    modified: int
    clock: Clock | None = None
    given_site: str | None = None
    given_start: str | None = None


@dataclass(frozen=True)
class Catalogue:
    """An archive as one update saw it. Until the first has ended, it is not `finished`."""

    root: Path
    recordings: tuple[Recording, ...] = ()
    time_pattern: str | None = None
    time_zone: str | None = None
    finished: bool = True
    _checked: dict[tuple[str, int, int], bool] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def by_path(self) -> Mapping[str, Recording]:
        return {recording.path: recording for recording in self.recordings}

    @cached_property
    def by_fingerprint(self) -> Mapping[str, Recording]:
        """The first of any copies."""
        return {recording.fingerprint: recording for recording in reversed(self.recordings)}

    def file_of(self, recording: Recording) -> Path:
        return self.root / recording.path

    def has_audio(self, recording: Recording) -> bool:
        """Whether the file is there, with the content that was indexed."""
        with suppress(OSError, FewsoundError):
            status = self.file_of(recording).stat()
            if (status.st_size, status.st_mtime_ns) == (recording.size, recording.modified):
                return True
            key = recording.path, status.st_size, status.st_mtime_ns
            if status.st_size == recording.size and key not in self._checked:  # copying may change only the time
                self._checked[key] = fingerprint_of(self.file_of(recording)) == recording.fingerprint
            return self._checked.get(key, False)
        return False


def fingerprint_of(path: Path) -> str:
    with naming_os_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


class DamagedCatalogueError(FewsoundError):
    """Unlike that of a later release, such a catalogue may be replaced."""


@contextmanager
def _naming_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, FileNotFoundError, ValueError, TypeError, KeyError, MemoryError) as error:
        raise DamagedCatalogueError(
            f"{folder}: the index is damaged (its list of recordings cannot be read). Its decisions can still be "
            "exported, and `fewsound index` with --overwrite repairs it and keeps them"
        ) from error


def read_catalogue(folder: Path) -> Catalogue:
    with naming_os_errors(folder), _naming_damage(folder), closing(sqlite3.connect(":memory:")) as database:
        database.deserialize((folder / CATALOGUE).read_bytes())
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise FewsoundError(f"{folder}: is an index of format {version}, from a later release; upgrade fewsound")
        settings = {name: json.loads(value) for name, value in database.execute("SELECT * FROM settings")}
        rows = database.execute("SELECT * FROM recordings ORDER BY rowid").fetchall()
        if _checksum(rows) != settings["checksum"]:
            raise ValueError("the rows have changed")
        recordings = tuple(map(_recording, rows))
        # The archive is first sought where it lay relative to the index, since the two often move together.
        roots = [Path(os.path.normpath(folder.resolve() / settings[name])) for name in ("relative_root", "root")]
        telling = recordings[:: 1 + len(recordings) // 8]
        root = next((root for root in roots if any(os.path.exists(root / each.path) for each in telling)), roots[1])  # noqa: PTH110
        return Catalogue(root, recordings, settings["time_pattern"], settings["time_zone"], settings["finished"])


def write_catalogue(folder: Path, catalogue: Catalogue) -> None:
    """A file that already says the same is left alone."""
    rows, relative_root = list(map(_row, catalogue.recordings)), str(catalogue.root)
    with suppress(ValueError):  # on another drive
        relative_root = Path(os.path.relpath(catalogue.root, folder.resolve())).as_posix()
    settings = {
        "root": str(catalogue.root),
        "relative_root": relative_root,
        "time_pattern": catalogue.time_pattern,
        "time_zone": catalogue.time_zone,
        "finished": catalogue.finished,
        "checksum": _checksum(rows),
    }
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        database.executemany("INSERT INTO settings VALUES (?, ?)", [(n, json.dumps(v)) for n, v in settings.items()])
        database.executemany(f"INSERT INTO recordings VALUES ({', '.join('?' * 13)})", rows)
        database.commit()
        data = database.serialize()
    with suppress(OSError):
        if (folder / CATALOGUE).read_bytes() == data:
            return
    with atomic_write(folder / CATALOGUE) as file:
        file.write(data)


def _checksum(rows: list[tuple[Any, ...]]) -> str:
    """SQLite does not notice a changed byte inside a row."""
    total = hashlib.sha256()
    for path, *cells in rows:
        total.update(path + json.dumps(cells).encode())
    return total.hexdigest()


def _row(recording: Recording) -> tuple[Any, ...]:
    clock = recording.clock
    return (
        os.fsencode(recording.path),
        recording.fingerprint,
        recording.site,
        recording.seconds,
        recording.sample_rate,
        recording.channels,
        recording.size,
        recording.modified,
        *((clock.start.isoformat(), clock.expansion, json.dumps(clock.skips)) if clock else (None, None, None)),
        recording.given_site,
        recording.given_start,
    )


def _recording(row: tuple[Any, ...]) -> Recording:
    path, fingerprint, site, seconds, sample_rate, channels, size, modified, start, expansion, skips, *given = row
    clock = Clock(datetime.fromisoformat(start), expansion, tuple(map(tuple, json.loads(skips)))) if start else None
    return Recording(
        os.fsdecode(path), fingerprint, site, seconds, sample_rate, channels, size, modified, clock, *given
    )
