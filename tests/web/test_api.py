import asyncio
import io
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import httpx
import numpy as np
import pytest
from calling import answer, ids
from fastapi import UploadFile
from helpers import tone, write_coded, write_wav

import fewsound
from fewsound import Audio
from fewsound.audio.encode import encode
from fewsound.audio.probing import read_span, seconds_of
from fewsound.web import app, batching, guard


def test_predict_and_detect_answer_with_the_librarys_rows(connect, model, audio):
    client = connect()
    assert client.get("/api/health").json()["classes"] == model.classes
    for call, name in (("predict", "bird-1.wav"), ("detect", "night.wav")):
        rows = client.post(f"/api/{call}", files={"file": (f"../{name}", (audio / name).read_bytes())}).json()
        assert rows and rows == [asdict(each) | {"path": name} for each in getattr(model, call)(audio / name)]
        assert f"/api/{call}" in client.get("/openapi.json").json()["paths"]
    bad = {"file": ("notes.wav", b"hello")}
    assert client.post("/api/predict", files=bad).json()[0]["error"].startswith("notes.wav: not audio")
    assert client.post("/api/detect", files=bad).json()["detail"].startswith("notes.wav: not audio")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:8000"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:9"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(connect, headers):
    client = connect()
    assert client.post("/api/classes", json={"label": "x"}, headers=headers).status_code == 403
    assert client.get("/api/state", headers=headers).status_code == 403
    assert client.get("/api/state", headers={"Origin": "http://localhost:8000"}).status_code == 200


def test_another_address_needs_a_token(connect, path, cli):
    status, _, error = cli("serve", path, "--host", "0.0.0.0")
    assert status == 2 and "token" in error
    client = connect("a-long-enough-token")
    assert (
        client.get("/").status_code
        == client.get("/api/health", headers={"Authorization": "Bearer é".encode()}).status_code
        == 401
    )
    assert client.get("/api/health", headers={"Authorization": "Bearer a-long-enough-token"}).status_code == 200
    assert client.get("/?token=a-long-enough-token").status_code == client.get("/api/state").status_code == 200


def test_no_file_outside_the_folder_is_served(connect, audio, tmp_path):
    private = write_wav(tmp_path / "private.wav", tone())
    (audio / "link.wav").symlink_to(private)
    client = connect()
    listed = ids(client)
    assert answer(client, "link.wav", "bird").status_code == 404
    assert client.get(f"/api/files/{listed['link.wav']}/audio").status_code == 404
    assert client.get(f"/api/files/{listed['bell-1.wav']}/audio").content.startswith(b"RIFF")
    (audio / "bell-1.wav").unlink(), (audio / "bell-1.wav").symlink_to(private)
    for address in (f"/api/files/{listed['bell-1.wav']}/audio", "/api/files/..%2Fprivate.wav/audio", "/%2e%2e/app.py"):
        assert client.get(address).status_code == 404


def test_uploads_past_the_limits_are_refused(connect, monkeypatch, tmp_path):
    monkeypatch.setattr(guard, "MOST_UPLOAD_BYTES", 100_000)
    monkeypatch.setattr(app, "MOST_SECONDS", 30)
    client, long = connect(), write_coded(tmp_path / "long.flac", np.zeros(40 * 16_000), "flac")
    assert client.post("/api/predict", files={"file": bytes(200_000)}).status_code == 413
    chunks = iter([b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', bytes(200_000)])
    assert (
        client.post(
            "/api/predict", content=chunks, headers={"Content-Type": "multipart/form-data; boundary=b"}
        ).status_code
        == 413
    )
    assert client.post("/api/detect", files={"file": long.read_bytes()}).status_code == 413


@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.opus", "libopus")]
)
def test_a_stretch_is_read_from_the_middle(tmp_path, name, codec):
    path = write_coded(tmp_path / name, np.concatenate([np.zeros(20 * 16_000), tone(5)]), codec)
    stretch = read_span(path, 19, 21)
    assert seconds_of(path) == pytest.approx(25, abs=0.2) and stretch.seconds == pytest.approx(2)
    assert (np.abs(stretch.samples) > 0.2).argmax() / stretch.sample_rate == pytest.approx(1, abs=0.06)


def test_requests_labelled_together_keep_their_own_options_and_failures(model, audio, monkeypatch):
    def upload(data):
        return [UploadFile(io.BytesIO(data), size=len(data), filename="sent")]

    async def together(*requests):
        batcher = batching.Batcher(lambda: time.sleep(0.05) or model, workers=1)
        return await asyncio.gather(*(batcher.predict(*each) for each in requests), return_exceptions=True)

    monkeypatch.setattr(batching, "MOST_SECONDS", 10)
    bird, bell, long = *((audio / name).read_bytes() for name in ("bird-1.wav", "bell-1.wav")), encode(Audio(tone(11)))
    requests = [(bird, {}), (long, {}), (bird, {"threshold": 1}), (b"text", {}), (bell, {}), (bird, {"channel": 9999})]
    with ThreadPoolExecutor(1) as pool:  # the browser's driver may hold this thread's event loop
        answers = pool.submit(asyncio.run, together(*((upload(data), each) for data, each in requests))).result()
    first, refused, strict, bad, last, wrong = answers
    assert [each[0].label or each[0].status for each in (first, strict, bad, last)] == [
        "bird",
        "unknown",
        "error",
        "bell",
    ]
    assert refused.status_code == 413 and "channel" in str(wrong) and bad[0].error.startswith("sent: not audio")


def test_eight_clients_agree_with_the_library_and_an_answer_survives_a_kill(serve, connect, path, model, audio):
    address, process = serve(path, "--audio", audio)
    clips = sorted(audio.glob("*-*.wav")) * 4
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client, ThreadPoolExecutor(8) as pool:
        rows = list(
            pool.map(lambda clip: client.post("/api/predict", files={"file": clip.read_bytes()}).json()[0], clips)
        )
        assert [row["scores"] for row in rows] == [pytest.approx(p.scores, abs=1e-5) for p in model.predict(clips)]
        client.get("/api/download/decisions")  # waits for the folder to be read
        answer(client, "bell-1.wav", "knock").raise_for_status()
        process.kill()
    process.wait()
    connect().workspace.editor.catch_up()
    assert fewsound.load(path).counts == model.counts | {"knock": 6}


def test_ctrl_c_ends_the_server_cleanly_while_it_reads_its_folder(serve, path, tmp_path):
    for number in range(300):
        write_wav(tmp_path / "many" / f"{number}.wav", tone(2, 200 + number))
    address, process = serve(path, "--audio", tmp_path / "many")
    httpx.get(f"{address}api/state", trust_env=False, timeout=60).raise_for_status()
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[1] == "" and process.returncode == 0
