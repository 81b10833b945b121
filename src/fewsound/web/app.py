"""The application: the calls for other programs, the page's own calls, and the page."""

import json
import mimetypes
import threading
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, UploadFile
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from fewsound import __version__
from fewsound.audio import NameTimes, recording_clock
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import worker_count
from fewsound.model import Event, Prediction
from fewsound.model.model import PredictOptions
from fewsound.web.batching import Batcher
from fewsound.web.browsing import browsing_routes, media_routes
from fewsound.web.downloads import download_routes
from fewsound.web.editing import editing_routes
from fewsound.web.guard import Guard
from fewsound.web.surveying import surveying_routes
from fewsound.web.uploads import MOST_SECONDS, received
from fewsound.web.workspace import Workspace

Threshold = Annotated[
    float | None, Query(ge=0, le=1, description="Higher gives fewer false alarms, lower fewer misses.")
]
Channel = Annotated[int | None, Query(ge=1, description="One channel, counting from 1, in place of the mix.")]
TimePattern = Annotated[str | None, Query(description="How names give their start, such as `%d%m%y_%H%M`.")]
TimeZone = Annotated[str | None, Query(description="Of times that state none: `UTC`, `-05:00` or `Europe/Oslo`.")]

_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Health(BaseModel):
    status: str
    version: str
    classes: list[str]


class _EscapedJson(JSONResponse):
    """A file's name need not be valid text, which UTF-8 cannot hold and JSON's escapes can."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def create_app(workspace: Workspace, token: str | None = None) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="fewsound", version=__version__, docs_url=None, redoc_url=None, default_response_class=_EscapedJson
    )
    app.add_middleware(Guard, token=token)

    @app.exception_handler(FewsoundError)
    @app.exception_handler(LookupError)
    def refuse(_: Request, error: Exception) -> JSONResponse:
        return _EscapedJson({"detail": str(error)}, 422 if isinstance(error, FewsoundError) else 404)

    for routes in (_labelling_routes, editing_routes, browsing_routes, surveying_routes, media_routes, download_routes):
        app.include_router(routes(workspace), prefix="/api")
    # On Windows, `mimetypes` reads the registry, where `.js` is often plain text, which browsers refuse to run.
    for suffix, media_type in _PAGE_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _labelling_routes(workspace: Workspace) -> APIRouter:
    routes, cores = APIRouter(tags=["labelling"]), threading.Semaphore(worker_count(None) + 1)
    model = workspace.require_model
    batcher = Batcher(model, max(2, worker_count(None)))

    @routes.get("/health")
    def health() -> Health:
        """Whether the server is up, and which classes it knows."""
        current = workspace.models.model
        return Health(status="ok", version=__version__, classes=current.classes if current else [])

    @routes.post("/predict")
    async def predict(
        file: list[UploadFile],
        closed_set: bool = False,
        explain: bool = False,
        threshold: Threshold = None,
        channel: Channel = None,
    ) -> list[Prediction]:
        """Label each file. One that cannot be read has the status `error`, and the others go on."""
        options = PredictOptions(closed_set=closed_set, explain=explain, threshold=threshold, channel=channel)
        return await batcher.predict(file, options)

    @routes.post("/detect")
    def detect(
        file: list[UploadFile],
        threshold: Threshold = None,
        channel: Channel = None,
        time_pattern: TimePattern = None,
        time_zone: TimeZone = None,
    ) -> list[Event]:
        """Find the classes in each file."""
        name_times, events = NameTimes(time_pattern, time_zone), []
        with received(file, MOST_SECONDS) as uploads, cores:
            for path, name in zip(uploads.paths, uploads.names, strict=True):
                clock = recording_clock(path, name_times, name)
                found = model().detect(path, threshold=threshold, channel=channel)
                events += [event.in_file(name, clock) for event in found]
        return events

    return routes
