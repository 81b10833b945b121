import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fewsound
from fewsound import FewsoundError, FewsoundWarning, survey
from fewsound.indexing import Decision, Recording

NORTH, SOUTH = "north/20240501_040000.flac", "south/deep/20240501_050000.flac"


def in_north(model, index):
    return [(round(e.start / 5) * 5, e.label, e.by) for e in model.detect(index) if e.path.endswith(NORTH)]


def said(decisions):
    return sorted(map(repr, ((d.path, d.start, d.end, d.verdict, d.label, d.was, d.who, d.when) for d in decisions)))


def test_the_latest_decision_overrides_the_model_until_it_is_undone(ix, finder):
    plain = [(10, "bell", "model"), (45, "knock", "model"), (80, "bell", "model")]
    assert in_north(finder, ix) == plain
    made = [
        ix.decide(NORTH, 10, 11.5, "confirmed", "bell"),
        ix.decide(NORTH, 47, 48.5, "relabelled", "bell", was="knock"),
        ix.decide(NORTH, 60, 61, "marked", "knock"),
        ix.decide(NORTH, 80, 81.5, "rejected", "bell"),
        ix.decide(NORTH, 90, 91, "marked", "a class of another model"),
    ]
    assert in_north(finder, ix) == [(10, "bell", "person"), (45, "bell", "person"), (60, "knock", "person")]
    assert all(
        not (e.path.endswith(NORTH) and e.label == "bell" and 79 < e.start < 81) for e in fewsound.search(finder, ix, 8)
    )
    made.append(ix.decide(NORTH, None, None, "rejected"))
    assert in_north(finder, ix) == []
    log = Path("a.index/decisions.jsonl").read_bytes()
    for decision in made:
        ix.undo(decision)
    assert in_north(finder, ix) == plain and Path("a.index/decisions.jsonl").read_bytes().startswith(log)
    with pytest.raises(FewsoundError, match="no decision"):
        ix.undo(made[0])


def test_decisions_outlast_the_frames_and_the_model(ix, demo):
    ix.decide(NORTH, 80, 81.5, "rejected", "bell")
    shutil.rmtree("a.index/frames")
    fewsound.index("archive", "a.index")
    other = fewsound.enroll({"bell": sorted(demo.glob("examples/bell/*"))[:4]}, "builtin", "sounds", slowdown=1)
    assert in_north(other, ix) == [(10, "bell", "model")]


def test_a_decision_on_one_copy_of_a_file_leaves_the_other(ix, finder):
    shutil.copy(Path("archive", NORTH), "archive/copy.flac")
    fewsound.index("archive", "a.index")
    ix.decide("copy.flac", None, None, "rejected")
    assert len(in_north(finder, ix)) == 3 and not [e for e in finder.detect(ix) if e.path.endswith("copy.flac")]


def test_decisions_made_at_once_or_after_a_torn_line_all_survive(ix):
    Path("a.index/decisions.jsonl").write_text('{"id": "cut sh')
    assert ix.decisions() == []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda start: ix.decide(NORTH, start, start + 1, "marked", "bell"), range(20)))
    with pytest.warns(FewsoundWarning, match="line 1 is damaged"):
        assert sorted(each.start for each in ix.decisions()) == list(range(20))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("west.wav", 1, 2, "marked", "a"), "not a recording"),
        ((NORTH, 2, 1, "marked", "a"), "later end"),
        ((NORTH, 1, float("nan"), "marked", "a"), "later end"),
        ((NORTH, 200, 201, "marked", "a"), "lasts 100"),
        ((NORTH, 1, 2, "liked", "a"), "unknown verdict"),
        ((NORTH, 1, 2, "confirmed"), "needs a label"),
        ((NORTH, 1, 2, "relabelled", "a"), "was"),
    ],
)
def test_bad_decisions_are_refused(ix, arguments, cause):
    with pytest.raises(FewsoundError, match=cause):
        ix.decide(*arguments)
    assert ix.decisions() == []


