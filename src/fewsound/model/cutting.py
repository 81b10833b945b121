"""Events cut out as clips, in class folders."""

import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from fewsound.audio import Audio
from fewsound.audio.encode import encode, levelled
from fewsound.audio.inspection import inspect_file
from fewsound.audio.recorders import time_expansion, with_guano
from fewsound.audio.samples import join
from fewsound.common.errors import FewsoundError, naming_os_errors, silencing_warnings
from fewsound.common.files import atomic_write
from fewsound.corpus import Clip
from fewsound.corpus.clip_audio import read_clips
from fewsound.model.events import Event

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)
_LONGEST_NAME_BYTES = 100  # with a clip's time added, still within the 143 of an encrypted home folder


def safe_name(text: str) -> str:
    """A name that stays inside its folder on any system. Two texts never share one."""
    shortened = text.encode(errors="replace")[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    plain = _WINDOWS_DEVICE.sub("_", _UNSAFE.sub("_", shortened))
    return text if plain == text else f"{plain}-{zlib.crc32(text.encode(errors='surrogatepass')):08x}"


def write_clip(folder: Path, stem: str, data: bytes) -> Path:
    """Another file of that name is never replaced."""
    path, number = folder / f"{stem}.wav", 1
    with naming_os_errors(path, "write"):
        while path.exists() and path.read_bytes() != data:
            path = path.with_name(f"{stem}_{(number := number + 1)}.wav")
    with atomic_write(path, durable=False) as file:
        file.write(data)
    return path


def cut_events(source: Path, events: Sequence[Event], folder: Path, channel: int | None) -> None:
    """Each clip notes its own clock time, since its name gives that of its recording."""
    starts = {event.start: datetime.fromisoformat(event.time) for event in events if event.time}
    expansion = time_expansion(wav) if (wav := inspect_file(source).wav) else 1

    def write(clip: Clip, blocks: Iterator[Audio]) -> None:
        data = with_guano(encode(levelled(join(blocks))), starts.get(clip.start or 0), expansion)
        write_clip(folder / safe_name(clip.label), f"{safe_name(source.stem)}_{clip.start:09.3f}", data)

    clips = [Clip(source, event.label, event.start, event.end) for event in sorted(events, key=lambda own: own.start)]
    with silencing_warnings():  # the search has already warned
        for outcome in read_clips(write, clips, channel):
            if isinstance(outcome, FewsoundError):
                raise outcome
