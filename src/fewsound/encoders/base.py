"""What every encoder does, given how it summarises a short piece of sound."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self, TypeVar

import numpy as np

from fewsound.audio import SAMPLE_RATE, Audio, AudioLike, Source, stream_audio
from fewsound.audio.resample import resample
from fewsound.audio.sound import Sound
from fewsound.audio.sounding import sounding_pieces
from fewsound.audio.sources import bursts, check_channel, require_sources
from fewsound.common.arrays import Floats, Ints, unit
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.common.trained import Trained
from fewsound.encoders.pooling import Summary, merge

T = TypeVar("T")
R = TypeVar("R")

FRAME_STRIDE = 4  # frames of a spectrogram to a row of `Hearing.frames`
FRAME_RATE = 50
_TILE_FRAMES = 25
_MOST_AT_ONCE = 8


@dataclass(frozen=True)
class CosineScale:
    """What an encoder's cosines mean, measured on classes that it was not fitted on."""

    sharpness: float  # the factor from cosines to log odds
    within: float  # the mean cosine between clips of one class
    between: float  # and between clips of different classes
    cohesion: float = 1.0  # how much nearer than that a class's examples lie, since they often share a recording

    @classmethod
    def guessed(cls, between: float, within: float | None) -> "CosineScale":
        """From what little is known, in the proportions that the shipped encoders have."""
        between = min(between, 0.9999)
        reach = max(0.3 * (1 - between) if within is None else within - between, 0.1 * (1 - between))
        return cls(5.5 / reach, between + reach, between)

    def relative(self, cosines: Floats) -> Floats:
        """0 where clips of different classes usually lie, and 1 where those of one class do."""
        return (cosines - self.between) / (self.within - self.between)


@dataclass(frozen=True)
class Hearing:
    """What one pass over a sound gives.

    `frames` has a row of unit length for every 40 ms, centred so that unrelated sounds have a cosine near 0.
    It is None from an encoder that gives only whole vectors.
    """

    summary: Summary
    frames: Floats | None


