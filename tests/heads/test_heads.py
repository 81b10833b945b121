from collections import Counter

import numpy as np
import pytest
from helpers import unit_rows
from hypothesis import given
from hypothesis import strategies as st

from fewsound.heads import Bank, SupportSet, load_head, task

SIZES = st.lists(st.integers(1, 6), min_size=1, max_size=5)


def plain_prototype(supports, labels, query, sharpness):
    means = [supports[labels == label].mean(axis=0) for label in np.unique(labels)]
    odds = np.exp([sharpness * query @ mean / np.linalg.norm(mean) for mean in means])
    return odds / odds.sum()


def plain_vote(supports, labels, query):
    nearest = np.argsort(np.linalg.norm(supports - query, axis=1))[: min(3, *Counter(labels).values())]
    return Counter(labels[nearest]).most_common(1)[0][0]


def test_prototype_by_hand():
    # The means point at 45° and 180°, so the query at 0° has cosines √½ and −1.
    supports = SupportSet(np.array([[1.0, 0], [0, 1], [-1, 0]]), np.array([0, 0, 1]))
    first, _ = load_head("prototype").probabilities(supports.task(np.array([[1.0, 0]])), 2.0)[0, 0]
    assert first == pytest.approx(1 / (1 + np.exp(-2 * (0.5**0.5 + 1))))


@given(SIZES, st.integers(0, 99))
def test_heads_match_their_plain_forms_on_unequal_classes(sizes, seed):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    supports, queries = unit_rows(rng, len(labels), 6), unit_rows(rng, 7, 6)
    asked = SupportSet(supports, labels).task(queries)
    expected = [plain_prototype(supports, labels, query, 5) for query in queries]
    np.testing.assert_allclose(load_head("prototype").probabilities(asked, 5)[0], expected, atol=1e-4)
    voted = load_head("neighbours").probabilities(asked, 5)[0]
    assert voted.argmax(axis=1).tolist() == [plain_vote(supports, labels, query) for query in queries]
    np.testing.assert_allclose(voted.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("name", ["prototype", "neighbours"])
def test_holding_out_equals_removing(name, rng):
    labels = np.repeat([0, 1, 2], [2, 5, 3])
    vectors, head = unit_rows(rng, 10, 6), load_head(name)
    held_out = head.probabilities(SupportSet(vectors, labels).held_out_task(np.arange(10)), 5)[0]
    for row in range(10):
        others = SupportSet(np.delete(vectors, row, 0), np.delete(labels, row))
        np.testing.assert_allclose(held_out[row], head.probabilities(others.task(vectors[[row]]), 5)[0, 0], atol=1e-4)


@pytest.mark.parametrize("gram_limit", [0, 1000])
@pytest.mark.parametrize("name", ["prototype", "neighbours"])
def test_batched_episodes_equal_one_model_each(name, gram_limit, rng, monkeypatch):
    monkeypatch.setattr(task, "_MOST_IN_GRAM", gram_limit)
    vectors, head = unit_rows(rng, 40, 8), load_head(name)
    drawn = np.stack([rng.permutation(40) for _ in range(5)])
    supports, queries = drawn[:, :12].reshape(5, 3, 4), drawn[:, 12:20]
    batched = head.probabilities(Bank(vectors).task(supports, queries), 5)
    for episode in range(5):
        alone = SupportSet(vectors[supports[episode].ravel()], np.arange(3).repeat(4))
        np.testing.assert_allclose(
            batched[episode], head.probabilities(alone.task(vectors[queries[episode]]), 5)[0], atol=1e-4
        )
