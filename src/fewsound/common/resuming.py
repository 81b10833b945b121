"""Results that grow file by file, so that a run which is killed, or fills the disk, can go on.

The journal's first line describes the run. Each later one gives the length and checksum of the results so far and,
once an input is wholly written, which file that was.
"""

import json
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import atomic_write, check_writable
from fewsound.common.locking import exclusive

Entry = dict[str, Any]

_JOURNAL_FORMAT = 2
_READ_BYTES = 1 << 20


class Growing:
    """
    Attributes:
        done: An entry for each input that is wholly written: its `name`, and whatever was noted with it.
        remaining: The inputs that earlier runs left to do.
    """

    def __init__(
        self, file: BinaryIO, journal: BinaryIO, done: list[Entry], inputs: Sequence[Path], states: Mapping[str, Entry]
    ) -> None:
        self._file, self._journal, self._states, self.done = file, journal, states, done
        self._checksum: int = done[-1]["checksum"] if done else 0
        self.remaining = list(_unwritten(inputs, done))

    def write(self, data: bytes) -> None:
        """Whole, or not at all."""
        start, checksum = self._file.tell(), zlib.crc32(data, self._checksum)
        if data and not start:  # so that the file is known for this run's even before an input is done
            self._journal.write(_line({"end": len(data), "checksum": checksum}))
        try:
            view = memoryview(data)
            while view:
                view = view[self._file.write(view) :]
        except OSError:
            self._file.truncate(start)
            raise
        self._checksum = checksum

    def commit(self, name: object, **noted: Any) -> None:
        progress = {"end": self._file.tell(), "checksum": self._checksum}
        self.done.append({"name": str(name), **self._states[str(name)], **progress, **noted})
        self._journal.write(_line(self.done[-1]))


def journal_of(path: Path) -> Path:
    return Path(f"{path}.resume")


def check_resumable(path: Path, overwrite: bool) -> None:
    check_writable(path, overwrite or os.path.exists(journal_of(path)))  # noqa: PTH110 (never raises)


@contextmanager
def growing(path: Path, run: Mapping[str, Any], inputs: Sequence[Path], overwrite: bool) -> Iterator[Growing]:
    """Open `path`, going on from an unfinished run with the same `run`. The journal goes when the block ends well."""
    journal, run = journal_of(path), json.loads(json.dumps({"version of fewsound": _JOURNAL_FORMAT, **run}))
    with exclusive(path, wait=False), naming_os_errors(path, "write"):
        check_resumable(path, overwrite)
        states = _states(inputs)
        done = []
        if not overwrite and journal.exists() and path.exists():
            done = _still_true(path, _on_disk(path, _entries(path, run)), inputs, states)
        # A kill between these steps must leave neither another run's rows under this journal, nor a file without one.
        if path.exists():
            os.truncate(path, done[-1]["end"] if done else 0)
        with atomic_write(journal) as fresh:
            fresh.writelines(map(_line, [run, *done]))
        with path.open("ab", buffering=0) as file, journal.open("ab", buffering=0) as log:
            yield Growing(file, log, done, inputs, states)
            os.fsync(file.fileno())
        journal.unlink()


def _line(entry: Mapping[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _states(inputs: Iterable[Path]) -> dict[str, Entry]:
    """Where each name leads, and a stamp that changes with the file. Taken first, since a recording may be growing."""
    real_folder = cache(os.path.realpath)

    def state(path: Path) -> Entry:
        try:
            folder, status = real_folder(path.parent), path.stat()
        except (OSError, ValueError):  # reading it will say why
            return {"folder": None, "stamp": None}
        return {"folder": folder, "stamp": [status.st_size, status.st_mtime_ns]}

    return {str(path): state(path) for path in inputs}


def _unwritten(inputs: Iterable[Path], done: Iterable[Entry]) -> Iterator[Path]:
    written = Counter(entry["name"] for entry in done)
    for path in inputs:
        written[str(path)] -= 1
        if written[str(path)] < 0:
            yield path


def _refusal(path: Path, cause: str) -> FewsoundError:
    return FewsoundError(
        f"{path}: holds unfinished results {cause}; run the first command again to finish them, "
        "choose another name, or pass --overwrite"
    )


def _entries(path: Path, run: Mapping[str, Any]) -> list[Entry]:
    lines = []
    for line in journal_of(path).read_bytes().splitlines():
        try:
            lines.append(dict(json.loads(line)))
        except (ValueError, TypeError):  # the line being written when the run ended
            break
    if changed := [name for name, value in run.items() if not lines or lines[0].get(name) != value]:
        raise _refusal(path, f"made with another {', '.join(changed)}")
    return lines[1:]


def _on_disk(path: Path, entries: Iterable[Entry]) -> list[Entry]:
    """The inputs whose rows the file holds as they were written. A power cut may have taken its end."""
    size, checksum, whole = path.stat().st_size, 0, []
    changed = FewsoundError(
        f"{path}: has changed since its run was stopped, so that run cannot go on; "
        "choose another name, or pass --overwrite to start again"
    )
    with path.open("rb") as file:
        for entry in entries:
            if entry["end"] > size:
                break
            while data := file.read(min(entry["end"] - file.tell(), _READ_BYTES)):
                checksum = zlib.crc32(data, checksum)
            if checksum != entry["checksum"]:
                raise changed
            whole.append(entry)
        if size and not file.tell():
            raise changed
    return [entry for entry in whole if "name" in entry]


def _still_true(path: Path, done: list[Entry], inputs: Iterable[Path], states: Mapping[str, Entry]) -> list[Entry]:
    """The entries before the first whose file has changed. Rows of files that are not asked for now are refused."""
    asked = Counter(map(str, inputs))
    for entry in done:
        name = entry["name"]
        asked[name] -= 1
        if asked[name] < 0:
            raise _refusal(path, f"for {name}, which is not among the files as they are named now")
        if len({entry["folder"], states[name]["folder"]} - {None}) > 1:
            raise _refusal(path, f"for another {name}, in {entry['folder']}")
    changed = (number for number, entry in enumerate(done) if entry["stamp"] != states[entry["name"]]["stamp"])
    return done[: next(changed, None)]
