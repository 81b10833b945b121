"""`enroll`, `add`, `remove` and `info`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import fewsound
from fewsound.cli import options
from fewsound.cli.console import command_line, counted, exit_status, say, show, show_json, show_table
from fewsound.cli.results import check_not_part_of, check_output
from fewsound.common.errors import FewsoundError
from fewsound.common.files import check_writable
from fewsound.common.locking import exclusive

if TYPE_CHECKING:
    from fewsound import Model
    from fewsound.corpus import Clip

_MOST_LISTED = 10
_DOUBT_WORTH_TELLING = 0.15


@options.on_device
def enroll(
    examples: Path,
    /,
    *,
    output: options.Output,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    head: options.Head = None,
    unlabeled: options.Unlabeled = None,
    threshold: options.Threshold = None,
    slowdown: options.Slowdown = None,
    split: str = "all",
    column: options.Column = None,
    channel: options.Channel = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
) -> int:
    """Make a model from a few examples of each sound.

    Args:
        examples: A folder with one folder of clips per class, a table with `path,label`, or annotations.
        output: The model file to write, such as `birds.fewsound`.
        split: Use only a table's rows of this split.
    """
    check_output(output, overwrite, [options.table(examples, column), encoder, head, *(unlabeled or ())])
    model = fewsound.enroll(
        _read_examples(examples, column, split, show),
        **options.given(
            encoder=encoder,
            kind=kind,
            head=head,
            unlabeled=unlabeled,
            threshold=options.thresholds(threshold),
            slowdown=slowdown,
        ),
        channel=channel,
        workers=workers,
    )
    check_not_part_of(model, output)
    with exclusive(output):
        check_writable(output, overwrite)  # it may have appeared meanwhile
        model.save(output, overwrite=True)
    show(enrolled(model, chose_kind=kind in (None, "auto")))
    show_review(model)
    show()
    show(f"Saved {output}. It holds the examples' audio: share it only where you would share them.")
    show(f"Next: {command_line('predict', output, 'RECORDINGS')}")
    return exit_status(len(model.examples), len(model.skipped))


def _read_examples(path: Path, column: list[str] | None, split: str, tell: Callable[[str], None]) -> list["Clip"]:
    """Says what it read at once, so that a wrong reading can be stopped before the slow part."""
    from fewsound.corpus import OTHER, select_split
    from fewsound.corpus.reading import read_path
    from fewsound.model.examples import MOST_EXAMPLES

    reading = read_path(options.table(path, column), most=MOST_EXAMPLES if split == "all" else None)
    clips, _ = select_split(reading.clips, split)
    files = counted(len({clip.source for clip in clips}), "file")
    marks = f"{counted(len(clips), 'mark')} in " * any(clip.start is not None for clip in clips)
    tell(f"Read {path}: {marks}{files}, of {counted(len({clip.label for clip in clips} - {OTHER}), 'class')}.")
    for note in reading.notes:
        tell(note)
    return clips


def open_model(
    path: Path,
    encoder: str | None,
    kind: str | None,
    head: str | None,
    channel: int | None,
    workers: int | None,
    unlabeled: list[Path] | None = None,
    column: list[str] | None = None,
    slowdown: float | None = None,
) -> "Model":
    from fewsound.model.archive import SUFFIX, is_model_file

    settings = options.given(encoder=encoder, kind=kind, head=head)
    if is_model_file(path) or (path.suffix.lower() == SUFFIX and not path.is_dir()):
        given = {"--unlabeled": unlabeled, "--column": column, "--slowdown": slowdown}
        if option := next((name for name, value in given.items() if value is not None), None):
            raise FewsoundError(f"{path}: is a finished model; give {option} to `enroll`")
        return fewsound.load(path, **settings)
    clips = _read_examples(path, column, "all", say)
    model = fewsound.enroll(clips, **settings, unlabeled=unlabeled, slowdown=slowdown, channel=channel, workers=workers)
    say(enrolled(model, chose_kind=kind in (None, "auto")))
    for label, scale in [item for item in model.scales.items() if item[1].slowdown != 1][:_MOST_LISTED]:
        say(f"{label} is heard {scale}.")
    return model


def enrolled(model: "Model", chose_kind: bool) -> str:
    kind = f", as {model.kind}{' (chosen from the examples; --kind sets it)' * chose_kind}" if model.kind else ""
    return (
        f"Enrolled {counted(len(model.examples), 'example')} of {counted(len(model.classes), 'class')} "
        f"with {model.encoder.name}{kind}."
        + _doubt(model)
        + f" All are marked on channel {model.marked_channel}, which `detect` will search." * bool(model.marked_channel)
    )


def _doubt(model: "Model") -> str:
    if model.kind_doubt < _DOUBT_WORTH_TELLING:
        return ""
    return " The examples cannot show whether the speaker or the words are meant, so confidence is low; set --kind."


def show_review(model: "Model") -> None:
    review, scales = model.review(), model.scales
    show()
    right = {label: f"{accuracy:.0f}%" for label, accuracy in review.class_accuracy.items()}
    rows = [
        (label, str(count), right.get(label, "-"), str(scales.get(label, "-"))) for label, count in model.counts.items()
    ]
    show_table(("class", "examples", "right", "heard at"), rows, ends_in_words=True)
    show()
    if review.accuracy is None:
        show("Leave-one-out accuracy needs two classes, and two examples in one of them.")
    else:
        show(f"Leave-one-out accuracy: {review.accuracy:.1f}% of {counted(review.judged, 'example')}.")
    if review.tells_classes_apart is False:
        show(
            "These examples cannot tell their classes apart, so confidence will be low. Check their labels, or --kind."
        )
    _show_list("Confused", [f"{c.label} taken for {c.taken_for} ({c.count}×)" for c in review.confusions])
    _show_list("Mislabelled?", [f"{s.example} ({s.label}) sounds like {s.sounds_like}" for s in review.suspects])
    copies = [f"{d.example} ({d.label}) and {d.copy_of} ({d.label_of_copy})" for d in review.duplicates]
    _show_list("Duplicated?", copies)


def _show_list(title: str, lines: Sequence[str]) -> None:
    if lines:
        show()
        show(title)
    for line in lines[:_MOST_LISTED]:
        show(f"  {line}")
    if len(lines) > _MOST_LISTED:
        show(f"  and {len(lines) - _MOST_LISTED} more; Model.review() lists them all")


def add(
    model: Path,
    label: str,
    audio: options.Audio,
    /,
    *,
    slowdown: options.Slowdown = None,
    channel: options.Channel = None,
) -> None:
    """Add examples to a model, in a new class or an old one.

    Args:
        model: The model file to change.
        label: The class.
    """
    from fewsound.model import editing

    with editing(model) as opened:
        before = len(opened.examples)
        opened.add(label, audio, slowdown=slowdown, channel=channel)
    show(f"Added {counted(len(opened.examples) - before, 'example')} of {label} to {model}.")
    show_review(opened)


def remove(model: Path, label: str, /, *files: Path) -> None:
    """Remove a class from a model, or some of its examples.

    Args:
        model: The model file to change.
        label: The class.
        files: Remove only the examples from these files, as `info --examples` lists them.
    """
    from fewsound.model import editing

    with editing(model) as opened:
        before = len(opened.examples)
        opened.remove(label, files or None)
    show(f"Removed {counted(before - len(opened.examples), 'example')} of {label} from {model}.")


def info(model: Path, /, *, examples: bool = False, format: options.Report = "table") -> None:
    """Show what a model holds.

    Args:
        model: The model file.
        examples: List every example.
        format: How to print it.
    """
    described = fewsound.info(model)
    if format == "json":
        show_json(asdict(described))
        return
    kind = f", kind {described.kind}" if described.kind else ""
    show(f"{model}: encoder {described.encoder}{kind}, head {described.head}")
    show()
    rows = [
        (label, str(len(held.examples)), f"{held.seconds:.1f}", str(held.scale or "-"))
        for label, held in described.classes.items()
    ]
    show_table(("class", "examples", "seconds", "heard at"), rows, ends_in_words=True)
    for label, held in described.classes.items() if examples else ():
        show()
        show(label)
        for name in held.examples:
            show(f"  {name}")


def export(
    model: Path, /, *, output: options.Output, head: options.Head = None, overwrite: options.Overwrite = False
) -> None:
    """Write a model as one ONNX file that holds no audio, and runs with ONNX Runtime alone.

    Args:
        model: The model file.
        output: The `.onnx` file to write.
    """
    from fewsound.audio.sounding import PIECE_SECONDS

    check_output(output, overwrite, [model, head])
    opened = fewsound.load(model, head=head)
    check_not_part_of(opened, output)
    opened.export(output, overwrite=overwrite)
    rate = opened.scorer.highest_rate
    seconds = PIECE_SECONDS * opened.encoder.sample_rate / rate
    show(f"Wrote {output}. It takes `waveform`: mono float32 at {rate} Hz, up to {seconds:.3g} s.")
