"""Uploaded files as examples. Each gets its own outcome, so that one bad file costs the others nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fastapi import HTTPException, UploadFile

from fewsound.audio.decode import decode_file
from fewsound.common.errors import FewsoundError, noting_warnings, silencing_warnings
from fewsound.corpus import OTHER, Clip
from fewsound.indexing import Recording
from fewsound.indexing.catalogue import fingerprint_of
from fewsound.model.examples import Example
from fewsound.web.drafts import Draft, is_same_sound
from fewsound.web.editor import title
from fewsound.web.history import Change
from fewsound.web.lessons import decision_of, example_of
from fewsound.web.model_file import with_kind_chosen_again
from fewsound.web.uploads import MOST_EXAMPLE_SECONDS, MOST_SECONDS, received
from fewsound.web.workspace import Workspace


@dataclass
class Added:
    """`elsewhere` is an example of another class, and is moved only on request. `note` may come with any outcome."""

    outcome: Literal["added", "repeated", "elsewhere", "refused"]
    note: str | None = None


@dataclass
class _Upload:
    result: Added
    example: Example | None = None
    copy_of: Recording | None = None


def _read(workspace: Workspace, file: UploadFile, label: str, seconds_left: float) -> _Upload:
    try:
        with received([file], MOST_SECONDS, MOST_EXAMPLE_SECONDS) as uploads:
            path, name = uploads.paths[0], uploads.names[0]
            if seconds_left <= 0:
                raise FewsoundError(f"{name}: the files last over {MOST_SECONDS / 60:g} minutes in all")
            with noting_warnings() as damage:
                for _ in decode_file(path, workspace.channel):
                    pass
            with silencing_warnings():
                example = replace(example_of(Clip(path, label), workspace.channel), path=name)
            copy_of = workspace.folder.listing.catalogue.by_fingerprint.get(fingerprint_of(path))
            return _Upload(Added("added", uploads.named("; ".join(damage)) or None), example, copy_of)
    except HTTPException as refusal:
        return _Upload(Added("refused", refusal.detail))
    except FewsoundError as error:
        return _Upload(Added("refused", str(error)))


def add_files(
    workspace: Workspace, label: str, files: Sequence[UploadFile], move: bool, drop: str | None
) -> list[Added]:
    """Requests that name the same `drop` are undone together."""
    uploads, seconds = list[_Upload](), 0.0
    for file in files:
        uploads.append(upload := _read(workspace, file, label, MOST_SECONDS - seconds))
        seconds += upload.example.seconds if upload.example else 0
    change = Change(f"{'move' if move else 'add'} examples to {title(label)}")
    change.id = drop or change.id

    def edit(before: Draft) -> Draft:
        if label == OTHER and workspace.models.model is None:
            raise FewsoundError("give a class an example first")
        draft = before
        for upload in uploads:
            if (new := upload.example) is None:
                continue
            twins = [example for example in draft.examples if is_same_sound(example, new)]
            if any(twin.label == label for twin in twins):
                upload.result = Added("repeated", f"{new.path}: is already an example of {title(label)}")
            elif twins and not move:
                upload.result = Added("elsewhere", f"{new.path}: is an example of {title(twins[0].label)}")
            else:
                draft = draft.with_examples([new], twins)
                change.decided += [decision_of(new, upload.copy_of)] if upload.copy_of else []
        return draft if draft is before else with_kind_chosen_again(draft)

    workspace.editor.edit(change, edit)
    return [upload.result for upload in uploads]
