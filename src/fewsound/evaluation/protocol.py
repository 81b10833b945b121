"""How episodes are drawn for an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewsound.common.arrays import Ints
from fewsound.common.errors import FewsoundError, check_count
from fewsound.corpus import Clip, Episodes, EpisodeSampler

MOST_EPISODES = 100_000
_MOST_SCORES = 500_000_000


@dataclass(frozen=True)
class Protocol:
    way: int = 5
    shot: int = 5
    queries: int = 15
    episodes: int = 1000
    seed: int = 0
    ignore_groups: bool = False
    unknown: int = 0
    mislabeled: float = 0.0

    def __post_init__(self) -> None:
        check_count("unknown", self.unknown, 0, 10_000)
        check_count("way", self.way, 1 if self.unknown else 2, 10_000)
        check_count("shot", self.shot, 1, 10_000)
        check_count("queries", self.queries, 1, 10_000)
        check_count("episodes", self.episodes, 1, MOST_EPISODES)
        check_count("seed", self.seed, 0, 2**63 - 1)
        if not 0 <= self.mislabeled < 1 or (self.mislabeled and (self.way < 2 or not self._wrong_shots)):
            raise FewsoundError(f"mislabeled must be below 1, and come to at least one of the {self.shot} shot(s)")
        if max(self.episodes, self.shot) * self.way * (self.way + self.unknown) * self.queries > _MOST_SCORES:
            raise FewsoundError(f"these episodes need over {_MOST_SCORES:,} scores; lower --episodes or --queries")

    @property
    def _wrong_shots(self) -> int:
        return round(self.mislabeled * self.shot)

    def sampler(self, clips: Sequence[Clip]) -> EpisodeSampler:
        return EpisodeSampler(clips, self.way + self.unknown, self.shot, self.queries, ignore_groups=self.ignore_groups)

    def draw(self, sampler: EpisodeSampler) -> Episodes:
        """The first `way` classes of an episode have supports. Those after them are the unknown ones."""
        rng = np.random.default_rng(self.seed)
        episodes = sampler.sample(self.episodes, rng)
        supports = episodes.supports[:, : self.way].copy()
        for shot in range(self._wrong_shots):
            supports[:, :, shot] = np.take_along_axis(supports[:, :, shot], self._derangements(rng), 1)
        return replace(episodes, supports=supports)

    def _derangements(self, rng: np.random.Generator) -> Ints:
        """For each episode, the classes in a random ring: each takes an example from the next."""
        ring = rng.random((self.episodes, self.way)).argsort(axis=1)
        return np.take_along_axis(np.roll(ring, -1, axis=1), ring.argsort(axis=1), 1)
