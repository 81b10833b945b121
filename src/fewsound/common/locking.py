"""One writer at a time for a file. The lock lies beside the file, so that every user meets the same one."""

import errno
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import hidden_beside, is_stream, remove_drafts

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_PAUSE_SECONDS, _MOST_REFUSALS = 0.05, 10
_held: set[tuple[int, int, Path]] = set()  # by process and thread


@contextmanager
def exclusive(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Keep other threads and processes from changing `path` meanwhile. A killed process holds no lock."""
    with naming_os_errors(path, "write"):
        lock_file = hidden_beside(path, ".lock")
        holder = os.getpid(), threading.get_ident(), lock_file
        needed = holder not in _held and not is_stream(path)
    if not needed:
        yield
        return
    with naming_os_errors(path, "write"):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            descriptor = _acquire(lock_file, wait)
        except BlockingIOError as error:
            raise FewsoundError(f"{path}: another fewsound process is writing it") from error
    try:
        _held.add(holder)
        remove_drafts(path)
        yield
    finally:
        _held.discard(holder)
        _release(lock_file, descriptor)


if sys.platform == "win32":
    import msvcrt

    def _acquire(lock_file: Path, wait: bool) -> int:
        descriptor = os.open(lock_file, os.O_RDWR | os.O_CREAT)
        while True:
            with suppress(PermissionError):
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                return descriptor
            if not wait:
                os.close(descriptor)
                raise BlockingIOError
            time.sleep(_PAUSE_SECONDS)

    def _release(lock_file: Path, descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)
        with suppress(OSError):  # it stays while another process has it open
            lock_file.unlink()

else:
    import fcntl

    def _acquire(lock_file: Path, wait: bool) -> int:
        while True:
            descriptor = _open(lock_file)
            try:
                _flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Each holder removes the file as it leaves, so the one just locked may no longer be the lock.
                with suppress(FileNotFoundError):
                    if os.path.samestat(os.fstat(descriptor), lock_file.stat()):
                        return descriptor
            except BaseException:
                os.close(descriptor)
                raise
            os.close(descriptor)

    def _release(lock_file: Path, descriptor: int) -> None:
        with suppress(OSError):
            lock_file.unlink()
        _flock(descriptor, fcntl.LOCK_UN)  # closing is not enough while a forked child has the descriptor too
        os.close(descriptor)

    def _open(lock_file: Path, refusals: int = 0) -> int:
        try:
            descriptor = os.open(lock_file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except PermissionError:
            with suppress(OSError):  # a shared folder such as /tmp refuses O_CREAT on another user's file
                return os.open(lock_file, os.O_RDWR | os.O_NOFOLLOW)
            if refusals == _MOST_REFUSALS:
                raise
            time.sleep(_PAUSE_SECONDS)  # another user may have made it, and not yet opened it to others
            return _open(lock_file, refusals + 1)
        with suppress(OSError):
            os.fchmod(descriptor, 0o666)
        return descriptor

    def _flock(descriptor: int, operation: int) -> None:
        try:
            fcntl.flock(descriptor, operation)
        except OSError as error:
            if error.errno not in _NO_LOCKS:  # a disk that has no locks can still be saved to
                raise
