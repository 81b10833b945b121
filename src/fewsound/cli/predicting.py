"""`predict` and `embed`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import fewsound
from fewsound.cli import options
from fewsound.cli.console import counted, exit_status, pad, printable, say, width_of
from fewsound.cli.enrolling import open_model
from fewsound.cli.results import audio_files, check_not_part_of, check_output, files_and_indexes, files_in, open_results

if TYPE_CHECKING:
    from fewsound import Prediction

Format = Literal["table", "csv", "jsonl"]
_SUFFIXES: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".txt": "table"}


@options.on_device
def predict(
    model: options.ModelOrExamples,
    audio: options.AudioOrIndex,
    /,
    *,
    format: Format | None = None,
    output: options.ResumableOutput = None,
    closed_set: options.ClosedSet = False,
    threshold: options.Threshold = None,
    explain: bool = False,
    hybrid_weight: options.HybridWeight = 0.8,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    slowdown: options.Slowdown = None,
    head: options.Head = None,
    unlabeled: options.Unlabeled = None,
    column: options.Column = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    overwrite: options.Overwrite = False,
) -> int:
    """Label audio files.

    Args:
        format: By default a table or, with `-o`, what the file's name suggests.
        explain: Show the examples that each answer leaned on.
    """
    sources, thresholds = files_and_indexes(audio), options.thresholds(threshold)
    files = files_in(sources, output)
    indexed = not all(isinstance(source, Path) for source in sources)  # an index keeps its own progress
    check_output(
        output,
        overwrite,
        [options.table(model, column), encoder, head, *(unlabeled or ()), *files],
        resumable=not indexed,
    )
    opened = open_model(model, encoder, kind, head, channel, workers, unlabeled, column, slowdown)
    check_not_part_of(opened, output)
    format = format or ("table" if output is None else _SUFFIXES.get(output.suffix.lower(), "csv"))
    heading, line = layout(format, opened.classes, explain, indexed)
    asked = options.given(
        closed_set=closed_set, threshold=thresholds, explain=explain, hybrid_weight=hybrid_weight, channel=channel
    )
    opened.predict([], **asked, workers=workers)  # bad settings are refused before the output is touched
    run = {"model": output and opened.digest(), "format": format, "setting": asked}
    with open_results(output, None if indexed else run, files, overwrite) as results:
        results.write("" if results.done else heading)
        remaining = sources if indexed else results.remaining(files)
        for prediction in opened.iter_predict(remaining, **asked, workers=workers, ray=ray):
            if prediction.error:
                say(f"error: {prediction.error}", "red")
            results.write(line(prediction))
            results.commit(prediction.path, failed=bool(prediction.error))
    if output:
        say(f"Wrote {counted(len(results.done), 'row')} to {output}.")
    return exit_status(len(results.done) - results.failed, results.failed + len(opened.skipped))


def layout(
    format: Format, classes: Sequence[str], explain: bool = False, indexed: bool = False
) -> tuple[str, Callable[["Prediction"], str]]:
    """The heading, and how to write each prediction."""
    from fewsound.model.formats import PredictionCsv, explained, json_line

    if format == "jsonl":
        return "", json_line
    if format == "csv":
        table = PredictionCsv(classes, explain, indexed)
        return table.heading, table.line
    width = width_of([*classes, "(unknown)"])

    def line(prediction: "Prediction") -> str:
        confidence = f"{prediction.confidence:.2f}" if prediction.status == "ok" else ""
        label = pad(prediction.label or f"({prediction.status})", width)
        nearest = f"  (nearest: {prediction.best})" * (prediction.status == "unknown")
        reasons = "".join(f"{'':{width + 16}}{printable(reason)}\n" for reason in explained(prediction))
        by = pad(getattr(prediction, "by", "model"), 10) * indexed
        return f"{label}  {confidence:>10}  {by}{printable(f'{prediction.path}{nearest}')}\n{reasons}"

    return f"{pad('label', width)}  confidence  {'by        ' * indexed}path\n", line


@options.on_device
def embed(
    audio: options.Audio,
    /,
    *,
    output: options.Output,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    overwrite: options.Overwrite = False,
) -> int:
    """Write one vector per audio file, to compare by cosine.

    Args:
        output: The `.npz` file to write, with the arrays `paths` and `vectors`. A killed run resumes.
        kind: What the vectors should tell apart. With no examples to decide from, the default is `sounds`.
    """
    from fewsound.encoders.embedding import embed_to_file
    from fewsound.model.spreading import spread_encoder

    sources = audio_files(audio)
    check_output(output, overwrite, [encoder, *sources])
    opened = fewsound.load_encoder(**options.given(encoder=encoder, kind=kind))
    each = partial(spread_encoder, opened, address=ray) if ray else partial(opened.embed_each, workers=workers)
    done, failed = embed_to_file(sources, output, opened, channel, partial(each, channel=channel), overwrite)
    say(f"Wrote {counted(done, 'vector')} from {opened.title} to {output}.")
    return exit_status(done, failed)
