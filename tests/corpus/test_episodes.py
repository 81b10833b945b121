from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fewsound import FewsoundError
from fewsound.corpus import Clip, EpisodeSampler


def corpus(*classes):
    """Each class is a list of its groups' sizes."""
    return [
        Clip(Path(f"{label}-{group}-{take}"), f"c{label}", group=f"g{group}")
        for label, sizes in enumerate(classes)
        for group, size in enumerate(sizes)
        for take in range(size)
    ]


@given(st.lists(st.lists(st.integers(1, 7), min_size=2, max_size=6), min_size=2, max_size=5), st.integers(1, 5))
def test_every_episode_is_whole_and_keeps_groups_apart(classes, shot):
    assume(all(sum(sizes) - min(sizes) >= shot for sizes in classes))
    clips = corpus(*classes)
    sampler = EpisodeSampler(clips, 2, shot, 4)
    episodes = sampler.sample(20, np.random.default_rng(1))
    assert (episodes.classes[:, 0] != episodes.classes[:, 1]).all()
    for number, supports, queries in zip(
        episodes.classes.ravel(),
        episodes.supports.reshape(40, -1),
        episodes.queries.reshape(40, -1),
        strict=True,
    ):
        queries = queries[queries >= 0]
        assert len(queries) and len({*supports, *queries}) == shot + len(queries)
        assert {clips[index].label for index in (*supports, *queries)} == {sampler.labels[number]}
        assert not {clips[index].group for index in supports} & {clips[index].group for index in queries}


def test_the_seed_alone_decides_and_every_clip_gets_its_turn():
    sampler = EpisodeSampler(corpus([2] * 4, [2] * 4, [2] * 4), 2, 1)
    first, again, other = (sampler.sample(3000, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first.queries == again.queries).all() and (first.supports == again.supports).all()
    assert (first.supports != other.supports).any()
    assert np.bincount(first.supports.ravel()) == pytest.approx([250] * 24, rel=0.25)
    assert (first.real_queries.sum(axis=-1) == 4).all()


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (([3, 3],), "--way 1"),
        (([3, 3], [1, 1]), "'c1' has 2 clip.*--shot 1"),
        (([3, 3], [9]), "'c1'.*--ignore-groups"),
    ],
)
def test_an_impossible_episode_names_the_class_and_the_remedy(classes, message):
    with pytest.raises(FewsoundError, match=message):
        EpisodeSampler(corpus(*classes), 2, 3)


def test_in_training_one_group_falls_back_to_separate_files():
    clips = [
        Clip(Path(f"{label}{file}"), label, start, group="g")
        for label in "ab"
        for file in range(3)
        for start in range(3)
    ]
    episodes = EpisodeSampler(clips, 2, 2, 3, training=True).sample(50, np.random.default_rng(0))
    assert not (episodes.supports[..., None] // 3 == episodes.queries[..., None, :] // 3).any()
