"""Which channel to search: sounds that were all marked on one microphone's are sought on that one."""

from collections.abc import Iterable
from pathlib import Path

from fewsound.audio import Source
from fewsound.audio.decode import form_of
from fewsound.corpus import OTHER
from fewsound.model.examples import Example


def common_channel(examples: Iterable[Example]) -> int | None:
    channels = {example.channel for example in examples if example.label != OTHER}
    return channels.pop() if len(channels) == 1 else None


def searched_channel(source: Source, asked: int | None, marked: int | None) -> int | None:
    """None is the mix, which a recording without the marked channel gets."""
    if asked or not marked or not isinstance(source, Path):
        return asked
    return marked if marked <= form_of(source).channels else None
