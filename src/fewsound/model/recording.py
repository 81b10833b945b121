"""An example's audio, kept so that a model can be rebuilt when its files or its encoder are gone."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.encode import decode_flac, encode

_SHELF_MEMORY_BYTES = 32 << 20
_FLAC_NOMINAL_RATE = 48_000  # FLAC refuses some rates, so the true one is kept beside it


class Shelf:
    """Bytes held in memory while they are few, and in a nameless temporary file after that."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SHELF_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, data: bytes) -> "Shelved":
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(data)
        return Shelved(self, offset, len(data))

    def get(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


@dataclass(frozen=True)
class Shelved:
    shelf: Shelf
    offset: int
    size: int

    def read(self) -> bytes:
        return self.shelf.get(self.offset, self.size)

    def __deepcopy__(self, memo: object) -> "Shelved":
        return self


@dataclass(frozen=True)
class Recording:
    """Mono audio at its own rate, as parts of 16-bit FLAC, each scaled by a power of two to fill the range."""

    sample_rate: int
    samples: int
    parts: tuple[Shelved, ...]
    exponents: tuple[int, ...]

    @classmethod
    def store(cls, blocks: Iterable[Audio], shelf: Shelf) -> "Recording":
        parts, exponents, samples = [], [], 0
        for block in blocks:
            rate = block.sample_rate
            peak = max(float(block.samples.max()) * 32768 / 32767, -float(block.samples.min()))
            exponent = math.ceil(math.log2(peak)) if peak > 1e-20 else 0
            scaled = Audio(np.ldexp(block.samples, -exponent), _FLAC_NOMINAL_RATE)
            parts.append(shelf.put(encode(scaled, "flac")))
            exponents.append(exponent)
            samples += len(block.samples)
        return cls(rate, samples, tuple(parts), tuple(exponents))

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate

    def blocks(self) -> Iterator[Audio]:
        for part, exponent in zip(self.parts, self.exponents, strict=True):
            yield Audio(np.ldexp(decode_flac(part.read()), exponent), self.sample_rate)
