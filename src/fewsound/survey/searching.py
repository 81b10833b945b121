"""The best matches in an index, with no threshold."""

import heapq
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

from fewsound.audio import Audio
from fewsound.audio.scan import has_audio_suffix
from fewsound.common.errors import FewsoundError, check_choice, check_count, warn
from fewsound.common.files import PathLike, as_path
from fewsound.common.progress import track
from fewsound.corpus import Clip, Examples
from fewsound.encoders import EncoderLike
from fewsound.indexing import Index, Recording
from fewsound.indexing.decisions import deciding
from fewsound.indexing.frames import Layer
from fewsound.indexing.inquiry import Inquiry
from fewsound.model import Model, enroll
from fewsound.model.indexed import Consultation, IndexedEvent, by_whom
from fewsound.scoring.search import Found
from fewsound.survey.consulting import ModelLike, consulting, is_model, model_of

Spread = Literal["site", "day"]
MOST_MATCHES = 100_000
_CLIP_LABEL = "match"


def search(
    query: ModelLike | Audio,
    index: PathLike,
    top: int = 20,
    *,
    span: tuple[float, float] | None = None,
    spread: Spread | None = None,
    channel: int | None = None,
    workers: int | None = None,
) -> list[IndexedEvent]:
    """The best matches, best first. What people have rejected is left out.

    Args:
        query: A model or its file, examples as `enroll` takes them, or one clip, whose matches are labelled `match`.
        index: The index, or its path.
        top: How many.
        span: The start and end, in seconds, of the sound in the clip, which may then be a long recording.
        spread: Share the matches evenly among each `site`, or each `day`.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    check_top(top)
    if spread is not None:
        check_choice("spread", spread, ("site", "day"))
    opened = Index.of(index)
    model = query_model(query, opened, span, channel=channel, workers=workers)
    with consulting(model, opened, channel, workers) as consultation:
        groups, inquiry = _groups(consultation.catalogue.recordings, spread), consultation.inquiry()
        consultation.warn_of_low_rates()
        share, estimated = -(-top // len(groups)), set[str]()
        best = [
            heapq.nlargest(top, _matches(consultation, inquiry, group, share, estimated), key=lambda match: match[0])
            for group in track(groups, "Searching", len(groups))
        ]
        consultation.warn_of_estimates(len(estimated))
    turns = (sorted(filter(None, turn), key=lambda match: -match[0]) for turn in zip_longest(*best))
    events = [event for _, event in chain.from_iterable(turns)][:top]
    return sorted(events, key=lambda event: -event.confidence)


def check_top(top: int) -> None:
    check_count("top", top, 1, MOST_MATCHES)


def _groups(recordings: Sequence[Recording], spread: Spread | None) -> list[list[Recording]]:
    groups: dict[object, list[Recording]] = {}
    for recording in recordings:
        day = recording.clock.start.date() if recording.clock else None
        groups.setdefault({"site": recording.site, "day": day, None: None}[spread], []).append(recording)
    return list(groups.values())


def _matches(
    consultation: Consultation, inquiry: Inquiry, recordings: Sequence[Recording], most: int, estimated: set[str]
) -> Iterator[tuple[float, IndexedEvent]]:
    """With the model's own confidence, by which they are chosen, so that confirmed ones do not crowd out the rest."""
    model, catalogue = consultation.model, consultation.catalogue
    decisions = (decision for recording in recordings for decision in consultation.decisions_on(recording))
    denied = sum(decision.verdict in ("rejected", "relabelled") for decision in decisions)
    # Pieces of a long sound are joined where the model accepts them, or they would all run into one.
    accepting, every = model.searcher(), model.searcher(0)
    errors = []
    for answer in inquiry.best(recordings, most + denied):
        recording = answer.recording
        if answer.error:
            errors.append(answer.error)
            continue
        estimated.update([recording.path] * answer.is_estimate)
        weaker = {
            number: [replace(each, joins=False, goes_on=False) for each in found]
            for number, found in answer.candidates.items()
        }
        for found in with_weaker(accepting.events(answer.candidates), every.events(weaker)):
            decision = deciding(consultation.decisions_on(recording), found.label, found.start, found.end)
            if decision is None:
                yield found.confidence, IndexedEvent.at(catalogue, recording, found, by_whom(answer))
            elif decision.affirmed == found.label:
                confirmed = Found(found.start, found.end, found.label, 1.0)
                yield found.confidence, IndexedEvent.at(catalogue, recording, confirmed, "person")
    report_errors(errors, len(consultation.catalogue.recordings))


