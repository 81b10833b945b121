"""Vectors kept on disk, by the audio's content and the encoder. A cache that fails only costs time."""

import hashlib
import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewsound.common.errors import FewsoundError
from fewsound.common.files import atomic_write, cache_folder

_DEFAULT_MEGABYTES = 1024


class VectorCache:
    def __init__(self) -> None:
        self._folder = cache_folder() / "vectors"
        limit = os.environ.get("FEWSOUND_CACHE_MB") or str(_DEFAULT_MEGABYTES)
        if not limit.isdecimal():
            raise FewsoundError(f"FEWSOUND_CACHE_MB must be a whole number of megabytes, not {limit!r}")
        self._limit = int(limit) << 20
        self._written = 0

    def entry(self, audio: Path, settings: object) -> Path | None:
        """Where the vectors of this file's content under these settings belong, if they can be cached."""
        with suppress(OSError):
            if self._limit and audio.is_file():
                with audio.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256")
                digest.update(repr(settings).encode())
                return self._folder / f"{digest.hexdigest()[:40]}.npz"
        return None

    def get(self, entry: Path) -> dict[str, np.ndarray] | None:
        with suppress(OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
            with entry.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                arrays = dict(stored)
            os.utime(entry)
            return arrays
        return None

    def put(self, entry: Path, arrays: Mapping[str, np.ndarray]) -> None:
        if self._written < self._limit:  # past that, a run would only push out its own entries
            with suppress(FewsoundError), atomic_write(entry, durable=False) as file:
                np.savez(file, allow_pickle=False, **arrays)
                self._written += file.tell()

    def trim(self) -> None:
        """Drop the entries used longest ago, until the cache is within its size."""
        entries = []
        for entry in self._folder.glob("*.npz"):
            with suppress(OSError):
                entries.append((entry.stat(), entry))
        total = 0
        for status, entry in sorted(entries, key=lambda item: -item[0].st_mtime_ns):
            total += status.st_size
            if total > self._limit:
                with suppress(OSError):
                    entry.unlink()
