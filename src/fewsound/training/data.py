"""Which clips train, which validate and which have their labels hidden; and each step's batch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus import OTHER, Clip, EpisodeSampler
from fewsound.corpus.splits import shuffled
from fewsound.training.features import Features
from fewsound.training.settings import Settings

_PAPER_SIZES = {"conv-attention": (20, 15)}
_OTHER_SIZES = (10, 5)
_GRAPH_SIZES = (5, 1)


def split_classes(clips: Sequence[Clip], settings: Settings, fold: int = 0) -> tuple[list[Clip], list[Clip]]:
    """Training clips, and validation clips of other classes. The test split is never touched."""
    clips = [clip for clip in clips if clip.split != "test" and clip.label != OTHER]
    training = [clip for clip in clips if clip.split != "validation"]
    unseen = {clip.label for clip in clips} - {clip.label for clip in training}
    if len(unseen) >= 2 and settings.folds == 1 and training:
        return training, [clip for clip in clips if clip.label in unseen]
    labels = shuffled((clip.label for clip in clips), settings.seed)
    if len(labels) < max(4, 2 * settings.folds):
        raise FewsoundError(
            f"training needs at least {max(4, 2 * settings.folds)} classes outside the test split, so that two "
            f"can be held out for validation, and there are {len(labels)}; `enroll` needs no training"
        )
    held_out = set(labels[fold :: settings.folds] if settings.folds > 1 else labels[: max(2, round(len(labels) / 4.5))])
    return [c for c in clips if c.label not in held_out], [c for c in clips if c.label in held_out]


def without_small_classes(features: Features, fewest: int) -> Features:
    sizes = Counter(clip.label for clip in features.clips)
    small = sorted(label for label, size in sizes.items() if size < fewest)
    if len(sizes) - len(small) < 2:
        raise FewsoundError(
            f"classes need {fewest} clips or segments each, which {', '.join(small[:5]) or 'all but one'} lack; "
            "add clips, or lower --shot or --segment"
        )
    if small:
        warn(f"left out {len(small)} class(es) with fewer than {fewest} clips or segments: {', '.join(small[:5])}")
    return features.subset([index for index, clip in enumerate(features.clips) if sizes[clip.label] >= fewest])


def hide_labels(features: Features, fraction: float, seed: int) -> tuple[Features, Features]:
    """The labelled share of each class, and the rest."""
    order = np.random.default_rng(seed).permutation(len(features.clips))
    sizes, seen = Counter(clip.label for clip in features.clips), Counter[str]()
    labelled = np.zeros(len(order), bool)
    for index in order:
        label = features.clips[index].label
        seen[label] += 1
        labelled[index] = seen[label] <= max(2, round(fraction * sizes[label]))
    return features.subset(np.flatnonzero(labelled)), features.subset(np.flatnonzero(~labelled))


def sized_for(settings: Settings, labelled: Features) -> Settings:
    """With the way, shot and queries that were left open set to the papers', or to what the corpus allows."""
    sizes = sorted(Counter(clip.label for clip in labelled.clips).values())
    shot, queries = _GRAPH_SIZES if settings.method == "gnn" else _PAPER_SIZES.get(settings.network or "", _OTHER_SIZES)
    small = sizes[len(sizes) // 20]  # one tiny class should not shrink every episode
    shot = settings.shot or max(1, min(shot, small * shot // (shot + queries)))
    queries = settings.queries or max(1, min(queries, small - shot))
    return replace(settings, way=settings.way or min(5, sum(size > shot for size in sizes)), shot=shot, queries=queries)


class Pool:
    """Unlabelled inputs. In the weak setting their classes choose which are drawn, and serve for nothing else."""

    def __init__(self, parts: Sequence[Features], weak: bool) -> None:
        self._items = [(part.inputs, rows) for part in parts for rows in part.rows]
        self._by_class: dict[str, list[int]] = {}
        for index, clip in enumerate(clip for part in parts for clip in part.clips if weak):
            self._by_class.setdefault(clip.label, []).append(index)
        if not self._items:
            raise FewsoundError("no unlabelled clips are left; lower --labeled-fraction, or pass --semi off")

    def draw(self, classes: Sequence[str], per_class: int, rng: np.random.Generator) -> list[Floats]:
        def some(count: int, among: Sequence[int]) -> list[int]:
            return [among[place] for place in rng.choice(len(among), min(count, len(among)), replace=False)]

        if self._by_class:
            chosen = [index for label in classes for index in some(per_class, self._by_class.get(label, []))]
        else:
            chosen = some(per_class * len(classes), range(len(self._items)))
        drawn = [self._items[chosen[place]] for place in rng.permutation(len(chosen))]
        return [inputs[rng.choice(rows)] for inputs, rows in drawn]


@dataclass(frozen=True)
class Batch:
    """For each of E episodes, the inputs of its supports, then its queries, then any unlabelled clips."""

    inputs: np.ndarray  # (E, clips, ...)
    labels: Ints  # (E, supports)
    truth: Ints  # (E, queries)


class Batches:
    """Each step's batch follows from the seed and the step alone, which is what lets a run resume exactly."""

    def __init__(self, labelled: Features, pool: Pool | None, settings: Settings) -> None:
        assert settings.way and settings.shot and settings.queries
        self.features, self._pool, self._settings = labelled, pool, settings
        sizes = settings.way, settings.shot, settings.queries
        self._folds = [
            (own, EpisodeSampler(own.clips, *sizes, ignore_groups=settings.ignore_groups, training=True))
            for own in labelled.by_fold()
        ]

    def __call__(self, step: int) -> Batch:
        settings, rng = self._settings, np.random.default_rng([self._settings.seed, step])
        features, sampler = self._folds[rng.integers(len(self._folds)) if len(self._folds) > 1 else 0]
        episodes = sampler.sample(settings.batch or 1, rng)
        count, way, shot = episodes.supports.shape
        supports = episodes.supports.reshape(count, -1)
        labels: Ints = np.tile(np.arange(way).repeat(shot), (count, 1))
        if settings.method == "gnn":
            if settings.form == "relative":
                supports, labels = _as_users_bring(episodes.supports, rng)
            truth = rng.integers(labels.max() + 1, size=(count, 1))
            queries = np.take_along_axis(episodes.queries[:, :, 0], truth, 1)
            supports, labels = _mislabelled(supports, labels, settings.mislabeled or 0, rng)
        else:
            queries, truth = episodes.queries[episodes.real_queries][None], episodes.real_queries.nonzero()[1][None]
        chosen = np.hstack([supports, queries])
        copies = rng.integers(features.rows.shape[1], size=chosen.shape)
        inputs = features.inputs[features.rows[chosen, copies]]
        if self._pool and step > settings.warmup:
            classes = [sampler.labels[number] for number in episodes.classes[0]]
            if extra := self._pool.draw(classes, settings.unlabeled_per_class, rng):
                inputs = np.concatenate([inputs, np.stack(extra)[None]], axis=1)
        return Batch(inputs, labels, truth)


def _as_users_bring(supports: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Supports (E, way, shot) thinned out, at times, to fewer classes, fewer shots or unequal sizes; and labels."""
    way = min(supports.shape[1], rng.choice([2, 3, 4, 5], p=[0.08, 0.06, 0.06, 0.8]))
    shot = supports.shape[2] if rng.random() < 0.6 else rng.integers(1, supports.shape[2] + 1)
    supports = supports[:, :way, :shot]
    keys = rng.random(supports.shape) * rng.random((len(supports), way, 1))
    keys[:, :, 0] = -1  # every class keeps one
    count = way * shot if rng.random() < 0.7 else rng.integers(way, way * shot + 1)
    kept = np.sort(keys.reshape(len(keys), -1).argsort(axis=1)[:, :count], axis=1)
    return np.take_along_axis(supports.reshape(len(keys), -1), kept, 1), kept // shot


def _mislabelled(supports: Ints, labels: Ints, most: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """A random share of each episode's supports is given to another class, or replaced by another episode's."""
    shares = most * rng.uniform(-0.6, 1.2, (len(labels), 1)).clip(0, 1)  # a third of the episodes stay clean
    wrong = (rng.random(labels.shape) < shares) & (np.diff(labels, prepend=-1) == 0)
    foreign, way = rng.random(labels.shape) < 0.3, labels.max() + 1
    strangers = rng.permuted(np.roll(supports, 1, axis=0), axis=1)
    moved = (labels + rng.integers(1, way, labels.shape)) % way
    return np.where(wrong & foreign, strangers, supports), np.where(wrong & ~foreign, moved, labels)
