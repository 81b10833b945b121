from collections import Counter

import numpy as np
import pytest
from helpers import unit_rows
from hypothesis import given
from hypothesis import strategies as st

from fewsound.encoders.base import CosineScale
from fewsound.heads import Bank, Supports, load_head, task
from fewsound.heads.catalogue import PLAIN_HEADS
from fewsound.heads.confidence import Measures

SIZES = st.lists(st.integers(1, 6), min_size=1, max_size=5)
SCALE = CosineScale(sharpness=5, within=0.5, between=0)
HEADS = [*PLAIN_HEADS, "gnn"]


def judged(name, supports, labels, queries, scale=SCALE):
    return load_head(name).judge(Supports.of(supports, np.array(labels), scale).task(queries)).probabilities[0]


def clusters(rng, sizes, spread=0.6, dimensions=24):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    vectors = unit_rows(rng, len(sizes), dimensions)[labels] + spread * unit_rows(rng, len(labels), dimensions)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), labels


def normalised(odds):
    return odds / odds.sum(axis=-1, keepdims=True)


def test_heads_by_hand():
    # The means point at 45° and 180°, so the query at 0° has cosines √½ and −1, and squared distances 2½ and 9.
    supports, query = np.array([[1.0, 0], [0, 1], [-1, 0]]), np.array([[2.0, 0]])
    assert judged("mean", supports, [0, 0, 1], query)[0, 0] == pytest.approx(1 / (1 + np.exp(-5 * (0.5**0.5 + 1))))
    assert judged("euclidean", supports, [0, 0, 1], query)[0, 0] == pytest.approx(1 / (1 + np.exp(2.5 - 9)))
    first = (np.exp(2) + 1) / 2
    assert judged("matching", supports, [0, 0, 1], query)[0, 0] == pytest.approx(first / (first + np.exp(-2)))


@given(SIZES, st.integers(0, 99))
def test_prototypes_equal_whitening_the_vectors_themselves(sizes, seed):
    rng = np.random.default_rng(seed)
    (supports, labels), queries = clusters(rng, sizes, spread=0.4), unit_rows(rng, 7, 24)
    means = np.array([supports[labels == label].mean(axis=0) for label in range(len(sizes))])
    deviations = supports - means[labels]
    metric = np.linalg.inv(np.eye(24) + deviations.T @ deviations / (0.8 * 0.5))
    cosines = queries @ metric @ means.T / np.sqrt(np.diag(means @ metric @ means.T))
    np.testing.assert_allclose(
        judged("prototype", supports, labels, queries), normalised(np.exp(5 * cosines)), atol=1e-4
    )


@given(SIZES, st.integers(0, 99))
def test_neighbours_vote(sizes, seed):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    supports, queries = unit_rows(rng, len(labels), 6), unit_rows(rng, 7, 6)
    nearest = np.argsort(np.linalg.norm(supports - queries[:, None], axis=2))[:, : min(3, *sizes)]
    expected = [Counter(labels[own]).most_common(1)[0][0] for own in nearest]
    assert judged("neighbours", supports, labels, queries).argmax(axis=1).tolist() == expected


def test_trimming_drops_the_stray(rng):
    (supports, labels), queries = clusters(rng, [5, 4]), unit_rows(rng, 7, 24)
    supports[2] = supports[7]
    without = judged("mean", np.delete(supports, 2, 0), np.delete(labels, 2), queries)
    np.testing.assert_allclose(judged("trimmed", supports, labels, queries), without, atol=1e-5)


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize("classes", [1, 2, 7, 50])
def test_any_number_of_unequal_classes_in_any_order(name, classes, rng):
    vectors, labels = clusters(rng, rng.integers(2, 15, classes), dimensions=64)
    asked = np.flatnonzero(np.diff(labels, prepend=-1))
    supports, own = np.delete(vectors, asked, 0), np.delete(labels, asked)
    probabilities = judged(name, supports, own, vectors[asked])
    assert probabilities.argmax(axis=1).tolist() == list(range(classes))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    renamed = rng.permutation(classes)
    order = np.lexsort((rng.random(len(own)), renamed[own]))
    np.testing.assert_allclose(
        judged(name, supports[order], renamed[own][order], vectors[asked])[:, renamed], probabilities, atol=1e-3
    )


@pytest.mark.parametrize("gram_limit", [0, 1000])
@pytest.mark.parametrize("name", HEADS)
def test_batched_episodes_equal_one_model_each(name, gram_limit, rng, monkeypatch):
    monkeypatch.setattr(task, "_MOST_IN_GRAM", gram_limit)
    vectors, drawn = unit_rows(rng, 40, 8), np.stack([rng.permutation(40) for _ in range(5)])
    supports, queries = drawn[:, :15].reshape(5, 3, 5), drawn[:, 15:24]
    batched = load_head(name).judge(Bank(vectors, SCALE).episode_task(supports, queries)).probabilities
    for own, asked, expected in zip(supports, queries, batched, strict=True):
        np.testing.assert_allclose(
            judged(name, vectors[own.ravel()], np.arange(3).repeat(5), vectors[asked]), expected, atol=1e-3
        )


def test_thousands_of_supports_give_nearly_what_all_of_them_would(rng, monkeypatch):
    (supports, labels), queries = clusters(rng, [30] * 20, dimensions=64), unit_rows(rng, 9, 64)
    sampled = judged("prototype", supports, labels, queries)
    monkeypatch.setattr(task, "_MOST_SAMPLED", 1000)
    np.testing.assert_allclose(sampled, judged("prototype", supports, labels, queries), atol=0.02)


def test_confidence_measures_by_hand():
    # The entropy of (½, ¼, ¼) is 1½ bits, of log2(3) at most.
    measures = Measures.of(np.array([[0.5, 0.25, 0.25], [1, 0, 0]]), np.array([[0.25] * 4, [0.5, 0.5, 0, 0]]))
    np.testing.assert_allclose(measures.entropy, [1.5 / np.log2(3), 0], atol=1e-9)
    np.testing.assert_allclose(measures.hybrid, [0.8 * 0.5 + 0.2 * (1 - 1.5 / np.log2(3)), 1])
    np.testing.assert_allclose(measures.attention_entropy, [1, 0.5])
