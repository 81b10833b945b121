import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewsound.detection.frames import BANDS, Frames, _above_floor
from fewsound.detection.windows import Scene

SPANS = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 40)), min_size=1, max_size=8)


def scene_of(salience):
    excess = np.float32(salience)[:, None].repeat(BANDS, axis=1)
    return Scene(Frames(excess, excess), np.ones(BANDS, bool))


@given(SPANS, st.integers(0, 99))
def test_windows_together_equal_each_alone(spans, seed):
    scene, (starts, ends) = scene_of(np.random.default_rng(seed).uniform(0, 3, 100)), np.cumsum(spans, axis=1).T
    assert scene.prominent(starts, ends, 2.5).tolist() == [
        scene.prominence(*own) > 2.5 for own in zip(starts, ends, strict=True)
    ]
    alone = [scene.sounding(starts[[row]], ends[[row]], 3, 2) for row in range(len(spans))]
    np.testing.assert_array_equal(scene.sounding(starts, ends, 3, 2), np.concatenate(alone, axis=1))


def test_the_sounding_part_by_hand():
    scene, start, end = scene_of([0, 3, 0, 0, 0, 3, 3, 0, 3, 3, 3, 0]), np.array([0]), np.array([9])
    assert np.ravel(scene.sounding(start, end)).tolist() == [1, 9]
    assert np.ravel(scene.sounding(start, end, pause=2)).tolist() == [5, 9]
    assert np.ravel(scene.sounding(start, end, pause=2, slack=5)).tolist() == [5, 11]


@pytest.mark.parametrize(
    ("live", "expected"), [(False, [0, 0, 0, 2, 0, 0, 0, 0, 0, 0]), (True, [0, 0, 0, 2, 0, 0, 3, 3, 0, 0])]
)
def test_a_sound_that_stays_is_background_from_its_start_unless_live(live, expected):
    levels = [np.full((8, 1), level, np.float32) for level in (0, 0, 0, 2, 0, 0, 3, 3, 3, 3)]
    frames = _above_floor(zip(levels, levels, strict=True), span=3, live=live)
    assert [own.excess.max() for own in frames] == expected
