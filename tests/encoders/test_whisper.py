import os
import subprocess
import sys

import numpy as np
import pytest

from fewsound.audio.synthetic import SOUNDS, take
from fewsound.common.runtime import Network
from fewsound.encoders import whisper_weights
from fewsound.encoders.spectra import WHISPER_FRONT_END
from fewsound.encoders.whisper_graph import whisper_graph


@pytest.fixture
def thirty_seconds(rng):
    return np.concatenate([take(sound, rng).samples for sound in list(SOUNDS) * 5])[:480_000]


def whisper_features(samples):
    levels = np.log10(np.maximum(WHISPER_FRONT_END(samples), 1e-10))
    return (np.maximum(levels, levels.max() - 8) + 4) / 4


def test_front_end_matches_transformers(thirty_seconds):
    transformers = pytest.importorskip("transformers")
    expected = transformers.WhisperFeatureExtractor()(thirty_seconds, sampling_rate=16_000).input_features[0].T
    np.testing.assert_allclose(whisper_features(thirty_seconds), expected, atol=2e-3)


def test_graph_matches_transformers(whisper, thirty_seconds):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    revision = whisper_weights.REVISIONS[whisper]
    reference = transformers.WhisperModel.from_pretrained(f"openai/{whisper}", revision=revision).encoder
    reference.layer_norm = torch.nn.Identity()
    features = whisper_features(thirty_seconds)
    with torch.no_grad():
        states = list(reference(torch.from_numpy(features.T[None]), output_hidden_states=True).hidden_states)
        states[0] = states[0] - reference.embed_positions.weight
    expected = [torch.nn.functional.layer_norm(state[0], (384,)).numpy() for state in states]
    exact = Network(whisper_graph(whisper_weights.whisper_weights(whisper), range(5), quantised=False))
    np.testing.assert_allclose(exact(features=features), expected, atol=5e-3)
    quantised = Network(whisper_weights.quantised_graph(whisper, range(5)))
    for ours, theirs in zip(quantised(features=features), expected, strict=True):
        assert np.corrcoef(ours.mean(axis=0), theirs.mean(axis=0))[0, 1] > 0.98


def run_offline(*words, **variables):
    environment = os.environ | {"HF_HUB_OFFLINE": "1"} | {name: str(value) for name, value in variables.items()}
    return subprocess.run([sys.executable, "-m", "fewsound", *words], env=environment, capture_output=True, text=True)


def test_without_network_or_cache_the_error_names_builtin(demo, tmp_path):
    done = run_offline("enroll", demo / "examples", "-o", tmp_path / "m", HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path)
    assert done.returncode == 2
    assert "--encoder builtin" in done.stderr and "Traceback" not in done.stderr


def test_cached_weights_work_offline(whisper, demo, tmp_path):
    done = run_offline("predict", demo / "examples", demo / "recordings/bell-1.wav", HF_ASSETS_CACHE=tmp_path)
    assert done.returncode == 0
    assert done.stdout.splitlines()[1].startswith("bell")


def test_a_damaged_stored_graph_is_made_again(whisper, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    graph = whisper_weights.quantised_graph(whisper, [0])
    (stored,) = tmp_path.glob("fewsound/*")
    stored.write_bytes(stored.read_bytes()[:-9] + b"123456789")
    assert whisper_weights.quantised_graph(whisper, [0]) == graph
