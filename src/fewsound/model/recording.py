"""An example's audio, kept so that a model can be rebuilt when its files or its encoder are gone."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.encode import decode_flac, encode
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.model.shelf import Shelf, Shelved

_FLAC_NOMINAL_RATE = 48_000  # FLAC refuses some rates, so the true one is kept beside it
_PARTS_KEPT = 32  # decoded, since learning a class reads each of its examples several times
# Where a FLAC file states its length, in the last 36 bits, and the MD5 of its samples.
_FLAC_LENGTH, _FLAC_MD5 = slice(21, 26), slice(26, 42)


def flac_length(data: bytes) -> int:
    """How many samples a part says that it holds; 0 if it is no FLAC file."""
    return int.from_bytes(data[_FLAC_LENGTH]) % 2**36 if data.startswith(b"fLaC") else 0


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

    @cached_property
    def digest(self) -> str:
        """Two recordings share it only if they hold the same samples, however those were compressed."""
        sums = [part.read()[_FLAC_MD5] for part in self.parts]
        return hashlib.sha256(repr((self.sample_rate, self.exponents, sums)).encode()).hexdigest()

    def blocks(self) -> Iterator[Audio]:
        for part, exponent in zip(self.parts, self.exponents, strict=True):
            yield Audio(np.ldexp(_decoded(part.read()), exponent), self.sample_rate)


@lru_cache(maxsize=_PARTS_KEPT)
def _decoded(data: bytes) -> Floats:
    samples = decode_flac(data)
    pcm = (samples * 32768).astype("<i2")
    if hashlib.md5(pcm.data, usedforsecurity=False).digest() != data[_FLAC_MD5]:
        raise FewsoundError("the model file is damaged (its audio is not what was stored)")
    return samples
