"""The classes that share a tuning, with the examples that a sound heard that way is compared with."""

from collections.abc import Collection, Sequence
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from fewsound.audio import synthetic
from fewsound.common.arrays import Floats, Ints, namespace, unit
from fewsound.encoders import Encoder
from fewsound.encoders.cache import VectorCache
from fewsound.heads import Head, Supports
from fewsound.heads.fitting import scale_for
from fewsound.scoring.describer import Describer
from fewsound.scoring.evidence import Comparison, Outsiders
from fewsound.scoring.references import DistanceTable, References
from fewsound.scoring.scale import Tuning
from fewsound.scoring.unlabelled import Adaptation, adapt
from fewsound.scoring.views import Views, distances


@lru_cache(maxsize=32)
def noise_vectors(encoder: Encoder, band: tuple[float, float] | None = None) -> Floats:
    """Of plain hiss and hum. Kept in the cache, since they take longer to make than one file does to label."""
    cache, describer = VectorCache(), Describer(encoder, [Tuning(1, band)])
    entry = cache.entry(Path(synthetic.__file__), describer.fingerprint)
    if entry and (stored := cache.get(entry)):
        return stored["vectors"]
    rows = np.stack([describer.embed_stream([noise]) for noise in synthetic.stock_noises()])
    vectors = describer.views(rows)[0].direction
    if entry:
        cache.put(entry, {"vectors": vectors})
    return vectors


class Space:
    """It never changes, so threads may share it.

    Args:
        views: Of the examples. Those of classes with another tuning are guests: they can only take a sound away.
        members: Each one's place among the model's examples.
        labels: Each one's class in the whole model, or −1 for `_other`.
        home: The classes that are heard this way.
        pool: Vectors of unlabelled audio.
        doubt: The probability that another kind is meant.
    """

    def __init__(
        self,
        encoder: Encoder,
        head: Head,
        tuning: Tuning,
        views: Views,
        members: Ints,
        labels: Ints,
        home: Sequence[int],
        pool: Floats | None = None,
        doubt: float = 0.0,
    ) -> None:
        self.encoder, self.head, self.tuning, self.home = encoder, head, tuning, np.array(home)
        enrolled = np.flatnonzero((labels >= 0) & views.sounding)
        rows = enrolled[np.argsort(labels[enrolled], kind="stable")]
        self.members = members[rows]  # which example each support is
        self.classes, numbers = np.unique(labels[rows], return_inverse=True)
        self.home_columns = np.searchsorted(self.classes, self.home)
        self.examples, self.others = views[rows], unit(views.vector[(labels < 0) & views.sounding])
        scale = scale_for(encoder, self.examples.vector, numbers.tolist())
        self.references = References(
            Supports.of(self.examples.vector, numbers, scale),
            DistanceTable(self.examples, self.examples, reused=False),
            np.arange(len(rows))[None],
            self.examples.traits[None],
            encoder.kind,
            doubt,
        )
        self._pool = pool

    @cached_property
    def adaptation(self) -> Adaptation | None:
        return None if self._pool is None or not len(self._pool) else adapt(self.references.supports, self._pool)

    @cached_property
    def _measured(self) -> Views:
        return self.examples[self.references.columns[0]]

    def at_home_to(self, numbers: Collection[int]) -> "Space":
        narrowed, kept = copy(self), np.isin(self.home, [*numbers])
        narrowed.home, narrowed.home_columns = self.home[kept], self.home_columns[kept]
        return narrowed

    def compare(self, queries: Views) -> Comparison:
        xp, task = namespace(queries.rows), self.references.supports.task(queries.vector)

        def to_nearest(vectors: Floats) -> Floats:
            return xp.max(queries.direction @ vectors.T, axis=1)[None, :]

        noise = to_nearest(noise_vectors(self.encoder, self.tuning.band))
        other = to_nearest(self.others) if len(self.others) else None
        return Comparison(
            self.references,
            self.head,
            task,
            self.adaptation.task(queries.vector) if self.adaptation else task,
            self.references.nearness(distances(queries, self._measured)[:, None, ...]),
            queries.traits[None, ...],
            Outsiders(noise, other, len(self.others)),
        )
