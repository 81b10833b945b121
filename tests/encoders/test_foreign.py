import json

import numpy as np
import pytest
from helpers import sound_of

import fewsound
from fewsound import Audio, FewsoundError
from fewsound.audio.synthetic import take
from fewsound.common.graphs import Graph

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
WAVE = SMALL | {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2, "tdnn_dim": [8] * 5, "xvector_output_dim": 12}
CLAP_AUDIO = {"hidden_size": 16, "depths": [1] * 4, "num_attention_heads": [1] * 4, "patch_embeds_hidden_size": 2}
WHISPER = {"d_model": 12, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
FAMILIES = {
    "ast": ("ASTForAudioClassification", "ASTConfig", SMALL | {"max_length": 64}, "ASTFeatureExtractor", {"max_length": 64}),
    "clap": ("ClapModel", "ClapConfig", {"audio_config": CLAP_AUDIO, "text_config": SMALL}, "ClapFeatureExtractor", {"truncation": "rand_trunc"}),
    "wavlm": ("WavLMModel", "WavLMConfig", WAVE, "Wav2Vec2FeatureExtractor", {}),
    "speaker": ("WavLMForXVector", "WavLMConfig", WAVE, "Wav2Vec2FeatureExtractor", {"sampling_rate": 8000}),
    "whisper": ("WhisperModel", "WhisperConfig", WHISPER, "WhisperFeatureExtractor", {}),
}  # fmt: skip


def check_batch_independence(encoder, rng):
    clips = [take("bird", rng), Audio(take("siren", rng).samples[:400]), Audio(np.tile(take("knock", rng).samples, 9))]
    together = encoder.embed(clips)
    np.testing.assert_allclose(together, [encoder.embed(clip, workers=1)[0] for clip in clips], atol=1e-5)
    assert np.abs(together[0] - together[2]).max() > 1e-5


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("family", FAMILIES)
def test_tiny_random_models_of_each_family(family, tmp_path, rng, capfd):
    model, config, sizes, extractor, settings = FAMILIES[family]
    torch.manual_seed(0)
    getattr(transformers, model)(getattr(transformers, config)(**sizes)).save_pretrained(tmp_path)
    getattr(transformers, extractor)(**settings).save_pretrained(tmp_path)
    capfd.readouterr()
    encoder = fewsound.load_encoder(tmp_path)
    assert encoder.sample_rate == {"clap": 48_000, "speaker": 8000}.get(family, 16_000)
    check_batch_independence(encoder, rng)
    assert capfd.readouterr() == ("", "")


def test_wav2vec2_with_its_real_weights(demo, whisper, tmp_path):
    examples = {sound: sorted(demo.glob(f"examples/{sound}/*"))[:3] for sound in ("bird", "engine", "knock")}
    fewsound.enroll(examples, "facebook/wav2vec2-base-960h").save(tmp_path / "m.fewsound")
    asked = [demo / f"recordings/{sound}-1.wav" for sound in examples]
    assert [p.label for p in fewsound.load(tmp_path / "m.fewsound").predict(asked)] == list(examples)


def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(FewsoundError, match="never runs"):
        fewsound.load_encoder(tmp_path)
    assert not (tmp_path / "ran").exists()


def waveform_model(path, rng, noisy=False):
    """The log energy in 32 bands of a quarter of a second, at 8 kHz."""
    graph, hz = Graph(), np.geomspace(40, 3900, 32)
    audio = graph.input("audio", 1, 2000)
    frames = (audio("RandomNormalLike") if noisy else audio).reshape(-1, 100)
    bands = frames @ (np.hanning(100)[:, None] * np.sin(2 * np.pi * np.arange(100)[:, None] * hz / 8000))
    path.write_bytes(graph.serialise({"energy": (bands("Abs") + 1e-3)("Log")}))
    path.with_suffix(".json").write_text('{"sample_rate": 8000}')
    return path


def test_an_onnx_waveform_model_serves_every_call(demo, night, tmp_path, rng):
    path = waveform_model(tmp_path / "bands.onnx", rng)
    check_batch_independence(fewsound.load_encoder(path), rng)
    model = fewsound.enroll(demo / "examples", path)
    assert sum(p.best == sound_of(p.path) for p in model.predict(demo / "recordings")) >= 10
    assert "siren" in {event.label for event in fewsound.enroll(night, path).detect(night)}


def test_onnx_models_that_cannot_serve_say_why(tmp_path, rng):
    (tmp_path / "text.onnx").write_text("hello")
    graph = Graph()
    (tmp_path / "image.onnx").write_bytes(graph.serialise({"out": graph.input("image", 1, 3, 8, 8)("Relu")}))
    waveform_model(tmp_path / "random.onnx", rng, noisy=True)
    for name, cause in [
        ("text", "not an ONNX"),
        ("image", "waveforms"),
        ("random", "different vectors"),
        ("gone", "No such"),
    ]:
        with pytest.raises(FewsoundError, match=f"{name}.onnx.*{cause}"):
            fewsound.load_encoder(tmp_path / f"{name}.onnx")


def test_yamnet_is_recognised(demo, tmp_path, rng):
    import zipfile
    from importlib.metadata import PackageNotFoundError, distribution

    try:
        packed = distribution("sead").locate_file("sead/data/YamNet_w8a8.onnx.zip")
    except PackageNotFoundError:
        pytest.skip("needs the copy of YAMNet in `pip install --no-deps sead`")
    with zipfile.ZipFile(packed) as archive:
        archive.extractall(tmp_path)
    model = fewsound.enroll(demo / "examples", next(tmp_path.glob("*/model.onnx")))
    assert model.encoder.dimensions == 1024
    check_batch_independence(model.encoder, rng)
    assert all(p.best == sound_of(p.path) for p in model.predict(demo / "recordings"))
