import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from finding import blocks_of, counts, laid_out, of, score, sweep
from helpers import tone, write_wav
from scipy.signal import butter, sosfilt

import fewsound
from fewsound import Audio, FewsoundError, FewsoundWarning
from fewsound.audio.synthetic import scene, take
from fewsound.corpus import Clip, read_corpus
from fewsound.scoring import search


def test_five_marks_find_the_rest(night):
    truth = read_corpus(night)
    events = fewsound.enroll(truth[:10]).detect(night / "night.wav")
    assert min(score(of(label, events), of(label, truth)) for label in ("bird", "siren")) > 90
    assert events == sorted(events, key=lambda event: event.start)
    assert max(min(abs(event.start - clip.start) for clip in of(event.label, truth)) for event in events) < 0.35


def test_half_the_calls_may_be_left_unmarked(night):
    truth = of("siren", read_corpus(night))
    assert score(fewsound.enroll(truth[::2]).detect(night), truth) > 90


def test_whole_clips_serve_as_examples(model, night):
    assert score(of("siren", model.detect(night)), of("siren", read_corpus(night))) >= 85


@pytest.mark.parametrize(("seconds", "gap"), [(0.03, 0.12), (10, 6)])
def test_time_scales_come_from_the_examples(seconds, gap, rng):
    parts, truth, now = [], [], 0
    for hz in [3000, 1100] * 8:
        quiet, length = gap * rng.uniform(1, 1.5), seconds * rng.uniform(0.9, 1.1)
        parts += [np.zeros(round(quiet * 16_000)), tone(length, hz * rng.uniform(0.98, 1.02))]
        truth += [Clip(None, "call", now + quiet, now + quiet + length)] * (hz == 3000)
        now += quiet + length
    audio = Audio(np.concatenate(parts) + rng.normal(0, 0.003, sum(map(len, parts))))
    model = fewsound.enroll([replace(clip, source=audio) for clip in truth[:4]], "builtin", "sounds")
    assert score(model.detect(audio), truth) == 100


def test_a_band_ignores_what_lies_outside_and_classes_overlap(rng):
    (high, birds), (low, _) = scene(["bird"] * 10, rng), scene(["knock"] * 16, rng)
    audio = Audio(
        0.1 * high.samples + sosfilt(butter(8, 1200, fs=16_000, output="sos"), low.samples)[: len(high.samples)]
    )
    truth = [Clip(audio, "bird", start, end, band=(2500, 6500)) for start, end, _ in birds]
    assert score(fewsound.enroll(truth[:5], "builtin").detect(audio), truth) == 100


def test_background_and_silence_give_nothing(birds, rng):
    steps = np.repeat(rng.uniform(0.002, 0.1, 12), 80_000)
    stubs = [Audio(np.zeros(50_000)), Audio(tone(0.02)), Audio(np.full(5, 0.1)), Audio(np.full(1, 0.1))]
    assert birds.detect([Audio(rng.normal(0, 1, len(steps)) * steps), *stubs]) == []
    assert birds.detect(stubs[::2], anomalies=True) == [] == list(birds.listen(stubs[:1], anomalies=True))


@pytest.mark.parametrize(("block", "workers"), [(331, 1), (16_000, 3)])
def test_results_do_not_depend_on_blocks_or_workers(birds, night, block, workers):
    audio = fewsound.load_audio(night / "night.wav")
    found = list(birds.searcher()(blocks_of(audio, block), workers))
    assert len(found) == 8 and found == list(birds.searcher()([audio]))


def test_the_steps_of_a_search_leave_no_trace(birds, night, monkeypatch):
    events = birds.detect(night)
    monkeypatch.setattr(search, "_FILE_STEP", 512)
    again = birds.detect(night)
    assert [(e.start, e.end) for e in again] == [pytest.approx((e.start, e.end), abs=0.25) for e in events]
    assert [e.confidence for e in again] == pytest.approx([e.confidence for e in events], abs=0.02)


def test_events_of_a_class_never_overlap_even_at_the_lowest_threshold(three, night):
    events = three.detect(Audio(fewsound.load_audio(night / "night.wav").samples[:320_000]), threshold=0)
    assert events == sorted(events, key=lambda event: event.start)
    for label in three.classes:
        assert of(label, events) and all(one.end <= other.start for one, other in pairwise(of(label, events)))


def test_the_encoder_hears_little_of_a_recording_where_little_happens(rng, monkeypatch):
    audio, marks = laid_out([("call", sweep(0.3, 1000, 3000, 16_000, rng)) for _ in range(4)], 8, 16_000, rng)
    model, heard = fewsound.enroll(marks[:2]), []
    events, hear = model.detect(audio), type(model.encoder).hear
    monkeypatch.setattr(type(model.encoder), "hear", lambda self, sound: heard.append(sound) or hear(self, sound))
    assert model.detect(audio) == events and score(events, marks) == 100
    assert 0 < sum(len(sound.magnitudes) for sound in heard) < 100 * audio.seconds / 4


