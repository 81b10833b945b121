"""Where rows of results go: standard output, or a file that a killed run can resume."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewsound.cli.console import counted, say
from fewsound.common.errors import FewsoundError, require_extra
from fewsound.common.files import atomic_write, check_writable, is_stream
from fewsound.common.resuming import Growing, check_resumable, growing, journal_of

if TYPE_CHECKING:
    from fewsound import Index, Model


def audio_files(audio: Sequence[Path]) -> list[Path]:
    from fewsound.audio.sources import require_sources

    return [source for source in require_sources(audio) if isinstance(source, Path)]


def files_and_indexes(audio: Sequence[Path]) -> list["Path | Index"]:
    from fewsound import Audio
    from fewsound.indexing import sources_of

    return [source for source in sources_of(audio) if not isinstance(source, Audio)]


def files_in(sources: Sequence["Path | Index"], *outputs: Path | None) -> list[Path]:
    """With each index's recordings in its place. No output may lie inside an index."""
    files = []
    for source in sources:
        if isinstance(source, Path):
            files.append(source)
        else:
            source.check_outside(*outputs)
            files += map(source.catalogue.file_of, source.recordings)
    return files


def check_output(output: Path | None, overwrite: bool, inputs: Iterable[object], *, resumable: bool = False) -> None:
    from fewsound.corpus.inputs import check_not_input

    if output is not None:
        check_not_input(output, inputs)
        (check_resumable if resumable else check_writable)(output, overwrite)


def check_not_part_of(model: "Model", *outputs: Path | None) -> None:
    """Which files a model was made from is known only once it is open."""
    from fewsound.corpus.inputs import check_not_input

    for output in filter(None, outputs):
        check_not_input(output, [model.encoder.name, *(example.path for example in model.examples)])


def check_apart(output: Path | None, plot: Path | None, clips: Path | None) -> None:
    taken: dict[str, str] = {}
    for option, path in (("-o", output), ("-o", output and journal_of(output)), ("--plot", plot), ("--clips", clips)):
        # Many disks take names that differ only in case for one.
        if path and (other := taken.setdefault(os.path.realpath(path).casefold(), option)) != option:
            raise FewsoundError(f"{path}: is named by both {other} and {option}; give each its own name")


def check_plot(plot: Path | None, files: int) -> None:
    if plot:
        require_extra("report", "matplotlib")
        from fewsound.evaluation.timeline import check_timeline

        check_timeline(plot, files)


class Results:
    """`done` has an entry for each input finished, in this run or an earlier one."""

    def __init__(self, write: Callable[[bytes], object] | None = None, file: Growing | None = None) -> None:
        self._write, self._file = write, file
        self._piped = None if sys.stdout.isatty() else sys.stdout
        self.done = file.done if file else []

    def remaining(self, inputs: Sequence[Path]) -> Sequence[Path]:
        if self._file and self.done:
            say(f"Resuming after {counted(len(self.done), 'file')}.")
        return self._file.remaining if self._file else inputs

    def write(self, text: str) -> None:
        if self._write:
            self._write(text.encode(errors="backslashreplace"))
        else:  # a terminal is looked up each time, since a progress bar may stand in for it
            print(text, end="", file=self._piped or sys.stdout, flush=True)

    def commit(self, name: object, **noted: Any) -> None:
        if self._file:
            self._file.commit(name, **noted)
        else:
            self.done.append({"name": str(name), **noted})

    @property
    def failed(self) -> int:
        return sum(bool(entry.get("failed")) for entry in self.done)


@contextmanager
def open_results(
    output: Path | None, run: Mapping[str, Any] | None, inputs: Sequence[Path], overwrite: bool
) -> Iterator[Results]:
    """Without a `run` to resume, the file appears only when it is whole."""
    with ExitStack() as stack:
        if output is None:
            results = Results()
        elif run is None or is_stream(output):
            results = Results(stack.enter_context(atomic_write(output)).write)
        else:
            file = stack.enter_context(growing(output, run, inputs, overwrite))
            results = Results(file.write, file)
        if not sys.stdout.isatty():  # Ray prints its own messages, which must not land among the rows
            stack.enter_context(redirect_stdout(sys.stderr))
        yield results
