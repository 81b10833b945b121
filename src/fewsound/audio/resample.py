"""Changing the sample rate of a stream."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from fewsound.audio.samples import Audio

if TYPE_CHECKING:
    import av  # slow to load, and a WAV at the encoder's rate never needs it


def mono_frame(samples: np.ndarray, sample_rate: int) -> "av.AudioFrame":
    import av

    frame = av.AudioFrame("s16" if samples.dtype == np.int16 else "flt", "mono", len(samples))
    frame.planes[0].update(np.ascontiguousarray(samples))  # type: ignore[arg-type]
    frame.sample_rate = sample_rate
    return frame


def resample(blocks: Iterable[Audio], sample_rate: int | None) -> Iterator[Audio]:
    """Bring blocks to one rate: `sample_rate`, or that of the first block if it is None."""
    for source_rate, run in groupby(blocks, key=lambda block: block.sample_rate):
        sample_rate = sample_rate or source_rate
        if source_rate == sample_rate:
            yield from run
        else:
            for samples in _convert(run, source_rate, sample_rate):
                yield Audio(samples, sample_rate)


def _convert(run: Iterable[Audio], source_rate: int, sample_rate: int) -> Iterator[np.ndarray]:
    import av

    resampler = av.AudioResampler("flt", "mono", sample_rate, threads=1)
    taken = given = 0
    for block in run:
        taken += len(block.samples)
        for frame in resampler.resample(mono_frame(block.samples, source_rate)):
            given += frame.samples
            yield frame.to_ndarray()[0]
    # Silence pushes the rest out: a flush alone returns nothing for input shorter than the filter.
    owed = max(1, round(taken * sample_rate / source_rate)) - given
    padding = np.zeros(128 * (1 + source_rate // sample_rate), np.float32)
    for frame in resampler.resample(mono_frame(padding, source_rate)):
        if owed > 0:
            yield frame.to_ndarray()[0, :owed]
            owed -= frame.samples
