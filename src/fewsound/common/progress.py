"""Progress bars, drawn only inside `show_progress()`."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_shown = ContextVar("shown", default=False)
_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw progress bars on standard error for the fewsound calls made inside this block."""
    display = _bars() if sys.stderr.isatty() else None
    tokens = _shown.set(True), _display.set(display)
    try:
        yield
    finally:
        _shown.reset(tokens[0])
        _display.reset(tokens[1])
        if display is not None and display.live.is_started:
            display.stop()


def _bars() -> "Progress | None":
    from rich import progress
    from rich.console import Console, RenderableType

    class Counted(progress.ProgressColumn):
        """A column shown only for work that can be counted."""

        def __init__(self, column: progress.ProgressColumn) -> None:
            super().__init__()
            self._column = column

        def render(self, task: progress.Task) -> RenderableType:
            return "" if task.total is None else self._column(task)

    console = Console(stderr=True, soft_wrap=True)
    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *map(Counted, (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results piped elsewhere must not join the bar's stream
    )
    return display if console.is_interactive else None


def progress_is_shown() -> bool:
    return _shown.get()


def track(items: Iterable[T], description: str, total: int | None, done: int = 0) -> Generator[T, None, None]:
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(description, total=total, completed=done, note="")
    display.start()
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()


@contextmanager
def status(description: str) -> Iterator[None]:
    """A line for work without an end, on which `note` can write."""
    with closing(track([None], description, None)) as shown:
        next(shown)
        yield


def note(message: str, *, lasting: bool = True) -> None:
    """Say how the work is going: beside the bar, or, if `lasting`, on a line of its own where there is no terminal."""
    display = _display.get()
    if display is not None and display.tasks:
        display.update(display.tasks[-1].id, note=message)
    elif display is None and lasting and _shown.get():
        sys.stderr.write(f"{message}\n")
