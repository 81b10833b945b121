"""Where the examples' audio waits while a model is open, so that a large model needs little memory."""

import os
import tempfile
import threading
import weakref
import zlib
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO

from fewsound.common.errors import FewsoundError, naming_os_errors

_MEMORY_BYTES = 32 << 20


class Shelf:
    """Bytes held in memory while they are few, and in a nameless temporary file after that, while it has room."""

    def __init__(self) -> None:
        self._file: FileIO | None = None
        self._lock = threading.Lock()
        self._bytes_in_memory = 0

    def put(self, data: bytes) -> "Shelved":
        checksum = zlib.crc32(data)
        with self._lock:
            if self._bytes_in_memory + len(data) > _MEMORY_BYTES:
                with suppress(OSError):
                    return Shelved(self, self._append(data), len(data), checksum)
            self._bytes_in_memory += len(data)
        return Shelved(data, 0, len(data), checksum)

    def _append(self, data: bytes) -> int:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        offset = self._file.seek(0, os.SEEK_END)
        if self._file.write(data) != len(data):
            self._file.truncate(offset)
            raise OSError("the temporary disk is full")
        return offset

    def get(self, offset: int, size: int) -> bytes:
        assert self._file is not None
        with naming_os_errors("the temporary copy of the examples' audio"):
            if hasattr(os, "pread"):  # forked processes share the file's position, so it must not be used
                return os.pread(self._file.fileno(), size, offset)
            with self._lock:
                self._file.seek(offset)
                return self._file.read(size)


@dataclass(frozen=True)
class Shelved:
    holder: Shelf | bytes
    offset: int
    size: int
    checksum: int

    def read(self) -> bytes:
        if isinstance(self.holder, bytes):
            return self.holder
        data = self.holder.get(self.offset, self.size)
        if zlib.crc32(data) != self.checksum:
            raise FewsoundError("the temporary copy of the examples' audio has changed; open the model again")
        return data

    def __repr__(self) -> str:
        return f"Shelved({self.size} bytes)"

    def __reduce__(self) -> tuple[type["Shelved"], tuple[bytes, int, int, int]]:
        return Shelved, (self.read(), 0, self.size, self.checksum)
