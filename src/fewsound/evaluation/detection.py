"""Scoring detection against marked recordings."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

import numpy as np

from fewsound.audio import Source
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, check_count, warn
from fewsound.common.files import as_path
from fewsound.corpus import OTHER, Clip, Examples
from fewsound.corpus.clip import UNSURE
from fewsound.corpus.tables import read_spans
from fewsound.evaluation.matching import Counts, count, paired
from fewsound.model import Event, Model
from fewsound.model.channels import searched_channel
from fewsound.scoring import Threshold, threshold_map
from fewsound.scoring.calibrator import EVERY_CLASS

DETECTION_HEADINGS = ("class", "F", "precision", "recall", "hits", "false alarms", "misses")
_DCASE_QUERY = "Q"
_WORST_ALARMS = 12
Spans = Mapping[Source, Sequence[tuple[float, float]]]


@dataclass(frozen=True)
class Alarm:
    """A false one, with how it was heard."""

    event: Event
    slowdown: float
    channel: int | None


@dataclass(frozen=True)
class DetectionEvaluation:
    """Pooled over classes; shares are in percent. Hours and false alarms count once for each class searched for.

    `elsewhere` has the figures of the recordings that gave a class no example, if there are any. `subsets` has the
    F-measure of each folder, and `harmonic_f_measure` is their harmonic mean, which is DCASE task 5's score.
    """

    precision: float
    recall: float
    f_measure: float
    harmonic_f_measure: float
    false_alarms_per_hour: float
    hits: int
    false_alarms: int
    misses: int
    hours: float
    shot: int | None
    encoder: str
    head: str
    split: str
    failed: int
    elsewhere: dict[str, float] | None = field(repr=False)
    subsets: dict[str, float] = field(repr=False)
    classes: dict[str, dict[str, float]] = field(repr=False)
    worst_alarms: list[Alarm] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def rows(self) -> list[list[str]]:
        """Under `DETECTION_HEADINGS`."""
        shares, counts = ("f_measure", "precision", "recall"), ("hits", "false_alarms", "misses")
        return [
            [label, *(f"{figures[name]:.1f}" for name in shares), *(str(figures[name]) for name in counts)]
            for label, figures in self.classes.items()
        ]


@dataclass(frozen=True)
class DetectionOptions:
    """See `evaluate`."""

    shot: int = 5
    alone: bool = False
    threshold: Threshold | None = None
    tolerance: float | None = None
    channel: int | None = None
    workers: int | None = None


@dataclass(frozen=True)
class _Job:
    """One model, where it searches, and for each class that is scored, from when its events count in each file."""

    model: Model
    sources: Sequence[Source]
    counts_from: dict[str, dict[Source, float]]


@dataclass(frozen=True)
class _Outcome:
    """Of one class in one recording."""

    name: str
    source: Source
    gave_examples: bool
    seconds: float
    counts: Counts
    alarms: list[Alarm]


def covered_spans(corpus: Examples) -> Spans:
    """From the `annotated.csv` beside the corpus's table."""
    if not isinstance(corpus, str | os.PathLike):
        return {}
    path = as_path(corpus)
    table = (path if path.is_dir() else path.parent) / "annotated.csv"
    return read_spans(table) if table.is_file() else {}


def evaluate_detection(
    clips: Sequence[Clip],
    covered: Spans,
    model: Model | Callable[[list[Clip]], Model],
    split: str,
    options: DetectionOptions,
) -> DetectionEvaluation:
    """Score a model or, given a way to enrol, the classes' first `shot` events, on what comes after the examples."""
    check_count("shot", options.shot, 1, 1000)
    if options.tolerance is not None and not options.tolerance > 0:
        raise FewsoundError(f"tolerance must be above 0 seconds, not {options.tolerance}")
    if whole := next((clip for clip in clips if clip.end is None), None):
        raise FewsoundError(f"{whole.name}: has no start and end, which scoring detection needs")
    jobs = [_job_of_model(clips, model)] if isinstance(model, Model) else list(_jobs(clips, model, options))
    if not any(job.counts_from for job in jobs):
        raise FewsoundError(f"no class has more than {options.shot} events, or is one of the model's; lower --shot")
    given = threshold_map(options.threshold, sorted({label for job in jobs for label in job.model.classes}))
    marks: dict[Source, list[Clip]] = {}
    for clip in clips:
        marks.setdefault(clip.source, []).append(clip)
    outcomes, failed = list[_Outcome](), set()
    for job in jobs:
        thresholds = {label: value for label, value in given.items() if label in (EVERY_CLASS, *job.model.classes)}
        events = list[Event]()
        for item in job.model.search(
            job.sources, threshold=thresholds, channel=options.channel, workers=options.workers
        ):
            if isinstance(item, Event):
                events.append(item)
                continue
            if item.error and item.source not in failed:
                failed.add(item.source)
                warn(f"{item.error}; left out")
            elif not item.error:
                spans = np.array(covered.get(item.source, [(0, item.seconds)])).clip(max=item.seconds)
                outcomes += _outcomes(job, item.source, spans, events, marks[item.source], options)
            events = []
    return _summary(outcomes, jobs[0].model, None if isinstance(model, Model) else options.shot, split, len(failed))


