"""Timing a real server on loopback."""

import http.client
import json
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from harness import FEWSOUND

import fewsound

CLIENTS, CORRECTIONS = 8, 10


def call(
    connection: http.client.HTTPConnection, path: str, body: bytes | None = None, kind: str = "application/json"
) -> Any:
    connection.request("GET" if body is None else "POST", f"/api/{path}", body, {"Content-Type": kind})
    response = connection.getresponse()
    if response.status != 200:
        raise SystemExit(f"{path}: {response.status} {response.read()!r}")
    return json.load(response)


def label_share(port: int, files: list[Path], together: int = 1) -> list[str]:
    connection, answers = http.client.HTTPConnection("127.0.0.1", port), []
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    for start in range(0, len(files), together):
        parts = [head + path.read_bytes() + b"\r\n" for path in files[start : start + together]]
        body = b"".join([*parts, b"--edge--\r\n"])
        answers += [row["best"] for row in call(connection, "predict", body, "multipart/form-data; boundary=edge")]
    return answers


def throughput(port: int, model: Path, files: list[Path], together: int = 1) -> float:
    loaded, shares = fewsound.load(model), [files[client::CLIENTS] for client in range(CLIENTS)]
    library, served = [], []
    for _ in range(3):
        started = time.perf_counter()
        expected = [prediction.best for prediction in loaded.predict([path for share in shares for path in share])]
        library.append(time.perf_counter() - started)
        with ThreadPoolExecutor(CLIENTS) as pool:
            answers = [
                best for own in pool.map(lambda share: label_share(port, share, together), shares) for best in own
            ]
        served.append(time.perf_counter() - started - library[-1])
        if answers != expected:
            raise SystemExit("the server and the library disagree")
    return min(library) / min(served)


def correction_seconds(connection: http.client.HTTPConnection) -> float:
    """All that the page waits for: the answer, the new state, the queue, and the next clip."""
    times, clip = [], call(connection, f"files/{call(connection, 'queue')[0]['id']}")
    for _ in range(CORRECTIONS):
        started = time.perf_counter()
        call(connection, "answers", json.dumps({"file": clip["id"], "label": clip["best"]}).encode())
        call(connection, "state")
        clip = call(connection, f"files/{call(connection, 'queue')[0]['id']}")
        times.append(time.perf_counter() - started)
    return median(times)


def web_rows(model: Path, clips: Path, files: list[Path]) -> list[str]:
    copy = Path(shutil.copy(model, model.with_suffix(".served")))
    started = time.perf_counter()
    fewsound.load(copy).encoder.embed(clips)
    embedding = time.perf_counter() - started
    with subprocess.Popen(
        [*FEWSOUND, "serve", copy, "--audio", clips, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            port = int(re.search(r":(\d+)/", server.stderr.readline())[1])
            connection = http.client.HTTPConnection("127.0.0.1", port)
            while (state := call(connection, "state"))["embedded"] < state["files"]:
                time.sleep(1)
            correction = correction_seconds(connection)
            shares = [f"{throughput(port, copy, files, together):.0%}" for together in (1, 10)]
        finally:
            server.terminate()
    return [f"{embedding:.1f} s", f"{1e3 * correction:.0f} ms ({correction / embedding:.1%})", *shares]
