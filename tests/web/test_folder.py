"""The page agrees with the library about its index, and answers stay with their sounds."""

import io
import json
import shutil
import time
import wave
from dataclasses import asdict

import av
import numpy as np
import pytest
from calling import answer, answered, ids, rows_of
from helpers import tone, write_wav

import fewsound
from fewsound import FewsoundError
from fewsound.corpus import Clip
from fewsound.scoring import Describer


def finished(client, call, **query):
    deadline = time.monotonic() + 120
    while (reply := client.get(f"/api/{call}", params=query).json())["busy"]:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert reply["error"] is None
    return reply


@pytest.mark.filterwarnings("ignore::fewsound.FewsoundWarning")
def test_downloads_and_screens_hold_the_librarys_answers(connect, path):
    client = connect()
    first, second, third = finished(client, "detections", label="siren")["items"][:3]
    for item, label in ((first, None), (second, "bell"), (third, "siren")):
        answer(client, item["file"]["name"], label, item["start"], item["end"], was="siren", teach=False)
    client.post("/api/classes/rename", json={"label": "knock", "to": "=door"})
    answer(client, "steam-2.wav", "=door")
    events = [json.loads(line) for line in client.get("/api/download/events?format=jsonl").text.splitlines()]
    model, index = fewsound.load(path), fewsound.Index(f"{path}.index")
    assert events == list(map(asdict, model.detect(index))) and [each["by"] for each in events].count("person") == 2
    for name in ("csv", "raven"):
        assert len(client.get(f"/api/download/events?format={name}").text.splitlines()) == len(events) + 1
    sirens = sum(event["label"] == "siren" for event in events)
    assert finished(client, "detections", label="siren", show="counted")["total"] == sirens
    assert sum(row["detections"] for row in finished(client, "presence", label="siren")["items"]) == sirens
    labels = {each.path.rpartition("/")[2]: each.label for each in model.predict(index)}
    assert {clip["name"]: clip["label"] for clip in finished(client, "clips")["items"]}.items() < labels.items()
    assert rows_of(client.get("/api/download/labels").content)[-1]["label"] == "'=door"
    assert len(rows_of(client.get("/api/download/decisions").content)) == 4


def test_answers_follow_a_folder_that_moves_or_is_copied(connect, audio, tmp_path):
    answer(client := connect(), "bell-1.wav", "knock", teach=False)
    client.workspace.findings.stop()
    moved = audio.rename(tmp_path / "moved")
    (moved / "bell-1.wav").rename(moved / "renamed.wav")
    assert answered(connect(folder=moved)) == {"renamed.wav": "knock"}
    assert answered(connect(folder=shutil.copytree(moved, tmp_path / "copy"))) == {"renamed.wav": "knock"}
    assert len(list(tmp_path.glob("*.index"))) == 2


def test_examples_from_the_folder_count_as_answers_unless_their_file_is_another_now(connect, path, audio, tmp_path):
    """That is how the first release's page kept its answers."""
    model = fewsound.load(path)
    model.extend(
        [
            Clip(audio / "bell-1.wav", "knock"),
            Clip(audio / "bell-2.wav", "_other"),
            Clip(audio / "steam-1.wav", "bird"),
            Clip(audio / "night.wav", "engine", 10, 11),
        ]
    )
    model.save(path)
    write_wav(audio / "steam-1.wav", tone(fewsound.load_audio(audio / "steam-1.wav").seconds))
    moved = audio.rename(tmp_path / "moved")
    connect(folder=moved)
    client = connect(folder=moved)
    assert answered(client) == {"bell-1.wav": "knock", "bell-2.wav": None}
    marks = [row for row in rows_of(client.get("/api/download/decisions").content) if row["start"]]
    assert [(float(row["start"]), row["label"]) for row in marks] == [(10, "engine")]


