import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from fewsound.audio.synthetic import SOUNDS, take
from fewsound.common.graphs import Graph
from fewsound.common.runtime import Network
from fewsound.encoders import whisper_weights
from fewsound.encoders.backbone import FRONT_ENDS
from fewsound.encoders.graphs.whisper import TAPS
from fewsound.encoders.graphs.whisper_layers import WhisperLayers
from fewsound.encoders.projected import WEIGHTS


@pytest.fixture
def thirty_seconds(rng):
    return np.concatenate([take(sound, rng).samples for sound in list(SOUNDS) * 5])[:480_000]


def whisper_features(samples):
    levels = np.log10(np.maximum(FRONT_ENDS["whisper_mel"](samples), 1e-10))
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

    def our_states(quantised):
        graph, layers = Graph(), WhisperLayers(whisper_weights.whisper_weights(whisper), quantised)
        states = layers(graph.input("features", "frames", 80), blocks=4)
        return Network(graph.serialise({str(tap): state for tap, state in enumerate(states)}))(features=features)

    np.testing.assert_allclose(our_states(quantised=False), expected, atol=5e-3)
    for ours, theirs in zip(our_states(quantised=True), expected, strict=True):
        assert np.corrcoef(ours.mean(axis=0), theirs.mean(axis=0))[0, 1] > 0.98


def test_a_last_block_for_some_frames_equals_those_frames_of_the_whole(whisper, thirty_seconds):
    graph, layers = Graph(), WhisperLayers(whisper_weights.whisper_weights(whisper), quantised=False)
    features, rows = graph.input("features", "frames", 80), [0, 7, 7, 99]
    outputs = {"all": layers(features, 2)[-1], "some": layers(features, 2, graph.op("Identity", rows))[-1]}
    whole, some = Network(graph.serialise(outputs))(features=whisper_features(thirty_seconds[:32_000]))
    np.testing.assert_allclose(some, whole[rows], atol=1e-4)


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


@pytest.mark.parametrize("name", ["whisper-base", "whisper-small"])
def test_the_larger_models_have_projections_that_fit_their_taps(name):
    widths, tensors = {"whisper-base": 512, "whisper-small": 768}, load_file(WEIGHTS / f"{name}.safetensors")
    joined = len(load_file(WEIGHTS / "builtin.safetensors")["sounds.mean"])
    assert len(tensors["sounds.mean"]) == (1 + 2 * len(TAPS[name]["sounds"])) * widths[name] + joined
    assert len(tensors["words.mean"]) == 2 * len(TAPS[name]["words"]) * widths[name]
