import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import load_file

from fewsound.audio.sound import Sound
from fewsound.audio.synthetic import SOUNDS, take
from fewsound.common.arrays import unit
from fewsound.common.runtime import Network
from fewsound.encoders import load_encoder, whisper_weights
from fewsound.encoders.parts import WEIGHTS, Part, open_part
from fewsound.encoders.projected import OneKind, shipped_files
from fewsound.encoders.whisper_graph import with_weights


@pytest.fixture
def thirty_seconds(rng):
    return np.concatenate([take(sound, rng).samples for sound in list(SOUNDS) * 5])[:480_000]


def loaded_part(name, kind):
    torch = pytest.importorskip("torch")
    from fewsound.encoders.networks.whisper import WhisperPart

    part, read = WhisperPart(name, kind).requires_grad_(False), whisper_weights.whisper_weights(name)
    part.whisper.load_state_dict({key: torch.tensor(read(key)) for key in part.whisper.state_dict()})
    return part


def test_the_network_matches_transformers(whisper, thirty_seconds):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    revision, part = whisper_weights.REVISIONS[whisper], loaded_part(whisper, "words")
    features = transformers.WhisperFeatureExtractor()(thirty_seconds, sampling_rate=16_000, return_tensors="pt")
    levels = part.levels(torch.from_numpy(Sound.of(thirty_seconds).magnitudes))
    np.testing.assert_allclose((levels.relative + levels.peak + 4) / 4, features.input_features[0].T, atol=2e-3)
    reference = transformers.WhisperModel.from_pretrained(f"openai/{whisper}", revision=revision).encoder
    reference.layer_norm = torch.nn.Identity()
    with torch.no_grad():
        states = list(reference(features.input_features, output_hidden_states=True).hidden_states)
        states[0] = states[0] - reference.embed_positions.weight
    expected = [torch.nn.functional.layer_norm(state[0], (384,)) for state in states]
    np.testing.assert_allclose(part.whisper(features.input_features[0].T), expected, atol=5e-3)


@pytest.mark.parametrize("kind", ["sounds", "voices", "words"])
def test_the_graphs_match_the_network(whisper, kind, thirty_seconds):
    torch, part = pytest.importorskip("torch"), loaded_part(whisper, kind)
    weightless = (WEIGHTS / f"{whisper}.{kind}.onnx").read_bytes()
    exact, rounded = (Network(with_weights(weightless, whisper, quantised)) for quantised in (False, True))
    for frames in (1, 2, 35, 200):
        magnitudes = Sound.of(thirty_seconds[8000:][: 160 * frames]).magnitudes
        expected = part(torch.from_numpy(magnitudes))
        for name, values in exact.named(magnitudes=magnitudes).items():
            np.testing.assert_allclose(values, expected[name], atol=0.1 if name == "spread" else 5e-3)
    assert np.vecdot(unit(rounded.named(magnitudes=magnitudes)["mean"]), unit(expected["mean"].numpy())).min() > 0.98


def test_a_damaged_stored_graph_is_made_again(whisper, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
    part = open_part(f"{whisper}.sounds", "cpu")
    expected, (stored,) = part.graph(), tmp_path.glob("fewsound/*")
    stored.write_bytes(stored.read_bytes()[:-9] + b"123456789")
    assert part.graph() == expected


@pytest.fixture
def hub():
    """A stand-in for the hub that is out of service, and the requests that it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(503)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def run(*words, **variables):
    environment = os.environ | {"NO_PROXY": "127.0.0.1"} | {name: str(value) for name, value in variables.items()}
    return subprocess.run([sys.executable, "-m", "fewsound", *words], env=environment, capture_output=True, text=True)


def test_a_failed_download_is_tried_once_and_gives_its_cause(hub, demo, tmp_path):
    words = "enroll", demo / "examples", "-o", tmp_path / "m", "--kind", "words"
    done = run(*words, HF_ENDPOINT=hub[0], HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path)
    assert done.returncode == 2 and sum("whisper" in path for path in hub[1]) == 1
    assert "503" in done.stderr and "--encoder builtin" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("options", [[], ["--encoder", "builtin", "--kind", "words"]])
def test_sounds_and_builtin_need_no_download(hub, demo, tmp_path, options):
    words = "enroll", demo / "examples", "-o", tmp_path / "m", *options
    assert run(*words, HF_ENDPOINT=hub[0], HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path).returncode == 0
    assert not hub[1]


def test_with_cached_weights_the_hub_is_not_contacted(whisper, hub, demo, tmp_path):
    words = "predict", demo / "examples", demo / "recordings/bell-1.wav", "--encoder", whisper, "--kind", "sounds"
    done = run(*words, HF_ENDPOINT=hub[0], HF_ASSETS_CACHE=tmp_path)
    assert done.returncode == 0 and not hub[1]
    assert done.stdout.splitlines()[1].startswith("bell")


def test_a_fingerprint_covers_the_device_and_the_arithmetic(whisper, monkeypatch, tmp_path):
    monkeypatch.setattr("fewsound.encoders.parts.Network", lambda graph, device: Network(graph))
    monkeypatch.setattr("fewsound.encoders.projected.open_graph", Part)
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
    for name in ("builtin", whisper):
        cpu, cuda = (OneKind(name, "sounds", device, shipped_files(name, "sounds")) for device in ("cpu", "cuda"))
        assert cpu.fingerprint != cuda.fingerprint
    assert b"MatMulInteger" in cpu.parts[0].graph() and b"MatMulInteger" not in cuda.parts[0].graph()


@pytest.mark.parametrize("name", ["whisper-tiny", "whisper-base", "whisper-small"])
def test_each_projection_fits_its_parts(name):
    pytest.importorskip("torch")
    from fewsound.encoders.networks.whisper import TAPS, WIDTHS

    for kind, taps in TAPS[name].items():
        joined = 0 if kind == "words" else load_encoder("builtin", kind).dimensions
        assert len(load_file(WEIGHTS / f"{name}.{kind}.safetensors")["mean"]) == 2 * len(taps) * WIDTHS[name] + joined
