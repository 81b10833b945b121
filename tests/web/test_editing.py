"""The page's edits lose no example, and its history takes back exactly what it names."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calling import answer, answered, step

import fewsound
from fewsound import Audio, FewsoundError
from fewsound.audio.encode import encode
from fewsound.model import Model, examples
from fewsound.web import adding, model_file


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new.fewsound"


@pytest.fixture
def client(connect, new):
    return connect(model=new, folder=None, encoder="builtin", kind="sounds")


def noise(seed, seconds=0.25):
    return encode(Audio(np.random.default_rng(seed).uniform(-0.9, 0.9, round(8000 * seconds)), 8000))


def upload(client, label, *sounds, **fields):
    files = [("file", ("0.wav", data)) for data in sounds]
    return client.post("/api/examples", data={"label": label, **fields}, files=files)


def outcomes(response):
    return [file["outcome"] for file in response.json()["files"]]


def example_ids(client, label):
    return [example["id"] for example in client.get("/api/examples", params={"label": label}).json()["items"]]


def counts(client):
    client.workspace.editor.catch_up()
    return fewsound.load(client.workspace.models.path).counts


def test_uploads_are_told_apart_by_their_sound(client):
    for number in range(4):
        upload(client, "ab"[number % 2], noise(number))
    listed = example_ids(client, "a") + example_ids(client, "b")
    assert len({client.get(f"/api/examples/{id}/audio").content for id in listed}) == 4
    assert outcomes(upload(client, "b", noise(0), noise(1), noise(4), noise(4))) == [
        "elsewhere", "repeated", "added", "repeated"
    ]  # fmt: skip
    assert counts(client) == {"a": 2, "b": 3}
    upload(client, "b", noise(0), move=True)
    assert counts(client) == {"a": 1, "b": 4}


def test_a_clip_enrolled_several_times_leaves_one_at_a_time_and_comes_back(client, new, tmp_path):
    (clip := tmp_path / "both.wav").write_bytes(noise(0))
    model = fewsound.enroll({"a": clip, "b": clip}, "builtin", "sounds")
    model.add("a", clip)
    model.save(new)
    client.post("/api/examples/delete", json={"id": example_ids(client, "a")[0]})
    assert counts(client) == {"a": 1, "b": 1}
    step(client)
    assert counts(client) == {"a": 2, "b": 1}


def test_the_limits_on_uploads(client, monkeypatch):
    monkeypatch.setattr(adding, "MOST_EXAMPLE_SECONDS", 0.6)
    monkeypatch.setattr(adding, "MOST_SECONDS", 0.7)
    assert upload(client, "a", noise(9, seconds=0.65)).json()["files"][0]["note"].startswith("0.wav: lasts over")
    assert outcomes(upload(client, "a", *map(noise, range(4)))) == ["added"] * 3 + ["refused"]
    monkeypatch.setattr(examples, "MOST_EXAMPLES", 3)
    assert "more than a model holds" in upload(client, "a", noise(5)).json()["detail"]
    assert len(client.post("/api/predict", files=[("file", b"")] * 1000).json()) == 1000
    assert "1000" in client.post("/api/predict", files=[("file", b"")] * 1001).json()["detail"]


def test_an_answer_is_acknowledged_before_the_model_is_saved_and_is_learnt_after_a_stop(connect, monkeypatch):
    client, may_go_on = connect(), threading.Event()
    before = counts(client)

    def stopped(*_, **__):
        assert may_go_on.wait(60)
        raise FewsoundError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(client.workspace.editor, "_learn", stopped)
        assert answer(client, "bell-1.wav", "knock").json()["state"]["is_learning"]
        assert answer(client, "bell-2.wav", "_other").status_code == 200
        learner = client.workspace.editor._learner
        may_go_on.set()
        learner.join()
    assert counts(client) == before
    assert counts(connect()) == before | {"knock": 6, "_other": 1}


def test_an_answer_that_cannot_teach_is_kept_and_costs_the_others_nothing(connect, audio):
    (audio / "silent.wav").write_bytes(encode(Audio(np.zeros(8000))))
    client = connect()
    with client.workspace.models.editing():  # so that both are learnt together
        answer(client, "silent.wav", "bird"), answer(client, "bird-1.wav", "bird")
    assert counts(client)["bird"] == 6 and answered(client) == {"silent.wav": "bird", "bird-1.wav": "bird"}
    assert "is silent" in client.get("/api/state").json()["problems"][0]


def test_a_second_answer_replaces_the_first_and_undo_brings_that_back(connect):
    client = connect()
    before = counts(client)
    answer(client, "bell-1.wav", "_other"), answer(client, "bell-1.wav", "knock")
    assert counts(client) == before | {"knock": 6} and answered(client) == {"bell-1.wav": "knock"}
    step(client)
    assert counts(client) == before | {"_other": 1} and answered(client) == {"bell-1.wav": None}


def test_undo_and_redo_retrace_any_run_of_changes(connect):
    client, draw = connect(), random.Random(0)

    def snapshot():
        client.workspace.editor.catch_up()
        state, decisions = client.get("/api/state").json(), client.workspace.folder.index.decisions()
        return fewsound.load(client.workspace.models.path).digest(), state["classes"], {each.id for each in decisions}

    def post(call, **body):
        return client.post(f"/api/{call}", json=body)

    changes = [
        lambda label: answer(client, f"bird-{draw.choice('12')}.wav", label),
        lambda label: answer(client, "night.wav", label, 3, 4, teach=False),
        lambda label: post("classes/rename", label=label, to=f"{label}{draw.random()}"),
        lambda label: post("classes/delete", label=label),
        lambda label: post("classes/threshold", label=label, threshold=draw.random()),
        lambda label: post("classes/speed", label=label, slowdown=1),
        lambda label: post("examples/delete", id=example_ids(client, label)[2]),
        lambda label: upload(client, label, noise(draw.randrange(999))),
    ]
    snapshots = [snapshot()]
    for change in [*changes, *draw.sample(changes[:5], 5)]:
        change(draw.choice(snapshots[-1][1])["label"]).raise_for_status()
        snapshots.append(snapshot())
    for direction, expected in (("undo", snapshots[-2::-1]), ("redo", snapshots[1:])):
        for wanted in expected:
            step(client, direction).raise_for_status()
            assert snapshot() == wanted


def test_undo_refuses_a_change_that_is_not_the_latest_and_keeps_one_that_failed(connect, monkeypatch):
    client = connect()
    first = client.post("/api/classes/delete", json={"label": "bird"}).json()["state"]["undo"]
    client.post("/api/classes/delete", json={"label": "bell"})
    assert client.post("/api/undo", json={"id": first["id"]}).status_code == 422

    def full(*_, **__):
        raise FewsoundError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Model, "save", full)
        assert step(client).json() == {"detail": "the disk is full"}
    assert step(client).json()["name"] == "delete bell" and counts(client).keys() & {"bird", "bell"} == {"bell"}


def test_two_servers_and_the_command_line_lose_nothing(connect, path, audio, cli):
    first, second = connect(), connect()
    first.post("/api/classes/delete", json={"label": "bell"})
    assert cli("add", path, "three", audio / "bird-2.wav")[0] == 0
    step(first)
    jobs = [(client, f"{sound}-{n}.wav") for sound in ("siren", "steam") for n, client in ((1, first), (2, second))]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: answer(*job, "engine").raise_for_status(), jobs))
    first.workspace.editor.catch_up()
    second.post("/api/classes/rename", json={"label": "engine", "to": "motor"})
    assert counts(first).items() >= {"motor": 9, "three": 1, "bell": 5}.items()
    assert answered(first).items() >= {name: "motor" for _, name in jobs}.items()


def test_settings_change_a_model_that_exists(connect, path):
    client = connect(folder=None, encoder="builtin", kind="voices", head="neighbours", slowdown=1)
    changed = fewsound.load(path)
    assert (changed.kind, changed.head.name, changed.learnt.slowdowns) == ("voices", "neighbours", {"*": 1})
    again = connect(folder=None, encoder="builtin", kind="voices", head="neighbours", slowdown=1)
    assert again.get("/api/state").json()["undo"] is None
    step(client)
    assert (fewsound.load(path).kind, fewsound.load(path).head.name) == ("sounds", "prototype")


def test_the_kind_stays_open_across_restarts_until_it_is_chosen(connect, new, monkeypatch):
    guesses = iter(["voices", "words"])
    choice = type(model_file.kind_of([], None, {}))
    monkeypatch.setattr(model_file, "kind_of", lambda *_: choice(next(guesses)))
    upload(connect(model=new, folder=None, encoder="builtin"), "a", noise(0))
    assert fewsound.load(new).kind == "voices"
    upload(client := connect(model=new, folder=None), "b", noise(1))
    assert fewsound.load(new).kind == "words"
    client.post("/api/kind", json={"kind": "sounds"}), upload(client, "b", noise(2))
    assert fewsound.load(new).kind == "sounds"
