"""Events cut out as clips, in class folders."""

import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from fewsound.audio import Audio
from fewsound.audio.encode import encode, levelled
from fewsound.audio.samples import join
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.common.files import atomic_write
from fewsound.corpus import Clip
from fewsound.corpus.clip_audio import read_clips
from fewsound.model.events import Event

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_LONGEST_NAME = 60


def safe_name(text: str) -> str:
    """A name that stays inside its folder on any system. Two texts never share one."""
    plain = _UNSAFE.sub("_", text[:_LONGEST_NAME])
    return text if plain == text else f"{plain}-{zlib.crc32(text.encode(errors='replace')):08x}"


def cut_events(source: Path, events: Sequence[Event], folder: Path, channel: int | None) -> None:
    """A clip that is already there is left alone; another file of its name is never replaced."""

    def write(clip: Clip, blocks: Iterator[Audio]) -> None:
        audio = join(blocks)
        data, stem = encode(levelled(audio)), f"{safe_name(source.stem)}_{clip.start:09.3f}"
        path, number = folder / safe_name(clip.label) / f"{stem}.wav", 1
        while path.exists() and path.read_bytes() != data:
            path = path.with_name(f"{stem}_{(number := number + 1)}.wav")
        with atomic_write(path, durable=False) as file:
            file.write(data)

    clips = [Clip(source, event.label, event.start, event.end) for event in sorted(events, key=lambda own: own.start)]
    with silencing_warnings():  # the search has already warned
        for outcome in read_clips(write, clips, channel):
            if isinstance(outcome, FewsoundError):
                raise outcome
