import tarfile

import numpy as np
import onnx
import pytest
from helpers import ROOT

import fewsound
from fewsound.audio.sound import Sound
from fewsound.audio.synthetic import SOUNDS, take
from fewsound.common.runtime import Network
from fewsound.encoders import KINDS
from fewsound.encoders.onnx_graph import encoder_graph


def assert_same(encoder, rng):
    model = encoder_graph(encoder)
    onnx.checker.check_model(model)
    network, samples = Network(model.SerializeToString()), np.concatenate([take(s, rng).samples for s in SOUNDS])
    for length in (800, 7000, 50_001):
        sound = Sound.of(samples[4000:][:length], encoder.sample_rate)
        (name,), heard = network.inputs, encoder.hear(sound)
        outputs = network.named(**{name: sound.magnitudes if name == "magnitudes" else sound.samples})
        np.testing.assert_allclose(outputs.pop("vector"), encoder.finish(heard.summary), atol=1e-3)
        if heard.frames is not None:
            np.testing.assert_allclose(outputs.pop("frames"), heard.frames, atol=1e-3)
        assert not outputs


@pytest.mark.parametrize("kind", KINDS)
def test_a_shipped_encoder(encoder_name, kind, rng):
    assert_same(fewsound.load_encoder(encoder_name, kind), rng)


def test_an_adapter_of_the_first_release(tmp_path, rng):
    with tarfile.open(ROOT / "tests/stored/first-release.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert_same(fewsound.load_encoder(tmp_path / "adapter"), rng)


@pytest.mark.parametrize(
    "settings", [{"width": 0.25}, {"network": "soundnet", "method": "prototypical"}, {"network": "builtin"}]
)
def test_a_trained_network(corpus, tmp_path, settings, rng):
    pytest.importorskip("torch")
    assert_same(fewsound.load_encoder(fewsound.train(corpus, tmp_path, segment=0.6, episodes=0, **settings)), rng)
