"""Tables at the command line."""

import inspect
import io
import sys

import pytest
from helpers import tone, write_wav

import fewsound
from fewsound.cli import app, main

BUILTIN = "--encoder", "builtin"
NAMED = "--column", "label=Art", "--column", "path=Datei"


@pytest.fixture
def table(tmp_path):
    """Two classes, each of two groups that have nothing in common but the label."""
    rows = ["Datei,Art,group,Notiz"]
    for label, hz in [("ウグイス", 300), ("ウグイス", 5000), ("fox", 340), ("fox", 4500)]:
        for take in range(3):
            write_wav(tmp_path / f"{hz}-{take}.wav", tone(0.3, hz + take))
            rows.append(f"{hz}-{take}.wav,{label},{hz},")
    (tmp_path / "t.csv").write_text("\n".join(rows), "utf-8")
    return tmp_path / "t.csv"


def test_enroll_says_what_it_read(table, cli):
    status, out, _ = cli("enroll", table, "-o", table.with_name("m.fewsound"), *BUILTIN, *NAMED)
    assert status == 0
    assert out.splitlines()[:2] == [
        f"Read {table}: 12 files, of 2 classes.",
        "Columns used: path from 'Datei', label from 'Art', group. Not used: 'Notiz'.",
    ]
    assert "finished model" in cli("predict", table.with_name("m.fewsound"), table.parent, *NAMED)[2]
    assert "such as label=Art" in cli("compare", table, "--column", "Art")[2]


@pytest.mark.parametrize("name", ["enroll", "predict", "detect", "listen", "evaluate", "compare", "train", "reproduce"])
def test_every_command_that_reads_a_table_takes_columns(name):
    assert "column" in inspect.signature(app[name].default_command).parameters


def test_evaluate_takes_as_many_classes_as_there_are(table, cli):
    status, out, _ = cli("evaluate", table, "--shot", "2", "--episodes", "5", *BUILTIN, *NAMED)
    assert status == 0 and "2-way 2-shot" in out


def test_an_example_is_not_checked_against_its_own_group(table):
    def accuracy(**more):
        return (
            fewsound.enroll(fewsound.Table(table, path="Datei", label="Art", **more), "builtin", head="neighbours")
            .review()
            .accuracy
        )

    assert accuracy(group=None) == 100 and accuracy() <= 50
    assert accuracy(group="Art") == 100  # a class of one group can only be checked against itself


def test_results_sent_to_a_file_are_utf8_whatever_the_code_page(table, monkeypatch):
    monkeypatch.setattr(sys, "stdout", redirected := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["predict", str(table), str(table.with_name("300-0.wav")), "--format", "csv", *BUILTIN, *NAMED]) == 0
    assert "score_ウグイス" in redirected.buffer.getvalue().decode()
