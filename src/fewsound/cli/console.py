"""Messages, tables and exit statuses."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence

ALL_DONE, SOME_FAILED, NOTHING_DONE = 0, 1, 2

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def exit_status(done: int, failed: int) -> int:
    return ALL_DONE if not failed else SOME_FAILED if done else NOTHING_DONE


def printable(text: str) -> str:
    """Control characters spelled out, so that a name cannot command the terminal."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def say(message: str, style: str | None = None) -> None:
    """One line to standard error."""
    from rich.console import Console

    Console(file=sys.stderr).print(
        printable(message), style=style, markup=False, highlight=False, emoji=False, soft_wrap=True
    )


def show(line: str = "") -> None:
    """One line of results to standard output."""
    sys.stdout.write(printable(line) + "\n")


def show_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False) + "\n")


def pad(text: str, width: int) -> str:
    from rich.cells import cell_len

    text = printable(text)
    return text + " " * max(0, width - cell_len(text))


def width_of(texts: Iterable[str]) -> int:
    from rich.cells import cell_len

    return max(cell_len(printable(text)) for text in texts)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]], ends_in_words: bool = False) -> None:
    """The first column is set left, as is a last one of words. The others, being figures, are set right."""
    lines = [headings, *rows]
    widths = [width_of(column) for column in zip(*lines, strict=True)]
    widths[-1] *= not ends_in_words
    for first, *rest in lines:
        show("  ".join([pad(first, widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def command_line(*words: object) -> str:
    """A `fewsound` command that can be pasted, even where its virtual environment is not activated."""
    import shutil

    on_path = shutil.which("fewsound") or os.path.basename(sys.argv[0]) != "fewsound"  # noqa: PTH119
    parts = ["fewsound" if on_path else sys.argv[0], *map(str, words)]
    return subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)
