"""What recorders note in their files: GUANO, AudioMoth's comment and skips, and Broadcast WAV."""

import re
import struct
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from fewsound.audio.name_times import utc_offset
from fewsound.audio.riff import WavLayout
from fewsound.audio.wav import WavFormat
from fewsound.common.errors import naming_os_errors

_AUDIOMOTH_START = re.compile(rb"Recorded at (\d\d:\d\d:\d\d)(\.\d{1,6})? (\d\d/\d\d/\d{4}) \((UTC[-+\d: ]*)\)")
_AUDIOMOTH_TRIGGER = re.compile(rb"Amplitude threshold|Frequency trigger")
_TRIGGERED_NAME = re.compile(r"\d{6}T(?![a-z\d])", re.IGNORECASE)
_SKIP_BYTES, _SKIP_BITS, _SCANNED_BYTES = 512, 32, 1 << 22
_BROADCAST_START = struct.Struct("<320x10s8sQ")  # the date, the time, and samples since midnight
_MOST_EXPANSION = 1_000


def noted_start(wav: WavLayout) -> datetime | None:
    if b"guan" in wav.chunks:
        with suppress(ValueError):  # the library leaves as text a time that it cannot parse, such as one in tenths
            return datetime.fromisoformat(str(_guano(wav).get("Timestamp")))
    return audiomoth_start(wav.chunks.get(b"LIST", b"")) or _broadcast_start(wav)


def time_expansion(wav: WavLayout) -> int:
    """How many times slower than life the file plays."""
    factor = _guano(wav).get("TE")
    return factor if isinstance(factor, int) and 1 < factor <= _MOST_EXPANSION else 1


def _guano(wav: WavLayout) -> Any:
    if b"guan" not in wav.chunks:
        return {}
    from guano import GuanoFile

    # Its own file reader refuses float and damaged WAVs, and its parser any line that is not a field.
    lines = [line for line in wav.chunks[b"guan"].splitlines() if b":" in line]
    return GuanoFile.from_string(b"\n".join(lines).decode(errors="replace"))


def with_guano(wav: bytes, start: datetime | None, expansion: int) -> bytes:
    """A WAV file that notes when it starts, and how much slower than life it plays."""
    if start is None and expansion == 1:
        return wav
    from guano import GuanoFile

    notes = GuanoFile()
    notes["Timestamp"], notes["TE"] = start, expansion
    text = notes.serialize()
    body = wav[8:] + b"guan" + struct.pack("<I", len(text)) + text
    return b"RIFF" + struct.pack("<I", len(body)) + body


def audiomoth_start(comment: bytes) -> datetime | None:
    if match := _AUDIOMOTH_START.search(comment):
        time, fraction, date, zone = (part.decode() for part in match.groups(b".0"))
        with suppress(ValueError):
            return datetime.strptime(f"{date} {time}{fraction}", "%d/%m/%Y %H:%M:%S.%f").replace(
                tzinfo=utc_offset(zone)
            )
    return None


def _broadcast_start(wav: WavLayout) -> datetime | None:
    date, time, since_midnight = _BROADCAST_START.unpack_from(wav.chunks.get(b"bext", b"").ljust(512, b"\0"))
    fields = re.fullmatch(rb"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)", date + time)  # any separator is allowed
    if fields is None:
        return None
    try:
        start = datetime(*map(int, fields.groups()))  # type: ignore[arg-type]
    except ValueError:
        return None
    # The count of samples is finer, but may be a timecode that has nothing to do with the clock.
    if form := WavFormat.of(wav):
        finer = since_midnight / form.sample_rate - (3600 * start.hour + 60 * start.minute + start.second)
        return start + timedelta(seconds=finer if 0 < finer < 1 else 0)
    return start


def audiomoth_skips(path: Path, name: str, wav: WavLayout) -> tuple[tuple[float, float], ...]:
    """Where a triggered recording leaves out a quiet stretch, and how long it was, both in seconds.

    One block of 512 bytes stands for each stretch. It gives the stretch's length in blocks, lowest bit first, as 32
    samples of 1 or -1, and is otherwise zero.
    """
    form = WavFormat.of(wav)
    is_triggered = _TRIGGERED_NAME.search(name) or _AUDIOMOTH_TRIGGER.search(wav.chunks.get(b"LIST", b""))
    if not is_triggered or form is None or form.frame_bytes != 2:
        return ()
    skips, bytes_per_second = [], 2 * form.sample_rate
    first = wav.start + -wav.start % _SKIP_BYTES
    with naming_os_errors(path), path.open("rb") as file:
        file.seek(first)
        for position in range(first, wav.end, _SCANNED_BYTES):
            data = file.read(min(_SCANNED_BYTES, wav.end - position))
            blocks = np.frombuffer(data[: len(data) - len(data) % _SKIP_BYTES], "<i2").reshape(-1, _SKIP_BYTES // 2)
            for index in np.flatnonzero((np.abs(blocks[:, :_SKIP_BITS]) == 1).all(axis=1)).tolist():
                count = sum(1 << bit for bit in range(_SKIP_BITS) if blocks[index, bit] == 1)
                if count and not blocks[index, _SKIP_BITS:].any():
                    place = position + (index + 1) * _SKIP_BYTES - wav.start
                    skips.append((place / bytes_per_second, (count - 1) * _SKIP_BYTES / bytes_per_second))
    return tuple(skips)
