"""Events drawn over their recording's spectrogram."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fewsound.audio import stream_audio
from fewsound.audio.overview import overview
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.common.files import atomic_write
from fewsound.model.events import Event

_MOST_FILES, _COLUMNS = 20, 1500


def check_timeline(path: Path, files: int) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise FewsoundError(f"{path}: a plot's name ends in .png, .pdf or .svg")
    if files > _MOST_FILES:
        raise FewsoundError(f"a plot holds up to {_MOST_FILES} recordings, and there are {files}")


def write_timeline(
    path: Path, events: Mapping[Path, Sequence[Event]], classes: Sequence[str], channel: int | None
) -> None:
    found = {event.label for own in events.values() for event in own}
    lanes = [label for label in classes if label in found] or list(classes[:1])
    heights = [0.25 * len(lanes), 2.4]
    figure = Figure(figsize=(12, (sum(heights) + 0.8) * len(events)), layout="constrained")
    grid = figure.subplots(2 * len(events), height_ratios=heights * len(events))
    for (source, own), above, below in zip(events.items(), grid[::2], grid[1::2], strict=True):
        with silencing_warnings():
            seen = overview(stream_audio(source, None, channel), _COLUMNS, hop_seconds=0.01)
        bands = len(seen.picture)
        below.imshow(seen.picture, "Greys", origin="lower", aspect="auto", extent=(0, seen.seconds, 0, bands))
        ticks = np.linspace(0, bands - 1, 5).astype(int)
        below.set_yticks(ticks + 0.5, [f"{hz / 1000:.1f}" for hz in seen.band_hz[ticks]])
        below.set(xlabel="seconds", ylabel="kHz")
        for lane, label in enumerate(lanes):
            spans = [(e.start, max(e.end - e.start, seen.seconds / 1000)) for e in own if e.label == label]
            above.broken_barh(spans, (lane - 0.4, 0.8), color=f"C{lane % 10}", linewidth=0)
            below.broken_barh(spans, (0, bands), color=f"C{lane % 10}", alpha=0.2, linewidth=0)
        above.set(xlim=(0, seen.seconds), ylim=(len(lanes) - 0.5, -0.5), xticks=[], frame_on=False)
        above.set_yticks(range(len(lanes)), [label[:24] for label in lanes], parse_math=False)
        above.set_title(source.name, loc="left", parse_math=False)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
