"""Predictions and events as text: CSV, JSON Lines, Raven tables and Audacity labels."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from fewsound.audio.decode import form_of
from fewsound.common.errors import FewsoundError
from fewsound.corpus.sheets import guard_cell
from fewsound.model.channels import searched_channel
from fewsound.model.events import Event
from fewsound.model.prediction import Prediction

_FIRST_COLUMNS = ("path", "status", "label", "best", "confidence", "error", "known", "posterior", "entropy", "hybrid")
_INDEX_COLUMNS = ("site", "by")
_RAVEN_HEADINGS = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)",
    "Begin File", "Begin Path", "File Offset (s)", "Annotation", "Confidence",
)  # fmt: skip


def json_line(result: Prediction | Event) -> str:
    return json.dumps({item.name: getattr(result, item.name) for item in fields(result)}, default=asdict) + "\n"


def site_and_by(result: Prediction | Event) -> list[str]:
    """What a row from an index adds. Other audio may be named beside an index."""
    return [getattr(result, "site", ""), getattr(result, "by", "model")]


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
    indexed: bool = False

    @property
    def heading(self) -> str:
        explanation = ["explanation"] if self.explain else []
        return csv_line(
            [
                *_FIRST_COLUMNS,
                *_INDEX_COLUMNS * self.indexed,
                *explanation,
                *(f"score_{label}" for label in self.classes),
            ]
        )

    def line(self, prediction: Prediction) -> str:
        cells = [getattr(prediction, column) for column in _FIRST_COLUMNS] + site_and_by(prediction) * self.indexed
        if self.explain:
            cells.append("; ".join(explained(prediction)))
        return csv_line([*cells, *map(prediction.scores.get, self.classes)])


@dataclass(frozen=True)
class EventText:
    """`bands` gives each class's range of Hz, for Raven's boxes."""

    format: str
    bands: Mapping[str, tuple[float, float]]
    channel: int | None = None
    marked_channel: int | None = None
    indexed: bool = False
    _files: dict[str, tuple[int, float]] = field(default_factory=dict, init=False, repr=False)

    @property
    def heading(self) -> str:
        more = _INDEX_COLUMNS * self.indexed
        if self.format == "raven":
            return tab_line([*_RAVEN_HEADINGS, *map(str.title, more)])
        return csv_line([*(item.name for item in fields(Event)), *more]) if self.format == "csv" else ""

    def _channel_and_highest_hz(self, name: str) -> tuple[int, float]:
        """A box lies on the channel that was searched, and within the band that its recording holds."""
        if name not in self._files:
            try:
                channel = searched_channel(Path(name), self.channel, self.marked_channel)
                self._files[name] = channel or 1, form_of(Path(name)).sample_rate / 2
            except FewsoundError:  # it has gone since it was searched, which costs its events nothing
                self._files[name] = self.channel or self.marked_channel or 1, math.inf
        return self._files[name]

    def start_line(self, event: Event) -> str:
        """For an event that has only begun: it has no end, or in Audacity's labels is a point."""
        cells = asdict(event) | {"end": None}
        if self.format == "audacity":
            return tab_line([event.start, event.start, event.label])
        return csv_line(cells.values()) if self.format == "csv" else json.dumps(cells) + "\n"

    def line(self, event: Event, number: int, earlier_seconds: float) -> str:
        """Raven numbers its rows, and counts time through all the files that it opens together."""
        more = site_and_by(event) * self.indexed
        if self.format == "csv":
            return csv_line([*(getattr(event, item.name) for item in fields(Event)), *more])
        if self.format == "audacity":
            return tab_line([event.start, event.end, event.label])
        if self.format == "raven":
            path, times = Path(event.path or ""), (earlier_seconds + event.start, earlier_seconds + event.end)
            channel, highest = self._channel_and_highest_hz(event.path or "")
            low, high = self.bands.get(event.label, (0.0, max(high for _, high in self.bands.values())))
            place = guard_cell(path.name), path.absolute(), event.start
            return tab_line(
                [
                    number,
                    "Spectrogram 1",
                    channel,
                    *times,
                    low if low < highest else 0.0,
                    min(high, highest),
                    *place,
                    guard_cell(event.label),
                    event.confidence,
                    *map(guard_cell, more),
                ]
            )
        return json_line(event)