def test_memory_does_not_grow_with_length(birds, night, monkeypatch):
    monkeypatch.setattr(search, "_FILE_STEP", 1024)

    def peak(repeats):
        audio = fewsound.load_audio(night / "night.wav")
        tracemalloc.start()
        assert sum(1 for _ in birds.searcher()([audio] * repeats)) == 8 * repeats
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4) < 1.1 * peak(2)


def test_a_saved_model_detects_the_same_and_names_give_clock_times(birds, night, tmp_path):
    birds.save(tmp_path / "m.fewsound")
    path = write_wav(tmp_path / "20240501_235958.WAV", fewsound.load_audio(night / "night.wav"))
    events = fewsound.load(tmp_path / "m.fewsound").detect(path)
    assert events == birds.detect(path)
    assert events[1].time == f"2024-05-02T00:00:{events[1].start - 2:06.3f}"


def test_a_bad_file_costs_only_itself(birds, night):
    with pytest.warns(FewsoundWarning, match="gone.wav"):
        assert len(birds.detect(["gone.wav", night / "night.wav"])) == 8
    with pytest.raises(FewsoundError, match=r"gone\.wav"):
        birds.detect("gone.wav")


def test_marks_may_lie_at_the_very_edges_of_a_recording(rng):
    audio, marks = laid_out([("call", sweep(0.3, 1000, 3000, 16_000, rng)) for _ in range(6)], 1, 16_000, rng)
    first = marks[0].start
    cut = Audio(audio.samples[round(first * 16_000) : round(marks[-1].end * 16_000)])
    marks = [Clip(cut, "call", mark.start - first, mark.end - first) for mark in marks]
    assert score(fewsound.enroll([marks[0], marks[2], marks[-1]], "builtin").detect(cut), marks) == 100


def test_one_example_is_enough_for_a_call_that_keeps_its_shape(rng):
    calls = [(label, sweep(0.3, *hz, 16_000, rng)) for label, hz in [("up", (1000, 3000)), ("low", (500, 400))] * 5]
    audio, marks = laid_out(calls, 1, 16_000, rng)
    assert score(fewsound.enroll(marks[:1], "builtin").detect(audio), of("up", marks)) == 100


@pytest.mark.parametrize("kind", ["sounds", "voices", "words"])
def test_odd_audio_is_answered_or_refused_with_its_cause(kind, rng):
    stub, click = Audio(np.float32([0.1, -0.2, 0.3, -0.1, 0.2])), Audio(np.pad([1.0], 4000))
    odd = [stub, click, Audio(np.zeros(9000)), Audio(np.full(9000, 0.5)), Audio(rng.normal(0, 3e4, 9000))]
    model = fewsound.enroll({"bell": take("bell", rng), "_other": odd[2]}, "builtin", kind)
    assert [prediction.label for prediction in model.predict(odd)] == [None] * 5
    assert {event.label for event in model.detect(odd, anomalies=True)} == {"anomaly"}
    with pytest.raises(FewsoundError, match="too short"):
        model.add("stub", stub)


def test_other_marks_remove_their_like_and_cost_nothing_else(rng):
    calls = [(label, sweep(0.3, 1000, top, 16_000, rng)) for label, top in [("call", 3000), ("_other", 2650)] * 8]
    audio, marks = laid_out(calls, 0.6, 16_000, rng)
    truth = of("call", marks)
    clips = {"call": [Audio(samples) for _, samples in calls[:10:2]]}
    plain, unrelated, silent, alike = (
        fewsound.enroll(clips | other, "builtin").detect(audio)
        for other in (
            {},
            {"_other": [take("engine", rng), take("steam", rng)]},
            {"_other": Audio(np.zeros(9000))},
            {"_other": [Audio(samples) for _, samples in calls[1:6:2]]},
        )
    )
    assert silent == plain and counts(plain, truth).hits == 8
    assert score(unrelated, truth) >= score(plain, truth) and score(alike, truth) == 100


def test_heads_and_unlabelled_audio_count_in_detection(rng):
    def call(top):
        return sweep(0.3, 1000, top, 16_000, rng)

    examples = {str(top): [Audio(call(top)) for _ in range(3)] for top in (2800, 3000)}
    audio, _ = laid_out([("", call(2900)) for _ in range(4)], 0.6, 16_000, rng)
    settings = [{}, {"head": "gnn"}, {"head": "neighbours"}, {"unlabeled": [Audio(call(2950)) for _ in range(9)]}]
    found = [fewsound.enroll(examples, "builtin", **given).detect(audio, threshold=0.001) for given in settings]
    assert all(found) and len({tuple(event.confidence for event in events) for events in found}) == len(settings)


def test_real_birdsong(shared):
    clips = [
        clip for clip in read_corpus(shared / "corpora/detect-bengalese-finch") if clip.source.name == "bird0_0.opus"
    ]
    result = fewsound.evaluate(clips, task="detect")
    assert result.recall > 85 and result.precision > 70
