"""An index against the files: `python benchmarks/index.py CORPORA [--sections S ...] [--birdnet FILE]`.

Each command is a whole process, and each question is new to the index. Its settings were chosen on another archive,
of ESC-50's training classes.
"""

import argparse
import resource
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from archive import FILES_AN_HOUR, OTHER, write_archive
from harness import FEWSOUND, parser_of, print_table, run

import fewsound
from fewsound import survey
from fewsound.corpus import Clip, read_corpus

SPARSE = {"bird": 2, "dog": 2, "crow": 2, OTHER: 20}  # an hour
DENSE = {"dog": 80, "crow": 80, OTHER: 140}
REVIEWS, REVIEWED = 40, 150
Rows = Iterator[list[object]]


@dataclass(frozen=True)
class Cost:
    """Seconds of processor time, over all cores, which other work on the machine disturbs less than the clock's."""

    seconds: float
    megabytes: float


def cost_of(*words: object) -> Cost:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = run(*FEWSOUND, *words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.peak_megabytes)


def overlaps(clip: Clip, others: Sequence[Clip]) -> bool:
    alike = (other for other in others if (other.source, other.label) == (clip.source, clip.label))
    return any(min(clip.end, other.end) > max(clip.start, other.start) for other in alike)


def events_in(table: Path) -> list[Clip]:
    return read_corpus(table) if len(table.read_text().splitlines()) > 1 else []


class Sections:
    def __init__(self, arguments: argparse.Namespace, archives: Path, scratch: Path) -> None:
        self._arguments, self._archives, self._scratch = arguments, archives.resolve(), scratch

    def _archive(self, hours: float, per_hour: Mapping[str, float]) -> Path:
        folder = self._archives / f"{hours:g}-hours-{sum(per_hour.values()):g}-sounds"
        if not (folder / "events.csv").exists():
            shutil.rmtree(folder, ignore_errors=True)
            write_archive(folder, self._arguments.corpora, hours, per_hour, seed=0)
        return folder

    def _enrolled(self, folder: Path, label: str, encoder: str | Path = "builtin") -> Path:
        model = fewsound.enroll(folder / "examples" / label, encoder, "sounds", slowdown=1)
        model.save(path := self._scratch / f"{label}.fewsound")
        model.predict(folder / "examples" / label)  # fills the cache, as anyone's first use does
        return path

    def _detect(self, model: Path, audio: Path) -> tuple[Cost, list[Clip]]:
        (audio / "answers.sqlite").unlink(missing_ok=True)
        table = self._scratch / "found.csv"
        return cost_of("detect", model, audio, "-o", table, "--overwrite"), events_in(table)

    def _compared(self, folder: Path, index: Path, labels: Sequence[str], encoder: str | Path) -> Rows:
        truth = read_corpus(folder / "events.csv")
        yield ["class", "events in the files", "of them, on the index", "true ones", "files", "index", "ratio"]
        for label in labels:
            model = self._enrolled(folder, label, encoder)
            if not index.exists():
                cost_of("index", folder / "archive", "-o", index, "--model", model)
            (slow, in_files), (fast, on_index) = self._detect(model, folder / "archive"), self._detect(model, index)
            true = [event for event in in_files if overlaps(event, truth)]
            found, true_found = (sum(overlaps(event, on_index) for event in events) for events in (in_files, true))
            times = f"{slow.seconds:.1f} s", f"{fast.seconds:.1f} s", f"{slow.seconds / fast.seconds:.1f} ×"
            yield [label, len(in_files), found, f"{true_found} of {len(true)}", *times]

    def growth(self) -> Rows:
        """A tenth of the hours, and all of them."""
        yield ["hours", "build", "update with nothing new", "MB an hour", "a new question", "the same again"]
        for hours in (self._arguments.hours / 10, self._arguments.hours):
            folder, index = self._archive(hours, SPARSE), self._scratch / f"{hours:g}.index"
            model = self._enrolled(folder, "dog")
            shutil.rmtree(index, ignore_errors=True)
            build, update = (cost_of("index", folder / "archive", "-o", index) for _ in range(2))
            size = sum(file.stat().st_size for file in index.rglob("*") if file.is_file()) / 1e6
            costs = build, update, self._detect(model, index)[0], cost_of("detect", model, index)
            cells = [f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB" for cost in costs]
            yield [f"{hours:g}", *cells[:2], f"{size * FILES_AN_HOUR / round(hours * FILES_AN_HOUR):.1f}", *cells[2:]]

    def detection(self) -> Rows:
        hours = self._arguments.hours
        labels = [label for label in SPARSE if label != OTHER]
        return self._compared(self._archive(hours, SPARSE), self._scratch / f"{hours:g}.index", labels, "builtin")

    def birdnet(self) -> Rows:
        folder = self._archive(self._arguments.birdnet_hours, SPARSE)
        return self._compared(folder, self._scratch / "birdnet.index", ["crow"], self._arguments.birdnet)

    def precision(self) -> Rows:
        """The known events stand in for a person, who checks a new sample each time."""
        folder = self._archive(self._arguments.dense_hours, DENSE)
        index = fewsound.index(folder / "archive", self._scratch / "dense.index")
        truth = read_corpus(folder / "events.csv")
        yield ["class", "detections", "right", "reviews with a threshold", "precision on the rest", "in 85 to 97"]
        for label in (label for label in DENSE if label != OTHER):
            found = survey.detections(self._enrolled(folder, label), index)
            spans = {each: Clip(index.catalogue.file_of(each.recording), label, each.start, each.end) for each in found}
            right = {each for each in found if overlaps(spans[each], truth)}
            shares = [share for seed in range(REVIEWS) if (share := _reached(found, right, seed)) is not None]
            middle, low, high = np.percentile(shares or [np.nan], [50, 5, 95])
            within = sum(85 <= share <= 97 for share in shares)
            reached = f"{middle:.0f} ({low:.0f} to {high:.0f})"
            yield [label, len(found), len(right), f"{len(shares)} of {REVIEWS}", reached, within]


def _reached(found: Sequence[survey.Detection], right: set[survey.Detection], seed: int) -> float | None:
    """The percentage that is right, of those not reviewed, at the threshold for 90%."""
    verdicts = {
        each: "confirmed" if each in right else "rejected" for each in survey.sample(found, REVIEWED, seed=seed)
    }
    decided = [
        replace(each, decision=survey.Decision.on(each.recording, each.start, each.end, verdict, each.label))
        for each, verdict in verdicts.items()
    ]
    rest = [each for each in found if each not in verdicts]
    (quality,) = survey.quality([*decided, *rest]).values()
    threshold = quality.threshold_for(0.9)
    kept = [each in right for each in rest if threshold is not None and each.confidence >= threshold]
    return 100 * float(np.mean(kept)) if kept else None


def main() -> None:
    parser = parser_of(__doc__, ["growth", "detection", "precision", "birdnet"])
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--dense-hours", type=float, default=6, help="of the section `precision`")
    parser.add_argument("--birdnet", type=Path, help="its .tflite file; without it, that section is left out")
    parser.add_argument("--birdnet-hours", type=float, default=1)
    parser.add_argument("--archives", type=Path, help="a folder in which the made-up archives are kept for next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sections = Sections(arguments, arguments.archives or Path(scratch), Path(scratch))
        for name in (name for name in arguments.sections if name != "birdnet" or arguments.birdnet):
            rows = getattr(sections, name)()
            print_table(next(rows), rows)


if __name__ == "__main__":
    main()
