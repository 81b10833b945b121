"""The chunks of a WAV file: its format, its tags, and where its sound really ends, whatever the header says.

Recorders that lose power leave a stale length, which FFmpeg obeys in silence. Told to ignore the length,
it decodes whatever follows as sound. So the end is worked out here.
"""

import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

ByteOrder = Literal["little", "big"]

_BYTE_ORDERS: dict[bytes, ByteOrder] = {b"RIFF": "little", b"RF64": "little", b"BW64": "little", b"RIFX": "big"}
_UNKNOWN_LENGTHS = (0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
_KEPT_CHUNKS = (b"fmt ", b"ds64", b"LIST", b"bext", b"guan")
_MOST_CHUNKS, _MOST_KEPT_BYTES = 1_000, 1 << 16
_TAIL_BYTES, _SAMPLED_BYTES = 1 << 16, 1 << 12
_CHUNK_NAME = re.compile(rb"[A-Za-z_][ -~]{3}")
_TAG_CHUNK = re.compile(rb"LIST|id3 |ID3 |iXML|cue |bext|guan|wamd|smpl|_PMX|JUNK")
_BARE_TAG = re.compile(rb"ID3[\x02-\x04]\x00|APETAGEX|TAG[\0-\xff]{125}\Z")  # appended by music taggers
_ANY_TAG = re.compile(_TAG_CHUNK.pattern + b"|" + _BARE_TAG.pattern)


@dataclass(frozen=True)
class WavLayout:
    byte_order: ByteOrder
    chunks: Mapping[bytes, bytes]  # the format and the tags, by name
    start: int
    end: int  # the byte after the last sample
    header_is_right: bool
    cut_short: bool = False
    unread_bytes: int = 0  # after the sound, and of no known use


class _Chunk(NamedTuple):
    name: bytes
    start: int
    end: int


def wav_layout(file: BinaryIO, size: int) -> WavLayout | None:
    """None unless the file is a WAV with a data chunk."""
    file.seek(0)
    head = file.read(12)
    if head[:4] not in _BYTE_ORDERS or head[8:] != b"WAVE":
        return None
    order = _BYTE_ORDERS[head[:4]]
    return _Riff(file, size, order, stated_size=8 + int.from_bytes(head[4:8], order)).layout()


class _Riff:
    def __init__(self, file: BinaryIO, size: int, byte_order: ByteOrder, stated_size: int) -> None:
        self._file, self._size, self._order, self._stated_size = file, size, byte_order, stated_size
        self._kept: dict[bytes, bytes] = {}

    def layout(self) -> WavLayout | None:
        for chunk in self._chunks(12):
            if chunk.name == b"data":
                return self._around(chunk.start, chunk.end)
            self._keep(chunk)
        return None

    def _around(self, start: int, stated_end: int) -> WavLayout:
        if lengths := self._kept.get(b"ds64"):
            self._stated_size = 8 + int.from_bytes(lengths[:8], "little")
            stated_end = start + int.from_bytes(lengths[8:16], "little")
        is_stated = stated_end - start not in _UNKNOWN_LENGTHS
        if is_stated and stated_end > self._size:
            return WavLayout(self._order, self._kept, start, self._size, header_is_right=False, cut_short=True)
        unread = self._unread_after(start, stated_end) if start < stated_end <= self._size else None
        end = self._start_of_tags(start) if unread is None else stated_end
        for chunk in self._chunks(end):
            self._keep(chunk)
        return WavLayout(self._order, self._kept, start, end, unread is not None, unread_bytes=unread or 0)

    def _read(self, position: int, count: int) -> bytes:
        self._file.seek(position)
        return self._file.read(count)

    def _keep(self, chunk: _Chunk) -> None:
        if chunk.name in _KEPT_CHUNKS and len(earlier := self._kept.get(chunk.name, b"")) < _MOST_KEPT_BYTES:
            content = self._read(chunk.start, min(chunk.end - chunk.start, _MOST_KEPT_BYTES))
            self._kept[chunk.name] = earlier + content if chunk.name == b"LIST" else earlier or content

    def _chunks(self, position: int) -> Iterator[_Chunk]:
        """Those that follow one another from `position`."""
        for _ in range(_MOST_CHUNKS):
            if position > self._size - 8:
                return
            head = self._read(position, 9)
            if not _CHUNK_NAME.match(head):  # the pad byte after an odd chunk, which some writers omit
                position, head = position + 1, head[1:]
            if len(head) < 8 or not _CHUNK_NAME.match(head):
                return
            chunk = _Chunk(head[:4], position + 8, position + 8 + int.from_bytes(head[4:8], self._order))
            yield chunk
            position = chunk.end

    def _unread_after(self, start: int, end: int) -> int | None:
        """How many bytes of no known use follow the sound if it ends at `end`, or None if it goes on."""
        if self._size - end < 8:
            return 0
        after = self._read(end, _SAMPLED_BYTES)
        if b"WAVE" in after[8:13] or b"data" in after[:5]:  # recordings joined end to end
            return self._size - end
        if self._tags_start_at(end, may_be_cut=True) or self._is_filler(end):
            return 0
        before = self._read(max(start, end - _SAMPLED_BYTES), min(end - start, _SAMPLED_BYTES))
        if _is_text(after) and not _is_text(before):
            return 0
        if _compressed_share(after) >= 1 and _compressed_share(before) < 0.98:
            return self._size - end
        return None

    def _tags_start_at(self, position: int, may_be_cut: bool = False) -> bool:
        """Samples can look like one chunk, but not like chunks that end where the file does, or says it does."""
        for chunk in self._chunks(position):
            if 0 <= self._size - chunk.end < 8 or abs(chunk.end - self._stated_size) <= 1:
                return True
            if chunk.end > self._size:
                is_cut_tag = may_be_cut and _TAG_CHUNK.match(chunk.name) is not None
                return is_cut_tag or self._is_bare_tag(position)
            position = chunk.end
        return self._is_bare_tag(position)

    def _is_bare_tag(self, position: int) -> bool:
        head = self._read(position, 130)
        return _BARE_TAG.match(head.removeprefix(b"\0")) is not None

    def _is_filler(self, position: int) -> bool:
        """Space that a recorder set aside, and did not use."""
        byte = self._read(position, 1)
        return all(not block.strip(byte) for block in iter(lambda: self._file.read(_TAIL_BYTES), b""))

    def _start_of_tags(self, start: int) -> int:
        tail_start = max(start, self._size - _TAIL_BYTES)
        tail = self._read(tail_start, _TAIL_BYTES)
        places = (tail_start + match.start() for match in _ANY_TAG.finditer(tail))
        return next(filter(self._tags_start_at, places), self._size)


def _is_text(data: bytes) -> bool:
    text = data.rstrip(b"\0").decode(errors="replace")
    legible = sum(letter != "\ufffd" and (letter.isprintable() or letter in "\t\r\n") for letter in text)
    return legible > 0.9 * len(text)


def _compressed_share(data: bytes) -> float:
    """1 or more for pictures, archives and other bytes that would play as noise at full scale."""
    return len(zlib.compress(data)) / len(data)
