"""Seeded N-way K-shot episodes that keep a group out of a class's supports or out of its queries."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Bools, Ints
from fewsound.common.errors import FewsoundError, check_count
from fewsound.corpus.clip import OTHER, Clip

_MOST_PER_EPISODE = 10_000
_KEYS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Episodes:
    """Indices into the sampler's clips. Where a class has too few queries, the rest are −1."""

    classes: Ints  # (episodes, way), into `EpisodeSampler.labels`
    supports: Ints  # (episodes, way, shot)
    queries: Ints  # (episodes, way, queries)

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, part: slice) -> "Episodes":
        return Episodes(self.classes[part], self.supports[part], self.queries[part])

    @property
    def real_queries(self) -> Bools:
        return self.queries >= 0


class EpisodeSampler:
    """In each episode a class's groups are split at random in two: one half gives supports, one queries.

    A clip without a group is in a group with the other clips of its file. With `training`, a class whose
    groups cannot be kept apart falls back to separate files, and then to separate clips.
    """

    def __init__(
        self,
        clips: Sequence[Clip],
        way: int,
        shot: int,
        queries: int = 15,
        *,
        ignore_groups: bool = False,
        training: bool = False,
    ) -> None:
        check_count("way", way, 1, _MOST_PER_EPISODE)
        check_count("shot", shot, 1, _MOST_PER_EPISODE)
        check_count("queries", queries, 1, _MOST_PER_EPISODE)
        self.way, self.shot, self.queries = way, shot, queries
        members: dict[str, list[int]] = {}
        for index, clip in enumerate(clips):
            if clip.label != OTHER:
                members.setdefault(clip.label, []).append(index)
        self.labels = sorted(members)
        if way > len(self.labels):
            raise FewsoundError(
                f"{way}-way episodes need {way} classes, and there are {len(self.labels)}; "
                f"use --way {len(self.labels)}, or add classes"
            )
        self._members = [np.array(members[label]) for label in self.labels]
        self._groups = [
            self._group([clips[index] for index in members[label]], ignore_groups, training) for label in self.labels
        ]

    def _group(self, clips: list[Clip], ignore_groups: bool, training: bool) -> Ints:
        label = clips[0].label
        if len(clips) <= self.shot:
            fewer = f"use --shot {len(clips) - 1}, " if len(clips) > 1 else ""
            raise FewsoundError(
                f"class {label!r} has {len(clips)} clip(s), and {self.shot}-shot episodes need {self.shot + 1}; "
                f"{fewer}add clips, or cut long ones with --segment"
            )
        if ignore_groups:
            return np.arange(len(clips))
        groups = _number([clip.group or clip.source for clip in clips])
        fallbacks = [_number([clip.source for clip in clips]), np.arange(len(clips))] if training else []
        for candidate in [groups, *fallbacks]:
            if len(clips) - np.bincount(candidate).min() >= self.shot:
                return candidate
        raise FewsoundError(
            f"class {label!r} has its {len(clips)} clips in {groups.max() + 1} group(s) or file(s), so "
            f"{self.shot} support(s) leave no other group to query; add another group, lower --shot, "
            "or pass --ignore-groups (which flatters the score)"
        )

    def sample(self, count: int, rng: np.random.Generator) -> Episodes:
        classes = np.stack([rng.permutation(len(self.labels))[: self.way] for _ in range(count)])
        supports = np.empty((count * self.way, self.shot), np.int64)
        queries = np.full((count * self.way, self.queries), -1, np.int64)
        order = np.argsort(classes.ravel(), kind="stable")
        used, firsts = np.unique(classes.ravel()[order], return_index=True)
        for number, slots in zip(used, np.split(order, firsts[1:]), strict=True):
            step = max(1, _KEYS_AT_ONCE // len(self._members[number]))
            for start in range(0, len(slots), step):
                part = slots[start : start + step]
                supports[part], drawn = self._draw(number, len(part), rng)
                queries[part, : drawn.shape[1]] = drawn
        shape = (count, self.way, -1)
        return Episodes(classes, supports.reshape(shape), queries.reshape(shape))

    def _draw(self, number: int, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        members, groups = self._members[number], self._groups[number]
        sizes = np.bincount(groups)
        keys = rng.random((count, len(sizes)))
        # The last group always gives queries; where the others cannot fill the supports, the smallest does.
        keys[len(members) - sizes[keys.argmax(axis=1)] < self.shot, sizes.argmin()] = 1
        order = keys.argsort(axis=1)
        needed = (sizes[order].cumsum(axis=1) < self.shot).sum(axis=1) + 1
        # With nothing to keep apart, every clip that is not a support may be a query.
        half = len(sizes) // 2 if len(sizes) < len(members) else 1
        is_support = order.argsort(axis=1)[:, groups] < np.maximum(needed, half)[:, None]
        shuffled = (rng.random((count, len(members))) - is_support).argsort(axis=1)
        last = shuffled[:, ::-1][:, : self.queries]
        queries = np.where(np.take_along_axis(is_support, last, axis=1), -1, members[last])
        return members[shuffled[:, : self.shot]], queries


def _number(keys: Sequence[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
