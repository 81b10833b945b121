import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import tone, write_wav

import fewsound
from fewsound import FewsoundError, FewsoundWarning
from fewsound.indexing import stretches
from fewsound.indexing.frames import Layer, folded
from fewsound.indexing.screening import Screen
from fewsound.scoring.search import Found
from fewsound.survey.searching import with_weaker

NORTH = "north/20240501_040000.flac"
BELLS = [("20240501_040000", 10), ("20240501_040000", 80), ("20240502_235900", 30), ("20240502_235900", 75)]


def places(events):
    return sorted((Path(event.path).stem, int(event.start + 1) // 5 * 5) for event in events)


@pytest.fixture
def decoded(monkeypatch):
    """The seconds asked of the decoder each time."""
    asked, decode = [], stretches.decode_file

    def counting(path, channel, seek, most):
        asked.append(min(most, 100 - seek))
        return decode(path, channel, seek, most)

    monkeypatch.setattr(stretches, "decode_file", counting)
    return asked


def assert_same(on_index, in_files):
    assert [(e.path, e.label, e.time is None) for e in on_index] == [
        (e.path, e.label, e.time is None) for e in in_files
    ]
    for one, other in zip(on_index, in_files, strict=True):
        assert (one.start, one.end) == pytest.approx((other.start, other.end), abs=0.35)
        assert one.confidence == pytest.approx(other.confidence, abs=0.03)


def test_detect_finds_what_it_finds_in_the_files(ix, finder, here):
    events = finder.detect("a.index")
    assert places(event for event in events if event.label == "bell") == BELLS
    assert_same(events, finder.detect(here / "archive"))
    assert {(event.site, event.by) for event in events} == {("north", "model"), ("south", "model")}


def test_in_a_long_archive_little_audio_is_decoded(tmp_path, demo, record, decoded):
    for seed in range(12):
        sounds = {50: "bell", 52: "bell"} if seed % 6 == 0 else {20: ["steam", "siren"][seed % 2]}
        record(tmp_path / f"long/{seed}.wav", sounds, seed, seconds=100)
        record(tmp_path / f"long/quiet-{seed}.wav", {}, 100 + seed, seconds=100)
    model = fewsound.enroll({"bell": demo / "examples/bell"}, encoder="builtin", kind="sounds", slowdown=1)
    events = model.detect(fewsound.index(tmp_path / "long", tmp_path / "long.index"))
    assert len(events) >= 2 and sum(decoded) < 0.4 * 2400
    assert_same(events, model.detect(tmp_path / "long"))


def test_answers_are_kept_and_do_not_depend_on_the_workers(ix, finder, decoded, monkeypatch):
    assert finder.detect(ix) and finder.detect(ix, threshold=0.9) and not decoded
    monkeypatch.setattr("fewsound.indexing.sifting._WHOLE_CELLS", 0)
    found = []
    for workers in (1, 3):
        Path("a.index/answers.sqlite").unlink()
        found.append(finder.detect(ix, workers=workers))
    assert found[0] == found[1] == finder.detect(ix) and decoded


def test_a_sound_that_goes_on_is_followed_to_its_ends(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("fewsound.indexing.sifting._WHOLE_CELLS", 0)

    def hum(seconds):
        time = np.arange(16_000 * seconds) / 16_000
        return sum(0.05 / n * np.sin(2 * np.pi * 210 * n * time) for n in range(1, 9)) + rng.normal(0, 0.003, len(time))

    model = fewsound.enroll({"hum": [fewsound.Audio(hum(2)) for _ in range(5)]}, "builtin", "sounds", slowdown=1)
    quiet = rng.normal(0, 0.003, 16_000 * 110)
    write_wav(tmp_path / "a/x.wav", np.r_[quiet, hum(70), quiet])
    on_index = model.detect(fewsound.index(tmp_path / "a", tmp_path / "a.index"), threshold=0.2)
    in_files = model.detect(tmp_path / "a", threshold=0.2)
    assert sum(e.end - e.start for e in on_index) == pytest.approx(sum(e.end - e.start for e in in_files), rel=0.1)
    assert on_index


def test_with_the_disk_unplugged_answers_are_kept_or_estimated_and_say_so(ix, finder, cli):
    events = finder.detect(ix)
    shutil.move("archive", "away")
    shutil.rmtree(ix.catalogue.root, ignore_errors=True)
    assert finder.detect(ix) == events
    Path("a.index/answers.sqlite").unlink()
    with pytest.warns(FewsoundWarning, match="4 of its 4 recordings is missing"):
        found, labels = fewsound.search(finder, ix, 6), finder.predict(ix, closed_set=True)
    assert {each.by for each in [*found, *labels]} == {"estimate"}
    assert places(event for event in found if event.label == "bell") == BELLS
    assert [labels[1].label, labels[2].label] == ["bell", "knock"]


def test_a_file_that_changed_since_the_update_is_not_taken_for_the_old_one(ix, finder, record):
    record(Path("archive", NORTH), {}, 7)
    Path("a.index/answers.sqlite").unlink()
    with pytest.warns(FewsoundWarning, match="1 of its 4 recordings"):
        assert {event.by for event in fewsound.search(finder, ix, 7) if event.path.endswith(NORTH)} == {"estimate"}


def test_predict_labels_each_recording_as_on_the_files(demo, model, tmp_path, monkeypatch):
    index = fewsound.index(demo / "recordings", tmp_path / "clips.index")
    expected = [(each.path, each.label, each.confidence) for each in model.predict(demo.resolve() / "recordings")]
    assert [(each.path, each.label, each.confidence) for each in model.predict(index)] == expected
    first, second = (each.path for each in index.recordings[:2])
    index.decide(first, None, None, "relabelled", "gong", was="bell")
    index.decide(second, None, None, "rejected", "bell")
    monkeypatch.setattr("fewsound.encoders.embedder.stream_audio", None)  # the labels were kept
    rows = [(each.status, each.label, each.by) for each in model.predict(index)[:3]]
    assert rows == [("ok", "gong", "person"), ("unknown", None, "person"), ("ok", "bird", "model")]


def test_search_takes_a_model_examples_a_clip_or_a_span(ix, demo, finder):
    events = fewsound.search("m.fewsound", ix, 9)
    assert len(events) == 9 and events == sorted(events, key=lambda event: -event.confidence)
    assert events[-1].confidence < 0.55  # there is no threshold
    assert places(fewsound.search({"bell": demo / "examples/bell"}, ix, 4)) == BELLS
    assert set(places(fewsound.search(demo / "examples/bell/1.wav", "a.index", 2))) <= set(BELLS)
    (best,) = fewsound.search(f"archive/{NORTH}", ix, 1, span=(47, 48.2))
    assert (best.label, places([best])) == ("match", [("20240501_040000", 45)])


def test_search_can_be_spread(ix, finder):
    assert sorted(event.site for event in fewsound.search(finder, ix, 4, spread="site")) == [
        *["north"] * 2,
        *["south"] * 2,
    ]
    assert len({event.time[:10] for event in fewsound.search(finder, ix, 2, spread="day")}) == 2


def test_search_writes_clips_with_context_and_the_score(ix, cli):
    status, output, _ = cli("search", "m.fewsound", "a.index", "--top", 3, "--clips", "best", "--format", "jsonl")
    best = json.loads(output.splitlines()[0])
    clips = sorted(Path("best").glob("*/*.wav"), key=lambda clip: clip.name)
    assert status == 0 and len(clips) == 3 and clips[-1].name.startswith(f"{best['confidence']:.3f}_")
    clip = next(clip for clip in clips if clip.stem.endswith(f"{Path(best['path']).stem}_{best['start']:09.3f}"))
    length = best["end"] - best["start"]
    assert fewsound.load_audio(clip).seconds == pytest.approx(length + 2 * min(length, 2), abs=0.01)


def test_weaker_events_fill_only_the_gaps():
    strong = [Found(2, 4, "a", 0.9), Found(4, 6, "a", 0.8)]
    weak = [Found(0, 1, "a", 0.1), Found(1.5, 2.5, "a", 0.1), Found(3, 5, "a", 0.2), Found(3, 5, "b", 0.2)]
    assert with_weaker(strong, weak) == sorted([*strong, weak[0], weak[3]])


def test_presence_tells_not_heard_from_not_recorded(ix, finder):
    ix.decide(NORTH, 10, 12, "confirmed", "bell")
    rows = [row for row in fewsound.presence(finder, ix) if row.label == "bell"]
    assert [(row.site, row.day, row.detections, row.confirmed, round(row.hours * 3600)) for row in rows] == [
        ("north", "2024-05-01", 2, 1, 100),
        ("north", "2024-05-02", 1, 0, 60),
        ("north", "2024-05-03", 1, 0, 40),
        ("south", "2024-05-01", 0, 0, 100),
        ("south", "2024-05-04", 0, 0, 100),
    ]
    assert [rows[0].best_confidence, rows[3].best_confidence] == [1, None]
    hourly = [row for row in fewsound.presence(finder, ix, by="hour") if row.label == "bell"]
    assert [(row.hour, row.detections, round(row.hours * 3600)) for row in hourly] == [
        (0, 1, 40),
        (4, 2, 100),
        (23, 1, 60),
        (5, 0, 200),
    ]


def test_presence_counts_days_in_the_zone_asked_for_and_keeps_recordings_without_a_clock(ix, finder, record):
    record(Path("archive/south/untimed.wav"), {1: "bell"}, 1, seconds=9)
    fewsound.index("archive", "a.index", time_zone="UTC")
    with pytest.warns(FewsoundWarning, match="untimed.wav, have no time"):
        rows = [row for row in fewsound.presence(finder, ix, time_zone="-04:30") if row.label == "bell"]
    assert [(row.day, row.detections) for row in rows if row.detections] == [
        ("2024-04-30", 2),
        ("2024-05-02", 2),
        (None, 1),
    ]


def test_a_recorder_too_slow_for_a_class_did_not_record_it(tmp_path, rng):
    def squeak():
        samples = rng.normal(0, 0.002, 96_000).astype(np.float32)
        samples[40_000:59_200] += tone(0.2, 30_000, 96_000) * np.hanning(19_200)
        return fewsound.Audio(samples, 96_000)

    model = fewsound.enroll({"squeak": [squeak() for _ in range(3)]}, "builtin", "sounds")
    write_wav(tmp_path / "a/fast/20240501_040000.wav", squeak())
    write_wav(tmp_path / "a/slow/20240501_040000.wav", tone())
    index = fewsound.index(tmp_path / "a", tmp_path / "a.index", model)
    with pytest.warns(FewsoundWarning, match="16,000 Hz cannot hold squeak"):
        assert [(row.detections, round(row.hours * 3600)) for row in fewsound.presence(model, index)] == [
            (1, 1),
            (0, 0),
        ]


@pytest.mark.parametrize("by", ["day", "hour"])
def test_presence_writes_its_table_and_plot(ix, cli, by):
    pytest.importorskip("matplotlib")
    assert cli("presence", "m.fewsound", "a.index", "--by", by, "-o", "p.csv", "--plot", "p.svg")[0] == 0
    rows = list(csv.DictReader(Path("p.csv").read_text().splitlines()))
    assert sum(int(row["detections"]) for row in rows if row["label"] == "bell") == 4 and all(row[by] for row in rows)
    assert "recorded, not heard" in Path("p.svg").read_text()


def test_every_output_says_whose_each_row_is(ix, cli, demo):
    ix.decide(NORTH, 60, 61, "marked", "bell")
    for format, delimiter, heading in (("csv", ",", "by"), ("raven", "\t", "By")):
        output = cli("detect", "m.fewsound", "a.index", demo / "examples/bell/1.wav", "--format", format)[1]
        whose = [row[heading] for row in csv.DictReader(io.StringIO(output), delimiter=delimiter)]
        assert whose.count("person") == 1 and whose.count("model") == len(whose) - 1 > 5
    assert "person" in cli("detect", "m.fewsound", "a.index")[1]
    assert "person" in {event.by for event in fewsound.load("m.fewsound").detect(ix, anomalies=True)}


@pytest.mark.parametrize(
    "words",
    [
        "detect m.fewsound a.index -o a.index/decisions.jsonl",
        "predict m.fewsound a.index -o a.index/recordings.sqlite",
        "search m.fewsound a.index -o m.fewsound",
        f"search m.fewsound a.index -o archive/{NORTH}",
        "search m.fewsound a.index --clips a.index/frames",
        "presence m.fewsound a.index -o p.png --plot p.png",
        "sample m.fewsound a.index -o m.fewsound",
        "decisions a.index -o a.index/decisions.jsonl",
    ],
)
def test_outputs_are_never_inputs(here, cli, words):
    status, _, errors = cli(*words.split(), "--overwrite")
    assert status == 2 and ("choose another name" in errors or "named by both" in errors)


def test_bad_questions_are_refused(ix, finder):
    for ask, cause in [
        (lambda: fewsound.search(finder, "archive"), "is not an index"),
        (lambda: fewsound.search(finder, ix, 0), "top must be"),
        (lambda: fewsound.search(finder, ix, span=(1, 2)), "belongs to one audio file"),
        (lambda: fewsound.search(f"archive/{NORTH}", ix, span=(2, 1)), "a later end"),
        (lambda: fewsound.presence(finder, ix, by="week"), "unknown period"),
        (lambda: finder.detect(ix, time_zone="UTC"), "has its own times"),
    ]:
        with pytest.raises(FewsoundError, match=cause):
            ask()


def test_folding_keeps_cosines(rng):
    vectors = np.abs(rng.standard_normal((50, 2047))).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert np.abs(folded(vectors) @ folded(vectors).T - vectors @ vectors.T).mean() < 0.05


def test_screening_in_blocks_matches_a_plain_correlation(finder, rng, monkeypatch):
    screen = Screen.of(finder.scorer.models[0].pattern, None, Layer.of(finder.encoder, 1))
    levels = rng.integers(0, 90, (20, 32, 32)).astype(np.uint8)
    monkeypatch.setattr("fewsound.indexing.screening._ROWS_AT_ONCE", 96)
    steps = levels[:, :, screen.bands].reshape(-1, screen.stride, screen.templates.shape[2]).mean(axis=1) / 3
    length = screen.templates.shape[1]
    padded = np.pad(steps, ((length // 2, length), (0, 0)))
    windows = [padded[start : start + length] for start in range(len(steps))]
    scores = np.array([np.vdot(screen.templates[-1], w) / np.sqrt(w.size * (w.var() + 1)) for w in windows])
    np.testing.assert_allclose(screen.shape_cues(levels)[0][:, 2], scores.reshape(20, -1).max(axis=1), atol=1e-3)


def test_the_briefest_recordings_are_indexed_and_searched(tmp_path, finder):
    for samples in (1, 100, 2000):
        write_wav(tmp_path / f"a/{samples}.wav", tone()[1 : 1 + samples])
    index = fewsound.index(tmp_path / "a", tmp_path / "a.index")
    assert [event.label for event in finder.detect(index)] == [event.label for event in finder.detect(tmp_path / "a")]
    assert len(index.recordings) == len(finder.predict(index)) == 3
