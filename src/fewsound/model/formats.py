"""Predictions and events as text: CSV, JSON Lines, Raven tables and Audacity labels."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from fewsound.corpus.sheets import guard_cell
from fewsound.model.events import Event
from fewsound.model.prediction import Prediction

_FIRST_COLUMNS = ("path", "status", "label", "best", "confidence", "error", "known", "posterior", "entropy", "hybrid")
_RAVEN_HEADINGS = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)",
    "Begin File", "Begin Path", "File Offset (s)", "Annotation", "Confidence",
)  # fmt: skip


def json_line(result: Prediction | Event) -> str:
    return json.dumps({item.name: getattr(result, item.name) for item in fields(result)}, default=asdict) + "\n"


def csv_line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    shown = (guard_cell(cell) if isinstance(cell, str) else cell if cell is None else f"{cell:.6f}" for cell in cells)
    csv.writer(text).writerow(shown)  # it quotes only the line breaks in its terminator, by default both
    return text.getvalue().removesuffix("\r\n") + "\n"


def tab_line(cells: Iterable[object]) -> str:
    """Neither Raven nor Audacity knows quoting, so tabs and line breaks in a name become spaces."""
    return (
        "\t".join(
            f"{cell:.6f}" if isinstance(cell, float) else " ".join(str(cell).splitlines()).replace("\t", " ")
            for cell in cells
        )
        + "\n"
    )


def explained(prediction: Prediction) -> list[str]:
    return [f"{part.weight:.0%} {part.example} ({part.label})" for part in prediction.explanation or ()]


@dataclass(frozen=True)
class PredictionCsv:
    classes: Sequence[str]
    explain: bool = False

    @property
    def heading(self) -> str:
        explanation = ["explanation"] if self.explain else []
        return csv_line([*_FIRST_COLUMNS, *explanation, *(f"score_{label}" for label in self.classes)])

    def line(self, prediction: Prediction) -> str:
        cells = [getattr(prediction, column) for column in _FIRST_COLUMNS]
        if self.explain:
            cells.append("; ".join(explained(prediction)))
        return csv_line([*cells, *map(prediction.scores.get, self.classes)])


@dataclass(frozen=True)
class EventText:
    """`bands` gives each class's range of Hz, for Raven's boxes."""

    format: str
    bands: Mapping[str, tuple[float, float]]
    channel: int | None = None

    @property
    def heading(self) -> str:
        return {"csv": csv_line(item.name for item in fields(Event)), "raven": tab_line(_RAVEN_HEADINGS)}.get(
            self.format, ""
        )

    def line(self, event: Event, number: int, earlier_seconds: float) -> str:
        """Raven numbers its rows, and counts time through all the files that it opens together."""
        if self.format == "csv":
            return csv_line(getattr(event, item.name) for item in fields(Event))
        if self.format == "audacity":
            return tab_line([event.start, event.end, event.label])
        if self.format == "raven":
            path, times = Path(event.path or ""), (earlier_seconds + event.start, earlier_seconds + event.end)
            place = guard_cell(path.name), path.absolute(), event.start
            return tab_line(
                [
                    number,
                    "Spectrogram 1",
                    self.channel or 1,
                    *times,
                    *self.bands[event.label],
                    *place,
                    guard_cell(event.label),
                    event.confidence,
                ]
            )
        return json_line(event)
