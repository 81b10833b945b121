"""A run's metrics, as a table and as a plot."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from fewsound.common.files import atomic_write
from fewsound.training.loop import Metrics

METRICS, CURVES = "metrics.csv", "curves.png"


def write_metrics(folder: Path, history: Sequence[Metrics]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(history[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        {name: None if value is None else round(value, 5) for name, value in row.items()} for row in history
    )
    with atomic_write(folder / METRICS, durable=False) as file:
        file.write(text.getvalue().encode())


def write_curves(folder: Path, history: Sequence[Metrics], kept: int, title: str) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    episodes = [row["episode"] or 0 for row in history]
    for axes, measure, label in zip(figure.subplots(1, 2), ("loss", "accuracy"), ("loss", "accuracy (%)"), strict=True):
        for part, name in (("train", "training classes"), ("validation", "held-out classes")):
            axes.plot(episodes, [row[f"{part}_{measure}"] for row in history], ".-", label=name)
        axes.axvline(kept, color="grey", linestyle=":", label="kept")
        axes.set(xlabel="episode", ylabel=label)
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.suptitle(title)
    with atomic_write(folder / CURVES, durable=False) as file:
        figure.savefig(file, format="png", dpi=110)