@pytest.mark.parametrize("name", ["d.csv", "d.txt"])
def test_decisions_go_through_a_table_unchanged(ix, name):
    shutil.copytree("a.index", "b.index")
    ix.decide(NORTH, 10, 11.25, "confirmed", "=bell", who="Å, B")
    ix.decide(SOUTH, 55, 56, "relabelled", "door", was="knock")
    ix.decide(SOUTH, None, None, "rejected", "bell")
    ix.decide(NORTH, 10, 11.25, "rejected")
    survey.export_decisions(ix, name)
    assert survey.import_decisions(ix, name) == []
    assert said(survey.import_decisions("b.index", name)) == said(ix.decisions())


def test_a_table_as_a_spreadsheet_saves_it(ix, cli):
    rows = ["Checked in May", "Path;Start;End;Label;Verdict", "20240501_040000.flac;10,5;11,5;bell; Yes", ";;;;"]
    rows += [f"{SOUTH};55;56;knock;FALSE", f"{SOUTH};1;2;knock;"]
    Path("d.csv").write_text("\r\n".join(rows), "utf-8-sig")
    assert "2 decisions: 1 confirmed, 1 rejected" in cli("decide", "a.index", "d.csv", "--who", "Kim")[1]
    assert [(d.path, d.start, d.who) for d in ix.decisions()] == [(NORTH, 10.5, "Kim"), (SOUTH, 55, "Kim")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"path,start,end,label,verdict\n{NORTH},1,2,a,yes\n{NORTH},3,4,a,perhaps", "line 3.*perhaps"),
        (f"path,start,end,label,verdict\n{NORTH},1,2,a,yes\nx.wav,3,4,a,no", "line 3.*x.wav"),
        (f"path,start,end,label,confidence\n{NORTH},1,2,a,0.7", "add a column `verdict`"),
    ],
)
def test_a_table_with_a_wrong_row_adds_nothing(ix, text, cause):
    Path("d.csv").write_text(text)
    with pytest.raises(FewsoundError, match=cause):
        survey.import_decisions(ix, "d.csv")
    assert ix.decisions() == []


def test_annotations_beside_a_recording_are_marks(ix):
    Path("archive", NORTH).with_suffix(".txt").write_text("1\t2\towl\n3\t4\t_other\n5\t6\t_unsure\n")
    added = survey.import_decisions(ix, Path("archive", NORTH).with_suffix(".txt"))
    assert [(d.path, d.verdict, d.label) for d in added] == [(NORTH, "marked", "owl"), (NORTH, "rejected", None)]


def simulated(rng, count, middle, slope, ceiling):
    """Detections whose chance of being right is known, and which of them are."""
    scores = rng.normal(0.5, 2, 4 * count)
    scores = scores[scores > -1.3][:count]
    chances = ceiling * np.clip(0.5 + slope * (scores - middle), 0, 1)  # not the curve that is fitted
    recording = Recording("a.wav", "", "", 1e9, 16_000, 1, 0, 0)
    found = [survey.Detection(recording, n, n + 1, "a", 1 / (1 + np.exp(-score))) for n, score in enumerate(scores)]
    return found, rng.random(len(found)) < chances


def reviewed(found, truth, chosen):
    decided = list(found)
    for each in chosen:
        verdict = "confirmed" if truth[each.start] else "rejected"
        decided[each.start] = replace(each, decision=Decision.on(each.recording, each.start, each.end, verdict, "a"))
    return decided


