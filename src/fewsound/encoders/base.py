"""What every encoder does, given how it summarises a short piece of sound."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fewsound.audio import SAMPLE_RATE, Audio
from fewsound.audio.resample import resample
from fewsound.audio.sound import Sound
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import Floats
from fewsound.common.parallel import ordered_map
from fewsound.common.trained import Trained
from fewsound.encoders.embedder import Embedder
from fewsound.encoders.pooling import Summary, merge

FRAME_STRIDE = 4  # frames of a spectrogram to a row of `Hearing.frames`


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


class Encoder(Embedder[Floats, Summary | None]):
    """Turns clips of any length into vectors, to compare by cosine. Silence gives zeros.

    Attributes:
        scale_is_known: If not, `scale` is a guess, to be bettered from the examples at hand.
        fitted_classes: The classes that it learned from, on which it looks better than it is.
        trained: Its trained folder, if it has one.
    """

    name: str
    kind: str | None = None
    sample_rate: int = SAMPLE_RATE
    frame_dimensions: int = 0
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

    def pieces(self, blocks: Iterable[Audio]) -> Iterator[Floats]:
        return sounding_pieces(resample(blocks, self.sample_rate))

    def merged(self, pieces: Iterable[Floats], workers: int) -> Summary | None:
        return merge(ordered_map(self.summarise, pieces, workers))

    def row(self, merged: Summary | None) -> Floats:
        return np.zeros(self.dimensions, np.float32) if merged is None else self.finish(merged)
