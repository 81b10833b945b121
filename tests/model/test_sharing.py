"""One model among threads, processes and users, and saves that go wrong."""

import copy
import json
import multiprocessing
import os
import pickle
import signal
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import fewsound
from fewsound import Audio, FewsoundError
from fewsound.audio.synthetic import take
from fewsound.common import files
from fewsound.model import editing, examples, shelf
from fewsound.model.recording import Recording

forking = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def bird(seed):
    return take("bird", np.random.default_rng(seed))


def stored_audio(path):
    with zipfile.ZipFile(path) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist() if name.startswith("audio/")}


def replace_entries(path, entries):
    with zipfile.ZipFile(path) as zipped:
        entries = {name: zipped.read(name) for name in zipped.namelist()} | entries
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in entries.items():
            zipped.writestr(name, data)


def in_children(*jobs):
    children = [multiprocessing.get_context("fork").Process(target=job) for job in jobs]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]


@pytest.fixture
def saved(tmp_path):
    knocks = [Audio(take("knock", np.random.default_rng(seed)).samples[:4000], 16_000) for seed in (0, 1)]
    path = tmp_path / "models" / "m.fewsound"
    fewsound.enroll({"knock": knocks, "bird": [bird(0), bird(1)]}, encoder="builtin", kind="sounds").save(path)
    return path


def test_threads_that_edit_one_model_lose_nothing(saved):
    model = fewsound.load(saved)

    def edit(number):
        model.add(f"new{number}", bird(number))
        if number % 4 == 0:
            model.remove(f"new{number}")
        model.save(saved)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(edit, range(16)))
    assert set(fewsound.load(saved).classes) == {"bird", "knock", *(f"new{n}" for n in range(16) if n % 4)}


@forking
def test_users_with_their_own_caches_take_turns(saved, tmp_path):
    def add(number):
        os.environ["FEWSOUND_CACHE"] = str(tmp_path / f"cache{number}")
        with editing(saved) as model:
            model.add(f"new{number}", bird(number))

    assert in_children(*(partial(add, number) for number in range(4))) == [0] * 4
    assert len(fewsound.load(saved).classes) == 6
    assert list(saved.parent.iterdir()) == [saved]


@forking
def test_forked_workers_save_the_audio_of_a_large_model(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "_MEMORY_BYTES", 0)
    model, copies = fewsound.load(saved), [tmp_path / f"{number}.fewsound" for number in range(4)]

    def save_often(path):
        for _ in range(20):
            model.save(path)

    assert in_children(*(partial(save_often, path) for path in copies)) == [0] * 4
    assert all(stored_audio(path) == stored_audio(saved) for path in copies)


@forking
def test_a_model_is_pickled_copied_and_sent_to_a_pool(saved):
    model, queries = fewsound.load(saved), [bird(5), bird(6)]
    model.set_threshold({"bird": 0.3})
    model.skipped = ["a.wav: is empty"]
    expected = [model.predict(query) for query in queries]
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), copy.copy(model)):
        assert [twin.predict(query) for query in queries] == expected
        assert (twin.thresholds, twin.skipped) == ({"bird": 0.3}, model.skipped)
        twin.set_threshold(0.9)
        twin.remove("knock")
    assert (model.thresholds, model.classes) == ({"bird": 0.3}, ["bird", "knock"])
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(model.predict, queries) == expected


def test_audio_of_another_example_is_damage(saved):
    audio = stored_audio(saved)
    first, second = (name for name, data in audio.items() if int.from_bytes(data[22:26]) == 4000)
    replace_entries(saved, {first: audio[second]})
    with pytest.raises(FewsoundError, match=r"m\.fewsound: .*damaged .*not what was stored"):
        fewsound.load(saved)


def test_a_file_without_checksums_opens_and_is_still_checked(saved):
    with zipfile.ZipFile(saved) as zipped:
        manifest = json.loads(zipped.read("model.json"))
    for entry in manifest["examples"]:
        del entry["checksums"]
    replace_entries(saved, {"model.json": json.dumps(manifest)})
    assert fewsound.load(saved, kind="words").counts == {"bird": 2, "knock": 2}
    audio = stored_audio(saved)
    first, second = (name for name, data in audio.items() if int.from_bytes(data[22:26]) == 4000)
    replace_entries(saved, {first: audio[first][:42] + audio[second][42:]})
    with pytest.raises(FewsoundError, match="damaged"):
        fewsound.load(saved, kind="words")
    replace_entries(saved, {first: audio[first][100:]})
    with pytest.raises(FewsoundError, match="damaged"):
        fewsound.load(saved)


def test_a_recording_is_known_by_its_samples(rng):
    samples = rng.uniform(-0.9, 0.9, 1000).astype(np.float32)
    sounds = [(samples, 8000), (samples[::-1], 8000), (samples / 2, 8000), (samples, 9000), (samples.copy(), 8000)]
    digests = [Recording.store([Audio(*sound)], shelf.Shelf()).digest for sound in sounds]
    assert len(set(digests)) == 4 and digests[0] == digests[-1]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_full_temporary_disk_costs_only_memory(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "_MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", partial(open, "/dev/full", "r+b"))
    fewsound.load(saved).save(tmp_path / "copy.fewsound")
    assert stored_audio(tmp_path / "copy.fewsound") == stored_audio(saved)


@forking
@pytest.mark.parametrize("nameless", [True, False])
def test_a_killed_save_leaves_no_copy_of_the_audio(saved, monkeypatch, nameless):
    if not nameless:
        monkeypatch.setattr(files, "_nameless_file", lambda _: None)
    elif not (probe := files._nameless_file(saved.parent)) or probe.close():
        pytest.skip("needs a disk with nameless files")
    model, before = fewsound.load(saved), saved.read_bytes()

    def die_while_saving():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        model.save(saved)

    assert in_children(die_while_saving) == [-signal.SIGKILL]
    assert saved.read_bytes() == before
    assert any(path.stat().st_size for path in saved.parent.iterdir() if path != saved) != nameless
    model.save(saved)
    assert list(saved.parent.iterdir()) == [saved]


def test_adding_stops_at_the_limit_on_examples(saved, monkeypatch):
    monkeypatch.setattr(examples, "MOST_EXAMPLES", 5)
    model = fewsound.load(saved)
    with pytest.raises(FewsoundError, match="6 examples are more than a model holds"):
        model.add("bird", [bird(2), bird(3)])
    model.add("bird", bird(2))
    assert len(model.examples) == 5
