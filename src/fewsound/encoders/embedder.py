"""Taking many clips of any length to rows of numbers, on every core."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Generic, TypeVar

import numpy as np

from fewsound.audio import Audio, AudioLike, Source, stream_audio
from fewsound.audio.sources import bursts, check_channel, require_sources
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track

T = TypeVar("T")
R = TypeVar("R")
Piece = TypeVar("Piece")
Merged = TypeVar("Merged")

_MOST_AT_ONCE = 8


class Embedder(ABC, Generic[Piece, Merged]):
    """A clip is cut into pieces, what they give is merged, and that becomes its row. Silence gives zeros.

    Attributes:
        fingerprint: Changes whenever the rows do.
    """

    dimensions: int
    fingerprint: str

    @abstractmethod
    def pieces(self, blocks: Iterable[Audio]) -> Iterator[Piece]: ...

    @abstractmethod
    def merged(self, pieces: Iterable[Piece], workers: int) -> Merged: ...

    @abstractmethod
    def row(self, merged: Merged) -> Floats: ...

    def embed_stream(self, blocks: Iterable[Audio], workers: int = 1) -> Floats:
        return self.row(self.merged(self.pieces(blocks), workers))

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

        def begin_reading(source: Source) -> Iterator[Piece]:
            """A short clip is read to its end at once; the rest of a long one, as it is needed."""
            pieces = self.pieces(stream_audio(source, None, channel))
            return chain(iter(list(islice(pieces, 2))), pieces)

        # A thread takes several short clips through each stage in turn. Clip by clip, threads would spend
        # a quarter of their time passing the interpreter lock and refilling caches.
        def embed_share(share: list[Source]) -> Iterator[tuple[Source, Floats | FewsoundError]]:
            pieces = _each(begin_reading, share)
            merged = _each(lambda of_clip: self.merged(of_clip, per_source), pieces)
            return zip(share, _each(self.row, merged), strict=True)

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
