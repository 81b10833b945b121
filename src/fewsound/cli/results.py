"""Where rows of results go: standard output, or a file that a killed run can resume."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewsound.cli.console import counted, say
from fewsound.common.files import atomic_write, check_writable, is_stream
from fewsound.common.resuming import Growing, check_resumable, growing

if TYPE_CHECKING:
    from fewsound import Model


def audio_files(audio: Sequence[Path]) -> list[Path]:
    from fewsound.audio.sources import require_sources

    return [source for source in require_sources(audio) if isinstance(source, Path)]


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
    output: Path | None, run: Mapping[str, Any], inputs: Sequence[Path], overwrite: bool
) -> Iterator[Results]:
    with ExitStack() as stack:
        if output is None:
            results = Results()
        elif is_stream(output):
            results = Results(stack.enter_context(atomic_write(output)).write)
        else:
            file = stack.enter_context(growing(output, run, inputs, overwrite))
            results = Results(file.write, file)
        if not sys.stdout.isatty():  # Ray prints its own messages, which must not land among the rows
            stack.enter_context(redirect_stdout(sys.stderr))
        yield results
