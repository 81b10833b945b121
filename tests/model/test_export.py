import json

import numpy as np
import onnx
import onnxruntime
import pytest

import fewsound
from fewsound import Audio
from fewsound.audio.synthetic import SOUNDS, take
from fewsound.corpus import Clip


def clips_of_every_sort(rng):
    takes = [take(sound, rng).samples for sound in SOUNDS]
    return [
        *takes,
        np.pad(takes[1], 30_011) + 0.01,
        np.pad(takes[2], 20_000) + rng.normal(0, 0.002, 40_000 + len(takes[2])),
        takes[4][:400],
        takes[0][3000:3150],
        takes[0][3000:3040],
        np.concatenate([np.tile(takes[3], 9), takes[0]]),
        np.tile(takes[0], 25)[:479_000],
        rng.normal(0, 0.1, 40_000),
        np.zeros(5000),
    ]


def check_agreement(model, path, rng, tolerance=0.005):
    session = onnxruntime.InferenceSession(path)
    metadata, names = session.get_modelmeta().custom_metadata_map, [output.name for output in session.get_outputs()]
    rate, classes, statuses = int(metadata["sample_rate"]), json.loads(metadata["classes"]), set()
    for clip in clips_of_every_sort(rng):
        audio = Audio(fewsound.load_audio(Audio(clip), rate).samples[: 30 * model.encoder.sample_rate], rate)
        (expected,) = model.predict(audio)
        outputs = dict(zip(names, session.run(None, {"waveform": audio.samples}), strict=True))
        statuses.add(expected.status)
        assert outputs["silent"] == (expected.status == "silent")
        if expected.known is None or abs(expected.known - model.thresholds.get(expected.best, 0.55)) > tolerance:
            assert outputs["unknown"] == (expected.status != "ok")
        if expected.scores:
            scores = dict(zip(classes, outputs["probabilities"], strict=True))
            assert scores == pytest.approx(expected.scores, abs=tolerance)
            assert outputs["best"] == outputs["probabilities"].argmax()
            assert outputs["known"] == pytest.approx(expected.known, abs=tolerance)
            assert outputs["confidence"] == pytest.approx(expected.confidence, abs=tolerance)
    assert statuses == {"ok", "unknown", "silent"}


def examples_of(demo, *sounds):
    return {sound: demo / "examples" / sound for sound in sounds}


def test_it_agrees_with_predict_given_others_unlabelled_audio_and_a_threshold(demo, tmp_path, rng, cli):
    examples = examples_of(demo, "bell", "knock") | {"_other": demo / "examples/steam/1.wav"}
    model = fewsound.enroll(examples, "builtin", "sounds", unlabeled=demo / "recordings")
    model.set_threshold({"bell": 1})
    model.save(tmp_path / "m.fewsound")
    status, output, _ = cli("export", tmp_path / "m.fewsound", "-o", tmp_path / "m.onnx")
    assert status == 0 and "at 16000 Hz, up to 30 s" in " ".join(output.split())
    check_agreement(model, tmp_path / "m.onnx", rng)


@pytest.mark.parametrize("kind", ["voices", "words"])
def test_whisper_exports_too(whisper, kind, demo, tmp_path, rng):
    model = fewsound.enroll(examples_of(demo, "bell", "knock"), whisper, kind)
    model.export(tmp_path / "m.onnx")
    check_agreement(model, tmp_path / "m.onnx", rng, tolerance=0.04)  # it rounds to 8 bits as it runs


def test_classes_of_different_speeds_and_bands_share_one_input_and_one_encoder(demo, tmp_path, rng):
    boxed = [Clip(path, "bird", band=(2700, 6500)) for path in sorted((demo / "examples/bird").iterdir())]
    model = fewsound.enroll(boxed, "builtin", "sounds")
    model.add("bell", demo / "examples/bell", slowdown=2)
    assert model.scales["bird"].band and model.scales["bird"].slowdown == 1
    model.export(tmp_path / "m.onnx")
    check_agreement(model, tmp_path / "m.onnx", rng, tolerance=0.02)
    assert {item.key: item.value for item in onnx.load(tmp_path / "m.onnx").metadata_props}["sample_rate"] == "32000"
    weights = np.float32(model.encoder.projection.mean).tobytes()
    assert (tmp_path / "m.onnx").read_bytes().count(weights) == 1


@pytest.mark.parametrize(
    "settings",
    [{"segment": 1.0}, {"network": "soundnet", "segment": 0.6, "shot": 2, "queries": 1}, {"encoder": "builtin"}],
)
def test_trained_encoders_and_a_single_class_export_too(settings, corpus, demo, tmp_path, rng):
    pytest.importorskip("torch")
    trained = fewsound.train(corpus, tmp_path / "run", episodes=8, **settings)
    model = fewsound.enroll(examples_of(demo, "bird"), trained, head="prototype")
    model.export(tmp_path / "m.onnx")
    check_agreement(model, tmp_path / "m.onnx", rng)


def test_another_head_is_refused_with_the_remedy(demo, tmp_path):
    with pytest.raises(fewsound.FewsoundError, match="--head prototype"):
        fewsound.enroll(demo / "examples", "builtin", head="neighbours").export(tmp_path / "m.onnx")
