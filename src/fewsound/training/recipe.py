"""Recipes, which are TOML data. `docs/training.md` gives their keys."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import PathLike, as_path

RECIPES = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Row:
    """With `head`, nothing is trained. `paper` has a figure for each column, or NaN."""

    name: str
    train: Mapping[str, Any] = field(default_factory=dict)
    head: str | None = None
    paper: Sequence[float] = ()


@dataclass(frozen=True)
class Recipe:
    name: str
    title: str
    rows: Sequence[Row]
    columns: Sequence[tuple[int, int]]
    train: Mapping[str, Any] = field(default_factory=dict)
    short: Mapping[str, Any] = field(default_factory=dict)
    test: Mapping[str, Any] = field(default_factory=dict)
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"": {}})
    event_folds: int = 0
    train_for_each_shot: bool = False
    show: str = "accuracy"
    figure: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def adjusted(self, short: bool, overrides: Mapping[str, Any], trials: int | None) -> "Recipe":
        train = {**self.train, **(self.short if short else {}), **overrides}
        test = {**self.test, **({} if trials is None else {"episodes": trials})}
        return replace(self, train=train, test=test, overrides=overrides)


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def _read(recipe: PathLike, depth: int = 0) -> dict[str, Any]:
    """A recipe may name another in `extends`; its own keys then replace that one's, one level deep."""
    path = RECIPES / f"{recipe}.toml" if recipe in recipe_names() else as_path(recipe)
    if path.suffix != ".toml" or depth > 5:
        raise FewsoundError(
            f"unknown recipe {str(recipe)!r}; choose from {', '.join(recipe_names())}, or name a TOML file"
        )
    with naming_os_errors(path):
        own = tomllib.loads(path.read_text("utf-8-sig"))
    base = _read(own.pop("extends"), depth + 1) if "extends" in own else {}
    merged = {key: base[key] | own[key] for key in ("train", "short", "test") if key in base and key in own}
    return base | own | merged | {"name": path.stem}


def load_recipe(recipe: PathLike) -> Recipe:
    try:
        keys = _read(recipe)
        rows, columns = [Row(**row) for row in keys["rows"]], [(way, shot) for way, shot in keys["columns"]]
        keys.update(rows=rows, columns=columns)
        return Recipe(**keys)
    except (TypeError, KeyError, ValueError) as error:
        raise FewsoundError(f"{recipe}: is not a valid recipe ({error})") from error


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """From `name=value`, where a value that is not TOML is text."""
    settings = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        try:
            settings[name.strip().replace("-", "_")] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[name.strip().replace("-", "_")] = value.strip()
    return settings
