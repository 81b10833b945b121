"""Unknown sounds, thresholds, explanations, unlabelled audio and ultrasound."""

import numpy as np
import pytest
from helpers import tone

import fewsound
from fewsound import Audio, FewsoundError
from fewsound.audio.synthetic import take
from fewsound.corpus import read_corpus
from fewsound.encoders.base import CosineScale
from fewsound.heads import Supports
from fewsound.scoring.unlabelled import adapt


def takes(rng, count, *sounds):
    return {sound: [take(sound, rng) for _ in range(count)] for sound in sounds}


def test_one_example_each_turns_away_many_other_sounds(shared, encoder_name):
    """Real audio, since one example cannot show that its class is as uniform as a synthetic one."""
    clips = [clip for clip in read_corpus(shared / "corpora/esc50") if clip.split == "validation"]
    model = fewsound.enroll({clip.label: clip.source for clip in clips[:120:40]}, encoder_name, "sounds")
    asked = clips[5::4]
    answers = model.predict([clip.source for clip in asked])
    given = np.array([answer.status == "ok" for answer in answers])
    enrolled = np.array([clip.label in model.classes for clip in asked])
    assert given[enrolled].mean() > 0.7 and given[~enrolled].mean() < 0.6


@pytest.mark.parametrize("sounds", [("bird", "bell", "knock"), ("bird",)])
def test_other_sounds_get_no_label(encoder_name, rng, sounds):
    model = fewsound.enroll(takes(rng, 5, *sounds), encoder_name, "sounds")
    bird, *others = model.predict([take(sound, rng) for sound in ("bird", "steam", "engine", "siren")])
    unknown = [p for p in others if p.status == "unknown"]
    assert bird.label == "bird" and len(unknown) == 3
    assert all(p.label is None and p.best in sounds and p.confidence < 0.55 < bird.confidence for p in unknown)
    assert model.predict(take("steam", rng), closed_set=True)[0].status == "ok"


@pytest.mark.parametrize("kind", ["sounds", "voices", "words"])
def test_noise_and_hum_are_turned_away_unless_they_are_a_class(encoder_name, kind, rng):
    def noises():
        hum = sum(tone(3, 60 * number, level=0.2 / number) for number in (1, 2, 3, 5))
        return [Audio(rng.normal(0, 0.1, 48_000)), Audio(hum + rng.normal(0, 1e-4, 48_000)), Audio(tone(3, 50))]

    model = fewsound.enroll(takes(rng, 1, "engine", "steam"), encoder_name, kind)
    assert [p.status for p in model.predict(noises())] == ["unknown"] * 3
    model.add("hiss", noises()[0])
    assert model.predict(noises()[0])[0].label == "hiss"


@pytest.mark.parametrize("scale", [CosineScale(15, 0.62, 0.6), CosineScale(5, 0.9, 0)])
def test_a_copy_of_an_example_is_known_whatever_validation_measured(scale, rng, monkeypatch):
    examples = takes(rng, 5, "siren")
    encoder = fewsound.load_encoder("builtin", "sounds")
    monkeypatch.setattr(encoder, "scale", scale)
    assert min(p.known for p in fewsound.enroll(examples, encoder).predict(examples["siren"])) > 0.8


def test_thresholds_apply_by_class_and_stay_with_the_model(model, demo, tmp_path):
    asked = [demo / "recordings/bird-1.wav", demo / "recordings/bell-1.wav"]
    assert [p.label for p in model.predict(asked, threshold={"bird": 1})] == [None, "bell"]
    model.set_threshold({"*": 1, "bird": 0.1})
    model.save(tmp_path / "m.fewsound")
    loaded = fewsound.load(tmp_path / "m.fewsound")
    assert [p.label for p in loaded.predict(asked)] == ["bird", None]
    assert [p.label for p in loaded.predict(asked, threshold=0)] == ["bird", "bell"]
    for wrong in (80, {"cat": 0.5}, float("nan")):
        with pytest.raises(FewsoundError, match="threshold"):
            model.predict(asked, threshold=wrong)


