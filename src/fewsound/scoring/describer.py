"""Whole clips to their views, in each of the tunings that a model's classes need."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.sound import Sound
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import Floats
from fewsound.common.parallel import batched, ordered_map
from fewsound.encoders import Encoder
from fewsound.encoders.embedder import Embedder
from fewsound.encoders.pooling import Average
from fewsound.scoring.scale import Tuning
from fewsound.scoring.views import Views, describe, row_size

# Raise this with any change to the code that moves a view or what is learnt, so that models and caches are rebuilt.
VERSION = 1
_BLOCKS_AT_ONCE = 16  # that are held while several tunings hear them
SHORTEST_SECONDS = 0.005  # as heard; anything briefer is a stub of a file, and no sound

_Piece = tuple[int, Floats]  # a tuning's number, and samples


class Describer(Embedder[_Piece, dict[int, Average]]):
    """A clip's row holds its `Views` in one tuning after another. Examples are `augmented`; queries are not."""

    def __init__(self, encoder: Encoder, tunings: Sequence[Tuning] = (Tuning(),), augmented: bool = False) -> None:
        self.encoder, self.tunings, self._augmented = encoder, tuple(tunings), augmented
        self.dimensions = len(tunings) * row_size(encoder)
        self.fingerprint = repr((encoder.fingerprint, VERSION, self.tunings, augmented))

    def views(self, rows: Floats) -> list[Views]:
        return [Views(part, self.encoder.dimensions) for part in np.split(rows, len(self.tunings), axis=1)]

    def pieces(self, blocks: Iterable[Audio]) -> Iterator[_Piece]:
        for batch in [blocks] if len(self.tunings) == 1 else batched(blocks, _BLOCKS_AT_ONCE):
            for number, tuning in enumerate(self.tunings):
                heard = tuning.heard(batch, self.encoder.sample_rate)
                first = list(islice(heard, 2))
                if sum(block.seconds for block in first) >= SHORTEST_SECONDS:
                    yield from ((number, samples) for samples in sounding_pieces(chain(first, heard)))

    def merged(self, pieces: Iterable[_Piece], workers: int) -> dict[int, Average]:
        def described(piece: _Piece) -> tuple[int, Average]:
            number, samples = piece
            sound = Sound.of(samples, self.encoder.sample_rate).within(self.tunings[number].band)
            return number, describe(sound, self.encoder, self._augmented)

        totals: dict[int, Average] = {}
        for number, row in ordered_map(described, pieces, workers):
            totals[number] = totals[number] + row if number in totals else row
        return totals

    def row(self, merged: dict[int, Average]) -> Floats:
        rows = np.zeros((len(self.tunings), row_size(self.encoder)), np.float32)
        for number, total in merged.items():
            rows[number] = total.values
        return rows.ravel()
