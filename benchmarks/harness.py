"""What the benchmarks share: the corpora, timing a whole process, and printing a table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewsound.corpus import read_corpus, select_split
from fewsound.encoders.corpus import embed_corpus
from fewsound.evaluation.api import Bench
from fewsound.heads import open_pair

FEWSOUND = [sys.executable, "-m", "fewsound"]


@dataclass(frozen=True)
class Corpus:
    folder: str
    kind: str
    segment: float | None = None


CORPORA = {
    "esc50": Corpus("esc50", "sounds"),
    "instruments": Corpus("fsdkaggle2018-instruments", "sounds"),
    "librispeech": Corpus("librispeech-speakers", "voices", 3.0),
    "arabic": Corpus("arabic-speech-commands", "words"),
}


def bench_of(corpora: Path, name: str, encoder: str) -> Bench:
    """A corpus's test classes, embedded in its own kind."""
    corpus = CORPORA[name]
    opened, head = open_pair(encoder, corpus.kind, None)
    clips, split = select_split(read_corpus(corpora / corpus.folder), "test")
    return Bench(opened, head, embed_corpus(clips, opened, corpus.segment), split)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    output: str


# A child inherits its parent's peak memory, so a small process in between starts the command and reads it.
_MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
open(sys.argv[1], "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
"""


def run(*command: object, stdin: Path | None = None, **variables: str) -> Run:
    """Time a whole process, start-up included."""
    with tempfile.NamedTemporaryFile("r") as peak, (stdin or Path(os.devnull)).open("rb") as source:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, peak.name, *map(str, command)],
            stdin=source,
            capture_output=True,
            text=True,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"} | variables,
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
        return Run(seconds, int(peak.read()) / (1e6 if sys.platform == "darwin" else 1e3), done.stdout)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
