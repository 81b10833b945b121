"""The parts of a shipped encoder that come before its projection."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.encoders.pooling import Summary
from fewsound.encoders.spectra import Spectra


class Part(ABC):
    """Computes only what its `kinds` need."""

    def __init__(self, kinds: Sequence[str]) -> None:
        self.kinds = tuple(kinds)

    @abstractmethod
    def summarise(self, spectra: Spectra) -> Summary: ...

    @abstractmethod
    def statistics(self, summary: Summary, kind: str) -> dict[str, Floats]:
        """Named groups of features. The first two are the mean and the spread of `frames`."""

    @abstractmethod
    def frames(self, spectra: Spectra, kind: str) -> Floats:
        """(frames, features) at 50 frames a second."""

    def spread(self, variance: Floats, kind: str) -> Floats:
        """For voices the deviation itself tells more; elsewhere its logarithm does."""
        deviation = np.sqrt(np.maximum(variance, 1e-8))
        return deviation if kind == "voices" else np.log(deviation + 0.02)

    def mean_and_spread(self, moments: Floats, kind: str) -> dict[str, Floats]:
        mean, square = moments
        return {"mean": mean, "spread": self.spread(square - mean * mean, kind)}


class Backbone:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = [part for part in parts if part.kinds]

    def _parts_for(self, kind: str) -> list[Part]:
        return [part for part in self._parts if kind in part.kinds]

    def summarise(self, samples: Floats) -> Summary:
        spectra = Spectra(samples)
        return {name: own for part in self._parts for name, own in part.summarise(spectra).items()}

    def groups(self, summary: Summary, kind: str) -> list[tuple[str, Floats]]:
        return [group for part in self._parts_for(kind) for group in part.statistics(summary, kind).items()]

    def features(self, summary: Summary, kind: str) -> Floats:
        return np.concatenate([values for _, values in self.groups(summary, kind)], dtype=np.float32)

    def frames(self, samples: Floats, kind: str) -> Floats:
        return self._parts_for(kind)[0].frames(Spectra(samples), kind)

    def leading_features(self, frames: Floats, weights: Floats, kind: str) -> Floats:
        """The first of `features`, for each row of weights over the frames."""
        groups = self._parts_for(kind)[0].mean_and_spread(
            np.stack([weights @ frames, weights @ np.square(frames)]), kind
        )
        return np.concatenate(list(groups.values()), axis=-1)
