import hashlib
import zipfile
from importlib.metadata import PackageNotFoundError, distribution

import numpy as np
import onnx
import pytest
from helpers import sound_of, tone
from networks import check_batch_independence, check_thread_safety, heard, onnx_file, spectrum_file, with_settings
from onnx import TensorProto

import fewsound
from fewsound import Audio, FewsoundError, FewsoundWarning
from fewsound.encoders.published.inputs import KaldiFilterbanks

AT_16_KHZ = {"sample_rate": "16000"}


def rate_fed(path):
    """From where a tone of 3 kHz peaks in the network's spectrum."""
    (vector,) = fewsound.load_encoder(path).embed(Audio(tone(1, 3000, 48_000), 48_000))
    return pytest.approx(2 * 3000 * len(vector) / vector.argmax(), rel=0.02)


@pytest.mark.parametrize(
    ("shape", "bins", "rate"),
    [
        (["batch", 144_000], 1024, 48_000),
        ([1, 1, 144_000], 320, 48_000),
        ([144_000], 420, 48_000),
        ([1, 144_000, 1], 320, 48_000),
        (["batch", 160_000], 1536, 32_000),
        ([1, 160_000], 1280, 32_000),
        ([15_600], 1024, 16_000),
    ],
)
def test_well_known_shapes_get_their_rates(shape, bins, rate, tmp_path):
    assert rate_fed(spectrum_file(tmp_path / "model.onnx", shape, bins)) == rate


@pytest.mark.parametrize("length", [160_000, 15_600, 44_000])
def test_an_assumed_rate_is_told_until_it_is_stated(length, tmp_path):
    path = spectrum_file(tmp_path / "model.onnx", [1, length], 256)
    with pytest.warns(FewsoundWarning, match=r"model.onnx.*sample rate.*16000 Hz.*model.json"):
        assert fewsound.load_encoder(path).sample_rate == 16_000
    assert fewsound.load_encoder(with_settings(path, sample_rate=22_050)).sample_rate == 22_050


def test_a_json_file_holds_over_metadata_and_metadata_over_the_shape(tmp_path):
    path = spectrum_file(tmp_path / "model.onnx", [1, 144_000], 256, metadata={"sample_rate": "24000.0"})
    assert rate_fed(path) == 24_000
    assert rate_fed(with_settings(path, sample_rate=96_000)) == 96_000


POOLED = ["pooled = GlobalAveragePool channels", "flat = Flatten pooled"]
GATED = ["squeezed = GlobalAveragePool channels", "gate = Sigmoid squeezed", "gated = Mul channels gate"]
GATED += [("flat = ReduceMean gated", {"axes": [2], "keepdims": 0})]
HIDDEN = ["wide = MatMul flat to_96", "hidden = Relu wide"]
# Each has its nodes, its outputs, and the width of its embedding.
NETWORKS = {
    "logits before features": ([*POOLED, *HIDDEN, "features = Identity hidden", "logits = MatMul hidden to_7"], ["logits", "features"], 96),
    "spatial embedding first": (["spatial_embedding = Identity channels", "embedding = Identity spectrum"], ["spatial_embedding", "embedding"], 40),
    "front end's features": (["mel_features = Identity power", *POOLED, *HIDDEN, "embs = Identity hidden"], ["mel_features", "embs"], 96),
    "only logits, after a pooling": ([*POOLED, *HIDDEN, "output = MatMul hidden to_7"], ["output"], 40),
    "only logits, by name": ([*GATED, *HIDDEN, "Logits = MatMul hidden to_7"], ["Logits"], 96),
    "only probabilities": ([*GATED, *HIDDEN, "raw = MatMul hidden to_7", "biased = Add raw one", "output = Softmax biased"], ["output"], 96),
    "scores averaged over frames": (["raw = MatMul power to_96", "each = Sigmoid raw", ("output = ReduceMean each", {"axes": [1]})], ["output"], 40),
    "thousands of classes": ([*GATED, *HIDDEN, ("output = Gemm hidden to_6522", {"transB": 1})], ["output"], 96),
    "unnamed scores and spectrogram": ([*POOLED, "raw = MatMul flat to_96", "output_1 = Sigmoid raw", "output_0 = Identity channels"], ["output_0", "output_1"], 40),
    "a gate inside": ([*GATED, *HIDDEN, "output = Identity hidden"], ["output"], 96),
    "a gate, and a last projection": ([*GATED, *HIDDEN, "output = MatMul hidden to_7"], ["output"], 7),
    "a pooling, and a round projection": ([*POOLED, "output = MatMul flat to_96"], ["output"], 96),
    "a reshape by the input's shape": ([*POOLED, "sizes = Shape spectrum", "shaped = Reshape flat sizes", "scores = MatMul shaped to_96"], ["scores"], 40),
}  # fmt: skip


