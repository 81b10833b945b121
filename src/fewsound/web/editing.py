"""The calls that change something. Each answers with the new state."""

from collections.abc import Callable
from copy import copy
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, UploadFile
from pydantic import BaseModel, Field

from fewsound import survey
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.corpus import OTHER
from fewsound.corpus.clip import clean_label
from fewsound.indexing import Decision
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.scoring.scale import check_slowdown
from fewsound.web.adding import add_files
from fewsound.web.drafts import Draft, example_id, patched
from fewsound.web.editor import require_class, title
from fewsound.web.history import Change
from fewsound.web.model_file import with_kind
from fewsound.web.uploads import MOST_EXAMPLE_SECONDS
from fewsound.web.workspace import Workspace

Json = dict[str, Any]
Seconds = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]


class Named(BaseModel):
    label: str


class Renamed(Named):
    to: str


class Speed(Named):
    slowdown: float | None = Field(description="None lets the examples decide.")


class Threshold(Named):
    threshold: float = Field(ge=0, le=1)


class Answer(BaseModel):
    """What a file is, or its stretch from `start` to `end`."""

    file: str
    start: Seconds = None
    end: Seconds = None
    label: str | None = Field(None, description="`_other` is none of the classes. None says only that it is not `was`.")
    was: str | None = Field(None, description="The class that it had been given.")


class Answers(BaseModel):
    answers: list[Answer] = Field(min_length=1)
    teach: bool = Field(False, description="Whether they also become examples.")


class Keyed(BaseModel):
    id: str


class Kind(BaseModel):
    kind: Literal["auto", "sounds", "voices", "words"]


def editing_routes(workspace: Workspace) -> APIRouter:
    def edited(name: str, edit: Callable[[Draft], Draft]) -> Json:
        workspace.editor.edit(Change(name), edit)
        return {"state": workspace.state()}

    routes = APIRouter(tags=["editing"])
    for add_routes in (_class_routes, _example_routes, _setting_routes, _answer_routes):
        add_routes(routes, workspace, edited)
    return routes


Edited = Callable[[str, Callable[[Draft], Draft]], Json]


def _class_routes(routes: APIRouter, workspace: Workspace, edited: Edited) -> None:
    @routes.post("/classes")
    def create_class(body: Named) -> Json:
        label = clean_label(body.label)

        def edit(draft: Draft) -> Draft:
            return draft if label in (*draft.classes, OTHER) else replace(draft, classes=draft.classes | {label})

        return edited(f"add the class {label}", edit) | {"label": label}

    @routes.post("/classes/rename")
    def rename_class(body: Renamed) -> Json:
        workspace.editor.rename(body.label, clean_label(body.to))
        return {"state": workspace.state()}

    @routes.post("/classes/delete")
    def delete_class(body: Named) -> Json:
        """Its decisions stay in the index."""

        def edit(draft: Draft) -> Draft:
            if body.label != OTHER:
                require_class(draft, body.label)
            return draft.without_class(body.label)

        return edited(f"delete {title(body.label)}", edit)


def _example_routes(routes: APIRouter, workspace: Workspace, edited: Edited) -> None:
    @routes.post("/examples")
    def add_examples(
        label: Annotated[str, Form()],
        file: list[UploadFile],
        move: Annotated[bool, Form(description="Take a file from the class that it is in.")] = False,
        drop: Annotated[str | None, Form(description="Requests that share it are undone together.")] = None,
    ) -> Json:
        """Add files to a class, new or not. Each gets its own outcome."""
        outcomes = add_files(workspace, clean_label(label), file, move, drop)
        return {"files": list(map(asdict, outcomes)), "state": workspace.state()}

    @routes.post("/examples/delete")
    def delete_example(body: Keyed) -> Json:
        """One, even where it was enrolled twice."""
        label = workspace.example(body.id).label

        def edit(draft: Draft) -> Draft:
            found = [each for each in draft.examples if each.label == label and example_id(each) == body.id]
            return draft.with_examples(removed=found[-1:]) if found else draft

        return edited(f"remove an example of {title(label)}", edit)

    @routes.post("/improve")
    def improve() -> Json:
        """Make examples of a few of each class's decisions."""

        def edit(draft: Draft) -> Draft:
            model = workspace.require_model()
            with silencing_warnings():
                better = survey.improved(copy(model), workspace.folder.index)
            if not (added := better.examples[len(model.examples) :]):
                raise FewsoundError("there are no new verdicts to learn from")
            return replace(draft.with_examples(added), slowdowns={**draft.slowdowns, **better.learnt.slowdowns})

        return edited("learn from the verdicts", edit)


