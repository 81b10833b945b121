"""A stream of any length to scenes, on a grid fixed at its start, so that the size of its blocks leaves no trace."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.sound import Sound, front_end
from fewsound.common.arrays import Floats
from fewsound.common.parallel import ordered_map
from fewsound.scoring.scene import Scene
from fewsound.scoring.views import mel_power

_FFT_HOPS = 2  # that a frame's window reaches beyond it
_ALIGNMENT = 256  # frames; a scene starts on a multiple of every stride


@dataclass(frozen=True)
class Pace:
    """In frames: how many a step adds, and how many before and after them its scene holds."""

    step: int
    before: int
    after: int


@dataclass(frozen=True)
class _Chunk:
    start: int
    samples: Floats
    magnitudes: Floats
    power: Floats

    @property
    def end(self) -> int:
        return self.start + len(self.power)


@dataclass(frozen=True)
class Step:
    """The frames from `first` to `last` are new. At the stream's end, `last` is infinite."""

    chunks: tuple[_Chunk, ...]
    first: int
    last: float
    pace: Pace
    sample_rate: int

    def scene(self) -> Scene:
        origin = max(0, self.first - self.pace.before) // _ALIGNMENT * _ALIGNMENT
        end, hop = int(min(self.last + self.pace.after, self.chunks[-1].end)), front_end(self.sample_rate).hop

        def joined(name: str, size: int = 1) -> Floats:
            parts = [
                getattr(chunk, name)[max(0, origin - chunk.start) * size : max(0, end - chunk.start) * size]
                for chunk in self.chunks
            ]
            return np.concatenate(parts)

        sound = Sound(lambda: joined("samples", hop), lambda: joined("magnitudes"), self.sample_rate)
        return Scene(sound, joined("power"), origin)


def _spans(blocks: Iterable[Audio], hop: int, frames: int) -> Iterator[tuple[int, Floats]]:
    """The first frame of each step, and its samples with two hops on either side for the windows of the FFT."""
    held, start, size = [np.zeros(2 * hop, np.float32)], 0, (frames + 4) * hop
    count = 2 * hop
    for block in blocks:
        held.append(block.samples)
        count += len(block.samples)
        while count >= size:
            samples = held[0] if len(held) == 1 else np.concatenate(held)
            yield start, samples[:size]
            held, count, start = [samples[frames * hop :]], count - frames * hop, start + frames
    if count > 2 * hop:
        yield start, np.pad(np.concatenate(held), (0, 2 * hop + -count % hop))


def steps(blocks: Iterable[Audio], sample_rate: int, pace: Pace, workers: int) -> Iterator[Step]:
    hop = front_end(sample_rate).hop

    def analysed(span: tuple[int, Floats]) -> _Chunk:
        start, samples = span
        sound = Sound.of(samples, sample_rate).cut(2, len(samples) // hop - 2)
        return _Chunk(start, sound.samples, sound.magnitudes, mel_power(sound))

    chunks: list[_Chunk] = []
    first = 0
    for chunk in ordered_map(analysed, _spans(blocks, hop, pace.step), workers, ahead=1):
        chunks.append(chunk)
        while first + pace.step + pace.after <= chunk.end:
            yield Step(tuple(chunks), first, first + pace.step, pace, sample_rate)
            first += pace.step
            chunks = [kept for kept in chunks if kept.end > first - pace.before - _ALIGNMENT]
    if chunks:
        yield Step(tuple(chunks), first, math.inf, pace, sample_rate)


def in_turn(lanes: Mapping[float, tuple[Pace, Iterator[Step]]]) -> Iterator[tuple[float, Step]]:
    """The steps of one stream at several slowdowns. Each is asked for only when due, so none holds another up."""
    due = sorted(((pace.step + pace.after + _FFT_HOPS) / slowdown, slowdown) for slowdown, (pace, _) in lanes.items())
    while due:
        time, slowdown = heapq.heappop(due)
        pace, lane = lanes[slowdown]
        if step := next(lane, None):
            yield slowdown, step
            heapq.heappush(due, (time + pace.step / slowdown, slowdown))
