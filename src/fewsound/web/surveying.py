"""The calls about events: the grid of detections, a recording's timeline, presence, and sounds like another."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from fewsound import survey
from fewsound.corpus import Clip
from fewsound.indexing.decisions import deciding
from fewsound.survey import Detection
from fewsound.survey.thresholds import FEWEST_DECISIONS
from fewsound.web.browsing import Count, Json, Offset, describe_file, example_audio
from fewsound.web.findings import counted, decided
from fewsound.web.folder import key_of
from fewsound.web.workspace import Workspace

_PRECISIONS = (0.8, 0.9, 0.95)
_MOST_SIMILAR = 2000
Time = Annotated[float | None, Query(ge=0, le=1e7)]


class Stretch(BaseModel):
    file: str
    start: float
    end: float
    label: str | None = None


def _day_of(detection: Detection) -> str:
    clock = detection.recording.clock
    return clock.time_at(detection.start).date().isoformat() if clock else ""


def _describe(workspace: Workspace, detection: Detection) -> Json:
    facts = {name: getattr(detection, name) for name in ("start", "end", "label", "confidence", "is_accepted")}
    return {"file": describe_file(workspace, detection.recording), **facts}


def _quality(detections: Sequence[Detection], label: str, threshold: float) -> Json | None:
    quality = survey.quality(detections).get(label)
    if quality is None:
        return None
    precision = quality.precision(threshold) if quality.decided else None
    reachable = {target: found for target in _PRECISIONS if (found := quality.threshold_for(target)) is not None}
    return {
        "decided": quality.decided,
        "right": quality.right,
        "needed": FEWEST_DECISIONS,
        "count": quality.count(threshold),
        "precision": precision and precision._asdict(),
        "choices": [
            {"precision": target, "threshold": found, "count": quality.count(found)}
            for target, found in reachable.items()
        ],
    }


def surveying_routes(workspace: Workspace) -> APIRouter:
    routes, folder, findings = APIRouter(tags=["surveying"]), workspace.folder, workspace.findings

    def of_class(detections: Sequence[Detection] | None, label: str) -> list[Detection]:
        return decided([each for each in detections or () if each.label == label], folder.decisions())

    @routes.get("/detections")
    def detections(
        label: str,
        show: Literal["best", "sample", "all", "counted"] = "best",
        site: str | None = None,
        day: Annotated[str | None, Query(description="Empty for recordings that have no time.")] = None,
        offset: Offset = 0,
        limit: Count = 24,
    ) -> Json:
        """One class's. `best` and `sample` are undecided; `counted` are those that downloads and presence hold."""
        outcome = findings.detections()
        found = of_class(outcome.value, label)
        if show == "counted":
            found = counted(found, folder.listing.recordings, folder.decisions())
        found = [each for each in found if each.label == label and site in (None, each.recording.site)]
        days = list(map(_day_of, found))
        found = [each for each, its_day in zip(found, days, strict=True) if day in (None, its_day)]
        chosen = [each for each in found if show in ("all", "counted") or each.decision is None]
        total = len(chosen)
        if show == "sample":
            total = sum(not (each.is_example or each.is_estimate) for each in chosen)
            # Each page is a sample of its own, so that verdicts on one do not reshuffle the next.
            chosen = survey.sample(found, max(1, limit), seed=offset)
        else:
            chosen = sorted(chosen, key=lambda each: -each.confidence)[offset:]
        items = [_describe(workspace, each) for each in chosen[:limit]]
        return {
            "total": total,
            "items": items,
            "sites": folder.listing.sites,
            "days": sorted({*days}),
            **outcome.status,
        }

    @routes.get("/quality")
    def quality(label: str) -> Json | None:
        """A class's precision at its threshold, as the verdicts show it, and the thresholds for other precisions."""
        model = workspace.models.model
        if model is None or label not in model.classes:
            return None
        threshold = float(model.labeller().acceptance.thresholds[model.classes.index(label)])
        return _quality(of_class(findings.detections().value, label), label, threshold)

    @routes.post("/verdicts")
    def verdicts(stretches: list[Stretch]) -> list[Json | None]:
        """What has been decided about each stretch, for its class or else for any. It changes nothing."""
        return [_verdict(workspace, stretch) for stretch in stretches]

    @routes.get("/files/{id}/events")
    def events(id: str) -> Json:
        recording = folder.listing.recording(id)
        outcome = findings.detections(recording)
        items = [
            {name: getattr(event, name) for name in ("start", "end", "label", "confidence")}
            | {"is_answer": event.decision is not None}
            for event in counted(outcome.value or (), [recording], folder.decisions())
        ]
        return {"file": describe_file(workspace, recording), "items": items, **outcome.status}

    @routes.get("/presence")
    def presence(label: str) -> Json:
        outcome = findings.presence()
        return {"items": [asdict(row) for row in outcome.value or () if row.label == label], **outcome.status}

    @routes.get("/similar")
    def similar(
        file: str | None = None,
        example: str = "",
        start: Time = None,
        end: Time = None,
        offset: Annotated[int, Query(ge=0, lt=_MOST_SIMILAR)] = 0,
        limit: Count = 24,
    ) -> Json:
        """The best matches for a file, a stretch of one, or an example."""
        if file:
            clip = Clip(folder.listing.file_of(folder.listing.recording(file)), "match", start, end)
        else:
            clip = Clip(example_audio(workspace.example(example)), "match")
        outcome = findings.similar((file, example, start, end), clip, offset + 2 * max(1, limit))
        found = outcome.value or []
        items = [_describe(workspace, each) | {"label": None} for each in found[offset : offset + limit]]
        return {"total": min(len(found), _MOST_SIMILAR), "items": items, **outcome.status}

    return routes


def _verdict(workspace: Workspace, stretch: Stretch) -> Json | None:
    try:
        said = workspace.folder.decisions().get(key_of(workspace.folder.listing.recording(stretch.file)), ())
    except LookupError:
        return None
    if stretch.label:
        decision = deciding(said, stretch.label, stretch.start, stretch.end)
    else:
        decision = next((each for each in reversed(said) if each.covers(stretch.start, stretch.end)), None)
    return {"label": decision.affirmed} if decision else None
