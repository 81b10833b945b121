"""Many enrolments from one set of segments: the episodes of an evaluation, or examples that are left out in turn."""

from functools import cached_property

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.encoders.base import CosineScale
from fewsound.heads import Bank, Head
from fewsound.scoring.evidence import Comparison, Outsiders
from fewsound.scoring.references import DistanceTable, References
from fewsound.scoring.views import Views


class ViewBank:
    """Row n of `queries` and of `examples` is the same segment, as it is asked about and as it is enrolled."""

    def __init__(self, queries: Views, examples: Views, scale: CosineScale, kind: str | None, noises: Floats) -> None:
        self.queries, self.examples, self._kind, self._noises = queries, examples, kind, noises
        self._among = DistanceTable(examples, examples, reused=True)
        self._across = self._among if queries is examples else DistanceTable(queries, examples, reused=True)
        self._first_query = 0 if queries is examples else len(examples)
        both = examples.vector if queries is examples else np.concatenate([examples.vector, queries.vector])
        self.vectors = Bank(np.ascontiguousarray(both), scale)

    @cached_property
    def _to_noise(self) -> Floats:
        return (self.queries.direction @ self._noises.T).max(axis=1)

    def compare(
        self,
        head: Head,
        examples: Ints,
        labels: Ints,
        queries: Ints,
        others: Ints | None = None,
        doubt: Floats | float = 0.0,
    ) -> Comparison:
        """From indices: examples (E, S) with their ascending labels (S,), queries (E, Q) and `_other` ones (E, O)."""
        task = self.vectors.task(examples, labels, queries + self._first_query)
        references = References(task.supports, self._among, examples, self.examples.traits[examples], self._kind, doubt)
        outsiders = Outsiders(self._to_noise[queries])
        if others is not None:
            nearest = self.vectors.similarity(queries + self._first_query, others).max(axis=-1)
            outsiders = Outsiders(outsiders.noise, nearest, others.shape[1])
        nearness = references.nearness(self._across(queries, references.columns))
        return Comparison(references, head, task, task, nearness, self.queries.traits[queries], outsiders)
