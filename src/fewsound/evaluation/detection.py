"""Scoring detection against marked recordings."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewsound.audio import Source
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, check_count, warn
from fewsound.common.files import as_path
from fewsound.common.parallel import worker_count
from fewsound.corpus import OTHER, Clip, Examples, read_corpus
from fewsound.corpus.clip import UNSURE
from fewsound.corpus.tables import read_spans
from fewsound.detection import Detector
from fewsound.encoders import EncoderLike
from fewsound.evaluation.matching import Counts, count
from fewsound.heads.rejection import Threshold, threshold_map, threshold_of
from fewsound.model import Model, enroll
from fewsound.model.channels import common_channel
from fewsound.model.events import Event, search_sources

_DCASE_QUERY = "Q"


@dataclass(frozen=True)
class DetectionEvaluation:
    """Pooled over classes; shares are in percent. Hours and false alarms count once for each class searched for."""

    precision: float
    recall: float
    f_measure: float
    false_alarms_per_hour: float
    hits: int
    false_alarms: int
    misses: int
    hours: float
    shot: int | None
    encoder: str
    failed: int
    classes: dict[str, dict[str, float]] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class _Job:
    """One class: where to search, and in each file from when its events count."""

    name: str
    label: str
    sources: tuple[Source, ...]
    counts_from: dict[Source, float]
    model: Model


def evaluate_detection(
    corpus: Examples,
    *,
    shot: int = 5,
    model: Model | None = None,
    encoder: EncoderLike | None = None,
    kind: str | None = None,
    threshold: Threshold | None = None,
    tolerance: float | None = None,
    channel: int | None = None,
    workers: int | None = None,
) -> DetectionEvaluation:
    """Enrol each class alone from its first `shot` events, and score what is found after them; see `evaluate`."""
    check_count("shot", shot, 1, 1000)
    if tolerance is not None and not tolerance > 0:
        raise FewsoundError(f"tolerance must be above 0 seconds, not {tolerance}")
    clips = read_corpus(corpus, unsure=True)
    if whole := next((clip for clip in clips if clip.end is None), None):
        raise FewsoundError(f"{whole.name}: has no start and end, which scoring detection needs")
    covered = _covered(corpus)
    jobs = _jobs_of_model(clips, model) if model else list(_jobs(clips, shot, encoder, kind or "auto", channel))
    if not jobs:
        raise FewsoundError(f"no class has more than {shot} events, or is one of the model's; lower --shot")
    given = threshold_map(threshold, sorted({job.label for job in jobs}))
    counts, seconds, failed = dict.fromkeys((job.name for job in jobs), Counts()), 0.0, 0
    for batch in _batches(jobs):
        limits = {
            label: threshold_of(label, given, job.model.thresholds) for job in batch for label in job.model.classes
        }
        (detector,), events = merged_detectors(job.model for job in batch), list[Event]()
        marked_on = common_channel(example for job in batch for example in job.model.examples)
        sources, threads = batch[0].sources, worker_count(workers)
        for item in search_sources(detector, sources, limits.__getitem__, channel, threads, marked_channel=marked_on):
            if isinstance(item, Event):
                events.append(item)
                continue
            if item.error:
                failed += 1
                warn(f"{item.error}; left out")
            own = [clip for clip in clips if clip.source == item.source]
            for job in [] if item.error else batch:
                spans = np.array(covered.get(item.source, [(0, item.seconds)]))
                spans = spans.clip(job.counts_from.get(item.source, 0), item.seconds)
                found, marked = _spans(events, job.label, spans), _spans(own, job.label, spans)
                counts[job.name] += count(found, marked, _spans(own, UNSURE, spans), tolerance)
                seconds += float(np.ptp(spans, axis=1).sum())
            events = []
    total = sum(counts.values(), Counts())
    return DetectionEvaluation(
        **total.figures(),
        **asdict(total),
        false_alarms_per_hour=total.false_alarms * 3600 / max(seconds, 1e-9),
        hours=seconds / 3600,
        shot=None if model else shot,
        encoder=jobs[0].model.encoder.name,
        failed=failed,
        classes={name: own.figures() | asdict(own) for name, own in counts.items()},
    )


def _covered(corpus: Examples) -> dict[Source, list[tuple[float, float]]]:
    """From the `annotated.csv` beside the corpus's table."""
    if not isinstance(corpus, str | os.PathLike):
        return {}
    path = as_path(corpus)
    table = (path if path.is_dir() else path.parent) / "annotated.csv"
    return read_spans(table) if table.is_file() else {}


def _spans(events: Iterable[Clip | Event], label: str, within: Floats) -> Floats:
    """Those of a class whose middle lies in a counted span."""
    spans = np.array([(own.start or 0, own.end) for own in events if own.label == label]).reshape(-1, 2)
    middles = spans.mean(axis=1, keepdims=True)
    return spans[((middles > within[:, 0]) & (middles < within[:, 1])).any(axis=1)]


def _jobs_of_model(clips: Sequence[Clip], model: Model) -> list[_Job]:
    sources, jobs = tuple(dict.fromkeys(clip.source for clip in clips)), []
    for label in sorted(set(model.classes) & {clip.label for clip in clips}):
        own = [example for example in model.examples if example.label == label and example.end]
        ends = {s: max((e.end or 0 for e in own if isinstance(s, Path) and e.is_from(s)), default=0) for s in sources}
        jobs.append(_Job(label, label, sources, ends, model))
    return jobs


def _jobs(
    clips: Sequence[Clip], shot: int, encoder: EncoderLike | None, kind: str, channel: int | None
) -> Iterator[_Job]:
    """A class is searched for in the folders where it is marked. DCASE's `Q` is another class in every file."""
    order = {source: number for number, source in enumerate(dict.fromkeys(clip.source for clip in clips))}
    by_class: dict[str, list[Clip]] = {}
    for clip in sorted(clips, key=lambda own: (order[own.source], own.start or 0)):
        if clip.label not in (OTHER, UNSURE):
            by_class.setdefault(str(clip.source) if clip.label == _DCASE_QUERY else clip.label, []).append(clip)
    for name, own in sorted(by_class.items()):
        if len(own) > shot:
            folders = {clip.source.parent for clip in own if isinstance(clip.source, Path)}
            near = [source for source in order if isinstance(source, Path) and source.parent in folders]
            sources = (own[0].source,) if own[0].label == _DCASE_QUERY else tuple(near)
            ends = {clip.source: np.inf for clip in own[:shot]} | {own[shot - 1].source: own[shot - 1].end or 0}
            yield _Job(name, own[0].label, sources, ends, enroll(own[:shot], encoder, kind, channel=channel))


def _pass_of(model: Model) -> object:
    detector = model.detector()
    return detector.encoder.fingerprint, detector.band, detector.memory


def _batches(jobs: Sequence[_Job]) -> Iterable[list[_Job]]:
    """Classes that would make the same pass over the same files share it."""
    batches: dict[object, list[_Job]] = {}
    for job in jobs:
        batches.setdefault((job.sources, _pass_of(job.model)), []).append(job)
    return batches.values()


def merged_detectors(models: Iterable[Model]) -> list[Detector]:
    """As few detectors as find what the models would, each by itself."""
    merged: dict[object, Detector] = {}
    for model in dict.fromkeys(models):
        earlier = merged[_pass_of(model)].targets if _pass_of(model) in merged else ()
        merged[_pass_of(model)] = replace(model.detector(), targets=[*earlier, *model.detector().targets])
    return list(merged.values())
