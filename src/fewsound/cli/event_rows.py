"""Events as rows, for `detect`, `listen` and `search`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fewsound.cli.annotating import AnnotationFolder
from fewsound.cli.console import pad, printable, width_of
from fewsound.cli.results import Results

if TYPE_CHECKING:
    from fewsound import Event, Model

Format = Literal["table", "csv", "jsonl", "raven", "audacity"]
_SUFFIXES: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".txt": "raven"}


def format_for(format: Format | None, output: Path | None) -> Format:
    return format or ("table" if output is None else _SUFFIXES.get(output.suffix.lower(), "csv"))


class EventWriter:
    def __init__(
        self,
        results: Results,
        format: Format,
        model: "Model",
        channel: int | None,
        folder: AnnotationFolder | None = None,
        indexed: bool = False,
    ) -> None:
        from fewsound.model.formats import EventText

        self._results, self._text = results, EventText(format, model.bands(), channel, model.marked_channel, indexed)
        self._folder, self._held = folder, list["Event"]()
        self._width = width_of([*model.classes, "anomaly"])
        shortest = min(scale.durations[0] for scale in model.scales.values())
        self._decimals = 2 + (shortest < 0.1) + (shortest < 0.01)
        last = results.done[-1] if results.done else {}
        self.count, self._seconds = last.get("events", 0), last.get("seconds", 0.0)
        table = f"{'start':>10}  {'end':>10}  {pad('label', self._width)}  confidence  {'by        ' * indexed}path\n"
        results.write("" if results.done or folder else table if format == "table" else self._text.heading)

    def write(self, event: "Event", earlier_seconds: float | None = None) -> None:
        """`earlier_seconds` are those of the files before this one, by default the ones that have ended."""
        self.count += 1
        if self._folder:
            self._held.append(event)
            return
        if self._text.format != "table":
            self._results.write(
                self._text.line(event, self.count, self._seconds if earlier_seconds is None else earlier_seconds)
            )
            return
        self._write_row(event, f"{event.end:.{self._decimals}f}")

    def write_start(self, event: "Event") -> None:
        if self._text.format == "table":
            self._write_row(event, "…")
        else:
            self._results.write(self._text.start_line(event))

    def _write_row(self, event: "Event", end: str) -> None:
        by = pad(getattr(event, "by", "model"), 8) * self._text.indexed
        where = printable("  ".join(filter(None, [by, event.path, event.time])))
        label = pad(event.label, self._width)
        self._results.write(
            f"{event.start:10.{self._decimals}f}  {end:>10}  {label}  {event.confidence:10.2f}  {where}\n"
        )

    def end_file(self, source: Path, seconds: float, failed: bool, plotted: Sequence["Event"]) -> None:
        if self._folder and not failed:
            lines = (self._text.line(event, number, 0.0) for number, event in enumerate(self._held, 1))
            self._folder.write(source, [self._text.heading, *lines])
        self._held = []
        self._seconds += seconds
        self._results.commit(
            source, failed=failed, events=self.count, seconds=self._seconds, plotted=list(map(asdict, plotted))
        )
