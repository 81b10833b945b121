"""Results as files. Each is worked out whole before its first byte is sent, so that none is cut short."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from fastapi import APIRouter, Response

from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.indexing import Recording
from fewsound.indexing.decisions import affirmations, deciding
from fewsound.model import Event
from fewsound.model.formats import EventText, PredictionCsv, json_line
from fewsound.model.indexed import IndexedEvent, IndexedPrediction
from fewsound.scoring.search import Found
from fewsound.survey.decision_tables import decisions_text
from fewsound.web.folder import key_of
from fewsound.web.workspace import Workspace


def download_routes(workspace: Workspace) -> APIRouter:
    routes, folder = APIRouter(prefix="/download", tags=["downloading"]), workspace.folder

    def catch_up() -> None:
        folder.refresh()
        workspace.editor.catch_up()

    @routes.get("/labels", response_class=Response)
    def labels(format: Literal["csv", "jsonl"] = "csv") -> Response:
        """A row for every file, long or short, readable or not."""
        catch_up()
        model = workspace.require_model()
        with silencing_warnings():  # each row says whose it is
            rows = model.predict(folder.index, channel=workspace.channel)
        rows += [IndexedPrediction(path, "error", error=error) for path, error in folder.unreadable.items()]
        table = PredictionCsv(model.classes, indexed=True)
        lines = [table.heading, *map(table.line, rows)] if format == "csv" else map(json_line, rows)
        return _attachment(f"labels.{format}", lines, sum(row.status == "error" for row in rows))

    @routes.get("/events", response_class=Response)
    def events(format: Literal["csv", "jsonl", "raven", "audacity"] = "csv", file: str | None = None) -> Response:
        """Those of one file, or of every file. The header `Unreadable-Files` counts those that could not be read."""
        catch_up()
        chosen = [folder.listing.recording(file)] if file else folder.listing.recordings
        if format == "audacity" and len(chosen) > 1:
            raise FewsoundError("Audacity labels belong to one recording; open it, and download them there")
        model = workspace.require_model()
        text = EventText(format, model.bands(), workspace.channel, model.marked_channel, indexed=True)
        lines, seconds, unreadable = [text.heading], 0.0, 0 if file else len(folder.unreadable)
        with silencing_warnings():
            for recording, (found, error) in zip(chosen, _events(workspace, chosen), strict=True):
                lines += [text.line(event, number, seconds) for number, event in enumerate(found, len(lines))]
                seconds, unreadable = seconds + recording.seconds, unreadable + bool(error)
        name = {"raven": "events.selections.txt", "audacity": "labels.txt"}.get(format, f"events.{format}")
        return _attachment(name, lines, unreadable)

    @routes.get("/decisions", response_class=Response)
    def decisions() -> Response:
        """Every answer and verdict that holds, also on files that have gone."""
        catch_up()
        return _attachment("decisions.csv", [decisions_text(folder.index)], 0)

    return routes


def _events(workspace: Workspace, recordings: Sequence[Recording]) -> Iterator[tuple[list[Event], str | None]]:
    """For each recording. Marks count even where their class has no example, so that the model does not know it."""
    folder, classes = workspace.folder, workspace.models.draft.classes
    listing, decisions, remaining = folder.listing, folder.decisions(), iter(recordings)
    index, found = folder.undecided(listing, recordings), list[Event]()
    for item in workspace.require_model().search([index], channel=workspace.channel):
        if isinstance(item, Event):
            found.append(item)
            continue
        recording = next(remaining)
        said = decisions.get(key_of(recording), ())
        events = [event for event in found if not deciding(said, event.label, event.start, event.end)]
        for mark in (mark for mark in affirmations(said) if mark.label in classes):
            placed = Found(mark.start or 0, mark.end or 0, mark.label or "", 1.0)
            events.append(IndexedEvent.at(listing.catalogue, recording, placed, "person"))
        yield sorted(events, key=lambda event: (event.start, event.end, event.label)), item.error
        found = []


def _attachment(name: str, lines: Iterable[str], unreadable: int) -> Response:
    data = "".join(lines).encode(errors="backslashreplace").removeprefix(codecs.BOM_UTF8)
    mark = codecs.BOM_UTF8 * name.endswith(".csv")  # without it, Excel reads the system's old code page
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Unreadable-Files": str(unreadable)}
    return Response(mark + data, headers=headers, media_type="text/plain")
