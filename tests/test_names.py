"""Names that are not UTF-8, that hold line breaks, or that are as long as a name can be."""

import codecs
import csv
import io
import mimetypes
import os
import shutil
import sys
from xml.etree import ElementTree

import pytest

import fewsound

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")

LATIN_1 = os.fsdecode(b"m\xe9sange")


@pytest.fixture
def folder(demo, night, tmp_path):
    """A model with odd class names, and clips and recordings with odd names in a folder that has one too."""
    folder = tmp_path / LATIN_1
    for sound, name in [("bird", LATIN_1), ("siren", "鶏" * 85), ("knock", "aux")]:
        shutil.copytree(demo / "examples" / sound, folder / "examples" / name)
    fewsound.enroll(folder / "examples", encoder="builtin", kind="sounds").save(folder / f"{LATIN_1}.fewsound")
    (folder / "audio").mkdir()
    shutil.copy(night / "night.wav", folder / "audio" / f"{LATIN_1}\r$x^$.wav")
    shutil.copy(next(demo.glob("recordings/bird*")), folder / "audio" / f"{LATIN_1}.wav")
    shutil.copy(next(demo.glob("recordings/siren*")), folder / "audio" / f"{'🐦' * 62}.wav")
    return folder


@pytest.mark.filterwarnings("ignore:Glyph")
def test_detect_writes_its_rows_clips_and_plot(folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    pytest.importorskip("matplotlib")
    outputs = ["-o", "found.csv", "--clips", folder / "found", "--plot", folder / "found.svg"]
    status, _, errors = cli("detect", folder / f"{LATIN_1}.fewsound", folder / "audio", *outputs)
    assert status == 0, errors
    with (folder / "found.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert all(row["label"] for row in rows) and any("\r" in row["path"] for row in rows)
    clips = list(folder.glob("found/*/*.wav"))
    assert len(clips) == len(rows) and any("🐦" in clip.name for clip in clips)
    assert "aux" not in {clip.parent.name for clip in clips}  # Windows keeps that name for a device
    assert ElementTree.parse(folder / "found.svg").getroot().tag.endswith("svg")


def test_the_page_answers_every_call(folder):
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from fewsound.web.app import create_app
    from fewsound.web.workspace import Workspace

    mimetypes.add_type("text/plain", ".js")  # as some programs leave the Windows registry
    workspace = Workspace(folder / f"{LATIN_1}.fewsound", folder / "audio")
    workspace.folder.refresh()
    client = TestClient(create_app(workspace), "http://localhost:8000")
    assert client.get("/main.js").headers["content-type"].startswith("text/javascript")
    classes = client.get("/api/health").json()["classes"]
    calls = ["state", "queue", "files", "clips", "download/events", "download/labels?format=jsonl"]
    files = [file["id"] for file in client.get("/api/files").json()["items"]]
    calls += [f"files/{file}{part}" for file in files for part in ("", "/events", "/audio")]
    assert {call: client.get(f"/api/{call}").status_code for call in calls} == dict.fromkeys(calls, 200)
    assert all(client.get("/api/examples", params={"label": label}).json()["items"] for label in classes)
    clip = next(folder.glob("audio/🐦*")).read_bytes()
    assert client.post("/api/predict?explain=true", files={"file": ("a.wav", clip)}).json()[0]["explanation"]
    answer = {"answers": [{"file": files[1], "label": classes[1]}], "teach": True}
    assert client.post("/api/answers", json=answer).status_code == 200
    table = client.get("/api/download/labels").content
    assert table.startswith(codecs.BOM_UTF8)
    assert "鶏" * 85 in [row["best"] for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline=""))]
    workspace.findings.stop()