class Encoder(ABC):
    """Turns clips of any length into vectors, to compare by cosine. Silence gives zeros.

    Attributes:
        slowdown: Audio is heard this many times slower, which brings ultrasound into the band.
        fingerprint: Changes whenever the vectors do.
        scale_is_known: If not, `scale` is a guess, to be bettered from the examples at hand.
        fitted_classes: The classes that it learned from, on which it looks better than it is.
        trained: Its trained folder, if it has one.
    """

    name: str
    kind: str | None = None
    sample_rate: int = SAMPLE_RATE
    slowdown: int = 1
    dimensions: int
    frame_dimensions: int = 0
    fingerprint: str
    scale: CosineScale
    scale_is_known = True
    fitted_classes: frozenset[str] = frozenset()
    trained: Trained | None = None

    @property
    def title(self) -> str:
        return f"{self.name} ({self.kind})" if self.kind else self.name

    @property
    def files(self) -> Mapping[str, bytes]:
        """What a model file must carry for the encoder to be opened again."""
        return self.trained.files if self.trained else {}

    def summarise(self, samples: Floats) -> Summary:
        """Statistics of up to 30 s of sound, which can be averaged with those of other pieces."""
        return self.hear(Sound.of(samples, self.sample_rate)).summary

    @abstractmethod
    def hear(self, sound: Sound) -> Hearing:
        """Of 10 ms to 30 s of sound, at any level."""

    @abstractmethod
    def finish(self, summary: Summary) -> Floats:
        """A clip's averaged statistics to its vector."""

    def variants(self, sound: Sound) -> list[Sound]:
        """Changed forms of an example, whose vectors, averaged with its own, stand better for its class."""
        return []

    def __repr__(self) -> str:
        return f"Encoder({self.name!r}, kind={self.kind!r}, dimensions={self.dimensions})"

    def slowed(self, factor: int) -> Self:
        if factor == self.slowdown:
            return self
        other = copy(self)
        other.slowdown, other.fingerprint = (
            factor,
            f"{self.fingerprint.partition(' slowed ')[0]}{f' slowed {factor}' * (factor > 1)}",
        )
        return other

    def heard(self, blocks: Iterable[Audio]) -> Iterator[Audio]:
        return (Audio(own.samples, self.sample_rate) for own in resample(blocks, self.sample_rate * self.slowdown))

    def frames(self, samples: Floats) -> Floats:
        """The path for detection: features of a few seconds at `FRAME_RATE`, which `pool_frames` turns into vectors.

        An encoder that gives only whole-clip vectors has them stand for half a second each.
        """
        count = len(samples) * FRAME_RATE // self.sample_rate
        tiles = np.array_split(samples, max(1, round(count / _TILE_FRAMES)))
        vectors = np.stack([unit(self.finish(self.summarise(tile))) for tile in tiles])
        return vectors[np.arange(count) * len(tiles) // count]

    def pool_frames(self, frames: Floats, weights: Floats, starts: Ints, ends: Ints) -> Floats:
        """One unit vector for each span of the frames, each frame counting by its weight."""
        totals = np.cumulative_sum(weights[:, None] * frames, axis=0, dtype=np.float64, include_initial=True)
        return unit(totals[ends] - totals[starts]).astype(np.float32)

    def embed_stream(self, blocks: Iterable[Audio], workers: int = 1) -> Floats:
        return self._vector(self._summary(self._pieces(blocks), workers))

    def _pieces(self, blocks: Iterable[Audio]) -> Iterator[Floats]:
        """A short clip is read to its end at once; the rest of a long one, as it is needed."""
        pieces = sounding_pieces(self.heard(blocks))
        return chain(iter(list(islice(pieces, 2))), pieces)

    def _summary(self, pieces: Iterable[Floats], workers: int) -> Summary | None:
        return merge(ordered_map(self.summarise, pieces, workers))

    def _vector(self, summary: Summary | None) -> Floats:
        return np.zeros(self.dimensions, np.float32) if summary is None else self.finish(summary)

    def embed_each(
        self,
        sources: Sequence[Source],
        channel: int | None,
        workers: int | None,
        description: str = "Embedding",
    ) -> Generator[tuple[Source, Floats | FewsoundError], None, None]:
        """Yield each source with its vector or its error, in order."""
        check_channel(channel)
        threads = worker_count(workers)
        per_source = max(1, threads // max(1, len(sources)))  # a few long files still fill every core

        # A thread takes several short clips through each stage in turn. Clip by clip, threads would spend
        # a quarter of their time passing the interpreter lock and refilling caches.
        def embed_share(share: list[Source]) -> Iterator[tuple[Source, Floats | FewsoundError]]:
            pieces = _each(lambda source: self._pieces(stream_audio(source, None, channel)), share)
            summaries = _each(lambda own: self._summary(own, per_source), pieces)
            return zip(share, _each(self._vector, summaries), strict=True)

        shares = bursts(sources, min(_MOST_AT_ONCE, 1 + len(sources) // (_MOST_AT_ONCE * (threads - 1) + 1)))
        embedded = ordered_map(embed_share, shares, threads)
        return track(chain.from_iterable(embedded), description, len(sources))

    def embed(self, audio: AudioLike, *, channel: int | None = None, workers: int | None = None) -> Floats:
        """One float32 row per file or `Audio`. A file that cannot be read raises `FewsoundError`."""
        sources = require_sources(audio)
        vectors = np.empty((len(sources), self.dimensions), np.float32)
        for row, (_, vector) in enumerate(self.embed_each(sources, channel, workers)):
            if isinstance(vector, FewsoundError):
                raise vector
            vectors[row] = vector
        return vectors


def _each(function: Callable[[T], R], items: Iterable[T | FewsoundError]) -> list[R | FewsoundError]:
    """An error takes the place of its result, and passes through later stages."""

    def attempt(item: T) -> R | FewsoundError:
        try:
            return function(item)
        except FewsoundError as error:
            return FewsoundError(str(error))  # without the traceback, which holds audio

    return [item if isinstance(item, FewsoundError) else attempt(item) for item in items]
