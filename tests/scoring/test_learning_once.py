import copy
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from finding import laid_out, of, score, sweep
from helpers import write_wav
from networks import spectrum_file, with_settings

import fewsound
from fewsound import Audio, FewsoundWarning
from fewsound.audio.synthetic import take
from fewsound.model import learning, stored_learning


@pytest.fixture
def learnt(monkeypatch):
    """How many examples each class had that was learnt."""
    sizes, learn_class = [], learning.learn_class
    monkeypatch.setattr(
        learning, "learn_class", lambda marks, *more: sizes.append(len(marks)) or learn_class(marks, *more)
    )
    return sizes


def test_opening_and_searching_learn_nothing(three, learnt, rng, tmp_path):
    audio = laid_out([("", take("siren", rng).samples)], 1, 16_000, rng)[0]
    three.save(tmp_path / "m.fewsound")
    for model in (fewsound.load(tmp_path / "m.fewsound"), pickle.loads(pickle.dumps(three))):
        assert model.detect(audio) == three.detect(audio) != [] and list(model.listen([audio]))
        assert model.digest() == three.digest()
    assert fewsound.load(tmp_path / "m.fewsound", head="neighbours").detect(audio) and learnt == []


def test_an_edit_relearns_only_its_class(three, learnt, rng):
    model = copy.copy(three)
    model.add("bell", take("bell", rng))
    model.add("_other", take("steam", rng))
    model.add("knock", [take("knock", rng), take("knock", rng)])
    model.remove("bird")
    model.set_examples(
        [replace(example, label=example.label.upper().replace("_OTHER", "_other")) for example in model.examples]
    )
    assert learnt == [6, 2] and model.classes == ["BELL", "KNOCK", "SIREN"] and three.counts["bell"] == 5


def test_what_is_stored_grows_in_proportion_to_the_classes(rng, tmp_path):
    def size(count):
        examples = {str(n): [Audio(sweep(0.2, *np.roll([500, 5000], n), 16_000, rng))] for n in range(count)}
        fewsound.enroll(examples, "builtin", "sounds").save(tmp_path / "m.fewsound")
        return (tmp_path / "m.fewsound").stat().st_size

    assert size(24) == pytest.approx(4 * size(6), rel=0.15)


def test_learning_of_another_version_is_done_again(three, monkeypatch, tmp_path, rng):
    with monkeypatch.context() as patch:
        patch.setattr(stored_learning, "VERSION", 0)
        three.save(tmp_path / "m.fewsound")
    assert fewsound.info(tmp_path / "m.fewsound").classes["bell"].scale is None
    with pytest.warns(FewsoundWarning, match="rebuilt in memory"):
        assert fewsound.load(tmp_path / "m.fewsound").digest() == three.digest()


def test_unlabelled_audio_is_heard_again_or_its_loss_is_told(tmp_path, rng):
    for number in range(4):
        write_wav(tmp_path / f"pool/{number}.wav", take("siren", rng))
    examples = {sound: take(sound, rng) for sound in ("siren", "knock")}
    fewsound.enroll(examples, "builtin", "sounds", unlabeled=tmp_path / "pool").save(tmp_path / "m.fewsound")
    asked, afresh = take("siren", rng), fewsound.enroll(examples, "builtin", "words", unlabeled=tmp_path / "pool")
    assert fewsound.load(tmp_path / "m.fewsound", kind="words").predict(asked) == afresh.predict(asked)
    before = fewsound.load(tmp_path / "m.fewsound").predict(asked)
    shutil.rmtree(tmp_path / "pool")
    assert fewsound.load(tmp_path / "m.fewsound").predict(asked) == before
    with pytest.warns(FewsoundWarning, match="unlabelled audio is gone"):
        fewsound.load(tmp_path / "m.fewsound", kind="words")


def found_among_others(encoder, rng):
    calls = [(label, sweep(0.3, *hz, 16_000, rng)) for label, hz in [("up", (1000, 3000)), ("low", (500, 400))] * 6]
    audio, marks = laid_out(calls, 0.6, 16_000, rng)
    model = fewsound.enroll(of("up", marks)[:4], encoder)
    events = model.detect(audio)
    assert score(events, of("up", marks)) == 100 == score(list(model.listen([audio])), of("up", marks))
    return [event.confidence for event in model.searcher(0)([audio])]  # unrounded


def test_an_adapter_counts_in_detection(corpus, tmp_path):
    pytest.importorskip("torch")
    fewsound.train(corpus, tmp_path / "run", encoder="builtin", kind="sounds", episodes=12, validate_every=6)
    plain, adapted = (found_among_others(name, np.random.default_rng(0)) for name in ("builtin", tmp_path / "run"))
    assert adapted != plain


def test_an_encoder_that_gives_no_frames_detects_too(rng, tmp_path):
    path = with_settings(spectrum_file(tmp_path / "spectrum.onnx", [1, 32_000], 50), sample_rate=32_000)
    assert not fewsound.load_encoder(path).frame_dimensions
    assert found_among_others(path, rng)
