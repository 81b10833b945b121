"""WAV files: where the sound really ends, whatever the header says, and reading plain PCM.

Recorders that lose power leave a stale length, which FFmpeg obeys in silence. Told to ignore the length,
it decodes trailing tags as sound. So the end is worked out here.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewsound.audio.samples import BLOCK_SAMPLES
from fewsound.common.errors import naming_os_errors

_UNKNOWN_LENGTHS = (0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF)
_MOST_CHUNKS = 1_000
_TAIL_BYTES = 1 << 16
_CHUNK_NAME = re.compile(rb"[A-Za-z_][ -~]{3}")
_TAG_START = re.compile(rb"LIST|id3 |ID3[ \x02-\x04]|iXML|cue |bext|guan|wamd|smpl|_PMX|JUNK")
_SAMPLE_TYPES = {(1, 8): "u1", (1, 16): "<i2", (1, 32): "<i4", (3, 32): "<f4", (3, 64): "<f8"}
_EXTENSIBLE = 0xFFFE
_MOST_BLOCK_BYTES = 1 << 24


@dataclass(frozen=True)
class Pcm:
    """Samples stored as NumPy holds them. Reading them directly is several times faster than opening a decoder."""

    dtype: str
    channels: int
    sample_rate: int

    @property
    def width(self) -> int:
        return self.channels * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class WavExtent:
    pcm: Pcm | None
    start: int
    end: int  # the byte after the last sample
    header_is_right: bool
    cut_short: bool = False


def wav_extent(file: BinaryIO, size: int) -> WavExtent | None:
    """None unless the file is a WAV with a data chunk."""
    found = _find_data(file)
    if found is None:
        return None
    pcm, start, length = found
    end = start + length
    if length and end <= size and _only_tags_follow(file, end, size):
        return WavExtent(pcm, start, end, header_is_right=True)
    if end > size and length not in _UNKNOWN_LENGTHS:
        return WavExtent(pcm, start, size, header_is_right=False, cut_short=True)
    return WavExtent(pcm, start, _start_of_tags(file, start, size), header_is_right=False)


def pcm_blocks(path: Path, extent: WavExtent, pcm: Pcm, seek: float) -> Iterator[tuple[np.ndarray, int]]:
    """Yield (channels, samples) arrays, each with its rate."""
    width = pcm.width
    start = extent.start + width * round(seek * pcm.sample_rate)
    step = width * min(BLOCK_SAMPLES, _MOST_BLOCK_BYTES // width)
    with naming_os_errors(path), path.open("rb") as file:
        file.seek(start)
        for position in range(start, extent.end, step):
            data = file.read(min(step, extent.end - position))
            if count := len(data) // width:
                yield np.frombuffer(data, pcm.dtype, count * pcm.channels).reshape(count, -1).T, pcm.sample_rate


def _plain_pcm(chunk: bytes) -> Pcm | None:
    tag, channels, rate, _, width, bits, subformat = struct.unpack_from("<HHIIHH8xH", chunk, 8)
    dtype = _SAMPLE_TYPES.get((subformat if tag == _EXTENSIBLE else tag, bits))
    return Pcm(dtype, channels, rate) if dtype and channels and width * 8 == channels * bits else None


def _find_data(file: BinaryIO) -> tuple[Pcm | None, int, int] | None:
    file.seek(0)
    head = file.read(12)
    if head[:4] not in (b"RIFF", b"RF64", b"BW64") or head[8:] != b"WAVE":
        return None
    position, long_length, pcm = 12, None, None
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        chunk = file.read(34)
        if len(chunk) < 8:
            break
        name, length = struct.unpack_from("<4sI", chunk)
        if name == b"fmt " and len(chunk) == 34:
            pcm = _plain_pcm(chunk)
        if name == b"ds64" and len(chunk) == 34:
            long_length = struct.unpack_from("<Q", chunk, 16)[0]
        if name == b"data":
            return pcm, position + 8, length if long_length is None else long_length
        position += 8 + length + length % 2
    return None


def _only_tags_follow(file: BinaryIO, position: int, size: int) -> bool:
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        head = file.read(9)
        if size - position < 8:
            return True
        if position % 2 and head[0] == 0:  # the pad byte after an odd chunk, which some writers omit
            position += 1
            continue
        if re.match(rb"ID3[\x02-\x04]\x00", head) or (head.startswith(b"TAG") and size - position == 128):
            return True
        if not _CHUNK_NAME.match(head):
            return False
        position += 8 + int.from_bytes(head[4:8], "little")
        if position > size:
            return _TAG_START.match(head) is not None  # a tag that was itself cut short
    return False


def _start_of_tags(file: BinaryIO, start: int, size: int) -> int:
    tail_start = max(start, size - _TAIL_BYTES)
    file.seek(tail_start)
    tail = file.read()
    for match in _TAG_START.finditer(tail):
        length = int.from_bytes(tail[match.end() : match.end() + 4], "little")
        fits = match.end() + 4 + length <= len(tail) or match.group()[3] < 5  # a bare ID3 tag has no length
        if fits and _only_tags_follow(file, tail_start + match.start(), size):
            return tail_start + match.start()
    return size