def test_an_answer_on_a_file_that_was_replaced_is_refused(connect, audio):
    client = connect()
    given = {"answers": [{"file": ids(client)["bell-1.wav"], "label": "bell"}], "teach": True}
    shutil.copy(audio / "bird-1.wav", audio / "bell-1.wav")
    assert client.post("/api/answers", json=given).status_code == 404
    client.workspace.folder.refresh()
    assert client.post("/api/answers", json=given).status_code == 404
    assert client.get(f"/api/files/{ids(client)['bell-1.wav']}").json()["label"] == "bird"


def test_an_index_is_served_as_it_is_and_followed(connect, audio, tmp_path, path):
    index = fewsound.index(audio, tmp_path / "given.index", path)
    client = connect(folder=index.path)
    answer(client, "bird-1.wav", "bell", teach=False)
    assert [decision.label for decision in index.decisions()] == ["bell"]
    write_wav(audio / "new.wav", tone())
    client.workspace.folder.refresh()
    assert "new.wav" not in ids(client)
    fewsound.index(audio, index.path), client.workspace.folder.refresh()
    assert "new.wav" in ids(client) and list(tmp_path.glob("*.index")) == [index.path]
    with pytest.raises(FewsoundError, match="has its own times"):
        connect(folder=index.path, time_zone="UTC")


def test_the_queue_is_ranked_again_without_hearing_the_folder_again(connect, path, monkeypatch):
    from fewsound.web.asking import Ranker

    listing, model, ranker = connect().workspace.folder.listing, fewsound.load(path), Ranker(None)
    model.remove("steam"), model.remove("engine")
    *_, before = ranker.rankings(model, listing, listing.clips)
    tunings = model.scorer.describer.tunings
    model.add("_other", listing.file_of(before[0]))
    assert before[0].path.startswith(("steam", "engine"))
    *_, afresh = Ranker(None).rankings(model, listing, listing.clips)
    monkeypatch.setattr(Describer, "embed_each", None)
    *_, after = ranker.rankings(model, listing, listing.clips)
    assert model.scorer.describer.tunings == tunings
    assert after == afresh and after[0] != before[0]


@pytest.mark.parametrize(("hz", "rate", "seconds"), [(60_000, 250_000, 0.05), (20, 8000, 8)])
def test_a_class_is_heard_and_drawn_whatever_its_pitch(connect, tmp_path, hz, rate, seconds):
    clip = write_wav(tmp_path / "calls" / "call.wav", tone(seconds, hz, rate) * np.hanning(round(seconds * rate)), rate)
    box = Clip(clip, "call", seconds / 8, seconds * 7 / 8, band=(0.8 * hz, 1.2 * hz))
    fewsound.enroll([box], "builtin", "sounds").save(path := tmp_path / "calls.fewsound")
    client = connect(model=path, folder=clip.parent)
    query = {"slowdown": client.get("/api/state").json()["classes"][0]["slowdown"], "label": "call"}
    address = f"/api/files/{ids(client)['call.wav']}"
    with wave.open(io.BytesIO(client.get(f"{address}/audio", params=query).content)) as heard:
        samples = np.frombuffer(heard.readframes(heard.getnframes()), "<i2")
        assert 100 < np.abs(np.fft.rfft(samples)).argmax() * heard.getframerate() / len(samples) < 10_000
    drawn = client.get(f"{address}/spectrogram", params=query)
    assert drawn.status_code == 200, drawn.text
    with av.open(io.BytesIO(drawn.content), format="png_pipe") as picture:
        brightness = next(picture.decode()).to_ndarray(format="gray").mean(axis=1)
    assert 0.1 < brightness.argmax() / len(brightness) < 0.9


def test_a_folder_may_start_empty_and_hold_the_model(connect, path, tmp_path, demo):
    (folder := tmp_path / "all").mkdir()
    client = connect(model=path.rename(folder / path.name), folder=folder)
    assert client.get("/api/state").json()["problems"] == [f"{folder}: no audio files found"]
    shutil.copy(demo / "recordings/bell-1.wav", folder)
    assert [row["label"] for row in rows_of(client.get("/api/download/labels").content)] == ["bell"]
    assert client.get("/api/state").json()["problems"] == []
