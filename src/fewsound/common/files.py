"""Writing files so that a crash or a full disk loses nothing."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fewsound.common.errors import FewsoundError, naming_os_errors

PathLike = str | os.PathLike[str]
_OPEN_FILES = Path("/proc/self/fd")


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


def is_stream(path: Path) -> bool:
    """A pipe or a device is written to, never replaced."""
    return path.exists() and not path.is_file()


def hidden_beside(path: Path, ending: str) -> Path:
    """A name that belongs to `path` however it is spelt, and is short however long its own name is."""
    target = Path(os.path.realpath(path))
    key = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:16]
    return target.with_name(f".fewsound-{key}{ending}")


def remove_drafts(path: Path) -> None:
    """Those that killed writers of `path` left. Only the holder of its lock knows that no writer is alive."""
    pattern = hidden_beside(path, "-*.tmp")
    with suppress(OSError):
        for draft in pattern.parent.glob(pattern.name):
            draft.unlink()


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete."""
    with naming_os_errors(path, "write"):
        if is_stream(path):
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = hidden_beside(target, f"-{secrets.token_hex(4)}.tmp")
        try:
            nameless = _nameless_file(target.parent)
            with nameless or draft.open("xb") as file:
                opened_as = _OPEN_FILES / str(file.fileno()) if nameless else draft
                if target.exists():
                    shutil.copymode(target, opened_as)
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
                if nameless:  # only with a descriptor does os.link follow the link that stands for an open file
                    os.link(opened_as, draft, src_dir_fd=file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _nameless_file(folder: Path) -> BinaryIO | None:
    """One that vanishes with its process, however that ends. Linux has them, on most disks."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("FEWSOUND_CACHE") or Path(base) / "fewsound")
