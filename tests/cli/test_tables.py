"""Tables at the command line."""

import csv
import inspect
import io
import sys

import numpy as np
import pytest
from helpers import float_wav, tone, write_wav

import fewsound
from fewsound.cli import app, main
from fewsound.corpus import read_corpus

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


def beeps(starts, rate=16_000):
    samples = np.random.default_rng(0).normal(0, 0.003, 16 * rate).astype(np.float32)
    for start in starts:
        samples[start * rate :][: round(0.3 * rate)] += tone(0.3, 1500, rate, 0.3)
    return samples


@pytest.fixture
def marks(tmp_path):
    """Beeps on the second of two microphones, boxed up to 6 kHz. The first has one beep, and loud hiss."""
    hiss = np.random.default_rng(1).normal(0, 0.1, 16 * 16_000)
    (tmp_path / "night.wav").write_bytes(float_wav([hiss + beeps([15]), beeps([1, 3, 5, 7, 9, 12])]))
    rows = [f"{start}\t2\t{start}\t{start + 0.3}\t1000\t6000\tbeep\n" for start in (1, 3, 5, 7, 9)]
    heading = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n"
    (tmp_path / "night.txt").write_text(heading + "".join(rows))
    return tmp_path / "night.txt"


def test_boxes_come_back_on_their_channel_and_within_each_recordings_band(marks, cli):
    model, mono = marks.with_name("m.fewsound"), write_wav(marks.parent / "more/mono.wav", beeps([2], 8000), 8000)
    assert "channel 2" in cli("enroll", marks, "-o", model, *BUILTIN)[1]
    status, out, _ = cli("detect", model, marks.with_suffix(".wav"), mono, "--format", "raven")
    rows = csv.DictReader(out.splitlines(), delimiter="\t")
    found = [(row["Channel"], round(float(row["File Offset (s)"])), float(row["High Freq (Hz)"])) for row in rows]
    assert (status, found) == (0, [*(("2", start, 6000) for start in (1, 3, 5, 7, 9, 12)), ("1", 2, 4000)])


@pytest.mark.parametrize(("format", "ending"), [("audacity", ".txt"), ("raven", ".Table.1.selections.txt")])
def test_a_folder_gets_an_annotation_file_for_each_recording(marks, cli, format, ending):
    audio = marks.parent / "audio"
    for site, starts in [("north", [2]), ("south", [4, 8])]:
        write_wav(audio / site / "1.wav", beeps(starts))
    command = "detect", marks, audio, "--format", format, "-o", audio, *BUILTIN
    assert cli(*command)[:2] == (0, "")
    found = [read_corpus(audio / site / f"1{ending}") for site in ("north", "south")]
    assert [[round(clip.start) for clip in clips] for clips in found] == [[2], [4, 8]]
    assert "already exists" in cli(*command)[2]


def test_labels_sent_beside_their_recording_never_replace_its_marks(marks, cli):
    refused = cli("detect", marks, marks.parent, "--format", "audacity", "-o", marks.parent, "--overwrite", *BUILTIN)
    assert refused[0] == 2 and "also an input" in refused[2]