def _setting_routes(routes: APIRouter, _: Workspace, edited: Edited) -> None:
    @routes.post("/kind")
    def set_kind(body: Kind) -> Json:
        return edited("change what tells the classes apart", lambda draft: with_kind(draft, body.kind))

    @routes.post("/classes/speed")
    def set_speed(body: Speed) -> Json:
        check_slowdown(body.slowdown)

        def edit(draft: Draft) -> Draft:
            require_class(draft, body.label)
            common = dict.fromkeys(draft.classes, draft.slowdowns.get(EVERY_CLASS))
            patch = {**common, **draft.slowdowns, EVERY_CLASS: None, body.label: body.slowdown}
            return replace(draft, slowdowns=patched({}, patch))

        return edited(f"change the speed of {body.label}", edit)

    @routes.post("/classes/threshold")
    def set_threshold(body: Threshold) -> Json:
        def edit(draft: Draft) -> Draft:
            require_class(draft, body.label)
            return replace(draft, thresholds={**draft.thresholds, body.label: body.threshold})

        return edited(f"set the threshold of {body.label} to {body.threshold:.2f}", edit)


def _answer_routes(routes: APIRouter, workspace: Workspace, _: Edited) -> None:
    @routes.post("/answers")
    def answer(body: Answers) -> Json:
        """They are decisions in the index when this returns, and are undone together."""
        decisions = [_decision(workspace, answer) for answer in body.answers]
        teaching = [each for each in decisions if body.teach and _can_teach(workspace, each)]
        workspace.editor.answer(name := _name_of(decisions), decisions, teaching)
        return {"name": name, "state": workspace.state()}

    @routes.post("/undo")
    def undo(body: Keyed) -> Json:
        """Take back the change that the state names as `undo`, if that is still the latest."""
        return {"name": workspace.editor.step("undo", body.id), "state": workspace.state()}

    @routes.post("/redo")
    def redo(body: Keyed) -> Json:
        return {"name": workspace.editor.step("redo", body.id), "state": workspace.state()}


def _decision(workspace: Workspace, answer: Answer) -> Decision:
    listing = workspace.folder.listing
    recording = listing.recording(answer.file)
    listing.file_of(recording)  # what was heard must be what was indexed
    place = recording, answer.start, answer.end
    if answer.label is None and answer.was is None:
        raise FewsoundError("an answer needs a label, or the label that it denies as `was`")
    if answer.label in (None, OTHER):
        return Decision.on(*place, "rejected", None if answer.label else answer.was)
    require_class(workspace.models.draft, answer.label or "")
    if answer.was in (None, answer.label):
        return Decision.on(*place, "confirmed" if answer.was else "marked", answer.label)
    return Decision.on(*place, "relabelled", answer.label, answer.was)


def _can_teach(workspace: Workspace, decision: Decision) -> bool:
    """That something is not of one class does not say what it is."""
    end = decision.end or workspace.folder.listing.catalogue.by_path[decision.path].seconds
    return bool(decision.affirmed or decision.label is None) and end - (decision.start or 0) <= MOST_EXAMPLE_SECONDS


def _name_of(decisions: list[Decision]) -> str:
    first = decisions[0]
    verdict = first.affirmed or (f"not {first.label}" if first.label else title(OTHER))
    if len(decisions) > 1:
        return f"mark {len(decisions)} sounds as {verdict}"
    place = "" if first.start is None else f" at {first.start:.1f} s"
    return f"mark {first.path.rpartition('/')[2]}{place} as {verdict}"
