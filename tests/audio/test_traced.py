"""The front end's second form, held to its first."""

import ndonnx as ndx
import numpy as np
import pytest

from fewsound import Audio
from fewsound.audio import traced
from fewsound.audio.resample import resample
from fewsound.audio.sound import Sound
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.runtime import Network


def compiled(function):
    samples = ndx.argument(shape=("samples",), dtype=ndx.float32)
    outputs = {f"output{number}": array for number, array in enumerate(function(samples))}
    network = Network(ndx.build({"samples": samples}, outputs).SerializeToString())
    return lambda samples: network(samples=samples)


@pytest.mark.parametrize(("source", "target"), [(32_000, 16_000), (256_000, 4000), (40_000, 16_000), (16_000, 16_000)])
def test_decimating(source, target, rng):
    decimate = compiled(lambda samples: [traced.decimated(samples, source, target)])
    for size in (20_001, 30_011):
        samples = rng.normal(0, 0.1, size).astype(np.float32)
        expected = np.concatenate([block.samples for block in resample([Audio(samples, source)], target)])
        np.testing.assert_allclose(decimate(samples)[0], expected, atol=1e-4)


def test_trimming(rng):
    trim, outcomes = compiled(lambda samples: traced.trimmed(samples, 16_000)), set()
    for _ in range(100):
        size, (before, after) = int(10 ** rng.uniform(0, 4)), rng.integers(0, 3, 2) * rng.integers(0, 2000, 2)
        sound = np.pad(rng.normal(0, 10 ** rng.uniform(-6, 0), size) * np.hanning(size + 2)[1:-1], (before, after))
        samples = (sound + rng.choice([0, 0, 0.01])).astype(np.float32)
        expected, (found, sounding) = list(sounding_pieces([Audio(samples)])), trim(samples)
        outcomes.add(bool(sounding))
        assert sounding == bool(expected)
        if expected:
            np.testing.assert_allclose(found, expected[0], atol=1e-6)
    assert outcomes == {True, False} and not trim(np.zeros(0, np.float32))[1]


@pytest.mark.parametrize(("rate", "band"), [(16_000, None), (22_050, (500.0, 2000.0))])
def test_samples_and_magnitudes_in_a_band(rate, band, rng):
    hear = compiled(lambda samples: [(sound := traced.sound_of(samples, rate, band)).samples, sound.magnitudes])
    for size in (500, 11_111):
        samples = rng.normal(0, 0.1, size).astype(np.float32)
        expected, (filtered, magnitudes) = Sound.of(samples, rate).within(band), hear(samples)
        np.testing.assert_allclose(filtered, expected.samples, atol=1e-5)
        np.testing.assert_allclose(magnitudes, expected.magnitudes, atol=1e-4)
