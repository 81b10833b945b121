import shutil

import numpy as np
import pytest
from helpers import float_wav, sound_of, write_wav

import fewsound
from fewsound import Audio, FewsoundError, FewsoundWarning
from fewsound.audio.samples import join
from fewsound.audio.synthetic import SOUNDS, take
from fewsound.corpus import read_corpus


@pytest.mark.parametrize("head", ["prototype", "neighbours"])
def test_unseen_takes_get_their_labels(demo, encoder_name, head, capsys):
    model = fewsound.enroll(demo / "examples", encoder=encoder_name, head=head)
    predictions = model.predict(demo / "recordings")
    assert model.kind == "sounds"
    assert [p.label for p in predictions] == [sound_of(p.path) for p in predictions] == sorted([*SOUNDS] * 2)
    assert all(sum(p.scores.values()) == pytest.approx(1) and list(p.scores) == model.classes for p in predictions)
    assert capsys.readouterr() == ("", "")


def test_bad_files_and_silence_cost_only_themselves(model, demo, tmp_path):
    (tmp_path / "text.wav").write_text("hello")
    good = demo / "recordings/bird-1.wav"
    predictions = model.predict([tmp_path / "text.wav", good, tmp_path / "gone.wav", Audio(np.zeros(9000)), good])
    assert [p.status for p in predictions] == ["error", "ok", "error", "silent", "ok"]
    assert [p.label for p in predictions] == [None, "bird", None, None, "bird"]
    assert "text.wav" in predictions[0].error and "gone.wav" in predictions[2].error


def test_a_folder_without_audio_is_an_error(model, tmp_path):
    with pytest.raises(FewsoundError, match="no audio files"):
        model.predict(tmp_path)
    assert model.predict([]) == []


@pytest.mark.parametrize("head", ["prototype", "neighbours"])
def test_a_class_of_one_holds_its_own_against_a_large_one(head, rng):
    examples = {"bell": take("bell", rng), "siren": [take("siren", rng) for _ in range(12)]}
    model = fewsound.enroll(examples, encoder="builtin", head=head)
    assert [p.label for p in model.predict([take("bell", rng), take("siren", rng)], closed_set=True)] == [
        "bell",
        "siren",
    ]


def test_other_examples_are_no_class(rng):
    model = fewsound.enroll({"bird": take("bird", rng), "_other": take("engine", rng)}, encoder="builtin")
    bird, engine = model.predict([take("bird", rng), take("engine", rng)])
    assert (bird.label, engine.status, engine.label, engine.best) == ("bird", "unknown", None, "bird")
    assert list(engine.scores) == ["bird"]
    assert model.predict(take("engine", rng), closed_set=True)[0].label == "bird"


def test_adding_and_removing_equal_enrolling_afresh(model, demo):
    before = model.predict(demo / "recordings")
    model.remove("bird")
    model.remove("bell", "2.wav")
    assert model.counts["bell"] == 4 and "bird" not in model.classes
    model.add("bird", demo / "examples/bird")
    model.add("bell", [demo / "examples/bell/2.wav"])
    for old, new in zip(before, model.predict(demo / "recordings"), strict=True):
        assert new.scores == pytest.approx(old.scores, abs=1e-5)


def test_a_failed_change_changes_nothing(model, demo, rng):
    for change, cause in [
        (lambda: model.add("new", [take("bird", rng), "gone.wav"]), "gone.wav"),
        (lambda: model.add("new", Audio(np.zeros(9000))), "silent"),
        (lambda: model.add(" ", take("bird", rng)), "class name"),
        (lambda: model.remove("cat"), "no class 'cat'"),
        (lambda: model.remove("bell", ["1.wav", "9.wav"]), "9.wav"),
    ]:
        with pytest.raises(FewsoundError, match=cause):
            change()
    assert model.counts == dict.fromkeys(SOUNDS, 5)
    with pytest.raises(FewsoundError, match="at least one class"):
        fewsound.enroll({"a": take("bird", rng)}, encoder="builtin").remove("a")


def test_review_finds_what_was_planted(demo, tmp_path):
    examples = shutil.copytree(demo / "examples", tmp_path / "examples")
    shutil.copy(demo / "recordings/engine-1.wav", examples / "bird/wrong.wav")
    write_wav(examples / "knock/quieter.wav", fewsound.load_audio(examples / "knock/1.wav").samples * 0.7)
    (examples / "bell/bad.wav").write_text("x")
    with pytest.warns(FewsoundWarning, match="bad.wav"):
        model = fewsound.enroll(examples, encoder="builtin")
    review = model.review()
    assert review.accuracy == pytest.approx(100 * 31 / 32) and len(model.skipped) == 1
    assert [(c.label, c.taken_for, c.count) for c in review.confusions] == [("bird", "engine", 1)]
    assert [(s.example, s.sounds_like) for s in review.suspects] == [(str(examples / "bird/wrong.wav"), "engine")]
    assert [(d.example[-11:], d.copy_of[-5:]) for d in review.duplicates] == [("quieter.wav", "1.wav")]


def test_spans_equal_the_clips_they_mark(tmp_path, rng):
    takes = [take(sound, rng) for sound in SOUNDS]
    ends = np.cumsum([audio.seconds for audio in takes])
    samples = np.concatenate([audio.samples for audio in takes])
    (tmp_path / "all.wav").write_bytes(float_wav([rng.normal(size=len(samples)), samples]))
    rows = [
        f"all.wav,{s},{end - a.seconds:.7f},{end:.7f}\n".replace("-0.", "0.")
        for s, a, end in zip(SOUNDS, takes, ends, strict=True)
    ]
    (tmp_path / "events.csv").write_text("path,label,start,end\n" + "".join(reversed(rows)))
    model = fewsound.enroll(tmp_path, encoder="builtin", kind="sounds", channel=2)
    for example, audio in zip(model.examples[::-1], takes, strict=True):
        np.testing.assert_allclose(join(example.blocks()).samples, audio.samples, atol=1e-4)
    assert [p.label for p in model.predict(takes)] == list(SOUNDS)
    (tmp_path / "events.csv").write_text(f"path,label,start,end\nall.wav,late,{ends[-1] + 1},{ends[-1] + 1.1}")
    with pytest.raises(FewsoundError, match=r"all\.wav.*after the end"):
        fewsound.enroll(tmp_path, encoder="builtin")


@pytest.mark.parametrize(
    ("corpus", "by", "kind"),
    [
        ("esc50", "label", "sounds"),
        ("librispeech-speakers", "label", "voices"),
        ("arabic-speech-commands", "label", "words"),
        ("arabic-speech-commands", "group", "voices"),
    ],
)
def test_auto_follows_what_the_labels_mean(shared, encoder_name, corpus, by, kind):
    classes = {}
    for clip in read_corpus(shared / "corpora" / corpus):
        if clip.split == "validation":
            classes.setdefault(getattr(clip, by), []).append(clip.source)
    examples = {label: paths[:: len(paths) // 5][:5] for label, paths in list(classes.items())[:5]}
    assert fewsound.enroll(examples, encoder=encoder_name).kind == kind