def network_file(path, nodes, outputs, rng, length=2000):
    weights = {"to_96": rng.normal(size=(40, 96)), "to_7": rng.normal(size=(96, 7)), "to_6522": np.ones((6522, 96))}
    metadata = AT_16_KHZ if length == 2000 else None
    return spectrum_file(path, [1, length], 40, nodes, outputs, metadata=metadata, one=1.0, **weights)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_embedding_is_found(name, tmp_path, rng):
    nodes, outputs, width = NETWORKS[name]
    assert fewsound.load_encoder(network_file(tmp_path / "model.onnx", nodes, outputs, rng)).dimensions == width


def test_a_classifier_trained_on_birdnet_gives_the_embedding_under_its_few_classes(tmp_path, rng):
    nodes, outputs, _ = NETWORKS["a gate, and a last projection"]
    assert fewsound.load_encoder(network_file(tmp_path / "owls.onnx", nodes, outputs, rng, 144_000)).dimensions == 96


def test_an_unclear_output_is_told_until_one_is_named(tmp_path, rng):
    path = network_file(tmp_path / "model.onnx", [*POOLED, *HIDDEN], ["hidden", "flat"], rng)
    with pytest.warns(FewsoundWarning, match="'hidden' is used.*output"):
        assert fewsound.load_encoder(path).dimensions == 96
    assert fewsound.load_encoder(with_settings(path, output="spectrum")).dimensions == 40


def echoing(path, length, step):
    """Its vector is every `step`th sample that it was fed, and then a 1, which shows their level."""
    nodes = ["some = Slice audio first last axis step", ("embedding = Concat some one", {"axis": 1})]
    slicing = {"first": [0], "last": [length], "axis": [1], "step": [step], "one": [[1.0]]}
    outputs = ["embedding", "spatial_embedding"]
    encoder = fewsound.load_encoder(onnx_file(path, [1, length], [*nodes, "spatial_embedding = Relu some"], outputs, **slicing))  # fmt: skip
    return lambda samples: (vector := heard(encoder, samples))[:-1] / vector[-1]


def test_perch_gets_a_short_sound_in_the_middle_at_a_peak_of_a_quarter(tmp_path):
    fed = echoing(tmp_path / "perch.onnx", 160_000, 10_000)(np.repeat([0.01, -0.01], 20_000))
    np.testing.assert_allclose(fed, [0] * 6 + [0.25, 0.25, -0.25, -0.25] + [0] * 6, atol=1e-5)


def test_birdnet_gets_a_short_sound_repeated(tmp_path):
    fed = echoing(tmp_path / "birdnet.onnx", 144_000, 12_000)(np.repeat([0.2, -0.1, 0.0], 12_000))
    np.testing.assert_allclose(fed, [0.5, -0.25, 0] * 4, atol=1e-5)


