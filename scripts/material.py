"""What the projections are fitted on, and each part's features of it, computed once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from open_audio import Sounds

from fewsound import Audio
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.sound import Sound
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write, cache_folder
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.common.trained import digest
from fewsound.encoders.parts import Part

Change = Callable[[Floats, np.random.Generator], Floats]


@dataclass(frozen=True)
class Source:
    """Clips of at most one window, perhaps each with a seeded random change."""

    name: str
    sounds: Sounds
    change: Change | None = None

    def __len__(self) -> int:
        return len(self.sounds.clips)

    @property
    def labels(self) -> list[str]:
        return [clip.label for clip in self.sounds.clips]

    def one_in(self, step: int, first: int = 0) -> "Source":
        sounds = Sounds(self.sounds.clips[first::step], self.sounds.samples[first::step])
        return replace(self, name=f"{self.name} {first}::{step}", sounds=sounds) if step > 1 else self

    def first_part(self, parts: int) -> "Source":
        count = len(self) // parts
        return replace(self, sounds=Sounds(self.sounds.clips[:count], self.sounds.samples[:count]))

    def changed(self, change: Change) -> "Source":
        return replace(self, name=f"{self.name} {change.__name__}", change=change)

    def samples(self, row: int) -> Floats:
        """Without the silence around them."""
        samples = _trimmed(self.sounds.samples[row])
        return _trimmed(self.change(samples, np.random.default_rng(row))) if self.change else samples

    def heard(self, part: Part) -> Iterator[tuple[Floats, Floats | None]]:
        """Each clip's features and frames."""

        def hear(row: int) -> tuple[Floats, Floats | None]:
            features, frames = part.hear(Sound.of(self.samples(row)).magnitudes)
            return features.values, frames

        return track(ordered_map(hear, range(len(self)), worker_count(None)), f"{part.name}: {self.name}", len(self))

    def features(self, parts: list[Part]) -> Floats:
        return np.hstack([self._features(part) for part in parts])

    def _features(self, part: Part) -> Floats:
        return cached((part.identity, self.name, len(self)), lambda: np.stack([row for row, _ in self.heard(part)]))


def cached(key: object, compute: Callable[[], Floats]) -> Floats:
    path = cache_folder() / "fitting" / f"{digest(repr(key).encode())}.npy"
    if not path.exists():
        with atomic_write(path) as file:
            np.save(file, compute())
    return np.load(path)


def cropped(samples: Floats, rng: np.random.Generator) -> Floats:
    """From a third of a second to two, around a loud moment."""
    length = int(SAMPLE_RATE * np.exp(rng.uniform(np.log(0.3), np.log(2))))
    starts = rng.integers(0, max(1, len(samples) - length), 3)
    return max((samples[start : start + length] for start in starts), key=np.std)


def _trimmed(samples: Floats) -> Floats:
    return next(sounding_pieces([Audio(samples)]), samples)
