import json

import numpy as np
import onnxruntime
import pytest

import fewsound
from fewsound import Audio
from fewsound.audio.synthetic import SOUNDS, take


def check_agreement(model, path, rng):
    session = onnxruntime.InferenceSession(path)
    metadata = session.get_modelmeta().custom_metadata_map
    rate, takes = int(metadata["sample_rate"]), [take(sound, rng).samples for sound in SOUNDS]
    clips = [
        *takes,
        np.pad(takes[1], 30_011) + 0.01,
        takes[4][:400],
        np.tile(takes[3], 9),
        np.tile(takes[0], 25)[:479_000],
    ]
    clips += [rng.normal(0, 0.1, 40_000), np.zeros(5000)]
    statuses = set()
    for audio in (fewsound.load_audio(Audio(clip), rate) for clip in clips):
        (expected,) = model.predict(audio)
        outputs = dict(
            zip(
                (own.name for own in session.get_outputs()), session.run(None, {"waveform": audio.samples}), strict=True
            )
        )
        statuses.add(expected.status)
        assert outputs["silent"] == (expected.status == "silent")
        if expected.known is None or abs(expected.known - 0.55) > 0.05:
            assert outputs["unknown"] == (expected.status != "ok")
        if expected.scores:
            assert dict(zip(json.loads(metadata["classes"]), outputs["probabilities"], strict=True)) == pytest.approx(
                expected.scores, abs=0.04
            )
            assert outputs["confidence"] == pytest.approx(expected.confidence, abs=0.05)
    assert statuses == {"ok", "unknown", "silent"}


@pytest.mark.parametrize("kind", ["sounds", "voices", "words"])
def test_the_exported_file_agrees_with_predict(encoder_name, kind, demo, tmp_path, rng, cli):
    examples = {sound: demo / "examples" / sound for sound in ("bell", "bird", "knock")} | {
        "_other": demo / "examples/steam/1.wav"
    }
    model = fewsound.enroll(examples, encoder_name, kind, unlabeled=demo / "recordings" if kind == "voices" else None)
    model.save(tmp_path / "m.fewsound")
    assert cli("export", tmp_path / "m.fewsound", "-o", tmp_path / "m.onnx")[0] == 0
    check_agreement(model, tmp_path / "m.onnx", rng)


@pytest.mark.parametrize(
    "settings",
    [{"segment": 1.0}, {"network": "soundnet", "segment": 0.6, "shot": 2, "queries": 1}, {"encoder": "builtin"}],
)
def test_trained_encoders_and_a_single_class_export_too(settings, corpus, demo, tmp_path, rng):
    pytest.importorskip("torch")
    trained = fewsound.train(corpus, tmp_path / "run", episodes=8, **settings)
    model = fewsound.enroll({"bird": demo / "examples/bird"}, trained, head="prototype")
    model.export(tmp_path / "m.onnx")
    check_agreement(model, tmp_path / "m.onnx", rng)


def test_another_head_is_refused_with_the_remedy(demo, tmp_path):
    with pytest.raises(fewsound.FewsoundError, match="--head prototype"):
        fewsound.enroll(demo / "examples", "builtin", head="neighbours").export(tmp_path / "m.onnx")
