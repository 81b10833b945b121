"""Detection from the first five events: `python benchmarks/detection.py CORPORA [--encoder E] [--develop]`.

`--develop` uses the first finch and the validation classes, on which the settings were chosen.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from harness import print_table
from scenes import background, write_scenes

import fewsound
from fewsound.corpus import Clip, read_corpus, select_split
from fewsound.evaluation.detection import DetectionEvaluation, merged_detectors
from fewsound.heads.rejection import DEFAULT_THRESHOLD

LEVELS = ((10, 20), (0, 10))
QUIET_MINUTES = 120


def row(name: str, result: DetectionEvaluation) -> list[str]:
    return [name, *(f"{value:.1f}" for value in (result.f_measure, result.precision, result.recall))]


def first_five(clips: Sequence[Clip]) -> Iterator[list[Clip]]:
    for label in sorted({clip.label for clip in clips}):
        yield [clip for clip in clips if clip.label == label][:5]


def one_bird(corpora: Path, bird: str, folder: Path) -> Path:
    finches = (corpora / "detect-bengalese-finch").resolve()
    for name in ("events.csv", "annotated.csv"):
        heading, *lines = (finches / name).read_text().splitlines()
        (folder / name).write_text(
            "\n".join([heading, *(f"{finches}/{line}" for line in lines if line.startswith(bird))])
        )
    return folder


def false_alarms(scenes: Path, quiet: fewsound.Audio, encoder: str) -> str:
    """Each class is enrolled alone; those that chose the same kind share one pass."""
    models = [fewsound.enroll(own, encoder) for own in first_five(read_corpus(scenes))]
    found = [
        event.label
        for detector in merged_detectors(models)
        for event in detector.search([quiet], lambda _: DEFAULT_THRESHOLD, 2)
    ]
    rates = [found.count(model.classes[0]) * 3600 / quiet.seconds for model in models]
    return f"mean {np.mean(rates):.1f}, median {np.median(rates):.1f}, worst {max(rates):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--encoder", default="whisper-tiny")
    parser.add_argument("--develop", action="store_true")
    arguments = parser.parse_args()
    corpora, encoder = arguments.corpora, arguments.encoder
    bird, split = ("bird0", "validation") if arguments.develop else ("gy6or6", "test")
    with tempfile.TemporaryDirectory() as work:
        rows = [row(f"finch `{bird}`", fewsound.evaluate(one_bird(corpora, bird, Path(work)), encoder=encoder))]
    rows.append(
        row(
            "drums, by onset within 50 ms",
            fewsound.evaluate(corpora / "detect-mdb-drums", tolerance=0.05, encoder=encoder),
        )
    )
    quiet, alarms = fewsound.Audio(0.01 * background(corpora, 60 * QUIET_MINUTES, np.random.default_rng(1))), []
    with tempfile.TemporaryDirectory() as work:
        for name, corpus in (("words", "arabic-speech-commands"), ("sounds", "esc50")):
            clips = select_split(read_corpus(corpora / corpus), split)[0]
            folders = [write_scenes(Path(work, f"{name}{low}"), corpora, clips, (low, high)) for low, high in LEVELS]
            for (low, high), folder in zip(LEVELS, folders, strict=True):
                rows.append(row(f"{name}, {low} to {high} dB", fewsound.evaluate(folder, encoder=encoder)))
            alarms.append([f"{name}, enrolled at 10 to 20 dB", false_alarms(folders[0], quiet, encoder)])
    print_table([f"`{encoder}`", "F", "precision", "recall"], rows)
    print_table([f"`{encoder}`", "false alarms an hour for each class, on background alone"], alarms)


if __name__ == "__main__":
    main()
