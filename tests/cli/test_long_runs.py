import csv
import json
import os
import resource
import select
import subprocess
import sys
import time

import numpy as np
import pytest

import fewsound
from fewsound.corpus import read_corpus

FEWSOUND = [sys.executable, "-m", "fewsound"]


@pytest.fixture
def saved(night, tmp_path):
    fewsound.enroll(read_corpus(night)[:10], "builtin").save(tmp_path / "m.fewsound")
    return tmp_path / "m.fewsound"


@pytest.fixture(params=["predict", "detect", "embed"])
def long_run(request, saved, demo, night, tmp_path):
    """A command with many files, lacking only its output's name."""
    source, count = (night / "night.wav", 12) if request.param == "detect" else (demo / "recordings/bird-1.wav", 700)
    (tmp_path / "many").mkdir()
    for number in range(count):
        os.link(source, tmp_path / f"many/{number}.wav")
    start = ["embed", "--encoder", "builtin"] if request.param == "embed" else [request.param, saved]
    return [*start, tmp_path / "many", *["--format", "raven"] * (request.param == "detect"), "-o"]


def content(path):
    if path.read_bytes().startswith(b"PK"):
        with np.load(path) as stored:
            return stored["paths"].tolist(), stored["vectors"].tobytes()
    return [
        [cell[:5] if cell.startswith("0.") else cell for cell in line.split(",")]
        for line in path.read_text().splitlines()
    ]


def test_a_killed_run_resumes_without_losing_or_repeating(long_run, tmp_path, cli):
    process = subprocess.Popen([*FEWSOUND, *long_run, tmp_path / "killed"], stderr=subprocess.DEVNULL)
    while process.poll() is None and not any(
        len(own.read_bytes().splitlines()) > 3 for own in tmp_path.glob("*.resume")
    ):
        time.sleep(0.005)
    process.kill(), process.wait()
    (journal,) = tmp_path.glob("*.resume")
    status, _, error = cli(*long_run, tmp_path / "killed", "--kind", "words")
    assert status == 2 and "another" in error
    assert cli(*long_run, tmp_path / "killed")[0] == cli(*long_run, tmp_path / "whole")[0] == 0
    assert content(tmp_path / "killed") == content(tmp_path / "whole") and not journal.exists()


def test_a_full_disk_leaves_whole_rows_and_resumes(long_run, tmp_path, cli):
    limit = 8000 if "detect" in long_run else 30_000
    done = subprocess.run(
        [*FEWSOUND, *long_run, tmp_path / "full"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "full" in done.stderr and "Traceback" not in done.stderr
    assert "embed" in long_run or (tmp_path / "full").read_bytes().endswith(b"\n")
    assert cli(*long_run, tmp_path / "full")[0] == cli(*long_run, tmp_path / "whole")[0] == 0
    assert content(tmp_path / "full") == content(tmp_path / "whole")


def test_one_raven_table_covers_many_files(saved, night, tmp_path, cli):
    os.link(night / "night.wav", tmp_path / "second.wav")
    files = night / "night.wav", tmp_path / "second.wav"
    assert cli("detect", saved, *files, "-o", tmp_path / "all.txt")[0] == 0
    rows = list(csv.DictReader((tmp_path / "all.txt").read_text().splitlines(), delimiter="\t"))
    assert [row["Selection"] for row in rows] == [str(number + 1) for number in range(32)]
    assert float(rows[16]["Begin Time (s)"]) == pytest.approx(
        fewsound.load_audio(files[0]).seconds + float(rows[0]["Begin Time (s)"])
    )
    events = fewsound.load(saved).detect(files)
    assert [(str(clip.source), clip.start) for clip in read_corpus(tmp_path / "all.txt")] == [
        (e.path, e.start) for e in events
    ]
    assert cli("detect", saved, *files, "--format", "audacity")[0] == 2


def test_clips_become_examples_and_the_plot_is_drawn(night, tmp_path, cli):
    (tmp_path / "marks.csv").write_text(
        (night / "events.csv").read_text().replace("night.wav", str(night / "night.wav")).replace("bird", "../$x$")
    )
    words = ["detect", tmp_path / "marks.csv", night, "--encoder", "builtin", "--clips", tmp_path / "clips"]
    assert cli(*words, "--plot", tmp_path / "night.png")[0] == cli(*words)[0] == 0
    assert list(fewsound.enroll(tmp_path / "clips", "builtin").counts.values()) == [8, 8]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clips", "marks.csv", "night.png"]


@pytest.mark.parametrize("raw", [False, True])
def test_listen_prints_while_the_pipe_is_still_open(saved, night, raw):
    data = (night / "night.wav").read_bytes()[44 * raw :]
    command = [*FEWSOUND, "listen", saved, "-", "--format", "jsonl", *["--rate", "16000"] * raw]
    first = read_corpus(night)[0]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(data[: 2 * round((first.end + 1) * 16_000)])
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 30)[0]
        assert json.loads(process.stdout.readline())["label"] == first.label
        process.stdin.close()
        assert process.wait() == 0
