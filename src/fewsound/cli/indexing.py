"""`index`, `search` and `presence`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import fewsound
from fewsound.cli import options
from fewsound.cli.console import command_line, counted, exit_status, pad, say, show, width_of
from fewsound.cli.enrolling import open_model
from fewsound.cli.event_rows import EventWriter, Format, format_for
from fewsound.cli.results import check_apart, check_not_part_of, check_output, check_plot, open_results
from fewsound.common.errors import FewsoundError

if TYPE_CHECKING:
    from fewsound import Index
    from fewsound.survey import Presence

IndexPath = Annotated[Path, Parameter(help="An index, made by `fewsound index`.")]
Output = Annotated[Path | None, Parameter(alias="-o", help="Write to this file.")]


@options.on_device
def index(
    folder: Path,
    /,
    *,
    output: options.Output,
    model: Path | None = None,
    sites: Path | None = None,
    time_pattern: options.TimePattern = None,
    time_zone: options.TimeZone = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    overwrite: Annotated[bool, Parameter(alias="--force")] = False,
) -> int:
    """Index an archive once, to search it many times. Run it again to follow changes.

    Args:
        folder: The recordings, with a folder for each site. They are only read.
        output: The index to make or update, such as `archive.index`. A killed run resumes.
        model: A model file, or examples. It says which encoder and speeds to store.
        sites: A table with `path`, and `site` or `start`.
        overwrite: Repair a damaged index, or turn it to another archive. Its decisions are kept.
    """
    from fewsound.indexing.updating import UpdateOptions, update

    if model is None and channel is None:  # an update with nothing new then needs neither a model nor an encoder
        wanted = {}
    else:
        from fewsound.survey.building import layers_of

        wanted = layers_of(open_model(model, None, None, None, channel, workers) if model else None, channel)
    changes = update(folder, output, wanted, UpdateOptions(sites, time_pattern, time_zone, workers, ray, overwrite))
    for failure in changes.failures:
        say(f"error: {failure}", "red")
    opened = fewsound.Index(output)
    recordings, counts = opened.recordings, asdict(changes)
    hours, places = sum(each.seconds for each in recordings) / 3600, len({each.site for each in recordings})
    changed = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("added", "changed", "moved", "removed") if counts[kind])
    show(
        f"{output} holds {counted(len(recordings), 'recording')} from {counted(places, 'site')}, "
        f"{hours:,.{1 if hours >= 1 else 3}f} hours: {changed or 'nothing has changed'}."
    )
    show(f"Frames: {'; '.join(sorted(map(str, opened.layers.stored())))}.")
    show(f"Next: {command_line('search', model or 'CLIP', output)}")
    return exit_status(len(recordings), len(changes.failures))


def open_index(path: Path, overwrite: bool, inputs: Iterable[object], *outputs: Path | None) -> "Index":
    """Refuses outputs that are inputs, or exist."""
    opened = fewsound.Index(path)
    opened.check_outside(*outputs)
    for output in outputs:
        check_output(output, overwrite, inputs)
    return opened


@options.on_device
def search(
    query: Path,
    index: IndexPath,
    /,
    *,
    top: int = 20,
    span: tuple[float, float] | None = None,
    spread: Literal["site", "day"] | None = None,
    format: Format | None = None,
    output: Output = None,
    clips: Path | None = None,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    slowdown: options.Slowdown = None,
    column: options.Column = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the best matches in an index, best first, with no threshold.

    Args:
        query: A model file, examples, or one audio file.
        top: How many.
        span: The start and end of the sound in that audio file, in seconds.
        spread: Share the matches evenly among the sites, or the days.
        format: By default a table or, with `-o`, what the file's name suggests; `.txt` gives a Raven table.
        clips: Write the matches into this folder, with some context, and the confidence first in the name.
    """
    from fewsound.model.cutting import safe_name
    from fewsound.survey.clips import cut_with_context
    from fewsound.survey.consulting import is_model
    from fewsound.survey.searching import check_top, query_model

    check_top(top)
    format, examples = format_for(format, output), options.table(query, column)
    if format == "audacity":
        raise FewsoundError("Audacity labels belong to one recording; use --format raven or csv")
    check_apart(output, None, clips)
    opened = open_index(index, overwrite, [examples, encoder], output)
    opened.check_outside(clips)
    if is_model(query) and span is None:
        model = open_model(query, encoder, kind, None, channel, workers, None, column, slowdown)
    else:
        model = query_model(examples, opened, span, encoder, kind, slowdown, channel, workers)
    check_not_part_of(model, output)
    events = fewsound.search(model, opened, top, spread=spread, channel=channel, workers=workers)
    earlier: dict[str | None, float] = {}  # Raven counts time through the files, in the order that it meets them
    with open_results(output, None, (), overwrite) as results:
        writer, seconds = EventWriter(results, format, model, channel, indexed=True), 0.0
        for event in events:
            if event.path not in earlier:
                earlier[event.path], seconds = seconds, seconds + opened.recording(event.path or "").seconds
            writer.write(event, earlier[event.path])
    for event in events if clips else ():
        recording, folder = opened.recording(event.path or ""), Path(clips or "") / safe_name(event.label)
        span, title = (event.start, event.end), f"{event.confidence:.3f}"
        cut_with_context(opened.catalogue, recording, *span, folder, title, channel or model.marked_channel)
    wrote = _written(output, clips)
    say(f"Found {len(events):,} match{'es' * (len(events) != 1)}{f'; wrote {wrote}' * bool(wrote)}.")


