"""What the benchmarks share: the corpora, timing a whole process, and printing a table."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewsound.common.arrays import Ints
from fewsound.corpus import read_corpus, select_split
from fewsound.evaluation.api import Bench
from fewsound.evaluation.episodic import HeardCorpus
from fewsound.heads import open_pair
from fewsound.scoring import Tuning
from fewsound.scoring.space import Space

FEWSOUND = [sys.executable, "-m", "fewsound"]
ENCODERS = ("default", "builtin")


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
    """A corpus's test classes, heard in its own kind."""
    corpus = CORPORA[name]
    opened, head = open_pair(encoder, corpus.kind, None)
    clips, split = select_split(read_corpus(corpora / corpus.folder), "test")
    return Bench(HeardCorpus(clips, opened, corpus.segment), head, split)


def space_of(bench: Bench, examples: Ints, labels: Ints, pool: Ints | None = None) -> Space:
    """What enrolling those of the bench's clips would compare a sound with, in the whole band."""
    bank, classes = bench.heard.bank(), np.unique(labels).tolist()
    unlabelled = None if pool is None else bank.queries.vector[pool]
    return Space(bench.encoder, bench.head, Tuning(), bank.examples[examples], examples, labels, classes, unlabelled)


def parser_of(description: str | None, sections: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--sections", nargs="+", choices=list(sections), default=list(sections))
    return parser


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
