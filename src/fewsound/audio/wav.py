"""Plain PCM in a WAV file, read directly: several times faster than opening a decoder. The rest is FFmpeg's."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewsound.audio.riff import WavLayout
from fewsound.audio.samples import BLOCK_SAMPLES
from fewsound.common.errors import naming_os_errors

INTEGER, FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_SAMPLE_TYPES = {(INTEGER, 8): "u1", (INTEGER, 16): "i2", (INTEGER, 32): "i4", (FLOAT, 32): "f4", (FLOAT, 64): "f8"}
_PLAIN_FORMAT_LENGTHS = (16, 18, 40)  # any other holds a writer's own fields, which may change what samples mean
_MOST_BLOCK_BYTES = 1 << 24


@dataclass(frozen=True)
class WavFormat:
    coding: int
    channels: int
    sample_rate: int
    frame_bytes: int
    bits: int

    @classmethod
    def of(cls, layout: WavLayout) -> "WavFormat | None":
        chunk = layout.chunks.get(b"fmt ", b"")
        if len(chunk) not in _PLAIN_FORMAT_LENGTHS:
            return None
        fields = struct.unpack_from(f"{_order_mark(layout)}HHI4xHH8xI", chunk.ljust(40, b"\0"))
        coding, channels, rate, frame_bytes, bits, extended_coding = fields
        if coding == _EXTENSIBLE:
            coding = extended_coding if extended_coding < 1 << 16 else extended_coding >> 16  # sox swaps only two bytes
        return cls(coding, channels, rate, frame_bytes, bits) if channels and rate else None


@dataclass(frozen=True)
class Pcm:
    """Samples stored as NumPy holds them."""

    dtype: str
    channels: int
    sample_rate: int
    spare_high_bits: int = 0

    @property
    def frame_bytes(self) -> int:
        return self.channels * np.dtype(self.dtype).itemsize


def plain_pcm(file: BinaryIO, layout: WavLayout) -> Pcm | None:
    if (form := WavFormat.of(layout)) is None:
        return None
    stored_bits, remainder = divmod(8 * form.frame_bytes, form.channels)
    if remainder or (sample_type := _SAMPLE_TYPES.get((form.coding, stored_bits))) is None:
        return None
    dtype = _order_mark(layout) + sample_type
    if form.bits == stored_bits or (sample_type == "i2" and 8 < form.bits < 16):
        return Pcm(dtype, form.channels, form.sample_rate)
    if sample_type == "i4" and 16 <= form.bits <= 24:  # FFmpeg takes these for floats, or for packed samples
        spare = _spare_high_bits(file, layout, dtype, form.bits)
        return None if spare is None else Pcm(dtype, form.channels, form.sample_rate, spare)
    return None


def _order_mark(layout: WavLayout) -> str:
    return "<" if layout.byte_order == "little" else ">"


def _spare_high_bits(file: BinaryIO, layout: WavLayout, dtype: str, bits: int) -> int | None:
    """The standard puts a short sample in the high bits of its four bytes, and ALSA in the low. Only the data tell."""
    file.seek(layout.start)
    for position in range(layout.start, layout.end, 4 * BLOCK_SAMPLES):
        data = file.read(min(4 * BLOCK_SAMPLES, layout.end - position))
        samples = np.frombuffer(data, dtype, len(data) // 4)
        if samples.any():
            if not (samples << bits).any():
                return 0
            return 32 - bits if np.isin(samples >> bits, (0, -1)).all() else None
    return 0


def pcm_blocks(path: Path, layout: WavLayout, pcm: Pcm, seek: float, most: float) -> Iterator[tuple[np.ndarray, int]]:
    """Yield (channels, samples) arrays, each with its rate."""
    width = pcm.frame_bytes
    start = layout.start + width * round(seek * pcm.sample_rate)
    end = int(min(layout.end, start + width * (most * pcm.sample_rate + 2)))
    step = width * min(BLOCK_SAMPLES, _MOST_BLOCK_BYTES // width)
    with naming_os_errors(path), path.open("rb") as file:
        file.seek(start)
        for position in range(start, end, step):
            data = file.read(min(step, end - position))
            if count := len(data) // width:
                samples = np.frombuffer(data, pcm.dtype, count * pcm.channels).reshape(count, -1).T
                yield samples << pcm.spare_high_bits if pcm.spare_high_bits else samples, pcm.sample_rate
