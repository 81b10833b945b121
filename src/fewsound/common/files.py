"""Writing files so that a crash or a full disk loses nothing."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fewsound.common.errors import FewsoundError, naming_os_errors

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise FewsoundError(f"expected a path, not {path!r:.60}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on "~name.wav")


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse before the work starts what would fail, or destroy something, after it."""
    with naming_os_errors(path, "write"):
        if path.is_dir():
            raise FewsoundError(f"{path}: is a folder; name a file to write")
        if path.is_file() and not overwrite:
            raise FewsoundError(f"{path}: already exists; choose another name, or pass --overwrite")


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete."""
    with naming_os_errors(path, "write"):
        if path.exists() and not path.is_file():  # a pipe or device is written to, never replaced
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".fewsound-{secrets.token_hex(6)}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("FEWSOUND_CACHE") or Path(base) / "fewsound")


@contextmanager
def exclusive(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Keep other fewsound processes from changing `path` meanwhile. A killed process holds no lock."""
    from filelock import FileLock, Timeout

    lock = FileLock(cache_folder() / "locks" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32])
    with naming_os_errors(f"{lock.lock_file} (FEWSOUND_CACHE sets where this is)", "write"):
        try:
            lock.acquire(timeout=-1 if wait else 0)
        except Timeout as error:
            raise FewsoundError(f"{path}: another fewsound process is writing it") from error
    try:
        yield
    finally:
        lock.release()
