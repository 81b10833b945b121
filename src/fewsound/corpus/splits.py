"""Seeded splits of classes into train, validation and test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewsound.corpus.clip import Clip

_TEST_EVENTS = 10


def shuffled(labels: Iterable[str], seed: int) -> list[str]:
    ordered = sorted(set(labels))
    return [ordered[index] for index in np.random.default_rng(seed).permutation(len(ordered))]


def _deal(labels: Sequence[str], test: int, validation: int) -> dict[str, str]:
    names = ["test"] * test + ["validation"] * validation + ["train"] * len(labels)
    return dict(zip(labels, names, strict=False))


def speaker_split(labels: Iterable[str], seed: int = 0) -> dict[str, str]:
    """70% train, 20% test and 10% validation: 76, 22 and 11 of VCTK's 109 speakers."""
    order = shuffled(labels, seed)
    return _deal(order, round(0.2 * len(order)), max(2, round(0.1 * len(order))))


def event_split(labels: Iterable[str], fold: int = 0) -> dict[str, str]:
    """Ten test classes drawn for each fold, and the rest 90:10: 28, 3 and 10 of FSDKaggle2018's 41."""
    order = shuffled(labels, fold)
    return _deal(order, _TEST_EVENTS, max(2, round(0.1 * (len(order) - _TEST_EVENTS))))


def with_splits(clips: Iterable[Clip], splits: Mapping[str, str]) -> list[Clip]:
    return [replace(clip, split=splits.get(clip.label, "train")) for clip in clips]
