"""Framing, sounds that go on, and anomalies."""

import numpy as np
import pytest
from finding import blocks_of, laid_out, motor, of
from helpers import write_wav

import fewsound
from fewsound import Audio, FewsoundError
from fewsound.audio.synthetic import take
from fewsound.corpus import Clip


@pytest.fixture(scope="module")
def machine():
    rng = np.random.default_rng(4)
    return fewsound.enroll({"normal": [Audio(motor(1, rng)) for _ in range(8)]}, "builtin")


@pytest.fixture(scope="module")
def shift():
    """The bearing whines from 12 s to 17 s."""
    rng = np.random.default_rng(6)
    return Audio(np.r_[motor(12, rng), motor(5, rng, whine=0.6), motor(9, rng)])


@pytest.mark.parametrize("sound", ["bell", "bird", "siren"])
def test_padding_does_not_decide(three, sound, rng):
    samples = take(sound, rng).samples
    padded = [np.pad(samples, room) for room in (0, (8000, 100_000), (200_000, 0))]
    hissing = padded[1] + rng.normal(0, 0.001, len(padded[1]))
    predictions = three.predict([Audio(framed) for framed in (*padded, hissing)])
    assert [p.label for p in predictions] == [sound] * 4
    assert np.ptp([p.confidence for p in predictions]) < 0.15


def test_a_steady_sound_is_known_at_any_length_and_its_faults_are_not(machine, rng):
    lengths = (0.5, 1, 3, 12)
    well, worn = (machine.predict([Audio(motor(seconds, rng, whine)) for seconds in lengths]) for whine in (0, 0.6))
    assert [p.label for p in (*well, *worn)] == ["normal"] * 4 + [None] * 4


def test_a_steady_sound_that_goes_on_is_one_event_of_its_true_length(machine, rng):
    calls = [("normal", motor(25, rng)), ("bird", take("bird", rng).samples), ("normal", motor(3, rng))]
    audio, marks = laid_out(calls, 3, 16_000, rng)
    expected = [pytest.approx((mark.start, mark.end), abs=0.5) for mark in of("normal", marks)]
    for events in (machine.detect(audio), machine.listen(blocks_of(audio, 4000))):
        assert [(event.start, event.end) for event in events] == expected


def test_a_fault_is_an_anomaly_in_a_file_and_live(machine, shift):
    for events in (machine.detect(shift, anomalies=True), list(machine.listen([shift], anomalies=True))):
        assert [(event.start, event.end) for event in of("anomaly", events)] == [pytest.approx((12, 17), abs=1)]
        assert len(of("normal", events)) == 2
    assert not of("anomaly", machine.detect(shift))


def test_a_machine_that_stops_is_an_anomaly(machine, rng):
    events = machine.detect(Audio(np.r_[motor(5, rng), np.zeros(64_000)]), anomalies=True)
    assert [(event.start, event.end) for event in of("anomaly", events)] == [pytest.approx((5, 9), abs=1)]


def test_among_calls_only_a_strange_sound_is_an_anomaly(rng):
    calls = [(name, take(name, rng).samples) for name in ("siren", "bird") * 5 + ("knock", "siren")]
    audio, marks = laid_out(calls, 1.5, 16_000, rng)
    model, (knock,) = fewsound.enroll(marks[:8]), of("knock", marks)
    for events in (model.detect(audio, anomalies=True), model.listen([audio], anomalies=True)):
        assert [(e.start, e.end) for e in of("anomaly", events)] == [pytest.approx((knock.start, knock.end), abs=0.5)]


def test_a_machine_may_be_enrolled_from_marks_in_its_own_recording(shift):
    model = fewsound.enroll([Clip(shift, "normal", start, start + 1.5) for start in (0, 2, 4, 6, 8)])
    events = of("anomaly", model.detect(shift, anomalies=True))
    assert [(event.start, event.end) for event in events] == [pytest.approx((12, 17), abs=1)]


def test_anomalies_on_the_command_line(machine, shift, cli, tmp_path):
    machine.save(tmp_path / "m.fewsound")
    command = "detect", tmp_path / "m.fewsound", write_wav(tmp_path / "shift.wav", shift), "--anomalies"
    status, out, _ = cli(*command, "--format", "raven", "--plot", tmp_path / "shift.png")
    assert status == 0 and out.count("\tanomaly\t") == 1
    assert cli(*command, "--threshold", "anomaly=0", "--format", "csv")[1].count(",0.000000,26.000000,anomaly") == 1


def test_no_class_may_share_the_anomalies_label(rng):
    with pytest.raises(FewsoundError, match="rename it"):
        fewsound.enroll({"anomaly": take("bird", rng)}, "builtin").detect([], anomalies=True)
