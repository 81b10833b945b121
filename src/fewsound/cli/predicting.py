"""`predict` and `embed`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import fewsound
from fewsound.cli import options, rows
from fewsound.cli.console import counted, exit_status, say
from fewsound.cli.enrolling import enrolled
from fewsound.common.errors import FewsoundError
from fewsound.common.files import check_writable

if TYPE_CHECKING:
    from fewsound import Model, Prediction


def predict(
    model: Path,
    audio: options.Audio,
    /,
    *,
    format: rows.Format | None = None,
    output: options.OptionalOutput = None,
    closed_set: options.ClosedSet = False,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    head: options.Head = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> int:
    """Label audio files.

    Args:
        model: A model file, or examples to enrol first: a folder of class folders, or a table.
        format: By default a table or, with `-o`, what the file's name suggests.
        output: Write the results to this file.
    """
    from fewsound.audio.sources import require_sources

    sources = require_sources(audio)
    check_output(output, overwrite, [model, *sources])
    opened = open_model(model, encoder, kind, head, channel, workers)
    predictions = opened.iter_predict(sources, closed_set=closed_set, channel=channel, workers=workers)
    statuses = write_predictions(predictions, opened.classes, format or rows.format_for(output), output)
    if output:
        say(f"Wrote {counted(statuses.total(), 'row')} to {output}.")
    return exit_status(statuses.total() - statuses["error"], statuses["error"] + len(opened.skipped))


def check_output(output: Path | None, overwrite: bool, inputs: Iterable[object]) -> None:
    if output is not None:
        if output.is_file() and any(isinstance(path, Path) and path.resolve() == output.resolve() for path in inputs):
            raise FewsoundError(f"{output}: is also an input; choose another name for the results")
        check_writable(output, overwrite)


def open_model(
    path: Path,
    encoder: str | None,
    kind: str | None,
    head: str | None,
    channel: int | None,
    workers: int | None,
) -> "Model":
    from fewsound.model.archive import SUFFIX, is_model_file

    settings = options.given(encoder=encoder, kind=kind, head=head)
    if is_model_file(path) or (path.suffix.lower() == SUFFIX and not path.is_dir()):
        return fewsound.load(path, **settings)
    model = fewsound.enroll(path, **settings, channel=channel, workers=workers)
    say(enrolled(model, chose_kind=kind in (None, "auto")))
    return model


def write_predictions(
    predictions: Iterable["Prediction"], classes: Sequence[str], format: rows.Format, output: Path | None
) -> Counter[str]:
    statuses: Counter[str] = Counter()
    with rows.destination(output) as file:
        write = None
        for prediction in predictions:
            write = write or rows.row_writer(format, classes, file)
            if prediction.error:
                say(f"error: {prediction.error}", "red")
            write(prediction)
            statuses[prediction.status] += 1
    return statuses


def embed(
    audio: options.Audio,
    /,
    *,
    output: options.Output,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> int:
    """Write one vector per audio file, to compare by cosine.

    Args:
        output: The `.npz` file to write, with the arrays `paths` and `vectors`.
        kind: What the vectors should tell apart. With no examples to decide from, the default is `sounds`.
    """
    from fewsound.audio.sources import require_sources
    from fewsound.encoders.embedding import embed_to_file

    sources = require_sources(audio)
    check_output(output, overwrite, sources)
    opened = fewsound.load_encoder(**options.given(encoder=encoder, kind=kind))
    done, failed = embed_to_file(sources, output, opened, channel, workers)
    say(f"Wrote {counted(done, 'vector')} ({opened.name}{f', {opened.kind}' * bool(opened.kind)}) to {output}.")
    return exit_status(done, failed)
