import numpy as np
import pytest
from scipy.linalg import logm

from fewsound.audio.sound import Sound
from fewsound.audio.synthetic import SOUNDS, take
from fewsound.common.arrays import unit
from fewsound.encoders import KINDS, load_encoder
from fewsound.encoders.pooling import Average

torch = pytest.importorskip("torch")

from fewsound.encoders.networks import voice_statistics  # noqa: E402
from fewsound.encoders.networks.builtin import Builtin  # noqa: E402
from fewsound.encoders.networks.pooling import Levels, mean_and_deviation, pair_means, sums_of_rows  # noqa: E402


@pytest.fixture(scope="module")
def builtin():
    return Builtin().eval().requires_grad_(False)


@pytest.mark.parametrize("kind", KINDS)
def test_the_shipped_graphs_match_the_network(builtin, kind, rng):
    encoder = load_encoder("builtin", kind)
    samples = np.concatenate([take(sound, rng).samples for sound in SOUNDS])
    for frames in (1, 2, 7, 32, 33, 130, 555):
        magnitudes = Sound.of(samples[np.abs(samples[:16_000]).argmax() :][: 160 * frames]).magnitudes
        expected = builtin[kind](torch.from_numpy(magnitudes))
        average, rows = encoder.parts[0].hear(magnitudes)
        assert average.log_weight == pytest.approx(expected.pop("log_weight").item(), abs=1e-3)
        if rows is not None:
            assert np.vecdot(unit(rows), unit(expected.pop("frames").numpy())).mean() > 0.97
        features = np.concatenate(list(expected.values()), axis=None)
        assert encoder.projection(average.values) @ encoder.projection(features) > 0.93


def pooled(levels, frames):
    levels = torch.tensor(levels)
    heard = Levels(levels - levels.max(), levels.max())
    return *mean_and_deviation(torch.tensor(frames), heard.weights(0.75)), heard.log_weight(0.75)


def test_pooling_by_hand():
    # Frames 4 decades apart weigh e⁰ and e⁻³.
    mean, deviation, _ = pooled([[0.0, 0], [-4, -4]], [[2.0], [0]])
    loud = 1 / (1 + np.exp(-3))
    np.testing.assert_allclose([mean.item(), deviation.item()], [2 * loud, 2 * np.sqrt(loud * (1 - loud))], rtol=1e-4)
    rows = torch.tensor([[1.0], [2], [4], [8], [16]])
    assert sums_of_rows(rows, 2).flatten().tolist() == [3, 12, 16]
    assert pair_means(rows).flatten().tolist() == [1.5, 6, 16]


def test_a_mean_over_pieces_equals_the_mean_at_once(rng):
    levels, frames = rng.uniform(-5, 0, (50, 4)), rng.normal(size=(50, 3))

    def average(part):
        mean, _, log_weight = pooled(levels[part], frames[part])
        return Average(mean.numpy(), float(log_weight))

    np.testing.assert_allclose((average(slice(13)) + average(slice(13, 50))).values, average(slice(50)).values)


@pytest.mark.parametrize("largest", [0.02, 1, 300])
def test_the_matrix_logarithm_equals_scipys(largest, rng):
    basis = np.linalg.qr(rng.normal(size=(32, 32)))[0]
    matrix = basis * np.geomspace(0.01, largest, 32) @ basis.T
    np.testing.assert_allclose(voice_statistics.log_matrix(torch.tensor(matrix).float(), 32), logm(matrix), atol=0.01)


@pytest.mark.parametrize("frames", [1, 2, 7, 70])
def test_separable_filters_equal_two_dimensional_ones(frames, rng):
    levels, reach, stride = rng.normal(size=(frames, 64)), voice_statistics.REACH, voice_statistics.STRIDE
    padded = np.pad(levels, ((reach, reach), (0, 0)), mode="reflect")
    kernels = np.einsum("rt,bsp->rsptb", voice_statistics.time_filters(), voice_statistics.frequency_filters())
    fast = voice_statistics.ripples(torch.tensor(levels).float())
    for step in {0, len(fast) // 2, (frames - 1) // stride}:
        responses = np.abs((kernels * padded[step * stride :][: 2 * reach + 1]).sum(axis=(-2, -1)))
        np.testing.assert_allclose(fast[step], responses.reshape(-1, 2).mean(axis=1), atol=1e-5)