def report_errors(errors: Sequence[str], recordings: int) -> None:
    if len(errors) == recordings:
        raise FewsoundError(errors[0])
    for error in errors:
        warn(f"{error}; left out")


def with_weaker(events: Sequence[Found], weaker: Iterable[Found]) -> list[Found]:
    """And those of the weaker events that overlap none of their class."""
    both = sorted([*((event, True) for event in events), *((event, False) for event in weaker)], key=lambda x: x[0])
    kept, latest = [], dict[str, tuple[Found, bool]]()
    for event, is_strong in both:
        last, last_is_strong = latest.get(event.label, (None, False))
        if last and event.start < last.end:
            if last_is_strong and not is_strong:
                continue
            if last_is_strong or not is_strong:
                kept.append(last)
        elif last:
            kept.append(last)
        latest[event.label] = event, is_strong
    return sorted([*kept, *(event for event, _ in latest.values())])


def query_model(
    query: ModelLike | Audio,
    index: Index,
    span: tuple[float, float] | None = None,
    encoder: EncoderLike | None = None,
    kind: str | None = None,
    slowdown: float | None = None,
    channel: int | None = None,
    workers: int | None = None,
) -> Model:
    """Examples are enrolled so as to use frames that the index has, where those can hold their sound."""
    if isinstance(query, Audio) or (isinstance(query, str | os.PathLike) and _is_clip(as_path(query))):
        if span is not None and not (len(span) == 2 and 0 <= span[0] < span[1] < math.inf):
            raise FewsoundError(f"a span is a start from 0 up and a later end, in seconds, not {span!r}")
        source = query if isinstance(query, Audio) else as_path(query)
        examples: Examples = [Clip(source, _CLIP_LABEL, *(span or (None, None)))]
    elif span is not None:
        raise FewsoundError("a span belongs to one audio file, not to a model or examples")
    elif isinstance(query, Model) or is_model(query):
        return model_of(query)
    else:
        examples = query
    layers = index.layers.stored()
    stored = {(layer.encoder, layer.kind) for layer in layers}
    if encoder is None and kind is None and len(stored) == 1 and stored != {("builtin", "sounds")}:
        encoder, kind = stored.pop()
    model = enroll(examples, encoder, kind or "auto", slowdown=slowdown, channel=channel, workers=workers)
    if slowdown is None and (speeds := _stored_speeds(model, layers)):
        model.set_examples(model.examples, speeds)
    return model


def _is_clip(path: Path) -> bool:
    return has_audio_suffix(path.name) and not path.is_dir()


def _stored_speeds(model: Model, layers: Sequence[Layer]) -> dict[str, float]:
    """For each class whose own speed is not stored, one within an octave that reaches most of its band."""
    stored = sorted({layer.slowdown for layer in layers if layer.fingerprint == model.encoder.fingerprint})
    speeds = {}
    for label, scale in model.scales.items():
        top = model.encoder.sample_rate / 2
        needed = (scale.band[0] + 3 * scale.band[1]) / 4 if scale.band else top * scale.slowdown
        near = [each for each in stored if 1 / 2 <= each / scale.slowdown <= 2 and top * each >= needed]
        if near and scale.slowdown not in stored:
            speeds[label] = near[0]
    return speeds
