"""Audio held in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, check_count

SAMPLE_RATE = 16_000
LOWEST_RATE, HIGHEST_RATE = 1_000, 2_000_000
BLOCK_SAMPLES = 1 << 18
# Float files scaled like 32-bit integers stay below this; anything above is damage.
LARGEST_SAMPLE = 2.0**33


def check_sample_rate(sample_rate: int) -> None:
    check_count("sample_rate", sample_rate, LOWEST_RATE, HIGHEST_RATE)


def to_float(samples: np.ndarray) -> Floats:
    """Float32 samples, with integer PCM scaled to ±1."""
    with np.errstate(over="ignore", invalid="ignore"):  # `silence_invalid` reports these
        floats = samples.astype(np.float32, "C", copy=False)
    if samples.dtype.kind in "iu":
        full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
        floats *= 1 / full_scale
        if samples.dtype.kind == "u":
            floats -= 1
    return floats


@dataclass(frozen=True, eq=False)
class Audio:
    """Mono float32 samples. Integer PCM is scaled to ±1."""

    samples: Floats
    sample_rate: int = SAMPLE_RATE

    def __post_init__(self) -> None:
        samples = np.asarray(self.samples)
        if samples.ndim != 1 or samples.dtype.kind not in "fiu":
            raise FewsoundError(f"Audio takes one channel: a 1-D array of numbers, not {samples.dtype} {samples.shape}")
        if samples.dtype == np.int64:
            raise FewsoundError("Audio cannot tell the scale of int64 samples; pass floats, int16 or int32")
        rate: Any = self.sample_rate
        check_sample_rate(int(rate) if isinstance(rate, float) and rate.is_integer() else rate)
        object.__setattr__(self, "sample_rate", int(rate))
        object.__setattr__(self, "samples", to_float(samples))

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    def __repr__(self) -> str:
        return f"Audio({self.seconds:.3f} s at {self.sample_rate} Hz)"


def join(blocks: Iterable[Audio]) -> Audio:
    parts = list(blocks)
    return Audio(np.concatenate([part.samples for part in parts]), parts[0].sample_rate)


def silence_invalid(samples: Floats) -> tuple[Floats, int]:
    """The samples with NaNs and absurd values zeroed, and how many there were."""
    if samples.min() > -LARGEST_SAMPLE and samples.max() < LARGEST_SAMPLE:
        return samples, 0
    valid = np.abs(samples) < LARGEST_SAMPLE
    return np.where(valid, samples, np.float32(0)), int(valid.size - valid.sum())
