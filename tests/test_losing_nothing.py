"""Random edits, kills and resumes, against plain references."""

import csv
import multiprocessing
import os
import random
import signal
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from fastapi import UploadFile
from helpers import tone, write_wav

import fewsound
from fewsound.audio.samples import join
from fewsound.cli import main
from fewsound.model import editing
from fewsound.web.adding import add_files
from fewsound.web.history import Change
from fewsound.web.workspace import Workspace

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

DISK_CALLS = {"write", "writelines", "flush", "fsync", "truncate", "link", "replace", "unlink", "flock"}
LOWEST_HZ, STEP_HZ, SOUNDS = 400, 100, 12


def run_until_killed(job, calls):
    """Runs `job` in a child that is killed just before its disk call number `calls`. Returns whether it was."""

    def count(_, event, function):
        nonlocal calls
        if event == "c_call" and function.__name__ in DISK_CALLS:
            owner = getattr(function.__self__, "__name__", type(function.__self__).__name__)
            calls -= owner in ("posix", "fcntl", "FileIO", "BufferedWriter")
            if calls < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    def child():
        sys.setprofile(count)
        job()

    (process := multiprocessing.get_context("fork").Process(target=child)).start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def write_sound(path, number):
    """Each number has its own pitch, by which stored audio is recognised."""
    return write_wav(path, tone(0.2, LOWEST_HZ + STEP_HZ * number))


def number_of(example):
    audio = join(example.blocks())
    hz = np.abs(np.fft.rfft(audio.samples)).argmax() / audio.seconds
    return round((hz - LOWEST_HZ) / STEP_HZ)


def on_disk(path):
    return sorted((number_of(example), example.label) for example in fewsound.load(path).examples)


class Edits:
    """Each edit is drawn with the `{sound: label}` that it should lead to. Sound 0 stays, so there is always a model."""

    def __init__(self, folder, draw):
        self.path, self.draw = folder / "model" / "m.fewsound", draw
        self.sounds = [write_sound(folder / str(number) / "0.wav", number) for number in range(SOUNDS)]
        self.page = Workspace(self.path, encoder="builtin", kind="sounds")
        self.upload(0, "kept")

    def drawn(self, labels):
        sound, label = self.draw.randrange(1, SOUNDS), self.draw.choice("abcd")
        if self.draw.random() < 0.4:
            return partial(self.upload, sound, label), labels | {sound: label}
        if sound not in labels:
            return partial(self.add, sound, label), labels | {sound: label}
        old = labels[sound]
        if label not in self.page.models.draft.classes:
            return partial(self.page.editor.rename, old, label), {
                n: label if was == old else was for n, was in labels.items()
            }
        if self.draw.random() < 0.6:
            return partial(self.remove_example, sound), {n: was for n, was in labels.items() if n != sound}
        return partial(self.remove_class, old), {n: was for n, was in labels.items() if was != old}

    def made(self, edit):
        """The id that undoes it, if the page made it."""
        before = self.page.editor.history.latest("undo")
        edit()
        after = self.page.editor.history.latest("undo")
        return after is not before and after.id

    def upload(self, sound, label):
        with self.sounds[sound].open("rb") as file:
            add_files(self.page, label, [UploadFile(file, filename="0.wav")], move=True, drop=None)

    def remove_example(self, sound):
        def removed(draft):
            return draft.with_examples(removed=[example for example in draft.examples if number_of(example) == sound])

        self.page.editor.edit(Change("remove"), removed)

    def add(self, sound, label):
        with editing(self.path) as model:
            model.add(label, self.sounds[sound])

    def remove_class(self, label):
        with editing(self.path) as model:
            model.remove(label)


@pytest.mark.parametrize("seed", range(3))
def test_edits_undos_and_kills_lose_no_example(seed, tmp_path):
    draw = random.Random(seed)
    edits, labels, kills = Edits(tmp_path, draw), {0: "kept"}, 0
    for _ in range(40):
        edit, after = edits.drawn(labels)
        if draw.random() < 0.4 and run_until_killed(edit, draw.randrange(20 + 4 * len(after))):
            kills += 1
            assert on_disk(edits.path) in (sorted(labels.items()), sorted(after.items()))
        elif on_disk(edits.path) == sorted(labels.items()) and (undo := edits.made(edit)) and draw.random() < 0.3:
            assert on_disk(edits.path) == sorted(after.items())
            edits.page.editor.step("undo", undo)
            assert on_disk(edits.path) == sorted(labels.items())
        else:
            assert on_disk(edits.path) == sorted(after.items())
        labels = dict(on_disk(edits.path))
    edits.upload(0, "last")
    assert kills and {file.name for file in edits.path.parent.iterdir()} <= {"m.fewsound", "m.fewsound.json"}


@pytest.mark.parametrize("seed", range(3))
def test_a_run_killed_again_and_again_gives_each_row_once(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw, output = random.Random(seed), Path("results/labels.csv")
    examples = {f"pitch{number}": write_sound(Path(f"{number}.wav"), number) for number in (0, 5, 11)}
    (model := fewsound.enroll(examples, "builtin", "sounds")).save("m.fewsound")
    clips = [write_sound(Path(f"audio/{number:02d}.wav"), draw.choice([0, 5, 11])) for number in range(30)]
    command = ["predict", "m.fewsound", "audio", "-o", str(output), "--workers", "1"]
    journal, kills = Path(f"{output}.resume"), 0

    def resume():
        assert main(command) == 0

    while run_until_killed(resume, draw.randrange(14 + kills)) and (journal.exists() or not output.exists()):
        kills += 1
        accident = draw.randrange(6)
        if accident == 0:  # a recording is replaced
            os.utime(write_sound(draw.choice(clips[len(clips) // 4 :]), draw.choice([0, 5, 11])), (kills, kills))
        elif accident == 1:  # another arrives
            clips.append(write_sound(Path(f"audio/{len(clips)}.wav"), draw.choice([0, 5, 11])))
        elif accident == 2 and journal.exists() and len(journal.read_bytes().splitlines()) > 4:  # the power fails
            cut = draw.choice([output, journal])
            os.truncate(cut, cut.stat().st_size - draw.randrange(1, 60))
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert kills > 2 and [(row["path"], row["best"]) for row in rows] == [
        (prediction.path, prediction.best) for prediction in model.predict(clips)
    ]
