"""The one error and the one warning that users meet, and checks that raise them."""

import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from numbers import Integral, Real


class FewsoundError(Exception):
    """Bad input. The message names the file or setting, and the cause."""


class FewsoundWarning(UserWarning):
    """The work went on, with something the user should know, such as a partly readable file."""


_noted: ContextVar[list[str] | None] = ContextVar("noted warnings", default=None)
_silenced = ContextVar("silenced warnings", default=False)


def warn(message: str) -> None:
    if _silenced.get():
        return
    if (noted := _noted.get()) is not None:
        noted.append(message)
    warnings.warn(message, FewsoundWarning, stacklevel=2)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Also list the warnings that this thread gives inside the block."""
    noted: list[str] = []
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


@contextmanager
def silencing_warnings() -> Iterator[None]:
    """For this thread alone, which `warnings.catch_warnings` cannot promise."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


@contextmanager
def naming_os_errors(path: object, action: str = "read") -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FewsoundError(f"{path}: cannot {action} it: {error.strerror or error}") from error


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise FewsoundError(f"unknown {setting} {value!r}; choose from {', '.join(choices)}")


def check_count(setting: str, value: object, lowest: int, highest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise FewsoundError(f"{setting} must be a whole number from {lowest} to {highest:,}, not {value!r}")


def check_segment(segment: float | None) -> None:
    if segment is not None and not (isinstance(segment, Real) and 0.02 <= segment <= 3600):
        raise FewsoundError(f"segment must be from 0.02 to 3600 seconds, not {segment!r}")


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if sys.modules.get(module, True) is None or not find_spec(module)]:
        raise FewsoundError(
            f"this needs {' and '.join(missing)}, from fewsound's `{extra}` extra; "
            f'in a checkout of fewsound, run: pip install ".[{extra}]"'
        )
