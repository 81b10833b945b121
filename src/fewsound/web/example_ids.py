"""Telling examples apart. Names are not enough: many uploads are called `0.wav`."""

from collections.abc import Iterable

from fewsound.common.errors import FewsoundError
from fewsound.model.examples import Example
from fewsound.web.library import name_id

Identity = tuple[str, float | None, float | None, str]

_HALF = 16


def identity(example: Example) -> Identity:
    """The same for the same sound from the same place, whatever its label."""
    return example.path, example.start, example.end, example.recording.digest


def example_id(example: Example) -> str:
    return _first_half(example) + example.recording.digest[:_HALF]


def _first_half(example: Example) -> str:
    """What can be told without reading the audio."""
    audio = example.recording
    return name_id(example.path, example.start, example.end, audio.samples, audio.exponents, audio.parts[0].size)


def examples_with_id(examples: Iterable[Example], id: str) -> list[Example]:
    """One clip, as often as it is enrolled. The first half of an id will do, where it fits no other clip."""
    alike = (example for example in examples if _first_half(example) == id[:_HALF])
    found = [example for example in alike if len(id) == _HALF or example_id(example) == id]
    if not found:
        raise LookupError("there is no such example; another window may have removed it")
    if len(set(map(identity, found))) > 1:
        raise FewsoundError("that id fits several examples; list them again for their whole ids")
    return found