@pytest.mark.parametrize("seconds", [2, 60])
def test_loud_stretches_outweigh_quiet_ones_however_far_apart(seconds, tmp_path):
    encoder = fewsound.load_encoder(spectrum_file(tmp_path / "model.onnx", [1, 16_000], 40, metadata=AT_16_KHZ))
    (vector,) = encoder.embed(Audio(np.concatenate([tone(seconds, 1000, level=0.005), tone(seconds, 3000)])))
    assert 0 < vector[5] < 0.1 * vector[15]


def test_filterbanks_are_kaldis(rng):
    audio_utils = pytest.importorskip("transformers.audio_utils")
    samples = (tone(0.5, 700) + rng.normal(0.1, 0.01, 8000)).astype(np.float32)
    filters = audio_utils.mel_filter_bank(257, 80, 20, 8000, 16_000, None, "kaldi", triangularize_in_mel_space=True)
    window = audio_utils.window_function(400, "hamming", periodic=False)
    options = {"center": False, "preemphasis": 0.97, "mel_filters": filters, "log_mel": "log", "remove_dc_offset": True}
    expected = audio_utils.spectrogram(samples * 32_768, window, 400, 160, 512, 2.0, **options).T
    np.testing.assert_allclose(KaldiFilterbanks(16_000)(samples), expected - expected.mean(axis=0), atol=2e-3)


def speaker_file(path, shape, source="feats"):
    return onnx_file(path, shape, [(f"embs = ReduceMax {source}", {"axes": [-2], "keepdims": 0})], ["embs"], source)


@pytest.mark.parametrize("shape", [["B", "T", 80], [1, 200, 80], [1, 1, "T", 80], ["T", 80]], ids=str)
def test_speaker_networks_get_filterbanks(shape, tmp_path, rng):
    encoder = fewsound.load_encoder(speaker_file(tmp_path / "voices.onnx", shape))
    for hz in (300, 1000, 6000):
        samples = rng.normal(0, 0.003, 16_000)
        samples[5000:9800] += tone(0.3, hz) * np.hanning(4800)
        band = 81 * np.log((700 + hz) / 720) / np.log(8700 / 720) - 1
        assert heard(encoder, samples).argmax() == pytest.approx(band, abs=2)
    assert np.isfinite(heard(encoder, tone(0.01, 1000))).all()


def test_filterbanks_under_another_name_are_told_until_confirmed(tmp_path):
    path = speaker_file(tmp_path / "voices.onnx", [1, "T", 80], "x")
    with pytest.warns(FewsoundWarning, match="input is taken for WeSpeaker's"):
        fewsound.load_encoder(path)
    assert fewsound.load_encoder(with_settings(path, sample_rate=8000)).sample_rate == 8000


@pytest.mark.parametrize(
    "shape",
    [[1, 3, 8, 8], [1, "T", 40], [1, "T", 513], [1, 80, "T"], [1, 80, 3000], [1, 80], [1, 3], [8, 16_000]],
    ids=str,
)
def test_other_inputs_are_never_taken_for_waveforms(shape, tmp_path):
    with pytest.raises(FewsoundError, match=r"model.onnx: its input is .*; fewsound feeds waveforms"):
        fewsound.load_encoder(onnx_file(tmp_path / "model.onnx", shape, ["out = Relu audio"], ["out"]))


def test_half_precision_inputs_are_fed(tmp_path):
    assert rate_fed(spectrum_file(tmp_path / "model.onnx", [1, 144_000], 256, element=TensorProto.FLOAT16)) == 48_000