@pytest.mark.parametrize("head", ["prototype", "neighbours", "trimmed", "matching", "euclidean", "gnn"])
def test_every_head_names_the_examples_it_leaned_on(demo, head):
    model = fewsound.enroll(demo / "examples", "builtin", "sounds", head)
    (prediction,) = model.predict(demo / "recordings/siren-1.wav", explain=True)
    assert [(own.label, "siren" in own.example) for own in prediction.explanation] == [("siren", True)] * 3
    assert 0.5 < sum(own.weight for own in prediction.explanation) <= 1.001
    assert prediction.hybrid == pytest.approx(0.8 * prediction.posterior + 0.2 * (1 - prediction.entropy))


def test_unlabelled_audio_helps_one_shot_and_is_saved(shared, tmp_path):
    clips = [clip for clip in read_corpus(shared / "corpora/esc50") if clip.split == "validation"]
    pool, asked, gains = [clip.source for clip in clips[1::4]], clips[2::4], []
    for first in range(0, 40, 4):
        examples = {clip.label: clip.source for clip in clips[first::40]}
        plain, adapted = (fewsound.enroll(examples, "builtin", "sounds", unlabeled=own) for own in (None, pool))
        answers = [model.predict([clip.source for clip in asked]) for model in (plain, adapted)]
        gains += [(b.best == clip.label) - (a.best == clip.label) for a, b, clip in zip(*answers, asked, strict=True)]
    assert sum(gains) > 0
    adapted.save(tmp_path / "m.fewsound")
    assert fewsound.load(tmp_path / "m.fewsound").predict([clip.source for clip in asked]) == answers[1]


def bat(sound, rng):
    """A sound ten times as fast, over loud audible noise."""
    samples = take(sound, rng).samples
    rumble = np.convolve(rng.normal(0, 1, len(samples) + 20_000), np.hanning(200) / 30, "same")
    return Audio(np.pad(samples, 10_000) + rumble, 160_000)


def test_ultrasound_is_noticed_and_slowed(rng, tmp_path):
    model = fewsound.enroll({sound: [bat(sound, rng) for _ in range(3)] for sound in ("bird", "steam")}, "builtin")
    assert min(scale.slowdown for scale in model.scales.values()) >= 4
    model.save(tmp_path / "m.fewsound")
    asked = [bat(sound, rng) for sound in ("bird", "steam", "bird")]
    assert [p.label for p in fewsound.load(tmp_path / "m.fewsound").predict(asked)] == ["bird", "steam", "bird"]


def test_audible_sounds_at_a_high_rate_are_not_slowed(rng):
    def recorded(sound):
        samples = fewsound.load_audio(take(sound, rng), 192_000).samples
        return Audio(samples + rng.normal(0, 0.01, len(samples)), 192_000)

    model = fewsound.enroll({sound: recorded(sound) for sound in ("bird", "steam", "engine")}, "builtin")
    assert max(scale.slowdown for scale in model.scales.values()) == 1


def test_compare_ranks_best_first(corpus, cli):
    ranking = fewsound.compare(corpus, ["builtin"])
    assert {row.head for row in ranking} == {"prototype", "neighbours", "gnn"}
    assert [row.accuracy for row in ranking] == sorted((row.accuracy for row in ranking), reverse=True)
    assert fewsound.enroll(corpus, "builtin", head=ranking[0].head).review().accuracy == pytest.approx(
        ranking[0].accuracy
    )
    status, out, error = cli("compare", corpus, "--encoder", "builtin", "--encoder", "nothing")
    assert status == 0 and "--encoder builtin" in out and "nothing" in error


def test_a_pool_of_one_class_does_not_take_the_centre_with_it(rng):
    encoder = fewsound.load_encoder("builtin", "sounds")
    vectors = encoder.embed([take(sound, rng) for sound in ("bird", "bell", "knock", "siren")])
    pool = encoder.embed([take("bird", rng) for _ in range(40)])
    centre = adapt(Supports.of(vectors, np.arange(4), encoder.scale), pool).centre
    shares = np.linalg.lstsq(vectors.T, centre)[0]
    assert shares.max() < 0.5 * shares.sum()
