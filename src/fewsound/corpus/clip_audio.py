"""The audio of many clips, decoding each file once."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TypeVar

import numpy as np

from fewsound.audio import Audio, Source, source_name, stream_audio
from fewsound.audio.spans import SpanReader
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.corpus.clip import Clip

R = TypeVar("R")


def map_files(
    function: Callable[[list[Clip]], Sequence[R]],
    clips: Sequence[Clip],
    description: str,
    workers: int | None,
) -> list[R]:
    """One result per clip, in order. `function` gets one file's clips at a time, sorted by start."""
    by_file: dict[tuple[Source, int | None], list[int]] = {}
    for index in sorted(range(len(clips)), key=lambda index: clips[index].start or 0):
        by_file.setdefault((clips[index].source, clips[index].channel), []).append(index)
    jobs = ([clips[index] for index in indices] for indices in by_file.values())
    done = track(ordered_map(function, jobs, worker_count(workers)), description, len(by_file))
    results: dict[int, R] = {}
    for indices, outcomes in zip(by_file.values(), done, strict=True):
        results.update(zip(indices, outcomes, strict=True))
    return [results[index] for index in range(len(clips))]


def read_clips(
    function: Callable[[Clip, Iterator[Audio]], R],
    clips: Sequence[Clip],
    channel: int | None,
    context: Callable[[Clip], tuple[float, float]] = lambda _: (0.0, 0.0),
) -> list[R | FewsoundError]:
    """Call `function` with each clip of one file and its blocks, with `context` seconds before and after."""
    reader = SpanReader(stream_audio(clips[0].source, None, channel or clips[0].channel), source_name(clips[0].source))
    starts = [max(0.0, (clip.start or 0) - context(clip)[0]) for clip in clips]
    needed_from = [*accumulate(starts[:0:-1], min, initial=math.inf)][::-1]
    results: list[R | FewsoundError] = []
    for clip, start, following in zip(clips, starts, needed_from, strict=True):
        after = context(clip)[1]
        end = None if clip.end is None else clip.end + after
        try:
            results.append(function(clip, _holding_band(clip, reader.read(start, end, following, slack=after))))
        except FewsoundError as error:
            results.append(error)
    return results


def _holding_band(clip: Clip, blocks: Iterator[Audio]) -> Iterator[Audio]:
    for block in blocks:
        if clip.band and clip.band[0] >= block.sample_rate / 2:
            raise FewsoundError(
                f"{clip.name}: is marked from {clip.band[0]:g} Hz up, but the recording holds nothing above "
                f"{block.sample_rate / 2:g} Hz; was it marked on a copy with a higher sample rate?"
            )
        yield block


def segments(clip: Clip, blocks: Iterable[Audio], seconds: float | None) -> Iterator[tuple[Clip, Iterable[Audio]]]:
    """Cut a clip into whole segments, dropping the remainder. A clip shorter than one is kept as it is."""
    if seconds is None:
        yield clip, blocks
        return
    held = np.zeros(0, np.float32)
    count = 0
    for block in blocks:
        rate = block.sample_rate
        held = np.concatenate([held, block.samples])
        while len(held) >= (length := round(seconds * rate)):
            start = (clip.start or 0) + count * seconds
            yield replace(clip, start=start, end=start + seconds), [Audio(held[:length], rate)]
            held = held[length:]
            count += 1
    if not count:
        yield clip, [Audio(held, rate)]
