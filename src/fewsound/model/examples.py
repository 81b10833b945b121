"""Clips to examples: their audio stored, with what lies around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fewsound.audio import Audio, source_name
from fewsound.audio.decode import form_of
from fewsound.audio.sounding import SILENCE_POWER, hop_powers
from fewsound.audio.spans import SpanReader
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus import OTHER, Clip
from fewsound.corpus.clip import span_name
from fewsound.corpus.clip_audio import map_files, read_clips
from fewsound.model.recording import Recording
from fewsound.model.shelf import Shelf
from fewsound.scoring import Mark

_LEAST_CONTEXT, _ALL_CONTEXT = 2.0, 240.0
_CONTEXT_LENGTHS = 6  # times a mark's own, so that a long sound does not pass for the noise floor
MOST_EXAMPLES = 50_000


@dataclass(frozen=True)
class Example:
    """`start` and `end` are seconds in the original file, of which `recording` begins at `offset`."""

    label: str
    path: str
    start: float | None
    end: float | None
    group: str | None
    band: tuple[float, float] | None
    offset: float
    recording: Recording
    channel: int | None = None  # the one that a table marked it on, where its file has several

    @property
    def name(self) -> str:
        return span_name(self.path, self.start, self.end)

    @property
    def seconds(self) -> float:
        return min(self.end or np.inf, self.offset + self.recording.seconds) - (self.start or 0)

    def blocks(self) -> Iterator[Audio]:
        """The example itself, without the audio around it."""
        end = None if self.end is None else (self.start or 0) + self.seconds - self.offset
        return SpanReader(self.recording.blocks(), self.path).read((self.start or 0) - self.offset, end)

    def mark(self) -> Mark:
        # Clips in memory share a name, but never a recording.
        source = self.path if self.end is not None else f"{id(self)}"
        return Mark(source, self.offset, self.recording.seconds, self.start, self.end, self.band, self.recording.blocks)

    def is_from(self, path: Path) -> bool:
        """Whether `path` is this example's file, or the last parts of its name."""
        stored = Path(self.path)
        return stored.parts[-len(path.parts) :] == path.parts or stored.resolve() == path.resolve()


@dataclass(frozen=True)
class Gathered:
    examples: list[Example]
    skipped: list[str]


def check_room(examples: int) -> None:
    if examples > MOST_EXAMPLES:
        raise FewsoundError(f"{examples:,} examples are more than a model holds ({MOST_EXAMPLES:,})")


def _seconds(clip: Clip) -> float:
    return 0.0 if clip.end is None else clip.end - (clip.start or 0)


def _contexts(clips: Sequence[Clip]) -> dict[Clip, tuple[float, float]]:
    """The seconds kept before and after each span. Detection learns the background from the gaps between marks."""
    most = max(_LEAST_CONTEXT, _ALL_CONTEXT / (2 * len(clips)))
    least = {clip: min(max(_LEAST_CONTEXT, _CONTEXT_LENGTHS * _seconds(clip)), most) for clip in clips}
    contexts = {clip: (seconds, seconds) for clip, seconds in least.items()}
    latest: dict[object, Clip] = {}
    for clip in sorted((clip for clip in clips if clip.end is not None), key=lambda clip: clip.start or 0):
        if before := latest.get((clip.source, clip.label)):
            reach = min(max(((clip.start or 0) - (before.end or 0)) / 2 + 1, least[clip]), most)
            contexts[before], contexts[clip] = (contexts[before][0], reach), (reach, least[clip])
        latest[clip.source, clip.label] = clip
    return contexts


def _is_silent(example: Example) -> bool:
    """Over a millisecond at a time, since a bat's call lasts no longer."""
    return all(
        hop_powers(block.samples, max(16, block.sample_rate // 1000)).max() < SILENCE_POWER
        for block in example.blocks()
    )


def gather_examples(clips: Sequence[Clip], channel: int | None, workers: int | None, *, strict: bool) -> Gathered:
    """Store clips. Unless `strict`, an unusable one is skipped while its class has others."""
    check_room(len(clips))
    shelf, context, form = Shelf(), _contexts(clips), cache(form_of)

    def gather(clip: Clip, blocks: Iterator[Audio]) -> Example:
        offset = max(0.0, (clip.start or 0) - context[clip][0])
        recording = Recording.store(blocks, shelf)
        is_one_of_several = clip.channel and isinstance(clip.source, Path) and form(clip.source).channels > 1
        marked_on = clip.channel if is_one_of_several and channel is None else None
        example = Example(
            clip.label,
            source_name(clip.source),
            clip.start,
            clip.end,
            clip.group,
            clip.band,
            offset,
            recording,
            marked_on,
        )
        if example.seconds <= 0:
            raise FewsoundError(f"{clip.name}: starts after the end of the audio ({offset + recording.seconds:.2f} s)")
        if clip.label != OTHER and _is_silent(example):
            raise FewsoundError(f"{clip.name}: is silent, so it cannot be an example of {clip.label!r}")
        return example

    results = map_files(
        lambda part: read_clips(gather, part, channel, context.__getitem__), clips, "Enrolling", workers
    )
    usable = [result for result in results if not isinstance(result, FewsoundError)]
    failures = list(dict.fromkeys(str(result) for result in results if isinstance(result, FewsoundError)))
    served = {example.label for example in usable}
    for clip, result in zip(clips, results, strict=True):
        if clip.label not in served:
            raise FewsoundError(f"{result}; class {clip.label!r} has no usable example")
    if strict and failures:
        raise FewsoundError("\n".join(failures))
    for failure in failures:
        warn(f"{failure}; left out")
    return Gathered(usable, failures)
