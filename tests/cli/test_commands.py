import csv
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import sound_of

import fewsound


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "m.fewsound")
    return tmp_path / "m.fewsound"


def test_demo_gets_its_labels_right_and_spares_an_earlier_one(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        status, out, _ = cli("demo")
        assert status == 0 and "12 of 12 right" in out and "enroll examples/" in out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fewsound-demo", "fewsound-demo-2"]
    assert cli("demo", "fewsound-demo")[0] == 2


def test_a_model_through_its_life(cli, demo, tmp_path):
    path = tmp_path / "new/m.fewsound"
    status, out, _ = cli("enroll", demo / "examples", "-o", path, "--encoder", "builtin")
    assert status == 0 and "as sounds" in out and "Leave-one-out accuracy: 100.0%" in out and "audio" in out
    assert cli("add", path, "007", demo / "recordings/bell-1.wav", demo / "recordings/bell-2.wav")[0] == 0
    assert cli("remove", path, "bell")[0] == cli("remove", path, "bird", "1.wav")[0] == 0
    classes = json.loads(cli("info", path, "--format", "json")[1])["classes"]
    assert (len(classes["007"]["examples"]), len(classes["bird"]["examples"]), "bell" in classes) == (
        2,
        4,
        False,
    )
    assert "bell-2.wav" in cli("info", path, "--examples")[1]
    assert cli("predict", path, demo / "recordings/bell-1.wav")[1].splitlines()[1].startswith("007")


def test_every_format_holds_the_library_answers(cli, saved, model, demo, tmp_path):
    expected = model.predict(demo / "recordings")
    rows = map(json.loads, cli("predict", saved, demo / "recordings", "--format", "jsonl")[1].splitlines())
    assert [fewsound.Prediction(**row) for row in rows] == expected
    assert cli("predict", saved, demo / "recordings", "-o", tmp_path / "out.csv")[:2] == (0, "")
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [(row["path"], row["label"]) for row in rows] == [(p.path, sound_of(p.path)) for p in expected]


def test_exit_statuses(cli, saved, demo, tmp_path):
    good, gone = demo / "recordings/bell-1.wav", tmp_path / "gone.wav"
    status, out, error = cli("predict", saved, gone, good)
    assert status == 1 and len(out.splitlines()) == 3 and "gone.wav" in error
    for words in [
        (saved, gone),
        (tmp_path / "no.fewsound", good),
        (good, good),
        (saved,),
        (saved, good, "--channel", 0),
    ]:
        status, _, error = cli("predict", *words)
        assert status == 2 and error


def test_nothing_is_overwritten_unasked(cli, saved, demo, tmp_path):
    mine = tmp_path / "mine"
    for words in [
        ("enroll", demo / "examples"),
        ("predict", saved, demo / "recordings"),
        ("embed", demo / "recordings"),
    ]:
        mine.write_text("mine")
        assert cli(*words, "-o", mine, "--encoder", "builtin")[0] == 2 and mine.read_text() == "mine"
        assert cli(*words, "-o", mine, "--encoder", "builtin", "--overwrite")[0] == 0 and mine.stat().st_size > 99
    assert cli("predict", saved, demo / "recordings", "-o", saved, "--overwrite")[0] == 2


def test_names_stay_text(cli, model, demo, tmp_path):
    label, odd = "=cmd|[/red]\x1b[2J", os.fsdecode(os.fsencode(tmp_path) + b"/caf\xe9.wav")
    model.remove("bell")
    model.add(label, demo / "examples/bell")
    model.save(tmp_path / "m.fewsound")
    shutil.copy(demo / "recordings/bell-1.wav", odd)
    assert "=cmd|[/red]\\x1b[2J" in cli("predict", tmp_path / "m.fewsound", odd)[1]
    rows = csv.DictReader(io.StringIO(cli("predict", tmp_path / "m.fewsound", odd, "--format", "csv")[1]))
    assert next(rows)["label"] == f"'{label}"


def test_embed_leaves_out_only_the_bad_file(cli, demo, tmp_path):
    status, _, error = cli("embed", "gone.wav", demo / "recordings", "-o", tmp_path / "v.npz", "--encoder", "builtin")
    expected = fewsound.embed(demo / "recordings", "builtin")
    with np.load(tmp_path / "v.npz") as stored:
        assert status == 1 and "gone.wav" in error and stored["paths"].tolist() == expected.paths
        np.testing.assert_array_equal(stored["vectors"], expected.vectors)


def test_evaluate_prints_a_table_or_json(cli, demo):
    words = ("evaluate", demo / "examples", "--encoder", "builtin", "--shot", 2, "--episodes", 20)
    assert "Accuracy 100.00%" in cli(*words)[1]
    assert json.loads(cli(*words, "--format", "json")[1]).items() >= {"accuracy": 100, "ci95": 0, "shot": 2}.items()


def test_predicting_needs_no_heavy_library(saved, demo):
    code = "import sys, fewsound.cli; fewsound.cli.main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, "predict", saved, demo / "recordings"], capture_output=True, text=True
    )
    assert "bell-1.wav" in done.stdout and not {"torch", "scipy", "transformers", "onnx"} & set(done.stdout.split())
