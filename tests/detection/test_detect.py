import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from helpers import tone, write_wav
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

import fewsound
from fewsound import Audio, FewsoundError, FewsoundWarning
from fewsound.audio.encode import encode
from fewsound.audio.live import piped
from fewsound.audio.synthetic import scene
from fewsound.corpus import Clip, read_corpus
from fewsound.evaluation.matching import Counts, count


def score(events, truth):
    spans = [np.array([(own.start, own.end) for own in part]).reshape(-1, 2) for part in (events, truth)]
    return count(*spans, np.zeros((0, 2))).figures()["f_measure"]


def of(label, items):
    return [item for item in items if item.label == label]


@pytest.fixture(scope="module")
def birds(night):
    return fewsound.enroll(of("bird", read_corpus(night))[:5], "builtin")


def test_five_marks_find_the_rest(night, encoder_name):
    truth = read_corpus(night)
    events = fewsound.enroll(truth[:10], encoder_name).detect(night / "night.wav")
    assert min(score(of(label, events), of(label, truth)) for label in ("bird", "siren")) > 90
    assert events == sorted(events, key=lambda event: event.start)
    assert max(min(abs(event.start - clip.start) for clip in of(event.label, truth)) for event in events) < 0.35


def test_half_the_calls_may_be_left_unmarked(night, encoder_name):
    truth = of("siren", read_corpus(night))
    assert score(fewsound.enroll(truth[::2], encoder_name).detect(night), truth) > 90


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
    assert birds.detect([Audio(rng.normal(0, 1, len(steps)) * steps), Audio(np.zeros(50_000)), Audio(tone(0.02))]) == []


@pytest.mark.parametrize("block", [331, 16_000, 10**7])
def test_results_do_not_depend_on_blocks_or_workers(birds, night, block):
    audio = fewsound.load_audio(night / "night.wav")
    blocks = (Audio(audio.samples[start : start + block]) for start in range(0, len(audio.samples), block))
    found = list(birds.detector().search(blocks, lambda _: 0.55, workers=3))
    assert len(found) == 8 and found == list(birds.detector().search([audio], lambda _: 0.55))


def test_the_encoder_passes_over_the_audio_once(birds, night, monkeypatch):
    heard, frames, audio = [], type(birds.encoder).frames, fewsound.load_audio(night / "night.wav")
    birds.detector()
    monkeypatch.setattr(
        type(birds.encoder), "frames", lambda self, samples: heard.append(len(samples)) or frames(self, samples)
    )
    birds.detect(audio)
    assert len(audio.samples) < sum(heard) < 1.2 * len(audio.samples)


def test_memory_does_not_grow_with_length(birds, night):
    def peak(repeats):
        audio = fewsound.load_audio(night / "night.wav")
        tracemalloc.start()
        assert sum(1 for _ in birds.detector().search([audio] * repeats, lambda _: 0.55)) == 8 * repeats
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(10) < 1.2 * peak(2)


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


def test_live_events_come_within_a_second_of_their_end(birds, night):
    heard = 0.0

    def blocks():
        nonlocal heard
        for block in piped(io.BytesIO(encode(fewsound.load_audio(night / "night.wav", 44_100)))):
            heard += block.seconds
            yield block

    events, delays = zip(*((event, heard - event.end) for event in birds.listen(blocks())), strict=True)
    assert score(events, of("bird", read_corpus(night))) == 100 and max(delays) < 1


SPANS = st.lists(st.tuples(st.integers(0, 12), st.integers(1, 5)), min_size=1, max_size=9)


@given(SPANS, SPANS)
def test_pairing_is_the_largest_possible(found, marked):
    fits = [
        [
            len(set(range(a, a + m)) & set(range(b, b + n))) > 0.3 * len({*range(a, a + m), *range(b, b + n)})
            for b, n in marked
        ]
        for a, m in found
    ]
    hits = (maximum_bipartite_matching(csr_array(fits)) >= 0).sum()
    assert count(np.cumsum(found, axis=1), np.cumsum(marked, axis=1), np.zeros((0, 2))).hits == hits


def test_counting_by_hand():
    found, marked = np.array([[0, 1], [0.1, 1], [5, 6], [9, 9.3]]), np.array([[0, 1], [9, 10.1]])
    assert count(found, marked, np.array([[5, 6]])) == Counts(hits=1, false_alarms=2, misses=1)
    assert count(found, marked, np.zeros((0, 2)), tolerance=0.05).hits == 2
    assert Counts(1, 2, 1).figures()["f_measure"] == pytest.approx(100 / (1 + 3 / 2))


def test_evaluate_counts_after_the_examples_and_within_the_annotated_spans(night, tmp_path):
    assert (
        fewsound.evaluate(night, encoder="builtin").classes["bird"].items()
        >= {"hits": 3, "false_alarms": 0, "misses": 0}.items()
    )
    lines = (night / "events.csv").read_text().replace("night.wav", str(night / "night.wav")).splitlines()
    (tmp_path / "events.csv").write_text("\n".join(lines[:-2]))
    result = fewsound.evaluate(tmp_path, encoder="builtin")
    assert (result.hits, result.false_alarms, result.false_alarms_per_hour) == (4, 2, pytest.approx(2 / result.hours))
    (tmp_path / "annotated.csv").write_text(f"path,start,end\n{night / 'night.wav'},0,{lines[-2].split(',')[1]}")
    assert fewsound.evaluate(tmp_path, encoder="builtin").f_measure == 100


def test_real_birdsong(shared, whisper):
    clips = [
        clip for clip in read_corpus(shared / "corpora/detect-bengalese-finch") if clip.source.name == "bird0_0.opus"
    ]
    assert fewsound.evaluate(clips, task="detect").recall > 85
