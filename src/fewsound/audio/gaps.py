"""How much time a damaged file has lost, and where, so that what follows keeps its true time.

FFmpeg steps over what it cannot decode, which would move every later event forward.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, BinaryIO, NamedTuple

import av

# Bare runs of frames. FFmpeg makes up their timestamps by counting, so only lost bytes show lost time.
COUNTED_CODECS = frozenset({"mp1", "mp2", "mp3", "aac", "ac3", "eac3", "dts", "amr_nb", "amr_wb"})
COUNTED_FORMATS = frozenset({"mp3", "aac", "ac3", "eac3", "dts", "amr", "wav"})
LONGEST_FRAME_BYTES = 1 << 13

_ROUNDING_SECONDS = 0.002  # some containers count in milliseconds
_JITTER_SECONDS = 0.05
_PADDING_BYTES, _SEARCHED_BYTES = 16, 1 << 20

Frames = Iterator[tuple[av.AudioFrame, float]]  # each with the seconds lost before it


class Decoded(NamedTuple):
    frame: av.AudioFrame
    packet: "av.Packet[Any] | None"  # given with the first of its frames
    follows_damage: bool


def gaps_by_timestamp(decoded: Iterable[Decoded], tick: float, exact: bool) -> Frames:
    """Unless timestamps are `exact`, they may wander by a frame."""

    def leads() -> Iterator[tuple[Decoded, float | None, float]]:
        """How far each timestamp is ahead of the sound decoded so far, and how far that may change by itself."""
        seconds, jitter = 0.0, _JITTER_SECONDS
        for item in decoded:
            frame = item.frame
            length = frame.samples / max(frame.sample_rate, 1)
            jitter = max(jitter, 2 * length)
            tolerance = _ROUNDING_SECONDS if exact or item.follows_damage else jitter
            yield item, None if frame.pts is None else frame.pts * tick - seconds, tolerance
            seconds += length

    usual = None
    for current, following in pairwise(chain(leads(), [None])):
        assert current is not None
        (item, lead, tolerance), gap = current, 0.0
        # One wild timestamp is itself damage, so a jump counts only if the next frame does not come back from it.
        next_lead = following[1] if following else None
        if usual is None or lead is None:
            usual = lead if usual is None else usual
        elif next_lead is None or abs(next_lead - usual) >= abs(lead - usual) / 2:
            gap = lead - usual if lead - usual > tolerance else 0.0
            usual = lead
        yield item.frame, gap


def gaps_by_bytes(decoded: Iterable[Decoded], file: BinaryIO, stated_pace: Callable[[], float | None]) -> Frames:
    """From the bytes between the packets that could be decoded.

    `stated_pace` gives the seconds in each lost byte, if a header tells. Otherwise it is the mean so far.
    """
    seconds, size = 0.0, 0
    for frame, packet, _ in decoded:
        gap = 0.0
        if packet is not None and packet.size:
            if not size:
                file.seek(packet.pos or 0)
            data = bytes(packet).lstrip(b"\0")  # the MP3 decoder passes over zeros, and reports nothing
            if (found := file.read(len(data))) != data:
                lost = _pass(file, file.tell() - len(found), data)
                gap = lost * (stated_pace() or seconds / size) if size and lost > _PADDING_BYTES else 0.0
            size += len(data)
        seconds += frame.samples / max(frame.sample_rate, 1)
        yield frame, gap


def _pass(file: BinaryIO, position: int, packet: bytes) -> int:
    """Move to the end of `packet`, and count the bytes of sound before it. A packet's own `pos` omits them."""
    file.seek(position)
    block, passed = file.read(_SEARCHED_BYTES), 0
    is_tag = block.startswith((b"ID3", b"TAG", b"APETAGEX"))  # between files that were joined
    while (found := block.find(packet)) < 0:
        more = file.read(_SEARCHED_BYTES)
        if not more:
            return 0
        passed += max(len(block) - len(packet), 0)
        block = block[-len(packet) :] + more
    file.seek(position + passed + found + len(packet))
    return 0 if is_tag else passed + found
