"""How one class is heard: its speed, its band and its durations."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real

from fewsound.audio import Audio
from fewsound.audio.resample import resample
from fewsound.audio.samples import join
from fewsound.audio.sound import Band
from fewsound.audio.spans import SpanReader
from fewsound.common.errors import FewsoundError

LEAST_SLOWDOWN, MOST_SLOWDOWN = 1 / 16, 32


@dataclass(frozen=True)
class Mark:
    """An example. Times are seconds in `source`, of which `audio` gives `seconds` from `offset` on.

    Without an `end` it is a whole clip.
    """

    source: str
    offset: float
    seconds: float
    start: float | None
    end: float | None
    band: Band | None
    audio: Callable[[], Iterable[Audio]]

    def excerpt(self, around: float, longest: float) -> tuple[Audio, float, float]:
        """The example's beginning with the audio `around` it, and the seconds in that at which it starts and ends."""
        start = (self.start or 0) - self.offset
        end = min((self.end or math.inf) - self.offset, self.seconds, start + longest)
        first, last = max(0, start - around), min(end + around * (self.end is not None), self.seconds)
        return join(SpanReader(self.audio(), self.source).read(first, last)), start - first, end - first


@dataclass(frozen=True)
class Tuning:
    """What classes must have in common to share the encoder's work. `band` is in Hz as heard, at that speed."""

    slowdown: float = 1
    band: Band | None = None

    def rate(self, sample_rate: int) -> int:
        """At which audio is taken, to be heard as if at `sample_rate`."""
        return round(sample_rate * self.slowdown)

    def heard(self, blocks: Iterable[Audio], sample_rate: int) -> Iterator[Audio]:
        """Audio whose rate is too low to reach the band is left out, since it cannot hold the sound."""
        lowest_hz = self.band[0] * self.slowdown if self.band else 0
        reaching = (block for block in blocks if block.sample_rate / 2 > lowest_hz)
        return (Audio(block.samples, sample_rate) for block in resample(reaching, self.rate(sample_rate)))


@dataclass(frozen=True)
class Scale:
    """
    Attributes:
        slowdown: Audio is heard this many times slower; under 1, faster.
        band: The Hz in which the sound lies, or None if all that the encoder hears is used.
        durations: The shortest, the usual and the longest seconds of an event.
    """

    slowdown: float
    band: Band | None
    durations: tuple[float, float, float]

    def __str__(self) -> str:
        speed = f"{self.slowdown:g} × slower" if self.slowdown > 1 else f"{1 / self.slowdown:g} × faster"
        parts = [
            speed if self.slowdown != 1 else "natural speed",
            f"{_hertz(self.band[0])} to {_hertz(self.band[1])}" if self.band else "whole band",
            f"{_seconds(self.durations[0])} to {_seconds(self.durations[2])}",
        ]
        return ", ".join(parts)


def _hertz(hz: float) -> str:
    return f"{hz / 1000:.3g} kHz" if hz >= 1000 else f"{hz:.0f} Hz"


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.2g} ms"


def check_slowdown(slowdown: float | None) -> None:
    if slowdown is not None and not (isinstance(slowdown, Real) and LEAST_SLOWDOWN <= slowdown <= MOST_SLOWDOWN):
        raise FewsoundError(f"slowdown must be from {LEAST_SLOWDOWN} to {MOST_SLOWDOWN}, not {slowdown!r}")


def tuning_of(slowdown: float, band: Band | None, sample_rate: int) -> Tuning:
    """The band is widened to whole octaves, so that many classes need few passes of the encoder."""
    if band is None:
        return Tuning(slowdown)
    low = 125 * 2.0 ** math.floor(math.log2(max(band[0] / slowdown, 1) / 125))
    high = 125 * 2.0 ** math.ceil(math.log2(max(band[1] / slowdown, 125) / 125))
    low, high = min(low, sample_rate / 4) * (low >= 125), min(high, sample_rate / 2)
    return Tuning(slowdown, None if (low, high) == (0, sample_rate / 2) else (low, high))
