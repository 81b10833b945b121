"""The calls that change the model."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, UploadFile
from pydantic import BaseModel, Field

from fewsound.common.errors import FewsoundError
from fewsound.corpus import Clip
from fewsound.corpus.clip import clean_label
from fewsound.web.uploads import MOST_EXAMPLE_SECONDS, MOST_SECONDS, received
from fewsound.web.workspace import Workspace

Seconds = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]


class Changed(BaseModel):
    undo: str | None = Field(description="Post this to /api/undo to take the change back.")


class Named(BaseModel):
    label: str


class Renamed(Named):
    to: str


class Answer(Named):
    """`_other` is the label for "none of these". With `start` and `end`, only that stretch becomes an example."""

    file: str
    start: Seconds = None
    end: Seconds = None


class Keyed(BaseModel):
    id: str


class Chosen(Keyed):
    label: str | None = Field(None, description="Needed only where one clip is an example of several classes.")


class Kind(BaseModel):
    kind: Literal["sounds", "voices", "words"]


def editing_routes(workspace: Workspace) -> APIRouter:
    routes, store = APIRouter(tags=["editing"]), workspace.store

    @routes.post("/classes")
    def create_class(body: Named) -> Changed:
        store.set_empty_class(clean_label(body.label), wanted=True)
        return Changed(undo=None)

    @routes.post("/classes/rename")
    def rename_class(body: Renamed) -> Changed:
        return Changed(undo=store.rename(body.label, clean_label(body.to)))

    @routes.post("/classes/delete")
    def delete_class(body: Named) -> Changed:
        if body.label in store.empty_classes:
            store.set_empty_class(body.label, wanted=False)
            return Changed(undo=None)
        return Changed(undo=store.remove_class(body.label))

    @routes.post("/examples")
    def add_examples(label: Annotated[str, Form()], file: list[UploadFile]) -> Changed:
        """Add files to a class, new or not. If any cannot be used, none is added."""
        with received(file, MOST_SECONDS, MOST_EXAMPLE_SECONDS) as uploads:
            return Changed(undo=store.add([Clip(path, clean_label(label)) for path in uploads.paths], uploads.names))

    @routes.post("/examples/delete")
    def delete_example(body: Chosen) -> Changed:
        return Changed(undo=store.remove_example(body.id, body.label))

    @routes.post("/answers")
    def answer(body: Answer) -> Changed:
        """Say what a file of the folder is. It becomes an example."""
        file = workspace.library.file(body.file)
        seconds = (file.seconds or 0 if body.end is None else body.end) - (body.start or 0)
        if (
            (body.start is None) != (body.end is None)
            or seconds > MOST_EXAMPLE_SECONDS
            or (body.end is not None and seconds <= 0)
        ):
            raise FewsoundError(f"an example needs a start and an end, up to {MOST_EXAMPLE_SECONDS:g} s later")
        return Changed(undo=workspace.answer(file, clean_label(body.label), body.start, body.end))

    @routes.post("/undo")
    def undo(body: Keyed) -> Changed:
        store.undo(body.id)
        return Changed(undo=None)

    @routes.post("/kind")
    def set_kind(body: Kind) -> Changed:
        """Rebuild the model for another kind. The folder is then embedded again."""
        store.set_kind(body.kind)
        return Changed(undo=None)

    return routes
