"""The calls that the page reads files and examples from."""

from itertools import islice
from pathlib import PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Response

from fewsound.audio import Audio
from fewsound.audio.probing import read_span
from fewsound.audio.samples import join
from fewsound.common.errors import silencing_warnings
from fewsound.indexing import Recording
from fewsound.model.examples import Example
from fewsound.scoring.scale import LEAST_SLOWDOWN, MOST_SLOWDOWN
from fewsound.web import media
from fewsound.web.drafts import example_id
from fewsound.web.findings import Label, answer_on
from fewsound.web.folder import LONGEST_CLIP_SECONDS, file_id
from fewsound.web.workspace import Workspace

Json = dict[str, Any]
Medium = Literal["audio", "spectrogram"]
Seconds = Annotated[float, Query(ge=0, le=1e7)]
Slowdown = Annotated[float, Query(ge=LEAST_SLOWDOWN, le=MOST_SLOWDOWN)]
Range = Annotated[str | None, Header()]
Offset = Annotated[int, Query(ge=0)]
Count = Annotated[int, Query(ge=0, le=500, description="The size of a page. `offset` reaches the rest.")]


def describe_file(workspace: Workspace, recording: Recording) -> Json:
    slowdown = workspace.usual_slowdown(recording.sample_rate)
    return {"id": file_id(recording), "name": recording.path, "seconds": recording.seconds, "slowdown": slowdown}


def _describe_example(example: Example) -> Json:
    name = PurePath(example.name).name
    return {"id": example_id(example), "label": example.label, "name": name, "seconds": example.seconds}


def example_audio(example: Example) -> Audio:
    """Its beginning, if it is long."""
    blocks, seconds = [], 0.0
    for block in example.blocks():
        blocks.append(block)
        if (seconds := seconds + block.seconds) >= media.LONGEST_SECONDS:
            break
    audio = join(blocks)
    return Audio(audio.samples[: round(media.LONGEST_SECONDS * audio.sample_rate)], audio.sample_rate)


def _verdict(workspace: Workspace, recording: Recording) -> Json:
    """The model's, as it is now, with the examples behind it."""
    model = workspace.models.model
    if model is None or recording.seconds > LONGEST_CLIP_SECONDS:
        return {"label": None, "best": None, "confidence": None, "because": []}
    with silencing_warnings():
        file = workspace.folder.listing.catalogue.file_of(recording)
        (prediction,) = model.predict(file, explain=True, channel=workspace.channel, workers=1)
    because = []
    for reason in prediction.explanation or ():
        example = next(each for each in model.examples if each.label == reason.label and each.name == reason.example)
        because.append(_describe_example(example) | {"weight": reason.weight})
    return {"label": prediction.label, "best": prediction.best, "confidence": prediction.confidence, "because": because}


def browsing_routes(workspace: Workspace) -> APIRouter:
    routes, folder, findings = APIRouter(tags=["browsing"]), workspace.folder, workspace.findings

    @routes.get("/state")
    def state() -> Json:
        """The classes, the history and the progress. `version` changes when any answer may have."""
        folder.look_again()
        return workspace.state()

    @routes.get("/queue")
    def queue(offset: Offset = 0, limit: Count = 10) -> list[Json]:
        """The clips whose labels would teach most."""
        workspace.editor.wait_briefly()
        return [describe_file(workspace, clip) for clip in islice(findings.queue(), offset, offset + limit)]

    @routes.get("/clips")
    def clips(offset: Offset = 0, limit: Count = 48, label: str | None = None) -> Json:
        """The short files, with their labels. An empty `label` selects those without one."""
        outcome, decisions, chosen = findings.labels(), folder.decisions(), folder.listing.clips
        labels = outcome.value or {}

        def label_of(clip: Recording) -> Label:
            return answer_on(clip, decisions, labels.get(clip.fingerprint) or Label())

        if label is not None:
            chosen = [clip for clip in chosen if (label_of(clip).label or "") == label]
        page = [describe_file(workspace, clip) | label_of(clip)._asdict() for clip in chosen[offset : offset + limit]]
        return {"total": len(chosen), "items": page, **outcome.status}

    @routes.get("/files")
    def files(offset: Offset = 0, limit: Count = 48, containing: str = "") -> Json:
        """Every file whose path holds some text, the long ones first."""
        text = containing.casefold()
        chosen = [recording for recording in folder.listing.recordings if text in recording.path.casefold()]
        chosen.sort(key=lambda recording: recording.seconds <= LONGEST_CLIP_SECONDS)
        return {"total": len(chosen), "items": [describe_file(workspace, each) for each in chosen[offset:][:limit]]}

    @routes.get("/files/{id}")
    def file(id: str) -> Json:
        recording = folder.listing.recording(id)
        verdict = _verdict(workspace, recording)
        answer = answer_on(recording, folder.decisions(), Label(verdict["label"], verdict["confidence"]))
        return describe_file(workspace, recording) | verdict | answer._asdict()

    @routes.get("/examples")
    def examples(label: str, offset: Offset = 0, limit: Count = 48) -> Json:
        """The latest first."""
        chosen = [example for example in reversed(workspace.models.draft.examples) if example.label == label]
        return {"total": len(chosen), "items": list(map(_describe_example, chosen[offset : offset + limit]))}

    return routes


def media_routes(workspace: Workspace) -> APIRouter:
    routes = APIRouter(tags=["browsing"])

    def shown(audio: Audio, medium: Medium, slowdown: float, label: str | None, byte_range: str | None) -> Response:
        if medium == "audio":
            return media.playable(audio, slowdown, byte_range)
        model = workspace.models.model
        return media.spectrogram(audio, slowdown, model.bands().get(label) if model and label else None)

    @routes.get("/files/{id}/{medium}", response_class=Response)
    def file_medium(
        id: str,
        medium: Medium,
        start: Seconds = 0,
        end: Seconds = 1e7,
        slowdown: Slowdown = 1,
        label: str | None = None,
        range: Range = None,
    ) -> Response:
        """Up to a minute, or more if sped up, as a WAV or a PNG. With a `label`, it shows that class's band."""
        listing, model = workspace.folder.listing, workspace.models.model
        recording = listing.recording(id)
        end = min(max(end, start + 0.001), start + media.LONGEST_SECONDS / min(1, slowdown))
        marked = model.marked_channel if model else None
        channel = workspace.channel or (marked if marked and marked <= recording.channels else None)
        return shown(read_span(listing.file_of(recording), start, end, channel), medium, slowdown, label, range)

    @routes.get("/examples/{id}/{medium}", response_class=Response)
    def example_medium(
        id: str, medium: Medium, slowdown: Slowdown = 1, label: str | None = None, range: Range = None
    ) -> Response:
        return shown(example_audio(workspace.example(id)), medium, slowdown, label, range)

    return routes