@options.on_device
def presence(
    model: options.ModelOrExamples,
    index: IndexPath,
    /,
    *,
    by: Literal["day", "hour"] = "day",
    format: Literal["table", "csv", "jsonl"] | None = None,
    output: Output = None,
    plot: Path | None = None,
    threshold: options.Threshold = None,
    time_zone: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    column: options.Column = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Report what was heard at each site on each day, and how long was recorded.

    Args:
        by: `hour` gives each hour of the day, over all days.
        format: By default a table or, with `-o`, what the file's name suggests.
        plot: Draw the sites by the days, in this PNG, PDF or SVG file.
        time_zone: Where days are counted, such as `Europe/Oslo`, for recorders that keep UTC.
    """
    thresholds = options.thresholds(threshold)
    check_apart(output, plot, None)
    opened = open_index(index, overwrite, [options.table(model, column)], output, plot)
    check_plot(plot, 1)
    loaded = open_model(model, None, None, None, channel, workers, None, column)
    check_not_part_of(loaded, output, plot)
    rows = fewsound.presence(
        loaded, opened, by=by, threshold=thresholds, time_zone=time_zone, channel=channel, workers=workers
    )
    suggested = format_for(None, output)
    with open_results(output, None, (), overwrite) as results:
        results.write(_presence_text(rows, by, format or ("table" if suggested == "raven" else suggested)))
    if plot:
        from fewsound.evaluation.presence_plot import write_presence_plot

        write_presence_plot(plot, rows)
    if wrote := _written(output, plot):
        say(f"Wrote {wrote}.")


def _written(*paths: Path | None) -> str:
    return " and ".join(str(path) for path in paths if path)


def _presence_text(rows: Sequence["Presence"], by: str, format: str) -> str:
    from fewsound.model.formats import csv_line

    unused = "hour" if by == "day" else "day"
    records = [{name: value for name, value in asdict(row).items() if name != unused} for row in rows]
    if format == "jsonl":
        return "".join(f"{json.dumps(record)}\n" for record in records)
    if format == "csv":
        cells = ([str(cell) if isinstance(cell, int) else cell for cell in record.values()] for record in records)
        return "".join(map(csv_line, [records[0], *cells]))
    names = [name for name in records[0] if name != "estimated" or any(row.estimated for row in rows)]
    lines = [[name.removesuffix("_confidence") for name in names]]
    lines += [[_shown(name, record[name]) for name in names] for record in records]
    widths = [width_of(column) for column in zip(*lines, strict=True)]
    return "".join(
        "  ".join([*map(pad, line[:3], widths), *map(str.rjust, line[3:], widths[3:])]) + "\n" for line in lines
    )


def _shown(name: str, value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.{3 if name == 'hours' else 2}f}" if isinstance(value, float) else str(value)
