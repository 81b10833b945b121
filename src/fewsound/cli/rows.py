"""Predictions as a table, CSV or JSON Lines, each row written as it comes."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from fewsound.cli.console import pad, printable, width_of
from fewsound.common.files import atomic_write

if TYPE_CHECKING:
    from fewsound import Prediction

Format = Literal["table", "csv", "jsonl"]
_SUFFIXES: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".txt": "table"}


def format_for(output: Path | None) -> Format:
    return "table" if output is None else _SUFFIXES.get(output.suffix.lower(), "csv")


@contextmanager
def destination(output: Path | None) -> Iterator[TextIO | None]:
    """None stands for standard output, which a progress bar may replace while it is drawn."""
    if output is None:
        yield None
        return
    with atomic_write(output) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        yield text
        text.detach()


def row_writer(format: Format, classes: Sequence[str], file: TextIO | None) -> Callable[["Prediction"], None]:
    heading, line = {"table": _table, "csv": _csv, "jsonl": _jsonl}[format](classes)

    def write(text: str) -> None:
        (file or sys.stdout).write(text)
        if file is None:
            sys.stdout.flush()

    write(heading)
    return lambda prediction: write(line(prediction))


_Layout = tuple[str, Callable[["Prediction"], str]]


def _table(classes: Sequence[str]) -> _Layout:
    width = width_of([*classes, "(unknown)"])

    def line(prediction: "Prediction") -> str:
        confidence = f"{prediction.confidence:.2f}" if prediction.status == "ok" else ""
        label = prediction.label or f"({prediction.status})"
        return f"{pad(label, width)}  {confidence:>10}  {printable(str(prediction.path))}\n"

    return f"{pad('label', width)}  confidence  path\n", line


def _csv(classes: Sequence[str]) -> _Layout:
    from fewsound.corpus.sheets import guard_cell

    def joined(cells: Sequence[object]) -> str:
        buffer = io.StringIO()
        shown = (guard_cell(c) if isinstance(c, str) else c if c is None else f"{c:.6f}" for c in cells)
        csv.writer(buffer, lineterminator="\n").writerow(shown)
        return buffer.getvalue()

    columns = ("path", "status", "label", "best", "confidence", "error")
    return joined([*columns, *(f"score_{label}" for label in classes)]), lambda prediction: joined(
        [*(getattr(prediction, column) for column in columns), *map(prediction.scores.get, classes)]
    )


def _jsonl(_: Sequence[str]) -> _Layout:
    def line(prediction: "Prediction") -> str:
        return json.dumps({field.name: getattr(prediction, field.name) for field in fields(prediction)}) + "\n"

    return "", line
