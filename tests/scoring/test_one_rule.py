"""A probability is accepted when it reaches its class's threshold, whoever asks."""

import numpy as np
import pytest
from finding import laid_out
from helpers import write_wav

import fewsound
from fewsound.audio.augment import add_noise
from fewsound.audio.synthetic import take


def test_every_call_turns_at_the_probability_that_it_reports(three, rng, tmp_path):
    clip = write_wav(tmp_path / "clips/siren/a.wav", add_noise(take("siren", rng).samples, rng, 10) / 2)
    audio, marks = laid_out([("siren", fewsound.load_audio(clip).samples)], 2, 16_000, rng)
    recording = write_wav(tmp_path / "marked/a.wav", audio)
    (tmp_path / "marked/events.csv").write_text(f"path,start,end,label\na.wav,{marks[0].start},{marks[0].end},siren")
    audio = fewsound.load_audio(recording)

    def evaluated(folder, threshold):
        return fewsound.evaluate(tmp_path / folder, model=three, threshold=threshold)

    known = three.predict(clip)[0].known
    in_file, live = (
        max(event.confidence for event in events) for events in (three.detect(audio), three.listen([audio]))
    )
    calls = {
        "predict": (known, lambda given: three.predict(clip, threshold=given)[0].label),
        "evaluate clips": (known, lambda given: evaluated("clips", given).accuracy),
        "detect": (in_file, lambda given: three.detect(audio, threshold=given)),
        "evaluate events": (in_file, lambda given: evaluated("marked", given).hits),
        "listen": (live, lambda given: list(three.listen([audio], threshold=given))),
    }
    for name, (probability, accepts) in calls.items():
        assert accepts({"*": 1, "siren": probability - 1e-4}), name
        assert not accepts({"*": 1, "siren": min(1, probability + 1e-4)}), name


def test_a_threshold_kept_with_the_model_holds_everywhere(three, rng, tmp_path):
    client = pytest.importorskip("fastapi.testclient").TestClient
    from fewsound.web.app import create_app
    from fewsound.web.workspace import Workspace

    three.save(path := tmp_path / "m.fewsound")
    model = fewsound.load(path)
    model.set_threshold({"bell": 1})
    model.save(path)
    clips = [write_wav(tmp_path / f"audio/{sound}.wav", take(sound, rng)) for sound in ("bell", "siren")]
    audio = laid_out([("", fewsound.load_audio(clip).samples) for clip in clips], 2, 16_000, rng)[0]
    recording = write_wav(tmp_path / "both.wav", audio)
    assert [event.label for event in three.detect(audio)] == ["bell", "siren"]
    assert [prediction.label for prediction in model.predict(clips)] == [None, "siren"]
    assert [event.label for event in (*model.detect(audio), *model.listen([audio]))] == ["siren"] * 2
    with Workspace(path) as workspace:
        page = client(create_app(workspace, None), "http://localhost:8000")
        for call, files, labels in (("predict", clips, [None, "siren"]), ("detect", [recording], ["siren"])):
            rows = page.post(f"/api/{call}", files=[("file", (file.name, file.read_bytes())) for file in files]).json()
            assert [row["label"] for row in rows] == labels


def test_shuffled_labels_give_low_confidence_and_enroll_says_so(demo, cli, tmp_path, rng):
    paths = rng.permutation(sorted(demo.glob("examples/*/*")))
    (tmp_path / "t.csv").write_text("path,label\n" + "".join(f"{path},c{n % 5}\n" for n, path in enumerate(paths)))
    assert "cannot tell their classes apart" in cli("enroll", tmp_path / "t.csv", "-o", tmp_path / "m.fewsound")[1]
    predictions = fewsound.load(tmp_path / "m.fewsound").predict(demo / "recordings", closed_set=True)
    assert np.mean([prediction.confidence for prediction in predictions]) < 1 / 5 + 0.15
    assert "cannot tell" not in cli("enroll", demo / "examples", "-o", tmp_path / "n.fewsound")[1]


def test_the_check_holds_out_a_whole_group(demo, tmp_path):
    """Each class is two unlike recordings, and each of those is like one of another class."""
    rows = [
        f"{demo}/examples/{sound}/{number}.wav,{label},{label}-{sound}\n"
        for label, numbers in (("a", (1, 2)), ("b", (3, 4)))
        for sound in ("engine", "siren")
        for number in numbers
    ]
    (tmp_path / "t.csv").write_text("path,label,group\n" + "".join(rows))
    review = fewsound.enroll(tmp_path / "t.csv").review()
    assert (review.accuracy, review.tells_classes_apart) == (0, False)


def test_doubt_about_the_kind_lowers_confidence_is_told_and_is_kept(three, rng, tmp_path):
    from fewsound.cli.enrolling import enrolled

    doubtful, asked = fewsound.Model(three.encoder, three.head, three.learnt, kind_doubt=0.5), take("siren", rng)
    doubtful.save(tmp_path / "m.fewsound")
    models = (
        three,
        doubtful,
        fewsound.load(tmp_path / "m.fewsound"),
        fewsound.load(tmp_path / "m.fewsound", kind="sounds"),
    )
    sure, unsure, loaded, settled = (model.predict(asked, closed_set=True)[0].confidence for model in models)
    assert unsure == loaded == pytest.approx(0.55 * sure + 0.45 / 3, abs=1e-4) and settled == sure
    assert "set --kind" in enrolled(doubtful, True) and "set --kind" not in enrolled(three, True)


def test_one_take_each_of_another_word_by_another_speaker_leaves_doubt(shared):
    from fewsound.corpus import read_corpus

    clips = [clip for clip in read_corpus(shared / "corpora/arabic-speech-commands") if clip.split == "validation"]
    labels, groups = (sorted({getattr(clip, name) for clip in clips})[:3] for name in ("label", "group"))
    takes = {(clip.label, clip.group): clip.source for clip in clips}
    examples = {label: takes[label, group] for label, group in zip(labels, groups, strict=True)}
    assert fewsound.enroll(examples, "builtin").kind_doubt > 0.15
    assert fewsound.enroll(examples, "builtin", "words").kind_doubt == 0
