"""The calls that the page reads from."""

import codecs
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse

from fewsound.audio import Audio
from fewsound.audio.probing import read_span
from fewsound.audio.samples import join
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import batched
from fewsound.model import Event
from fewsound.model.formats import EventText, PredictionCsv, json_line
from fewsound.web import media
from fewsound.web.example_ids import examples_with_id
from fewsound.web.library import File
from fewsound.web.workspace import Workspace, describe_example

Json = dict[str, Any]
Medium = Literal["audio", "spectrogram"]
Seconds = Annotated[float, Query(ge=0, le=1e7)]
Range = Annotated[str | None, Header()]
Count = Annotated[int, Query(ge=0, le=500)]
_EXAMPLE_BLOCKS = 12


def browsing_routes(workspace: Workspace) -> APIRouter:  # noqa: C901 (a list of routes)
    routes, library, store = APIRouter(tags=["browsing"]), workspace.library, workspace.store

    def shown(audio: Audio, medium: Medium, byte_range: str | None) -> Response:
        return (
            media.spectrogram(audio) if medium == "spectrogram" else media.playable(audio, store.slowdown, byte_range)
        )

    @routes.get("/state")
    def state() -> Json:
        """The classes, the leave-one-out accuracy and the progress. `version` changes when any answer may have."""
        return workspace.state() | {"slowdown": store.slowdown}

    @routes.get("/queue")
    def queue(limit: Count = 10) -> list[Json]:
        """The clips whose labels would teach most."""
        view = workspace.view()
        return [workspace.describe(file, view) for file in islice(workspace.queue(), limit)]

    @routes.get("/files")
    def files(
        offset: Annotated[int, Query(ge=0)] = 0, limit: Count = 60, long: bool = False, label: str | None = None
    ) -> Json:
        """The folder's clips or, with `long`, its recordings. An empty `label` selects those without one."""
        view = workspace.view()
        chosen = [
            file
            for row, file in enumerate(library.files)
            if file.is_long == long and (label is None or label == ((view and view.label_of(row)) or ""))
        ]
        return {
            "total": len(chosen),
            "files": [workspace.describe(file, view) for file in chosen[offset : offset + limit]],
        }

    @routes.get("/files/{id}")
    def file(id: str) -> Json:
        return workspace.detail(library.file(id))

    @routes.get("/files/{id}/events")
    def events(id: str) -> list[Event]:
        return workspace.events(library.file(id))

    @routes.get("/files/{id}/{medium}", response_class=Response)
    def file_medium(id: str, medium: Medium, start: Seconds = 0, end: Seconds = 1e7, range: Range = None) -> Response:
        """Up to a minute, as a WAV or a PNG."""
        end = min(max(end, start + 0.01), start + media.LONGEST_SECONDS)
        return shown(read_span(library.file(id).path, start, end, library.channel), medium, range)

    @routes.get("/examples")
    def examples(label: str) -> list[Json]:
        return [describe_example(example) for example in store.examples if example.label == label]

    @routes.get("/examples/{id}/{medium}", response_class=Response)
    def example_medium(id: str, medium: Medium, range: Range = None) -> Response:
        example, *_ = examples_with_id(store.examples, id)
        return shown(join(islice(example.blocks(), _EXAMPLE_BLOCKS)), medium, range)

    @routes.get("/download/labels", response_class=Response)
    def download_labels(format: Literal["csv", "jsonl"] = "csv") -> Response:
        """Every clip's label."""
        table = PredictionCsv(workspace.require_view().model.classes)
        lines = map(table.line if format == "csv" else json_line, workspace.predictions())
        return _attachment(f"labels.{format}", chain([table.heading] * (format == "csv"), lines))

    @routes.get("/download/events", response_class=Response)
    def download_events(
        format: Literal["csv", "jsonl", "raven", "audacity"] = "csv", file: str | None = None
    ) -> Response:
        """The events of one file, or of every recording."""
        chosen = [library.file(file)] if file else [library.file(each.id) for each in library.files if each.is_long]
        if format == "audacity" and len(chosen) > 1:
            raise FewsoundError("Audacity labels belong to one recording; open it, and download them there")
        model = workspace.require_view().model
        text = EventText(format, model.bands(), library.channel, model.marked_channel)
        name = {"raven": "events.selections.txt", "audacity": "labels.txt"}.get(format, f"events.{format}")
        return _attachment(name, _event_lines(workspace, chosen, text))

    return routes


def _event_lines(workspace: Workspace, files: list[File], text: EventText) -> Iterator[str]:
    yield text.heading
    count, seconds = 0, 0.0
    for file in files:
        for event in workspace.events(file):
            yield text.line(event, count := count + 1, seconds)
        seconds += file.seconds or 0


def _attachment(name: str, lines: Iterator[str]) -> Response:
    def chunks() -> Iterator[bytes]:
        if name.endswith(".csv"):
            yield codecs.BOM_UTF8  # without it, Excel reads the system's old code page
        for batch in batched(lines, 500):
            yield "".join(batch).encode(errors="backslashreplace")

    return StreamingResponse(
        chunks(), headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type="text/plain"
    )