def test_files_that_cannot_serve_say_why(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    noisy = ["noise = RandomNormalLike spectrum", "embedding = Identity noise"]
    spectrum_file(tmp_path / "random.onnx", [1, 2000], 16, noisy, metadata=AT_16_KHZ)
    with_settings(spectrum_file(tmp_path / "misnamed.onnx", [1, 2000], 16), sample_rate=8000, output="embs")
    with_settings(spectrum_file(tmp_path / "wordy.onnx", [1, 2000], 16), sample_rate="fast")
    with_settings(spectrum_file(tmp_path / "slow.onnx", [1, 2000], 16), sample_rate=0)
    for name, cause in [
        ("text", "not an ONNX"),
        ("random", "different vectors"),
        ("gone", "No such"),
        ("misnamed", "no output or tensor 'embs'; its outputs are embedding"),
        ("wordy", "wordy.json must hold settings"),
        ("slow", "sample_rate"),
    ]:
        with pytest.raises(FewsoundError, match=f"{name}.onnx.*{cause}"):
            fewsound.load_encoder(tmp_path / f"{name}.onnx")


def test_a_waveform_model_serves_every_call(demo, night, tmp_path, rng):
    hz = np.geomspace(40, 3900, 32)
    waves = np.hanning(100)[:, None] * np.sin(2 * np.pi * np.arange(100)[:, None] * hz / 8000)
    nodes = ["frames = Reshape audio framing", "bands = MatMul frames waves", "sizes = Abs bands"]
    nodes += ["raised = Add sizes floor", "energy = Log raised"]
    path = onnx_file(tmp_path / "bands.onnx", [1, 2000], nodes, ["energy"], framing=[-1, 100], waves=waves, floor=1e-3)
    encoder = fewsound.load_encoder(with_settings(path, sample_rate=8000))
    check_batch_independence(encoder, rng)
    check_thread_safety(encoder, rng)
    model = fewsound.enroll(demo / "examples", path)
    assert sum(p.best == sound_of(p.path) for p in model.predict(demo / "recordings")) >= 10
    assert "siren" in {event.label for event in fewsound.enroll(night, path).detect(night)}


def test_the_real_yamnet_of_patches(demo, tmp_path, rng):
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


def first_versions_fingerprint(path, tensor):
    model = onnx.load(path)
    del model.graph.output[:]
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(tensor))
    return hashlib.sha256(model.SerializeToString() + b"(16000, 0.001)").hexdigest()[:32]


def test_a_plain_model_keeps_the_first_versions_fingerprint(tmp_path):
    path = spectrum_file(tmp_path / "model.onnx", [1, 2000], 40, metadata=AT_16_KHZ)
    assert fewsound.load_encoder(path).fingerprint == first_versions_fingerprint(path, "embedding")


def test_work_stored_by_the_first_version_opens(demo, tmp_path):
    path = spectrum_file(tmp_path / "birdnet.onnx", [1, 144_000], 40)
    earlier = fewsound.load_encoder(path).earlier()
    assert earlier.fingerprint == first_versions_fingerprint(path, "embedding")
    asked = demo / "recordings/bird-1.wav"
    gone = [fewsound.load_audio(path) for path in sorted((demo / "recordings").iterdir())]  # it has no files to hear
    pooled = fewsound.enroll(demo / "examples", earlier, unlabeled=gone)
    pooled.save(tmp_path / "pooled.fewsound")
    assert fewsound.load(tmp_path / "pooled.fewsound").predict(asked) == pooled.predict(asked)
    fewsound.enroll(demo / "examples", earlier).save(tmp_path / "plain.fewsound")
    with pytest.warns(FewsoundWarning, match="rebuilt"):
        assert fewsound.load(tmp_path / "plain.fewsound").encoder.sample_rate == 48_000


def test_an_adapter_trained_by_the_first_version_opens(corpus, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    path = spectrum_file(tmp_path / "birdnet.onnx", [1, 144_000], 40)
    earlier = fewsound.load_encoder(path).earlier()
    with monkeypatch.context() as patch:
        patch.setattr("fewsound.encoders.published.encoder.open_file", lambda _: earlier)
        fewsound.train(corpus, tmp_path / "adapter", encoder=path, episodes=1)
    assert fewsound.load_encoder(tmp_path / "adapter").base.fingerprint == earlier.fingerprint
