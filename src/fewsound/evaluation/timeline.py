"""Events drawn over their recording's spectrogram."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewsound.audio import stream_audio
from fewsound.audio.overview import overview
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.common.files import atomic_write
from fewsound.evaluation.lettering import drawable
from fewsound.model.events import Event

_MOST_FILES, _COLUMNS, _LONGEST_TITLE = 20, 1500, 100
_LEAST_TICK_GAP = 1 / 9  # of the picture's height


def check_timeline(path: Path, files: int) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise FewsoundError(f"{path}: a plot's name ends in .png, .pdf or .svg")
    if files > _MOST_FILES:
        raise FewsoundError(f"a plot holds up to {_MOST_FILES} recordings, and there are {files}")


def write_timeline(
    path: Path, events: Mapping[Path, Sequence[Event]], classes: Sequence[str], channel: int | None
) -> None:
    found = {event.label for in_file in events.values() for event in in_file}
    lanes = [label for label in classes if label in found] or list(classes[:1])
    heights = [0.25 * len(lanes), 2.4]
    figure = Figure(figsize=(12, (sum(heights) + 0.8) * len(events)), layout="constrained")
    grid = figure.subplots(2 * len(events), height_ratios=heights * len(events))
    for (source, in_file), above, below in zip(events.items(), grid[::2], grid[1::2], strict=True):
        with silencing_warnings():
            seen = overview(stream_audio(source, None, channel), _COLUMNS, hop_seconds=0.01)
        bands = len(seen.picture)
        below.imshow(seen.picture, "Greys", origin="lower", aspect="auto", extent=(0, seen.seconds, 0, bands))
        _mark_frequencies(below, seen.band_hz)
        below.set_xlabel("seconds")
        for lane, label in enumerate(lanes):
            spans = [(e.start, max(e.end - e.start, seen.seconds / 1000)) for e in in_file if e.label == label]
            above.broken_barh(spans, (lane - 0.4, 0.8), color=f"C{lane % 10}", linewidth=0)
            below.broken_barh(spans, (0, bands), color=f"C{lane % 10}", alpha=0.2, linewidth=0)
        above.set(xlim=(0, seen.seconds), ylim=(len(lanes) - 0.5, -0.5), xticks=[], frame_on=False)
        above.set_yticks(range(len(lanes)), [drawable(label) for label in lanes])
        above.set_title(drawable(source.name, _LONGEST_TITLE), loc="left")
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)


def _mark_frequencies(axes: Axes, band_hz: Floats) -> None:
    """Round frequencies, each where it truly lies among the mel bands."""
    unit, name = (1000, "kHz") if band_hz[-1] >= 2000 else (1, "Hz")
    rounds = [step * 10**power for power in range(1, 7) for step in (1, 2, 3, 4, 6, 8)]
    lowest = max(band_hz[0], band_hz[-1] / 50)  # below it, bands are finer than the FFT's bins
    ticks: dict[float, int] = {}
    for hz in sorted(rounds, key=lambda hz: ("124683".index(str(hz)[0]), -hz)):  # the roundest choose first
        place = float(np.interp(hz, band_hz, np.arange(len(band_hz)) + 0.5))
        has_room = all(abs(place - taken) >= _LEAST_TICK_GAP * len(band_hz) for taken in ticks)
        if lowest <= hz <= band_hz[-1] and has_room:
            ticks[place] = hz
    axes.set_yticks(list(ticks), [f"{hz / unit:g}" for hz in ticks.values()])
    axes.set_ylabel(name)
