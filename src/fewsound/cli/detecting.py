"""`detect` and `listen`."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from fewsound.cli import options
from fewsound.cli.annotating import AnnotationFolder, names_a_folder
from fewsound.cli.console import counted, exit_status, printable, say
from fewsound.cli.enrolling import open_model
from fewsound.cli.event_rows import EventWriter, Format, format_for
from fewsound.cli.results import (
    Results,
    check_apart,
    check_not_part_of,
    check_output,
    check_plot,
    files_and_indexes,
    files_in,
    open_results,
)
from fewsound.common.errors import FewsoundError
from fewsound.common.progress import note, status

if TYPE_CHECKING:
    from fewsound import Audio, Index

_CLIP_NAME = re.compile(r".*_\d{5,}\.\d{3}(_\d+)?\.wav")
_METER_CELLS, _METER_DEPTH = 30, 70


@options.on_device
def detect(
    model: options.ModelOrExamples,
    audio: options.AudioOrIndex,
    /,
    *,
    format: Format | None = None,
    output: options.ResumableOutput = None,
    threshold: options.Threshold = None,
    anomalies: options.Anomalies = False,
    clips: Path | None = None,
    plot: Path | None = None,
    time_pattern: options.TimePattern = None,
    time_zone: options.TimeZone = None,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    head: options.Head = None,
    unlabeled: options.Unlabeled = None,
    slowdown: options.Slowdown = None,
    column: options.Column = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    overwrite: options.Overwrite = False,
) -> int:
    """Find the sounds in long recordings.

    Args:
        format: By default a table or, with `-o`, what the file's name suggests; `.txt` gives a Raven table.
            With `raven` or `audacity`, `-o` may be a folder, which gets a file for each recording.
        clips: Cut the events out into this folder, sorted by class, ready to become examples.
        plot: Draw the events over the spectrogram, in this PNG, PDF or SVG file.
    """
    from fewsound.audio import NameTimes
    from fewsound.model.channels import searched_channel
    from fewsound.model.cutting import cut_events
    from fewsound.model.events import Event
    from fewsound.scoring.anomaly import ANOMALY

    sources, thresholds = _recordings(audio, clips), options.thresholds(threshold)
    format, files = format_for(format, output), files_in(sources, output, plot, clips)
    indexed = not all(isinstance(source, Path) for source in sources)  # an index keeps its own progress
    check_apart(output, plot, clips)
    folder = _annotation_folder(output, format, files)
    enrolled_from = [options.table(model, column), encoder, head, *(unlabeled or ())]
    if folder:
        folder.check(overwrite, enrolled_from)
    single_file = None if folder else output
    check_output(single_file, overwrite, [*enrolled_from, *files], resumable=not indexed)
    check_output(plot, overwrite, [*enrolled_from, *files])
    check_plot(plot, len(files))
    NameTimes(time_pattern, time_zone)  # refuses a bad one before the model is opened
    opened = open_model(model, encoder, kind, head, channel, workers, unlabeled, column, slowdown)
    check_not_part_of(opened, output, plot)
    opened.detect(
        [], threshold=thresholds, anomalies=anomalies, channel=channel, workers=workers
    )  # refuses bad settings first
    run = {
        "model": output and opened.digest(),
        "format": format,
        "setting": [thresholds, anomalies, channel, clips and str(clips.resolve()), time_pattern, time_zone],
        "--plot": bool(plot),
    }
    with open_results(single_file, None if indexed else run, files, overwrite) as results:
        writer, kept = EventWriter(results, format, opened, channel, folder, indexed), []
        for item in opened.search(
            sources if indexed else results.remaining(files),
            threshold=thresholds,
            anomalies=anomalies,
            channel=channel,
            workers=workers,
            ray=ray,
            time_pattern=time_pattern,
            time_zone=time_zone,
        ):
            if isinstance(item, Event):
                writer.write(item)
                kept += [item] * bool(clips or plot)
                continue
            assert isinstance(item.source, Path)
            if item.error:
                say(f"error: {item.error}", "red")
            if clips and kept and item.source.exists():
                cut_events(item.source, kept, clips, searched_channel(item.source, channel, opened.marked_channel))
            writer.end_file(item.source, item.seconds, bool(item.error), kept if plot else ())
            kept = []
        if plot:
            _draw(plot, results.done, [*opened.classes, *[ANOMALY] * anomalies], channel)
    wrote = f"; wrote {output}" if output else ""
    say(f"Found {counted(writer.count, 'event')} in {counted(len(results.done), 'file')}{wrote}.")
    return exit_status(len(results.done) - results.failed, results.failed + len(opened.skipped))


def _recordings(audio: Sequence[Path], clips: Path | None) -> list["Path | Index"]:
    """Without the clips that an earlier run cut into a folder among them, unless those are asked for by name."""
    sources = files_and_indexes(audio)
    if clips is None or any(named.resolve().is_relative_to(clips.resolve()) for named in audio):
        return sources
    folder = clips.resolve()
    return [
        path
        for path in sources
        if not (isinstance(path, Path) and _CLIP_NAME.fullmatch(path.name) and path.parent.parent.resolve() == folder)
    ]


def _draw(plot: Path, done: Iterable[dict[str, Any]], classes: Sequence[str], channel: int | None) -> None:
    """From what was noted of each file, so that a resumed run draws the earlier files too."""
    from fewsound.evaluation.timeline import write_timeline
    from fewsound.model.indexed import IndexedEvent

    events = {
        Path(entry["name"]): [IndexedEvent(**fields) for fields in entry["plotted"]]
        for entry in done
        if not entry["failed"]
    }
    if events:
        write_timeline(plot, events, classes, channel)


def _annotation_folder(output: Path | None, format: Format, sources: Sequence[Path]) -> AnnotationFolder | None:
    if output and names_a_folder(output, format, len(sources)):
        return AnnotationFolder(output, format, sources)
    if format == "audacity" and len(sources) > 1:
        raise FewsoundError(
            f"Audacity labels belong to one recording, and there are {len(sources)}; "
            "give -o a folder, or use --format raven or csv"
        )
    return None


@options.on_device
def listen(
    model: options.ModelOrExamples,
    source: Annotated[Literal["-"] | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    format: Literal["table", "csv", "jsonl", "audacity"] = "table",
    threshold: options.Threshold = None,
    anomalies: options.Anomalies = False,
    starts: bool = False,
    microphone: str | None = None,
    rate: int | None = None,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    head: options.Head = None,
    unlabeled: options.Unlabeled = None,
    slowdown: options.Slowdown = None,
    column: options.Column = None,
    channel: options.Channel = None,
) -> None:
    """Find the sounds live, from the microphone or from standard input. Ctrl-C stops.

    Args:
        source: `-` reads a stream, such as WAV or Ogg, from standard input.
        format: How to print each event.
        starts: Also print each event as soon as it has begun, with no end.
        microphone: An input device's number, or part of its name.
        rate: Record at this rate, not the microphone's own. With `-`, the input is raw mono 16-bit samples at it.
    """
    from fewsound.audio import live
    from fewsound.audio.sources import check_channel

    check_channel(channel)
    opened = open_model(model, encoder, kind, head, channel, None, unlabeled, column, slowdown)
    device = int(microphone) if microphone and microphone.isdecimal() else microphone
    blocks = live.piped(sys.stdin.buffer, rate, channel) if source else live.microphone(device, channel, rate)
    writer = EventWriter(Results(), format, opened, channel)
    events = opened.listen(
        _metered(blocks),
        threshold=options.thresholds(threshold),
        anomalies=anomalies,
        on_start=writer.write_start if starts else None,
        began=None if source else datetime.now,
    )
    with suppress(KeyboardInterrupt), status(f"Listening for {_listed(opened.classes)}"):
        for event in events:
            writer.write(event)


def _listed(classes: Sequence[str]) -> str:
    return printable(", ".join(classes)) if len(", ".join(classes)) < 30 else counted(len(classes), "class")


def _metered(blocks: Iterable["Audio"]) -> Iterator["Audio"]:
    import numpy as np

    level = -float(_METER_DEPTH)
    for block in blocks:
        level = max(20 * float(np.log10(np.abs(block.samples).max() + 1e-9)), level - 30 * block.seconds, -_METER_DEPTH)
        lit = min(round(_METER_CELLS * (1 + level / _METER_DEPTH)), _METER_CELLS)
        note(f"{'█' * lit}{'·' * (_METER_CELLS - lit)} {level:4.0f} dB", lasting=False)
        yield block
