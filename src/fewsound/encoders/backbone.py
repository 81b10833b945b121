"""The part of a shipped encoder that comes before its projection."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from fewsound.common.arrays import Floats
from fewsound.encoders.pooling import Summary


class Backbone(ABC):
    """Computes only what its `kinds` need."""

    def __init__(self, name: str, kinds: Sequence[str]) -> None:
        self.name, self.kinds = name, tuple(kinds)

    @abstractmethod
    def summarise(self, samples: Floats) -> Summary: ...

    @abstractmethod
    def statistics(self, summary: Summary, kind: str) -> dict[str, Floats]:
        """Named groups of features, which the projection joins in this order."""
