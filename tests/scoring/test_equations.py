"""The fast forms against plain ones, and the calibrator against cases worked by hand."""

import numpy as np
import pytest
from helpers import unit_rows
from hypothesis import given
from hypothesis import strategies as st

from fewsound import FewsoundError
from fewsound.audio.sound import Sound
from fewsound.encoders.base import CosineScale
from fewsound.heads import Supports
from fewsound.scoring import Acceptance, calibrator, threshold_map
from fewsound.scoring.matching import alignments, correlations, running_maximum
from fewsound.scoring.references import DistanceTable, References
from fewsound.scoring.scene import Scene
from fewsound.scoring.views import Views, distances, row_size

SEEDS = st.integers(0, 999)


@given(SEEDS, st.integers(1, 6), st.integers(0, 9))
def test_correlations_are_pearsons(seed, steps, spare):
    rng = np.random.default_rng(seed)
    levels, templates = rng.normal(20, 300, (steps + spare, 5)).astype(np.float32), rng.normal(size=(3, steps, 5))
    templates -= templates.mean(axis=(1, 2), keepdims=True)
    templates /= np.linalg.norm(templates, axis=(1, 2), keepdims=True)
    plain = [
        [np.corrcoef(template.ravel(), levels[start : start + steps].ravel())[0, 1] for start in range(spare + 1)]
        for template in templates
    ]
    np.testing.assert_allclose(correlations(levels, templates.astype(np.float32)), plain, atol=2e-3)
    assert np.abs(correlations(np.full_like(levels, 7), templates.astype(np.float32))).max() < 1e-4


def paths(cosines, row, frame):
    """The total and the first frame of every path that puts this row on this frame."""
    if frame >= 0 and row == 0:
        yield cosines[0, frame], frame
    elif frame >= 0 and row > 0:
        for rows, frames in ((1, 1), (1, 2), (2, 1)):
            for total, start in paths(cosines, row - rows, frame - frames):
                yield total + cosines[row - rows + 1 : row + 1, frame].sum(), start


@given(SEEDS, st.integers(1, 6), st.integers(1, 10))
def test_alignments_are_the_best_of_all_paths(seed, rows, count):
    rng = np.random.default_rng(seed)
    frames, example = unit_rows(rng, count, 4), unit_rows(rng, rows, 4)
    (scores,), (starts,) = alignments(frames, [example])
    for frame in range(count):
        total, start = max(paths(example @ frames.T, rows - 1, frame), default=(-rows, starts[frame]))
        assert (scores[frame], starts[frame]) == (pytest.approx(total / rows, abs=1e-5), start)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=12), st.integers(0, 14))
def test_the_running_maximum(values, radius):
    plain = [max(values[max(0, place - radius) : place + radius + 1]) for place in range(len(values))]
    assert running_maximum(np.array(values), radius).tolist() == plain


def scene_of(power):
    return Scene(Sound.of(np.zeros(160, np.float32)), np.float32(power))


