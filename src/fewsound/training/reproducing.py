"""Running a recipe: the training runs and evaluations behind one of the papers' tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewsound.common.errors import FewsoundError, require_extra
from fewsound.common.files import PathLike, as_path, atomic_write
from fewsound.common.progress import note
from fewsound.common.trained import digest
from fewsound.corpus import Clip, Examples, read_corpus, select_split
from fewsound.corpus.splits import event_split, speaker_split, with_splits
from fewsound.evaluation import Evaluation, evaluate
from fewsound.training.api import run_name, train_clips
from fewsound.training.features import identify
from fewsound.training.recipe import Recipe, Row, load_recipe
from fewsound.training.settings import Settings
from fewsound.training.tables import Table, tabulate

_SHARED_WITH_EVALUATION = ("segment", "channel", "encoder", "kind")


@dataclass(frozen=True)
class Reproduction:
    """`settings` are those that every row shares. `figures` are the plots that were written."""

    title: str
    settings: dict[str, Any]
    tables: list[Table]
    figures: list[Path] = field(default_factory=list)


def reproduce(
    recipe: PathLike,
    corpus: Examples,
    output: PathLike = "runs",
    *,
    short: bool = False,
    test_corpus: Examples | None = None,
    trials: int | None = None,
    device: str = "auto",
    **settings: Any,
) -> Reproduction:
    """Run a recipe. Called again it goes on where it stopped, and recipes share the runs they have in common.

    Args:
        recipe: The name of a shipped recipe, such as `etm-table1`, or a TOML file like them.
        corpus: The corpus to train on, and to test on unless `test_corpus` is given.
        output: The folder for the runs.
        short: Use the recipe's shortened settings, which suit a laptop.
        test_corpus: Test on this corpus: on its test split, if it has one.
        trials: Test episodes for each figure, in place of the recipe's.
        device: As in `train`.
        settings: Training settings that replace the recipe's, such as `episodes`.
    """
    loaded = load_recipe(recipe).adjusted(short, settings, trials)
    require_extra("train", "torch", "matplotlib")
    if loaded.figure:
        require_extra("report", "sklearn")
    runner = _Runner(loaded, as_path(output), device)
    folds = list(_folds(loaded, read_corpus(corpus), None if test_corpus is None else read_corpus(test_corpus)))
    results = {
        (row.name, variant, column): [runner.result(row, variant, column, *fold) for fold in folds]
        for row in loaded.rows
        for variant in loaded.variants
        for column in range(len(loaded.columns))
    }
    figures = [runner.figure(row, *folds[0]) for row in loaded.rows] if loaded.figure else []
    return Reproduction(loaded.title, dict(loaded.train), tabulate(loaded, results), figures)


def _folds(recipe: Recipe, clips: list[Clip], tested: list[Clip] | None) -> Iterator[tuple[list[Clip], list[Clip]]]:
    """For each fold, the corpus with its splits, and the clips to test on."""
    labels = {clip.label for clip in clips}
    for fold in range(recipe.event_folds or 1):
        own = clips
        if recipe.event_folds:
            if len(labels) < 14:
                raise FewsoundError(f"this recipe tests on 10 classes and trains on 4 or more; there are {len(labels)}")
            own = with_splits(clips, event_split(labels, fold))
        elif tested is None and not any(clip.split == "test" for clip in clips):
            own = with_splits(clips, speaker_split(labels))
        yield own, select_split(tested or own, None)[0]


class _Runner:
    def __init__(self, recipe: Recipe, output: Path, device: str) -> None:
        self._recipe, self._output, self._device = recipe, output, device

    def _arguments(
        self, row: Row, variant: str, column: int, clips: Sequence[Clip], tested: Sequence[Clip]
    ) -> dict[str, Any]:
        """Trains the row if need be, and returns how to evaluate it."""
        recipe = self._recipe
        way, shot = recipe.columns[column]
        given = {
            **recipe.train,
            **({"shot": shot} if recipe.train_for_each_shot else {}),
            **row.train,
            **recipe.overrides,
        }
        arguments = {**recipe.test, **recipe.variants[variant], "way": way, "shot": shot}
        if not arguments.get("unknown"):  # a small corpus is tested on as many classes as it has
            arguments["way"] = min(way, len({clip.label for clip in tested}))
        if row.head:
            return (
                {name: given[name] for name in _SHARED_WITH_EVALUATION if name in given}
                | arguments
                | {"head": row.head}
            )
        settings = Settings.of(**given).completed()
        folder = self._output / run_name(clips, settings)
        note(f"{row.name}: {folder}")
        train_clips(clips, folder, settings, self._device, features=self._output / "features")
        return {"segment": settings.segment, "channel": settings.channel, **arguments, "head": str(folder)}

    def result(self, row: Row, variant: str, column: int, clips: list[Clip], tested: list[Clip]) -> Mapping[str, Any]:
        arguments = self._arguments(row, variant, column, clips, tested)
        keyed = arguments | {"head": Path(arguments["head"]).name}
        path = self._output / "results" / f"{digest(repr((identify(tested), sorted(keyed.items()))).encode())}.json"
        if not path.exists():
            figures = _evaluate(tested, arguments).to_dict() | {"run": None if row.head else keyed["head"]}
            with atomic_write(path) as file:
                file.write(json.dumps(figures).encode())
        stored = json.loads(path.read_bytes())
        return stored | {"metrics": stored["run"] and self._output / stored["run"] / "metrics.csv"}

    def figure(self, row: Row, clips: list[Clip], tested: list[Clip]) -> Path:
        from fewsound.evaluation import plots

        evaluation = _evaluate(tested, self._arguments(row, next(iter(self._recipe.variants)), 0, clips, tested))
        path = self._output / f"{self._recipe.name}-{'-'.join(row.name.split())}.png"
        with atomic_write(path) as file:
            (plots.confusion_matrix if self._recipe.figure == "confusion" else plots.tsne)(evaluation).savefig(
                file, dpi=110
            )
        return path


def _evaluate(clips: Sequence[Clip], arguments: Mapping[str, Any]) -> Evaluation:
    return evaluate(clips, split="all", **arguments)
