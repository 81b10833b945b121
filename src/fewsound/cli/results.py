"""Where rows of results go: standard output, or a file that a killed run can resume."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

from fewsound.cli.console import counted, say
from fewsound.common.errors import FewsoundError
from fewsound.common.files import atomic_write
from fewsound.common.resuming import Growing, check_resumable, growing

T = TypeVar("T")


def check_output(output: Path | None, overwrite: bool, inputs: Iterable[object]) -> None:
    if output is not None:
        if output.is_file() and any(isinstance(path, Path) and path.resolve() == output.resolve() for path in inputs):
            raise FewsoundError(f"{output}: is also an input; choose another name for the results")
        check_resumable(output, overwrite)


class Results:
    """`done` has an entry for each input finished, in this run or an earlier one."""

    def __init__(self, write: Callable[[bytes], object] | None = None, file: Growing | None = None) -> None:
        self._write, self._file = write, file
        self._piped = None if sys.stdout.isatty() else sys.stdout
        self.done = file.done if file else []

    def remaining(self, inputs: Sequence[T]) -> Sequence[T]:
        if self._file and self.done:
            say(f"Resuming after {counted(len(self.done), 'file')}.")
        return self._file.remaining(inputs) if self._file else inputs

    def write(self, text: str) -> None:
        if self._write:
            self._write(text.encode(errors="backslashreplace"))
        else:  # a terminal is looked up each time, since a progress bar may stand in for it
            print(text, end="", file=self._piped or sys.stdout, flush=True)

    def commit(self, name: object, **noted: Any) -> None:
        if self._file:
            self._file.commit(name, **noted)
        else:
            self.done.append(noted)

    @property
    def failed(self) -> int:
        return sum(bool(entry.get("failed")) for entry in self.done)


@contextmanager
def open_results(output: Path | None, run: Mapping[str, Any], overwrite: bool) -> Iterator[Results]:
    with ExitStack() as stack:
        if output is None:
            results = Results()
        elif output.exists() and not output.is_file():
            results = Results(stack.enter_context(atomic_write(output)).write)
        else:
            file = stack.enter_context(growing(output, run, overwrite))
            results = Results(file.write, file)
        if not sys.stdout.isatty():  # Ray prints its own messages, which must not land among the rows
            stack.enter_context(redirect_stdout(sys.stderr))
        yield results
