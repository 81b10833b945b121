"""What every encoder does, given how it summarises a short piece of sound."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fewsound.audio import SAMPLE_RATE, Audio, AudioLike, Source, stream_audio
from fewsound.audio.resample import resample
from fewsound.audio.sounding import sounding_pieces
from fewsound.audio.sources import check_channel, require_sources
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.encoders.pooling import Summary, merge


class Encoder(ABC):
    """Turns clips of any length into vectors of length 1, to compare by cosine. Silence gives zeros.

    Attributes:
        fingerprint: Changes whenever the vectors do.
        sharpness: The factor from cosines to log odds.
    """

    name: str
    kind: str | None = None
    sample_rate: int = SAMPLE_RATE
    dimensions: int
    fingerprint: str
    sharpness: float

    @abstractmethod
    def summarise(self, samples: Floats) -> Summary:
        """Statistics of up to 30 s of sound, which can be averaged with those of other pieces."""

    @abstractmethod
    def finish(self, summary: Summary) -> Floats:
        """A clip's averaged statistics to its vector."""

    def __repr__(self) -> str:
        return f"Encoder({self.name!r}, kind={self.kind!r}, dimensions={self.dimensions})"

    def embed_stream(self, blocks: Iterable[Audio], workers: int = 1) -> Floats:
        pieces = sounding_pieces(resample(blocks, self.sample_rate))
        summary = merge(ordered_map(self.summarise, pieces, workers))
        return np.zeros(self.dimensions, np.float32) if summary is None else self.finish(summary)

    def embed_each(
        self,
        sources: Sequence[Source],
        channel: int | None,
        workers: int | None,
        description: str = "Embedding",
    ) -> Iterator[tuple[Source, Floats | FewsoundError]]:
        """Yield each source with its vector or its error, in order."""
        check_channel(channel)
        threads = worker_count(workers)
        per_source = max(1, threads // max(1, len(sources)))  # a few long files still fill every core

        def embed_one(source: Source) -> tuple[Source, Floats | FewsoundError]:
            try:
                return source, self.embed_stream(stream_audio(source, None, channel), per_source)
            except FewsoundError as error:
                return source, FewsoundError(str(error))  # without the traceback, which holds audio

        return track(ordered_map(embed_one, sources, threads), description, len(sources))

    def embed(self, audio: AudioLike, *, channel: int | None = None, workers: int | None = None) -> Floats:
        """One float32 row per file or `Audio`. A file that cannot be read raises `FewsoundError`."""
        sources = require_sources(audio)
        vectors = np.empty((len(sources), self.dimensions), np.float32)
        for row, (_, vector) in enumerate(self.embed_each(sources, channel, workers)):
            if isinstance(vector, FewsoundError):
                raise vector
            vectors[row] = vector
        return vectors
