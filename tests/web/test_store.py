"""The page's edits lose no example."""

from collections import defaultdict

import numpy as np
import pytest
from fastapi.testclient import TestClient

import fewsound
from fewsound import Audio
from fewsound.audio.encode import encode
from fewsound.model import examples
from fewsound.model.recording import Recording
from fewsound.model.shelf import Shelf
from fewsound.web import app, editing
from fewsound.web.workspace import Workspace


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.fewsound"


@pytest.fixture
def client(path):
    with Workspace(path, encoder="builtin", kind="sounds") as workspace:
        yield TestClient(app.create_app(workspace), "http://localhost:8000")


def noise(seed, seconds=0.25):
    return encode(Audio(np.random.default_rng(seed).uniform(-0.9, 0.9, round(8000 * seconds)), 8000))


def noises_of_one_size(count, folder):
    by_size = defaultdict(list)
    for seed in range(1000):
        (folder / "take.wav").write_bytes(noise(seed))
        stored = Recording.store([fewsound.load_audio(folder / "take.wav", None)], Shelf())
        (alike := by_size[stored.parts[0].size]).append(noise(seed))
        if len(alike) == count:
            return alike
    raise AssertionError("no takes share a size")


def upload(client, label, *sounds):
    return client.post("/api/examples", data={"label": label}, files=[("file", ("0.wav", data)) for data in sounds])


def ids(client, label):
    return [example["id"] for example in client.get("/api/examples", params={"label": label}).json()]


def test_uploads_of_one_name_and_size_are_different_examples(client, path):
    sounds = noises_of_one_size(6, path.parent)
    for number, sound in enumerate(sounds):
        upload(client, "ab"[number % 2], sound)
    listed = ids(client, "a") + ids(client, "b")
    assert len(set(listed)) == 6 and len({id[:16] for id in listed}) == 1
    assert len({client.get(f"/api/examples/{id}/audio").content for id in listed}) == 6
    assert client.post("/api/examples/delete", json={"id": listed[0][:16]}).status_code == 422
    client.post("/api/examples/delete", json={"id": listed[0]})
    assert ids(client, "a") + ids(client, "b") == listed[1:]
    upload(client, "b", sounds[2])
    assert fewsound.load(path).counts == {"a": 1, "b": 4}


def test_half_an_id_names_an_example_that_has_no_twin(client):
    upload(client, "a", noise(0), noise(1, seconds=0.5))
    first, second = ids(client, "a")
    assert client.post("/api/examples/delete", json={"id": first[:16]}).status_code == 200
    assert ids(client, "a") == [second]


def test_a_clip_in_two_classes_leaves_one_at_a_time_and_comes_back(client, path, tmp_path):
    (clip := tmp_path / "both.wav").write_bytes(noise(0))
    fewsound.enroll({"a": clip, "b": clip}, "builtin", "sounds").save(path)
    (id,) = ids(client, "a")
    assert client.post("/api/examples/delete", json={"id": id}).status_code == 422
    undo = client.post("/api/examples/delete", json={"id": id, "label": "a"}).json()["undo"]
    assert fewsound.load(path).counts == {"b": 1}
    client.post("/api/undo", json={"id": undo})
    assert fewsound.load(path).counts == {"a": 1, "b": 1}


def test_the_limit_on_an_example_s_length_is_for_each_file(client, path, monkeypatch):
    monkeypatch.setattr(editing, "MOST_EXAMPLE_SECONDS", 0.6)
    monkeypatch.setattr(editing, "MOST_SECONDS", 1.1)
    assert upload(client, "a", *map(noise, range(4))).status_code == 200
    assert upload(client, "a", noise(5, seconds=0.7)).json()["detail"].startswith("0.wav: lasts over")
    assert "in all" in upload(client, "a", *map(noise, range(5))).json()["detail"]
    assert fewsound.load(path).counts == {"a": 4}


def test_the_limits_on_examples_and_on_files(client, monkeypatch):
    monkeypatch.setattr(examples, "MOST_EXAMPLES", 2)
    assert upload(client, "a", noise(0), noise(1)).status_code == upload(client, "b", noise(1)).status_code == 200
    assert "more than a model holds" in upload(client, "a", noise(2)).json()["detail"]
    assert len(client.post("/api/predict", files=[("file", b"")] * 1000).json()) == 1000
    assert "1000" in client.post("/api/predict", files=[("file", b"")] * 1001).json()["detail"]
