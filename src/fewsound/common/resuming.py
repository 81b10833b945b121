"""Results that grow file by file, so that a run which is killed, or fills the disk, can go on."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import atomic_write, check_writable
from fewsound.common.locking import exclusive

T = TypeVar("T")


class Growing:
    """`done` has an entry for each input that is wholly written: its `name`, and whatever was noted with it."""

    def __init__(self, file: BinaryIO, journal: BinaryIO, done: list[dict[str, Any]]) -> None:
        self.file, self._journal, self.done = file, journal, done

    def remaining(self, inputs: Sequence[T]) -> list[T]:
        written, left = Counter(entry["name"] for entry in self.done), []
        for item in inputs:
            written[str(item)] -= 1
            if written[str(item)] < 0:
                left.append(item)
        return left

    def write(self, data: bytes) -> None:
        """Whole, or not at all."""
        start = self.file.tell()
        try:
            view = memoryview(data)
            while view:
                view = view[self.file.write(view) :]
        except OSError:
            self.file.truncate(start)
            raise

    def commit(self, name: object, **noted: Any) -> None:
        self.done.append({"name": str(name), "end": self.file.tell(), **noted})
        self._journal.write(json.dumps(self.done[-1]).encode() + b"\n")


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.resume")


def check_resumable(path: Path, overwrite: bool) -> None:
    check_writable(path, overwrite or os.path.exists(journal_of(path)))  # noqa: PTH110 (never raises)


@contextmanager
def growing(path: Path, run: Mapping[str, Any], overwrite: bool) -> Iterator[Growing]:
    """Open `path`, going on from an unfinished run with the same `run`. The journal goes when the block ends well."""
    journal, run = journal_of(path), json.loads(json.dumps(run))
    with exclusive(path, wait=False), naming_os_errors(path, "write"):
        check_resumable(path, overwrite)
        done = [] if overwrite or not (journal.exists() and path.exists()) else _entries(path, run)
        with atomic_write(journal) as fresh:
            fresh.writelines(json.dumps(line).encode() + b"\n" for line in [run, *done])
        with path.open("r+b" if done else "wb", buffering=0) as file, journal.open("ab", buffering=0) as log:
            file.truncate(file.seek(done[-1]["end"] if done else 0))
            yield Growing(file, log, done)
            os.fsync(file.fileno())
        journal.unlink()


def _entries(path: Path, run: Mapping[str, Any]) -> list[dict[str, Any]]:
    lines = []
    for line in journal_of(path).read_bytes().splitlines():
        try:
            lines.append(json.loads(line))
        except ValueError:  # the line being written when the run ended
            break
    if changed := [name for name, value in run.items() if not lines or lines[0].get(name) != value]:
        raise FewsoundError(
            f"{path}: holds unfinished results made with another {', '.join(changed)}; run that command again to "
            "finish them, choose another name, or pass --overwrite"
        )
    size = path.stat().st_size
    return [entry for entry in lines[1:] if entry["end"] <= size]
