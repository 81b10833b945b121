"""Detection from five examples: `python benchmarks/detection.py CORPORA [--encoders E ...] [--sections S ...]`.

`--develop` uses the first finch and the validation classes, on which the settings were chosen.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import field
import numpy as np
import wake
from harness import ENCODERS, parser_of, print_table
from scenes import background, write_scenes

import fewsound
from fewsound.corpus import Clip, read_corpus, select_split

LEVELS = ((10, 20), (0, 10))
SCENE_CORPORA = {"words": "arabic-speech-commands", "sounds": "esc50"}
SHARES = "F (precision, recall)"
Rows = Iterator[list[str]]


def cell(figures: dict[str, float]) -> str:
    return "{f_measure:.1f} ({precision:.0f}, {recall:.0f})".format(**figures)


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


class Sections:
    """Each method yields a table's headings, then its rows."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self._arguments, self._folder, self._corpora = arguments, folder, arguments.corpora
        self._encoders = {f"`{encoder}`": encoder for encoder in arguments.encoders}

    def _evaluated(self, corpus: Path, **settings: object) -> list[str]:
        results = (fewsound.evaluate(corpus, encoder=encoder, **settings) for encoder in self._encoders.values())
        return [cell(vars(result)) for result in results]

    def _scenes(self, name: str, decibels: tuple[int, int]) -> Path:
        if not (folder := self._folder / f"{name}{decibels[0]}").exists():
            split = "validation" if self._arguments.develop else "test"
            clips = select_split(read_corpus(self._corpora / SCENE_CORPORA[name]), split)[0]
            labels = sorted({clip.label for clip in clips})[: self._arguments.most]
            write_scenes(folder, self._corpora, clips, labels, decibels)
        return folder

    def finch(self) -> Rows:
        bird = "bird0" if self._arguments.develop else "gy6or6"
        corpus = one_bird(self._corpora, bird, self._folder)
        yield [SHARES, *self._encoders]
        yield [f"finch `{bird}`, syllables enrolled together", *self._evaluated(corpus)]
        yield [f"finch `{bird}`, each alone", *self._evaluated(corpus, alone=True)]

    def drums(self) -> Rows:
        yield [SHARES, *self._encoders]
        yield ["drums, by onset within 50 ms", *self._evaluated(self._corpora / "detect-mdb-drums", tolerance=0.05)]

    def scenes(self) -> Rows:
        yield [SHARES, *self._encoders]
        for name in SCENE_CORPORA:
            for low, high in LEVELS:
                yield [f"{name}, {low} to {high} dB", *self._evaluated(self._scenes(name, (low, high)))]

    def background(self) -> Rows:
        seconds = 60 * self._arguments.background_minutes
        quiet = fewsound.Audio(0.01 * background(self._corpora, seconds, np.random.default_rng(1)))

        def false_alarms(scenes: Path, encoder: str) -> str:
            models = (fewsound.enroll(marks, encoder) for marks in first_five(read_corpus(scenes)))
            rates = [len(model.detect(quiet)) * 3600 / seconds for model in models]
            return f"mean {np.mean(rates):.1f}, median {np.median(rates):.1f}, worst {max(rates):.1f}"

        yield ["false alarms an hour for each class, on background alone", *self._encoders]
        for name in SCENE_CORPORA:
            cells = [false_alarms(self._scenes(name, LEVELS[0]), encoder) for encoder in self._encoders.values()]
            yield [f"{name}, enrolled at 10 to 20 dB", *cells]

    def field(self) -> Rows:
        """Only the first encoder is run, since the default hears sounds with `builtin`."""
        name, encoder = next(iter(self._encoders.items()))
        yield [SHARES, name, "a template, at its best threshold"]
        measures = []
        for corpus in self._arguments.sets:
            for mode, tasks_of in field.MODES.items():
                if tasks := list(tasks_of(self._corpora / f"detect-{corpus}"))[: self._arguments.most]:
                    both = [field.product_counts(tasks, encoder).figures(), field.template_counts(tasks).figures()]
                    measures.append([figures["f_measure"] for figures in both])
                    yield [f"{corpus}, in {mode}", *map(cell, both)]
        yield ["mean", *(f"{mean:.1f}" for mean in np.mean(measures, axis=0))]

    def wake(self) -> Rows:
        methods = {name: partial(wake.product_figures, encoder=encoder) for name, encoder in self._encoders.items()}
        methods["a template, above its best false alarm"] = wake.template_figures
        yield ["phrase", "", *wake.HEADINGS]
        for phrase in wake.PHRASES[: self._arguments.most]:
            path = self._folder / f"{phrase}.wav"
            stream = wake.write_stream(path, self._corpora, phrase, self._arguments.wake_minutes)
            draws = wake.draws_of(stream, 3)[: self._arguments.most]
            for name, method in methods.items():
                recall, halves, alarms = np.mean([method(stream, takes) for takes in draws], axis=0)
                yield [phrase, name, f"{recall:.0f}%", f"{halves:.0f}%", f"{alarms:.1f}"]


def main() -> None:
    parser = parser_of(__doc__, [name for name in vars(Sections) if not name.startswith("_")])
    parser.add_argument("--encoders", nargs="+", default=ENCODERS)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--sets", nargs="+", choices=field.SETS, default=field.SETS, help="of the section `field`")
    parser.add_argument("--background-minutes", type=int, default=120)
    parser.add_argument("--wake-minutes", type=float, default=10)
    parser.add_argument("--most", type=int, help="classes, tasks, phrases or draws in a row, for a quick check")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sections = Sections(arguments, Path(folder))
        for name in arguments.sections:
            rows = getattr(sections, name)()
            print_table(next(rows), rows)


if __name__ == "__main__":
    main()
