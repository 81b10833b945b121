"""The review page with a large folder and model, on a real server on loopback: `python benchmarks/serving.py`."""

import argparse
import http.client
import json
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from harness import FEWSOUND, print_table

import fewsound
from fewsound import Audio
from fewsound.audio.encode import encode
from fewsound.audio.synthetic import SOUNDS, take

CLIENTS, ANSWERS = 8, 20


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
                best for part in pool.map(lambda share: label_share(port, share, together), shares) for best in part
            ]
        served.append(time.perf_counter() - started - library[-1])
        if answers != expected:
            raise SystemExit("the server and the library disagree")
    return min(library) / min(served)


@contextmanager
def serving(*words: object) -> Iterator[int]:
    """Yields the port."""
    command = [*FEWSOUND, "serve", *map(str, words), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r":(\d+)/", server.stderr.readline())[1])
        finally:
            server.kill()


def web_rows(model: Path, files: list[Path]) -> list[str]:
    with serving(model) as port:
        return [f"{throughput(port, model, files, together):.0%}" for together in (1, 10)]


def write_clips(folder: Path, count: int, seed: int) -> Path:
    """Seconds of the demo's sounds, in class folders. Their last samples differ, since the index stores copies once."""
    rng, sounds = np.random.default_rng(seed), list(SOUNDS)
    takes = [encode(Audio(np.resize(take(sound, rng).samples, 16_000))) for sound in sounds * 50]
    for sound in sounds:
        (folder / sound).mkdir(parents=True)
    for number in range(count):
        tail = np.frombuffer(number.to_bytes(3), np.uint8).astype("<i2").tobytes()
        path = folder / sounds[number % len(sounds)] / f"{seed}-{number}.wav"
        path.write_bytes(takes[number % len(takes)][: -len(tail)] + tail)
    return folder


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def page_seconds(port: int, clips: int) -> dict[str, list[float]]:
    """Answers come a second apart, and so while the model is still learning from the earlier ones."""
    connection, times = http.client.HTTPConnection("127.0.0.1", port), defaultdict(list)
    while (state := call(connection, "state"))["reading"] or not state["files"]:
        time.sleep(1)

    def next_clip() -> dict[str, Any]:
        return call(connection, f"files/{call(connection, 'queue')[0]['id']}")

    for _ in range(ANSWERS):
        started, clip = time.perf_counter(), next_clip()
        times["the next clip is ready"].append(time.perf_counter() - started)
        time.sleep(1)
        body = json.dumps({"answers": [{"file": clip["id"], "label": clip["best"]}], "teach": True}).encode()
        times["an answer is acknowledged"].append(timed(call, connection, "answers", body))
        times["the state, after an answer"].append(timed(call, connection, "state"))
    started = time.perf_counter()
    while (state := call(connection, "state"))["is_learning"]:
        time.sleep(0.2)
    times["the model has learnt, after the last answer"].append(time.perf_counter() - started)
    if state["problems"]:
        raise SystemExit("\n".join(state["problems"]))
    for listing in ("files", "clips"):
        if len(call(connection, f"{listing}?offset={clips - 1}")["items"]) != 1:
            raise SystemExit(f"the list of {listing} is cut short")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=100_000)
    parser.add_argument("--examples", type=int, default=5_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = fewsound.enroll(write_clips(folder / "examples", arguments.examples, 0), "builtin", "sounds")
        model.save(folder / "m.fewsound")
        clips = write_clips(folder / "clips", arguments.clips, 1)
        embedding = timed(model.encoder.embed, list(islice(cycle(clips.glob("*/*.wav")), 10_000)))
        with serving(folder / "m.fewsound", "--audio", clips) as port:
            times = page_seconds(port, arguments.clips)
        if (learnt := len(fewsound.load(folder / "m.fewsound").examples) - arguments.examples) != ANSWERS:
            raise SystemExit(f"the model learnt from {learnt} of {ANSWERS} answers")
    rows = (
        [name, *(f"{1e3 * each:.0f} ms ({each / embedding:.1%})" for each in (median(seconds), max(seconds)))]
        for name, seconds in times.items()
    )
    print_table([f"share of the {embedding:.1f} s to embed 10,000 clips", "median", "slowest"], rows)


if __name__ == "__main__":
    main()
