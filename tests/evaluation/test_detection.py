import base64
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from finding import laid_out, sweep
from helpers import write_wav
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

import fewsound
from fewsound import FewsoundError
from fewsound.audio.encode import decode_flac
from fewsound.evaluation import api
from fewsound.evaluation.matching import Counts, count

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


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """The north has two classes, in a recording of five each and one of two. The south has seven marks, and a call
    that was left unmarked."""
    folder, rng, rows = tmp_path_factory.mktemp("sites"), np.random.default_rng(0), ["path,start,end,label,split"]
    hz = {"up": (1000, 3000), "<low>": (700, 500), "high": (6000, 4000)}
    recordings = {"north/a.wav": ["up", "<low>"] * 5, "north/b.wav": ["up", "<low>"] * 2, "south/a.wav": ["high"] * 8}
    for name, labels in recordings.items():
        audio, marks = laid_out([(label, sweep(0.3, *hz[label], 16_000, rng)) for label in labels], 0.6, 16_000, rng)
        write_wav(folder / name, audio)
        rows += [f"{name},{mark.start:.3f},{mark.end:.3f},{mark.label},{name[:5]}" for mark in marks]
    (folder / "events.csv").write_text("\n".join(rows[:-1]))
    return folder


@pytest.fixture
def enrolled(monkeypatch):
    models = []
    monkeypatch.setattr(
        api, "enroll", lambda *given, **named: models.append(fewsound.enroll(*given, **named)) or models[-1]
    )
    return models


def test_a_folders_classes_are_enrolled_together_and_sought_in_all_its_recordings(sites, enrolled):
    result = fewsound.evaluate(sites)
    assert [model.classes for model in enrolled] == [["<low>", "up"], ["high"]]
    assert (result.hits, result.false_alarms, result.misses, result.elsewhere["f_measure"]) == (6, 1, 0, 100)
    assert list(result.subsets.values()) == [100, 80]
    assert result.harmonic_f_measure == pytest.approx(2 / (1 / 100 + 1 / 80))
    assert [alarm.event.label for alarm in result.worst_alarms] == ["high"]


def test_alone_head_split_and_slowdown_are_kept_to(sites, enrolled):
    result = fewsound.evaluate(sites, alone=True, head="neighbours", split="north", slowdown=2)
    assert [(model.classes, model.head.name) for model in enrolled] == [
        (["up"], "neighbours"),
        (["<low>"], "neighbours"),
    ]
    assert enrolled[0].scales["up"].slowdown == 2
    assert (result.head, result.split, result.f_measure) == ("neighbours", "north", 100)


def test_a_report_does_not_turn_detection_into_classifying(sites, cli, tmp_path):
    status, out, _ = cli("evaluate", sites, "--report", tmp_path / "r.html")
    assert status == 0 and "harmonic mean over 2 folders: 88.9%" in out and "gave no example: 100.0%" in out
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "F-measure" in page and page.count("<audio") == 1 and "&lt;low&gt;" in page and "<low>" not in page


def test_a_bats_false_alarm_can_be_heard_in_the_report(rng, tmp_path):
    calls = [("bat", sweep(0.005, 70_000, 45_000, 256_000, rng)) for _ in range(7)]
    audio, marks = laid_out(calls, 0.05, 256_000, rng)
    path = write_wav(tmp_path / "a.wav", audio)
    fewsound.evaluate([replace(mark, source=path) for mark in marks[:6]], task="detect", report=tmp_path / "r.html")
    (played,) = re.findall(r"audio/flac;base64,([^\"]+)", (tmp_path / "r.html").read_text("utf-8"))
    samples = decode_flac(base64.b64decode(played))
    assert len(samples) > 16_000 and samples[len(samples) // 2 :][:400].std() > 10 * samples[:4000].std()


def test_a_saved_model_is_scored_after_its_own_examples(sites, cli, tmp_path):
    marks = [clip for clip in fewsound.corpus.read_corpus(sites) if clip.label == "up"]
    fewsound.enroll(marks[:4]).save(tmp_path / "m.fewsound")
    result = json.loads(cli("evaluate", sites, "--model", tmp_path / "m.fewsound", "--format", "json")[1])
    assert (list(result["classes"]), result["hits"], result["false_alarms"], result["shot"]) == (["up"], 3, 0, None)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [({"unknown": 1}, "is for classifying"), ({"shot": 9}, "lower --shot"), ({"tolerance": 0}, "tolerance")],
)
def test_settings_that_do_not_suit_detection_are_refused(sites, setting, cause):
    with pytest.raises(FewsoundError, match=cause):
        fewsound.evaluate(sites, **setting)


@pytest.mark.parametrize("setting", [{"alone": True}, {"tolerance": 0.1}])
def test_settings_of_detection_are_refused_for_clips(demo, setting):
    with pytest.raises(FewsoundError, match="is for detection"):
        fewsound.evaluate(demo / "examples", **setting)
