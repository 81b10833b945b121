"""Refusing an output that would replace one of the command's inputs, whatever `overwrite` says."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fewsound.audio.scan import has_audio_suffix
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.common.files import PathLike, as_path
from fewsound.corpus.columns import Table
from fewsound.corpus.public import read_public_corpus
from fewsound.corpus.reading import marks_events

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# What an encoder's folder is read for, be it a trained folder or one of `transformers`.
_ENCODER_FILES = ("settings.json", "config.json", "encoder.onnx", "head.onnx", ".safetensors", "pytorch_model.bin")


def check_not_input(output: Path, inputs: Iterable[object]) -> None:
    """`inputs` are files, folders of examples, and encoders' folders. Whatever is not a path is passed over."""
    if not os.path.isfile(output):  # noqa: PTH113 (never raises)
        return
    paths = dict.fromkeys(item for item in inputs if isinstance(item, str | os.PathLike))
    if any(_is_read_for(path, output) for path in paths):
        raise FewsoundError(f"{output}: is also an input; choose another name for the output")
    if has_audio_suffix(output.resolve().name):
        raise FewsoundError(f"{output}: is audio, which is only ever an input; choose another name for the output")


def _is_read_for(given: PathLike, output: Path) -> bool:
    with suppress(OSError, ValueError, FewsoundError):  # reading it will say why
        if (path := as_path(given)).is_dir():
            return output.resolve().is_relative_to(path.resolve()) and _is_read_in(given, output.resolve())
        has_sidecar = path.suffix.lower() == ".onnx"
        return path.samefile(output) or (has_sidecar and path.with_suffix(".json").samefile(output))
    return False


def _is_read_in(folder: PathLike, file: Path) -> bool:
    """Earlier results may lie among the examples too, and those may be replaced."""
    if file.name.endswith(_ENCODER_FILES) or file.name.lower() == "manifest.csv":
        return True
    if file.suffix.lower() not in _TABLE_SUFFIXES:
        return False
    if isinstance(folder, Table) and folder.columns:  # any table might have those columns
        return True
    with silencing_warnings():
        return bool(read_public_corpus(as_path(folder))) or (marks_events(folder) and marks_events(file))
