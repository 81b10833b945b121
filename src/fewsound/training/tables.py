"""A recipe's results, set beside the paper's."""

import csv
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from fewsound.training.recipe import Recipe, Row

Folds = Sequence[Mapping[str, Any]]
Results = Mapping[tuple[str, str, int], Folds]  # by row, variant and column


@dataclass(frozen=True)
class Table:
    caption: str
    headings: list[str]
    rows: list[list[str]]


def tabulate(recipe: Recipe, results: Results) -> list[Table]:
    if recipe.show == "confidence":
        return [_confidence(recipe, results, variant) for variant in recipe.variants]
    curves = [_overfitting(recipe, results)] if recipe.show == "overfitting" else []
    return [_accuracy(recipe, results, variant) for variant in recipe.variants] + curves


def _paper(row: Row, column: int) -> str:
    known = column < len(row.paper) and not math.isnan(row.paper[column])
    return f" ({row.paper[column]:g})" if known else ""


def _accuracy(recipe: Recipe, results: Results, variant: str) -> Table:
    def cell(row: Row, column: int) -> str:
        folds = results[row.name, variant, column]
        interval = math.hypot(*(fold["ci95"] for fold in folds)) / len(folds)
        return f"{fmean(fold['accuracy'] for fold in folds):.1f} ± {interval:.1f}{_paper(row, column)}"

    columns = range(len(recipe.columns))
    firsts = [results[recipe.rows[0].name, variant, column][0] for column in columns]
    caption = "accuracy in percent" + ", the paper's in brackets" * any(row.paper for row in recipe.rows)
    return Table(
        f"{variant}: {caption}" if variant else caption,
        ["", *(f"{first['way']}-way {first['shot']}-shot" for first in firsts)],
        [[row.name, *(cell(row, column) for column in columns)] for row in recipe.rows],
    )


def _confidence(recipe: Recipe, results: Results, variant: str) -> Table:
    def cell(row: Row, column: int, measure: str) -> str:
        areas = results[row.name, variant, 0][0]["auc"].get(measure, {})
        return (" / ".join("-" if area is None else f"{area:.4f}" for area in areas.values()) or "-") + _paper(
            row, column
        )

    measures = ("posterior", "hybrid", "entropy", "attention_entropy", "confidence")
    rows = [[row.name, *(cell(row, *item) for item in enumerate(measures))] for row in recipe.rows]
    return Table(
        f"{variant} AUC, pooled / averaged over classes, the paper's in brackets".strip(), ["", *measures], rows
    )


def _overfitting(recipe: Recipe, results: Results) -> Table:
    rows = []
    for row in recipe.rows:
        for fold in results[row.name, next(iter(recipe.variants)), 0]:
            history = list(csv.DictReader(fold["metrics"].read_text().splitlines()))
            best = max(history, key=lambda entry: float(entry["validation_accuracy"]))
            lowest = min(history, key=lambda entry: float(entry["validation_loss"]))
            figures = best["validation_accuracy"], history[-1]["validation_accuracy"], history[-1]["train_accuracy"]
            rows.append([row.name, lowest["episode"], best["episode"], *(f"{float(value):.1f}" for value in figures)])
    headings = [
        "",
        "lowest held-out loss at",
        "best held-out accuracy at",
        "that accuracy",
        "at the end",
        "training classes, at the end",
    ]
    return Table("when each run starts to overfit; each run's folder has its curves", headings, rows)