def test_the_threshold_for_a_precision_reaches_it_on_what_was_not_reviewed(rng):
    reached, covered = [], []
    for seed in range(30):
        found, truth = simulated(rng, 1500, rng.uniform(0, 1.5), rng.uniform(0.2, 0.6), rng.uniform(0.97, 1))
        found = reviewed(found, truth, survey.sample(found, seed=seed))
        quality = survey.quality(found)["a"]
        threshold = quality.threshold_for(0.9)
        above = np.array([each.confidence >= threshold for each in found])
        reached.append(truth[above & [each.decision is None for each in found]].mean())
        precision, recall = quality.precision(threshold), quality.recall(threshold)
        covered += [precision.low <= truth[above].mean() <= precision.high]
        covered += [recall.low <= truth[above].sum() / truth.sum() <= recall.high]
    assert np.mean([0.85 <= share <= 0.97 for share in reached]) >= 0.85 and np.mean(covered) >= 0.75


def test_there_is_no_threshold_from_too_few_decisions_or_for_a_precision_out_of_reach(rng):
    found, truth = simulated(rng, 500, 0, 0.5, 0.5)
    assert survey.quality(reviewed(found, truth, survey.sample(found, 10)))["a"].threshold_for(0.2) is None
    assert survey.quality(reviewed(found, truth, survey.sample(found, 200)))["a"].threshold_for(0.9) is None


def test_a_sample_is_spread_over_the_scores_and_goes_on_where_it_stopped(rng):
    found, truth = simulated(rng, 3000, 0, 0.5, 1)
    first = survey.sample(found, 50)
    assert sum(each.confidence > 0.99 for each in first) >= 10 > 50 * np.mean([e.confidence > 0.99 for e in found])
    assert not {each.start for each in first} & {
        each.start for each in survey.sample(reviewed(found, truth, first), 50)
    }


def test_from_a_sample_to_a_threshold_on_the_command_line(here, cli, record):
    record(Path("archive/peal.wav"), dict.fromkeys(range(1, 99, 4), "bell"), 11)
    fewsound.index("archive", "a.index")
    assert cli("sample", "m.fewsound", "a.index", "-o", "check.csv", "--clips", "check")[0] == 0
    rows = list(csv.DictReader(Path("check.csv").read_text().splitlines()))
    assert all(Path(row["clip"]).exists() for row in rows)
    Path("check.csv").write_text(Path("check.csv").read_text().replace(",bell,,", ",bell,y,"))
    assert cli("decide", "a.index", "check.csv")[0] == 0
    status, output, errors = cli("threshold", "m.fewsound", "a.index", "--precision", 0.9)
    assert status == 1 and "% to " in output and "knock: keeps its threshold" in errors
    assert list(fewsound.load("m.fewsound").thresholds) == ["bell"]


def test_a_threshold_for_a_rate_of_false_alarms(ix, finder):
    confidences = sorted((e.confidence for e in finder.detect(ix, threshold=0.2) if e.label == "bell"), reverse=True)
    threshold = survey.false_alarm_thresholds(finder, ix, 3 * 3600 / 400)["bell"]
    assert threshold == pytest.approx(min(1, confidences[2] + 1e-4))
    with pytest.raises(FewsoundError, match="give at least 1 hours"):
        survey.false_alarm_thresholds(finder, "archive/south", 1)


def test_a_model_learns_from_a_few_of_the_decisions(ix, cli, finder, here, record):
    record(Path("archive/peal.wav"), dict.fromkeys(range(1, 99, 4), "bell"), 11)
    fewsound.index("archive", "a.index")
    for start in range(1, 99, 4):
        ix.decide("peal.wav", start, start + 1.2, "marked", "bell")
    wrong = next(e for e in finder.detect(ix) if e.path.endswith(SOUTH) and e.label == "knock")
    ix.decide(wrong.path, wrong.start, wrong.end, "rejected", "knock")
    assert cli("learn", "m.fewsound", "a.index")[0] == 0
    better = fewsound.load("m.fewsound")
    assert better.counts == {"_other": 1, "bell": 15, "knock": 5}
    again = [
        e.confidence for e in better.detect(wrong.path, threshold=0) if e.label == "knock" and abs(e.start - 55) < 2
    ]
    assert max(again, default=0) < wrong.confidence
