"""Improving a model from decisions. Only a few of them become examples, so it stays small."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path

from fewsound.common.files import PathLike
from fewsound.corpus import OTHER, Clip
from fewsound.indexing import Decision, Index
from fewsound.indexing.decisions import affirmations
from fewsound.model import Model
from fewsound.survey.consulting import ModelLike, consulting
from fewsound.survey.detections import Detection, detections

MOST_OF_A_CLASS = 10  # events, and as many false alarms


def improved(model: ModelLike, index: PathLike, *, workers: int | None = None) -> Model:
    """A copy of the model that has learnt from the index's decisions. Its thresholds may need setting again."""
    opened = Index.of(index)
    with consulting(model, opened, None, workers) as consultation:
        better, catalogue = copy(consultation.model), consultation.catalogue
        found = [each for each in detections(better, opened, workers=workers) if each.decision]
        scores = {each.decision.id: each.confidence for each in found if each.decision and each.is_right}
        at_hand = [
            each for each in catalogue.recordings if consultation.decisions_on(each) and catalogue.has_audio(each)
        ]
        placed = [decision for each in at_hand for decision in affirmations(consultation.decisions_on(each))]
        whole = [
            last for each in at_hand if (last := consultation.decisions_on(each)[-1]).start is None and last.affirmed
        ]
    known = {(example.path, example.start, example.end) for example in better.examples}
    paths, clips = {recording.path for recording in at_hand}, list[Clip]()

    def add(
        label: str, spans: Sequence[tuple[str, float | None, float | None]], band: tuple[float, float] | None
    ) -> None:
        new = [(str(catalogue.root / path), start, end) for path, start, end in spans if path in paths]
        for path, start, end in [span for span in dict.fromkeys(new) if span not in known][:MOST_OF_A_CLASS]:
            clips.append(Clip(Path(path), label, start, end, band=band, channel=better.marked_channel))
            known.add((path, start, end))

    for label, scale in better.scales.items():
        events = sorted((each for each in [*placed, *whole] if each.label == label), key=lambda e: scores.get(e.id, 0))
        add(label, [(each.path, each.start, each.end) for each in _some_of_each(events)], scale.band)
        wrong = [each for each in found if each.label == label and _is_of_no_class(each, placed, better.classes)]
        wrong.sort(key=lambda each: -each.confidence)
        add(OTHER, [(each.recording.path, each.start, each.end) for each in wrong], None)
    if clips:
        # Classes stay at their speeds, for which the index has frames.
        speeds = {label: scale.slowdown for label, scale in better.scales.items()}
        better.extend(clips)
        if moved := {label: speeds[label] for label, scale in better.scales.items() if scale.slowdown != speeds[label]}:
            better.set_examples(better.examples, moved)
    return better


def _some_of_each(events: Sequence[Decision]) -> Sequence[Decision]:
    """From the hardest to the easiest, evenly, since only the faintest would blur the class."""
    return events[:: max(1, len(events) // MOST_OF_A_CLASS)]


def _is_of_no_class(detection: Detection, placed: Sequence[Decision], classes: Sequence[str]) -> bool:
    here = (each for each in placed if each.path == detection.recording.path and each.label in classes)
    return not detection.is_right and not any(each.covers(detection.start, detection.end) for each in here)
