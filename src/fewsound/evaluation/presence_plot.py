"""Presence as a grid of sites by days, or by hours, for each class."""

from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from fewsound.common.errors import FewsoundError
from fewsound.common.files import atomic_write
from fewsound.evaluation.lettering import drawable
from fewsound.survey import Presence

_MOST_CLASSES, _MOST_ROWS, _MOST_DAYS, _MOST_DATES = 24, 600, 20 * 366, 7
_NOT_HEARD, _CONFIRMED = "#d9dce1", "#e07b1a"
_HEARD = ListedColormap(colormaps["Blues"](np.linspace(0.4, 1, 64)))


def write_presence_plot(path: Path, rows: Sequence[Presence]) -> None:
    """Rows with neither a day nor an hour share one last column."""
    labels, sites = sorted({row.label for row in rows}), sorted({row.site for row in rows})
    if len(labels) > _MOST_CLASSES or len(labels) * len(sites) > _MOST_ROWS:
        raise FewsoundError(f"a plot holds up to {_MOST_CLASSES} classes, and {_MOST_ROWS} rows of sites in all")
    calendar = _Calendar(rows)
    figure = Figure(figsize=(10, 0.9 + len(labels) * (0.65 + 0.25 * len(sites))), layout="constrained")
    grid = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    rates = [row.detections / row.hours for row in rows if row.detections and row.hours]
    scale = LogNorm(min(rates, default=1) / 1.5, max(rates, default=1) * 1.5)
    for label, axes in zip(labels, grid, strict=True):
        cells = np.full((len(sites), calendar.columns), np.nan)
        for row in (row for row in rows if row.label == label and row.hours):
            site, column = sites.index(row.site), calendar.column_of(row)
            cells[site, column] = row.detections / row.hours
            if row.confirmed:
                axes.plot(column, site, "o", color=_CONFIRMED, markersize=4)
        edges = np.arange(calendar.columns + 1) - 0.5, np.arange(len(sites) + 1) - 0.5
        gaps = {"edgecolors": "white", "linewidth": 0.8 * (calendar.columns < 150)}
        axes.pcolormesh(*edges, np.where(cells == 0, 0, np.nan), cmap=ListedColormap([_NOT_HEARD]), **gaps)
        heard = axes.pcolormesh(*edges, np.where(cells > 0, cells, np.nan), cmap=_HEARD, norm=scale, **gaps)
        axes.set_yticks(range(len(sites)), [drawable(site) for site in sites])
        axes.set(ylim=(len(sites) - 0.5, -0.5))
        axes.set_title(drawable(label, 80), loc="left")
    calendar.mark(grid[-1])
    bar = figure.colorbar(heard, ax=grid, label="detections an hour", format="%g", aspect=10 * len(labels) + 5)
    bar.ax.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
    keys = [
        Patch(facecolor="white", edgecolor="#8a8f98", label="not recorded"),
        Patch(facecolor=_NOT_HEARD, label="recorded, not heard"),
        Patch(facecolor=_HEARD(0.5), label="heard"),
        Line2D([], [], marker="o", color=_CONFIRMED, markersize=4, linestyle="", label="confirmed"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)


class _Calendar:
    """The columns: every day from the first to the last, or every hour."""

    def __init__(self, rows: Sequence[Presence]) -> None:
        days = sorted({date.fromisoformat(row.day) for row in rows if row.day})
        self._day, self._timed = days[0] if days else None, 24 * any(row.hour is not None for row in rows)
        if days:
            self._timed = (days[-1] - days[0]) // timedelta(1) + 1
        if self._timed > _MOST_DAYS:
            raise FewsoundError(f"a plot holds up to 20 years, and the recordings run from {days[0]} to {days[-1]}")
        self._has_timeless = any(row.day is None and row.hour is None for row in rows)
        self.columns = self._timed + self._has_timeless

    def column_of(self, row: Presence) -> int:
        if row.day and self._day:
            return (date.fromisoformat(row.day) - self._day).days
        return self._timed if row.hour is None else row.hour

    def mark(self, axes: Axes) -> None:
        columns = range(0, self._timed, 1 + (self._timed - 1) // _MOST_DATES if self._day else 2)
        names = [str(self._day + timedelta(column)) if self._day else f"{column:02}:00" for column in columns]
        axes.set_xticks([*columns, *[self._timed] * self._has_timeless], [*names, *["no time"] * self._has_timeless])