@given(SEEDS, st.integers(1, 90))
def test_the_floor_is_the_higher_quantile_of_before_and_after(seed, count):
    power = np.random.default_rng(seed).uniform(1, 9, (count, 3))

    def floor(start):
        window = power[max(0, min(start, count - 16)) :][:16]
        return np.sort(window, axis=0)[int(0.35 * len(window))]

    plain = [power[at] / np.maximum(floor(at // 4 * 4 + 4 - 16), floor(at // 4 * 4)) for at in range(count)]
    np.testing.assert_allclose(scene_of(power).ratios(16, 1), plain, rtol=1e-5)
    pairs = np.reshape(plain[: count // 2 * 2], (-1, 2, 3)).mean(axis=1)
    np.testing.assert_allclose(scene_of(power).ratios(16, 2)[: count // 2], pairs, rtol=1e-5)


def test_a_noise_that_stays_is_background_from_its_start_unless_the_scene_ends_there():
    power = np.r_[[1] * 20, 9, [1] * 19, [5] * 30][:, None]
    assert np.flatnonzero(scene_of(power).ratios(16, 1) > 1).tolist() == [20]
    assert np.flatnonzero(scene_of(power[:44]).ratios(16, 1) > 1).tolist() == [20, 40, 41, 42, 43]


class Small:
    dimensions, frame_dimensions = 6, 2


def random_views(rng, count):
    views = Views(rng.normal(0, 3, (count, row_size(Small))).astype(np.float32), Small.dimensions)
    views.outline[:] = unit_rows(rng, *views.outline.shape)
    return views


def test_distances_pair_by_pair(rng):
    def plain(one, other):
        angles = [(one.vector, other.vector), (one.order, other.order), (one.outline, other.outline)]
        apart = [1 - (left * right).sum() / np.linalg.norm(left) / np.linalg.norm(right) for left, right in angles]
        return [*apart, np.mean((one.spectrum - other.spectrum) ** 2), np.mean((one.levels - other.levels) ** 2)]

    first, second = random_views(rng, 3), random_views(rng, 4)
    expected = [[plain(first[[row]], second[[column]]) for column in range(4)] for row in range(3)]
    np.testing.assert_allclose(distances(first, second), np.moveaxis(expected, 2, 0), rtol=1e-4, atol=1e-5)


def references_of(examples, labels, reused=False):
    supports = Supports.of(examples.vector, labels, CosineScale(5, 0.5, 0))
    table = DistanceTable(examples, examples, reused)
    return References(supports, table, np.arange(len(labels))[None], examples.traits[None], "sounds")


@given(SEEDS, st.lists(st.integers(1, 5), min_size=1, max_size=4), st.booleans())
def test_references_equal_each_class_measured_alone(seed, sizes, reused):
    rng, labels = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    examples, queries = random_views(rng, len(labels)), random_views(rng, 3)
    references = references_of(examples, labels, reused)
    nearness = references.nearness(DistanceTable(queries, examples, reused)(np.arange(3)[None], references.columns))
    for label, size in enumerate(sizes):
        members = examples[labels == label]
        across, among = distances(queries, members), distances(members, members)
        log = references._log
        np.testing.assert_allclose(nearness.typical[:, 0, :, label], log(across.mean(axis=2)), atol=1e-3)
        np.testing.assert_allclose(nearness.nearest[:, 0, :, label], log(across.min(axis=2)), atol=1e-3)
        to_mean = np.mean((queries.spectrum - members.spectrum.mean(axis=0)) ** 2, axis=1)
        np.testing.assert_allclose(nearness.to_mean[3, 0, :, label], log(np.tile(to_mean, (5, 1)))[3], atol=1e-3)
        if size > 1:
            peers = among[:, ~np.eye(size, dtype=bool)].reshape(5, size, -1)
            nearest = log(peers.min(axis=2))
            expected = [log(peers.mean(axis=2)).mean(axis=1), nearest.mean(axis=1), nearest.std(axis=1)]
            np.testing.assert_allclose(references.spreads[:, :, 0, label], expected, atol=1e-3)
    assert np.isfinite(references.task_context).all() and np.isfinite(references.class_context).all()


def test_only_the_view_that_follows_the_labels_shows_skill(rng):
    examples, labels = random_views(rng, 36), np.arange(3).repeat(12)
    examples.spectrum[:] += 20 * labels[:, None]
    skill = references_of(examples, labels).skill[:, 0]
    assert skill[3] > 0.9 and np.abs(np.delete(skill, 3)).max() < 0.35


def constant(*outputs, **more):
    """Layers that give these outputs in any context."""
    nothing = {"mean": 0, "deviation": 1, "first": np.zeros((1, 1)), "first_bias": 0}
    return nothing | {"last": np.zeros((1, len(outputs))), "last_bias": np.array(outputs)} | more


def giving(weight):
    return np.log(np.expm1(weight))


def test_the_network_by_hand():
    layers = {"mean": 1, "deviation": 2, "first": [[0.5]], "first_bias": -1, "last": [[4]], "last_bias": 3}
    found = calibrator.outputs(layers, np.array([[5.0], [7], [999]]))[:, 0]
    np.testing.assert_allclose(found, [3, 3 + 4 * np.tanh(0.5), 3 + 4 * np.tanh(0.5)])


def test_class_probabilities_by_hand():
    # The odds are 2 × 2² to 1, and one answer in four is a guess.
    layers, scores = constant(np.log(1 / 3), giving(1), giving(2)), np.log([[[[2, 2], [1, 1]]]])
    expected = [3 / 4 * 8 / 9 + 1 / 8, 3 / 4 * 1 / 9 + 1 / 8]
    np.testing.assert_allclose(calibrator.class_probabilities(layers, np.zeros((1, 1)), scores)[0, 0], expected)


def test_log_odds_by_hand():
    # The evidence is one deviation up, so the two conditions have odds of 3 × 2 and 3, and together 1 / (⅙ + ⅓).
    standard = {"evidence_mean": np.array([1.0]), "evidence_deviation": np.array([4.0])}
    layers = constant(np.log(3), giving(np.log(2)), 0, giving(np.log(3)), **standard)
    assert calibrator.log_odds(layers, np.zeros((1, 1)), np.array([[5.0]])) == pytest.approx(np.log(2))


def any_context(layers, rng):
    return layers["mean"] + layers["deviation"] * rng.normal(0, 2, (20, len(layers["mean"])))


@given(SEEDS, st.sampled_from(["known", "event"]))
def test_better_evidence_is_never_less_sure(seed, network):
    rng, layers = np.random.default_rng(seed), calibrator.layers_of(network)
    context, evidence = any_context(layers, rng), rng.normal(size=(20, len(layers["evidence_mean"])))
    better = evidence + rng.exponential(size=evidence.shape) * (rng.random(evidence.shape) < 0.1)
    assert (calibrator.log_odds(layers, context, better) >= calibrator.log_odds(layers, context, evidence)).all()


@given(SEEDS)
def test_a_better_score_never_costs_a_class(seed):
    rng, layers = np.random.default_rng(seed), calibrator.layers_of("classes")
    context, scores = any_context(layers, rng), rng.normal(size=(20, 1, 4, len(layers["last_bias"]) - 1))
    before = calibrator.class_probabilities(layers, context, scores)
    scores[:, :, 2, rng.integers(scores.shape[-1])] += 1
    after = calibrator.class_probabilities(layers, context, scores)
    assert (after[..., 2] >= before[..., 2] - 1e-12).all()
    np.testing.assert_allclose(after.sum(axis=-1), 1)


def test_each_class_takes_the_first_threshold_that_is_set_for_it():
    classes = ["a", "b", "c"]
    assert Acceptance.of(classes, {"a": 0.25}, {"a": 1, "b": 0.5}).thresholds.tolist() == pytest.approx(
        [0.25, 0.5, 0.55]
    )
    acceptance = Acceptance.of(classes, {"*": 0.5, "c": 0.75}, {"a": 1})
    assert acceptance(np.array([0.5, 0.49, 0.7]), np.arange(3)).tolist() == [True, False, False]
    assert not Acceptance.of(classes, {"*": 1}, closed_set=True).thresholds.any()
    with pytest.raises(FewsoundError, match="'d', which is not one of"):
        threshold_map({"d": 0.5}, classes)