def _outcomes(
    job: _Job,
    source: Source,
    covered: Floats,
    events: Sequence[Event],
    marks: Sequence[Clip],
    options: DetectionOptions,
) -> Iterator[_Outcome]:
    tolerance, channel = options.tolerance, searched_channel(source, options.channel, job.model.marked_channel)
    for label, counts_from in job.counts_from.items():
        spans = np.minimum(np.maximum(covered, counts_from.get(source, 0)), covered[:, 1:])
        found, marked, unsure = (
            _within(events, label, spans),
            _within(marks, label, spans),
            _within(marks, UNSURE, spans),
        )
        hits = set(paired(_times(found), _times([*marked, *unsure]), tolerance))
        slowdown = job.model.scales[label].slowdown
        yield _Outcome(
            str(source) if label == _DCASE_QUERY else label,
            source,
            gave_examples=counts_from.get(source, 0) > 0,
            seconds=float(np.ptp(spans, axis=1).sum()),
            counts=count(_times(found), _times(marked), _times(unsure), tolerance),
            alarms=[Alarm(event, slowdown, channel) for row, event in enumerate(found) if row not in hits],
        )


def _within(events: Iterable[Any], label: str, spans: Floats) -> list[Any]:
    """The events or marks of a class whose middle lies in a counted span."""
    of_class = [event for event in events if event.label == label]
    middles = _times(of_class).mean(axis=1, keepdims=True)
    inside = ((middles > spans[:, 0]) & (middles < spans[:, 1])).any(axis=1)
    return [event for event, counted in zip(of_class, inside, strict=True) if counted]


def _times(events: Sequence[Clip | Event]) -> Floats:
    return np.array([(event.start or 0, event.end) for event in events], float).reshape(-1, 2)


def _summary(
    outcomes: Sequence[_Outcome], model: Model, shot: int | None, split: str, failed: int
) -> DetectionEvaluation:
    def totals(key: Callable[[_Outcome], str]) -> dict[str, Counts]:
        sums: dict[str, Counts] = {}
        for outcome in outcomes:
            sums[key(outcome)] = sums.get(key(outcome), Counts()) + outcome.counts
        return dict(sorted(sums.items()))

    total = sum((outcome.counts for outcome in outcomes), Counts())
    seconds = sum(outcome.seconds for outcome in outcomes)
    elsewhere = [outcome.counts for outcome in outcomes if not outcome.gave_examples]
    folders = totals(lambda outcome: str(_folder(outcome.source)))
    subsets = {name: counts.figures()["f_measure"] for name, counts in folders.items() if counts != Counts()}
    alarms = [alarm for outcome in outcomes for alarm in outcome.alarms]
    alarms.sort(key=lambda alarm: -alarm.event.confidence)
    return DetectionEvaluation(
        **total.figures(),
        **asdict(total),
        harmonic_f_measure=float(harmonic_mean(list(subsets.values()) or [0])),
        false_alarms_per_hour=total.false_alarms * 3600 / max(seconds, 1e-9),
        hours=seconds / 3600,
        shot=shot,
        encoder=model.encoder.name,
        head=model.head.name,
        split=split,
        failed=failed,
        elsewhere=sum(elsewhere, Counts()).figures() if elsewhere else None,
        subsets=subsets,
        classes={
            name: counts.figures() | asdict(counts) for name, counts in totals(lambda outcome: outcome.name).items()
        },
        worst_alarms=alarms[:_WORST_ALARMS],
    )


def _folder(source: Source) -> Path | None:
    return source.parent if isinstance(source, Path) else None


def _job_of_model(clips: Sequence[Clip], model: Model) -> _Job:
    sources, counts_from = list(dict.fromkeys(clip.source for clip in clips)), {}
    for label in sorted(set(model.classes) & {clip.label for clip in clips}):
        marks = [example for example in model.examples if example.label == label and example.end]
        counts_from[label] = {
            source: max(
                (mark.end or 0 for mark in marks if isinstance(source, Path) and mark.is_from(source)), default=0
            )
            for source in sources
        }
    return _Job(model, sources, counts_from)


def _jobs(clips: Sequence[Clip], enrol: Callable[[list[Clip]], Model], options: DetectionOptions) -> Iterator[_Job]:
    """A class is searched for in all recordings of the folders where it is marked, beside the others of those folders.

    DCASE's `Q` is another class in every file.
    """
    order = {source: number for number, source in enumerate(dict.fromkeys(clip.source for clip in clips))}
    by_class: dict[object, list[Clip]] = {}
    for clip in sorted(clips, key=lambda clip: (order[clip.source], clip.start or 0)):
        if clip.label not in (OTHER, UNSURE):
            by_class.setdefault(clip.source if clip.label == _DCASE_QUERY else clip.label, []).append(clip)
    together: dict[tuple[tuple[Source, ...], str], list[list[Clip]]] = {}
    for marks in (marks for marks in by_class.values() if len(marks) > options.shot):
        folders, is_query = {_folder(mark.source) for mark in marks}, marks[0].label == _DCASE_QUERY
        sources = (marks[0].source,) if is_query else tuple(source for source in order if _folder(source) in folders)
        apart = marks[0].label if options.alone or is_query else ""
        together.setdefault((sources, apart), []).append(marks[: options.shot])
    for (sources, _), classes in together.items():
        counts_from = {
            shots[0].label: {shot.source: math.inf for shot in shots} | {shots[-1].source: shots[-1].end or 0}
            for shots in classes
        }
        yield _Job(enrol([shot for shots in classes for shot in shots]), sources, counts_from)
