"""Time and peak memory at one size and ten times that: `python benchmarks/memory.py [ENCODER ...]`."""

import os
import sys
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path

from harness import FEWSOUND, print_table, run

from fewsound.audio.synthetic import write_demo_sounds


def link_files(takes: list[Path], folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        os.link(takes[number % len(takes)], folder / f"{number:05d}.wav")
    return folder


def write_long_file(takes: list[Path], path: Path, hours: int) -> Path:
    sound = b"".join(take.read_bytes()[44:] for take in takes)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        for _ in range(round(hours * 3600 * 32_000 / len(sound))):
            file.writeframesraw(sound)
    return path


def rows(work: Path, encoders: list[str]) -> Iterator[list[str]]:
    takes = list(write_demo_sounds(work))
    inputs = {f"{count:,} files": link_files(takes, work / str(count), count) for count in (2_000, 20_000)}
    inputs |= {f"one {hours}-hour file": write_long_file(takes, work / f"{hours}.wav", hours) for hours in (1, 10)}
    for encoder in encoders:
        model = work / f"{encoder}.fewsound"
        run(*FEWSOUND, "enroll", work / "examples", "-o", model, "--encoder", encoder, "--kind", "sounds")
        for name, audio in inputs.items():
            result = run(*FEWSOUND, "predict", model, audio)
            yield [f"`{encoder}`", name, f"{result.seconds:.1f} s", f"{result.peak_megabytes:.0f} MB"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["", "input", "time", "peak memory"],
            rows(Path(folder), sys.argv[1:] or ["whisper-tiny", "builtin"]),
        )
