"""Five marks in field recordings, and the search for the rest, by fewsound and by a plain template."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from templates import LEAST_SCORE, Template

import fewsound
from fewsound.audio import find_sources
from fewsound.common.arrays import Floats
from fewsound.corpus import Clip, read_corpus
from fewsound.evaluation.matching import Counts, count

SETS = ("right-whale", "bats", "warbler", "wren", "spinetail")
SHOT, FEWEST_LEFT = 5, 2
MOST_ELSEWHERE = 8  # tasks for a class, since each searches nearly the whole set
THRESHOLDS = np.arange(LEAST_SCORE, 0.95, 0.0125)


@dataclass(frozen=True)
class Task:
    """What is found in the `recordings` counts from `since` seconds on."""

    examples: Sequence[Clip]
    recordings: Sequence[Path]
    marks: Sequence[Clip]
    since: float = 0.0

    def counts(self, path: Path, found: Floats) -> Counts:
        marked = np.reshape([(mark.start, mark.end) for mark in self.marks if mark.source == path], (-1, 2))
        return count(found[found.mean(axis=1) > self.since], marked, np.zeros((0, 2)))


def classes_of(folder: Path) -> Iterator[list[list[Clip]]]:
    """Each class's marks by recording. Boxes are dropped, so the band too must be found."""
    marks = [replace(mark, start=mark.start or 0.0, band=None) for mark in read_corpus(folder)]
    marks.sort(key=lambda mark: (mark.label, mark.source, mark.start))
    for _, of_class in groupby(marks, key=lambda mark: mark.label):
        yield [list(of_file) for _, of_file in groupby(of_class, key=lambda mark: mark.source)]


def in_the_same_recording(folder: Path) -> Iterator[Task]:
    for marks in (marks for of_class in classes_of(folder) for marks in of_class if len(marks) > SHOT):
        since = marks[SHOT - 1].end
        later = [mark for mark in marks[SHOT:] if mark.start >= since]
        if len(later) >= FEWEST_LEFT:
            yield Task(marks[:SHOT], [marks[0].source], later, since)


def in_other_recordings(folder: Path) -> Iterator[Task]:
    """The examples are the first of one recording, or of a few in a row."""

    def tasks(of_class: list[list[Clip]]) -> Iterator[Task]:
        examples: list[Clip] = []
        for of_file in of_class:
            examples += of_file[: SHOT - len(examples)]
            if len(examples) == SHOT:
                used = {example.source for example in examples}
                if others := [mark for marks in of_class for mark in marks if mark.source not in used]:
                    yield Task(examples, [path for path in find_sources(folder) if path not in used], others)
                examples = []

    return (task for of_class in classes_of(folder) for task in islice(tasks(of_class), MOST_ELSEWHERE))


MODES = {"the same recording": in_the_same_recording, "other recordings": in_other_recordings}


def product_counts(tasks: Sequence[Task], encoder: str) -> Counts:
    total = Counts()
    for task in tasks:
        model = fewsound.enroll(task.examples, encoder)
        for path in task.recordings:
            total += task.counts(path, np.reshape([(event.start, event.end) for event in model.detect(path)], (-1, 2)))
    return total


def template_counts(tasks: Sequence[Task]) -> Counts:
    """At the one threshold that does best on the answers, which no user could choose."""
    totals = [Counts()] * len(THRESHOLDS)
    for task in tasks:
        template = Template(task.examples)
        for path in task.recordings:
            spans, scores = template.peaks(path)
            found = (task.counts(path, spans[scores > threshold]) for threshold in THRESHOLDS)
            totals = [total + counts for total, counts in zip(totals, found, strict=True)]
    return max(totals, key=lambda total: total.figures()["f_measure"])
