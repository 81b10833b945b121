"""A stream to frames, in chunks on a grid fixed at the stream's start, so that blocks leave no trace."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cache
from itertools import chain, starmap

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.mel import MelFrontEnd
from fewsound.audio.sounding import SILENCE_POWER
from fewsound.common.arrays import Floats
from fewsound.common.parallel import batched, ordered_map
from fewsound.encoders import Encoder
from fewsound.encoders.base import FRAME_RATE

BANDS = 48
_FLOOR_QUANTILE = 0.33
_FLOOR_EVERY = 4  # frames
_DEPTH = 6.0  # decades below the loudest band at which a floor of digital silence is put
_BAND_SLACK = 1.15

Band = tuple[float, float]


@dataclass(frozen=True)
class Chunking:
    """In frames: those that a chunk yields, the context around them, and how long an event waits for a better one.

    Chunks are handled `batch` at a time. Without a limit to its patience, the search may also look ahead.
    """

    core: int
    before: int
    after: int
    patience: int | None
    batch: int

    @property
    def live(self) -> bool:
        return self.patience is not None


FOR_FILES = Chunking(core=200, before=15, after=15, patience=None, batch=4)
FOR_LIVE = Chunking(core=10, before=80, after=10, patience=15, batch=1)


@dataclass(frozen=True)
class Frames:
    features: Floats  # (T, F) from the encoder
    excess: Floats  # (T, BANDS) log10 of each band's power over its noise floor, 0 or more

    def __len__(self) -> int:
        return len(self.excess)

    def __getitem__(self, part: slice) -> "Frames":
        return Frames(self.features[part], self.excess[part])

    @staticmethod
    def join(parts: Iterable["Frames"]) -> "Frames":
        listed = list(parts)
        return Frames(*(np.concatenate([getattr(part, item.name) for part in listed]) for item in fields(Frames)))


@cache
def _front_end(sample_rate: int) -> MelFrontEnd:
    hop = sample_rate // FRAME_RATE
    return MelFrontEnd(BANDS, 3 * hop // 2, "htk", 40, 0.49 * sample_rate, True, False, 3 * hop // 2, hop, sample_rate)


def bands_within(band: Band | None, encoder: Encoder) -> np.ndarray:
    """Which of the `BANDS` lie in a range of Hz; all, if none does."""
    front_end = _front_end(encoder.sample_rate)
    centres = front_end.filters.argmax(axis=0) * encoder.sample_rate / front_end.fft_size * encoder.slowdown
    inside = (
        np.ones(BANDS, bool)
        if band is None
        else (centres >= band[0] / _BAND_SLACK) & (centres <= band[1] * _BAND_SLACK)
    )
    return inside | ~inside.any()


def _chunks(blocks: Iterable[Audio], hop: int, chunking: Chunking) -> Iterator[tuple[Floats, int]]:
    """Each chunk with its context, and how many frames it yields."""
    held, core = np.zeros(chunking.before * hop, np.float32), chunking.core
    around = chunking.before + chunking.after
    for block in blocks:
        held = np.concatenate([held, block.samples])
        while len(held) >= (around + core) * hop:
            yield held[: (around + core) * hop], core
            held = held[core * hop :]
    while (core := min(core, -(-len(held) // hop) - chunking.before)) > 0:
        yield np.pad(held, (0, (around + core) * hop))[: (around + core) * hop], core
        held = held[core * hop :]


def _band_passed(samples: Floats, band: Band, sample_rate: int) -> Floats:
    low, high = band[0] / _BAND_SLACK, band[1] * _BAND_SLACK
    hz = np.fft.rfftfreq(len(samples), 1 / sample_rate)
    gains = np.interp(hz, [0.85 * low - 1, low, high, 1.15 * high], [0, 1, 1, 0]).astype(np.float32)
    return np.fft.irfft(np.fft.rfft(samples) * gains, len(samples))


def _above_floor(chunks: Iterable[tuple[Floats, Floats]], span: int, live: bool) -> Iterator[Frames]:
    """A band's floor is a low quantile of its level over `span` chunks.

    Live, those are the last ones. Otherwise it is the highest floor of any span that holds the chunk: a sound that
    starts and stays is then background from its start.
    """
    recent: deque[Floats] = deque(maxlen=span)
    floors: deque[Floats] = deque(maxlen=span)  # of the spans that end at the latest chunks
    waiting: deque[tuple[Floats, Floats]] = deque()

    def release() -> Frames:
        floor = np.max(list(floors)[-len(waiting) :], axis=0)
        features, levels = waiting.popleft()
        return Frames(features, (levels - floor).clip(min=0))

    for chunk in chunks:
        if len(recent) < span:
            floors.clear()  # a shorter span counts only while there is no longer one
        recent.append(chunk[1][::_FLOOR_EVERY])
        past = np.concatenate(recent)
        floor = np.partition(past, rank := int(_FLOOR_QUANTILE * len(past)), axis=0)[rank]
        floors.append(np.maximum(floor, past.max() - _DEPTH))
        waiting.append(chunk)
        if live or len(waiting) == span:
            yield release()
    while waiting:
        yield release()


def frame_stream(
    blocks: Iterable[Audio], encoder: Encoder, chunking: Chunking, band: Band | None, memory: int, *, workers: int = 1
) -> Iterator[Frames]:
    """One batch of chunks at a time. The noise floor is taken over about `memory` frames."""
    hop, front_end = encoder.sample_rate // FRAME_RATE, _front_end(encoder.sample_rate)

    def analyse(samples: Floats, core: int) -> tuple[Floats, Floats]:
        start = chunking.before * hop - hop // 4  # centres each window on its frame
        power = front_end(samples[start : start + (core + 1) * hop])[:core]
        heard = samples if band is None else _band_passed(samples, band, encoder.sample_rate * encoder.slowdown)
        return encoder.frames(heard)[chunking.before : chunking.before + core], np.log10(power + SILENCE_POWER * hop)

    batches = batched(_chunks(encoder.heard(blocks), hop, chunking), chunking.batch)
    analysed = chain.from_iterable(ordered_map(lambda batch: list(starmap(analyse, batch)), batches, workers, ahead=1))
    frames = _above_floor(analysed, max(1, round(memory / chunking.core)), chunking.live)
    return map(Frames.join, batched(frames, chunking.batch))
