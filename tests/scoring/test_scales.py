import json

import numpy as np
import pytest
from finding import laid_out, of, score, sweep
from helpers import write_wav

import fewsound
from fewsound import Audio, FewsoundWarning
from fewsound.audio.synthetic import take
from fewsound.scoring import Scale, search

BAT_RATE = 256_000


@pytest.mark.parametrize(
    ("seconds", "hz", "rate", "gap", "slowdowns"),
    [
        (0.001, (90_000, 60_000), 384_000, 0.02, (16, 32)),
        (0.03, (3000, 3500), 16_000, 0.15, (1, 4)),
        (8, (18, 26), 1000, 15, (1 / 16, 1 / 8)),
        (60, (300, 120), 2000, 70, (1 / 16, 1 / 2)),
    ],
)
def test_calls_are_found_among_their_reverses_at_any_scale(seconds, hz, rate, gap, slowdowns, rng):
    calls = [(label, sweep(seconds, *hz, rate, rng)[::way]) for label, way in [("call", 1), ("reverse", -1)] * 7]
    audio, marks = laid_out(calls, gap, rate, rng)
    model = fewsound.enroll(of("call", marks)[:5], "builtin")
    scale = model.scales["call"]
    assert slowdowns[0] <= scale.slowdown <= slowdowns[1] and scale.durations[1] == pytest.approx(seconds, rel=0.4)
    assert score(model.detect(audio), of("call", marks)) == 100


def bat(name, rng):
    hz = {"steep": (80_000, 42_000), "flat": (27_000, 23_000)}[name]
    return laid_out([(name, sweep(0.006, *hz, BAT_RATE, rng))], 0.02, BAT_RATE, rng)[0]


@pytest.fixture(scope="module")
def bats_and_all():
    rng = np.random.default_rng(3)
    bats = {name: [bat(name, rng) for _ in range(4)] for name in ("steep", "flat")}
    audible = {sound: [take(sound, rng) for _ in range(4)] for sound in ("bell", "siren")}
    return fewsound.enroll(bats, "builtin"), fewsound.enroll(bats | audible, "builtin")


def test_audible_and_ultrasonic_classes_share_a_model(bats_and_all, rng, tmp_path):
    bats, both = bats_and_all
    assert [both.scales[name].slowdown > 2 for name in both.classes] == [False, True, False, True]
    assert all(both.scales[name] == bats.scales[name] for name in bats.classes)
    asked = [bat("steep", rng), bat("flat", rng), take("bell", rng), take("siren", rng)]
    asked.append(Audio(rng.normal(0, 0.05, 20_000), BAT_RATE))
    both.save(tmp_path / "m.fewsound")
    predictions = fewsound.load(tmp_path / "m.fewsound").predict(asked)
    assert predictions == both.predict(asked)
    assert [p.label for p in predictions] == ["steep", "flat", "bell", "siren", None]


def test_events_do_not_depend_on_the_scales_of_other_classes(bats_and_all, rng):
    calls = [("steep", sweep(0.006, 80_000, 42_000, BAT_RATE, rng)) for _ in range(5)]
    audio, marks = laid_out(calls, 0.05, BAT_RATE, rng)
    alone, together = (model.detect(audio) for model in bats_and_all)
    assert score(of("steep", alone), marks) == 100 and len(alone) == 5
    assert [(e.label, e.start) for e in together] == [(e.label, pytest.approx(e.start, abs=0.002)) for e in alone]


def test_audio_too_slow_to_hold_a_class_is_not_searched_for_it(bats_and_all, rng, monkeypatch):
    (bats, both), paces, steps = bats_and_all, [], search.steps
    monkeypatch.setattr(search, "steps", lambda *arguments: paces.append(arguments[2]) or steps(*arguments))
    audio = fewsound.load_audio(laid_out([("siren", take("siren", rng).samples)], 1, 16_000, rng)[0], 8000)
    with pytest.warns(FewsoundWarning, match="too low"):
        assert [event.label for event in both.detect(audio)] == ["siren"] and len(paces) == 1
    with pytest.warns(FewsoundWarning, match=r"8,000 Hz.*too low to hold flat, steep"):
        assert bats.detect(audio) == [] and len(paces) == 1
    assert bats.predict(audio)[0].label is None


def test_the_table_shows_times_as_finely_as_the_calls_need(bats_and_all, rng, cli, tmp_path):
    bats_and_all[0].save(tmp_path / "m.fewsound")
    _, row = cli("detect", tmp_path / "m.fewsound", write_wav(tmp_path / "a.wav", bat("steep", rng)))[1].splitlines()
    start, end = row.split()[:2]
    assert len(start) == len(end) == len("0.0250") and 0.004 < float(end) - float(start) < 0.01


def test_a_scale_in_words():
    assert str(Scale(8, (20_000, 61_500), (0.002, 0.003, 0.005))) == "8 × slower, 20 kHz to 61.5 kHz, 2 ms to 5 ms"
    assert str(Scale(1 / 4, None, (1, 2, 30))) == "4 × faster, whole band, 1 s to 30 s"


def test_every_command_that_enrols_takes_a_slowdown_and_says_so(cli, tmp_path, rng):
    for number, sound in enumerate(["bell", "siren"] * 3):
        clip = write_wav(tmp_path / f"examples/{sound}/{number}.wav", take(sound, rng).samples[:8000])
    examples, path = tmp_path / "examples", tmp_path / "m.fewsound"
    given = "--slowdown", 2, "--encoder", "builtin"
    assert cli("enroll", examples, "-o", path, *given)[1].count("2 × slower") == 2
    assert "2 × faster" in cli("add", path, "new", clip, "--slowdown", 0.5)[1]
    assert cli("info", path)[1].count("2 × slower") == 2
    classes = json.loads(cli("info", path, "--format", "json")[1])["classes"]
    assert [held["scale"]["slowdown"] for held in classes.values()] == [2, 0.5, 2]
    for command in ("predict", "detect"):
        assert "2 × slower" in cli(command, examples, clip, *given)[2]
        assert "give --slowdown to `enroll`" in cli(command, path, clip, "--slowdown", 2)[2]
    for command in ("enroll", "add", "predict", "detect", "listen", "evaluate", "compare", "serve"):
        assert "--slowdown" in cli(command, "--help")[1], command
    assert "slowdown must be from" in cli("enroll", examples, "-o", tmp_path / "n.fewsound", "--slowdown", 0)[2]
