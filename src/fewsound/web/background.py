"""Slow questions, answered in the background so that no request waits long for them."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.common.parallel import wanted_until, while_wanted

T = TypeVar("T")
Steps = Callable[[], Iterable[T]]  # yields ever fuller answers

PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """While it `is_busy`, the value is partial, or answers an earlier question."""

    value: T | None
    is_busy: bool
    error: str | None
    edition: int

    @property
    def status(self) -> dict[str, Any]:
        return {"busy": self.is_busy, "error": self.error, "edition": self.edition}


@dataclass(frozen=True, eq=False)
class _Task(Generic[T]):
    question: object
    steps: Steps[T]
    abandoned: threading.Event = field(default_factory=threading.Event)


class Job(Generic[T]):
    """Works on the latest question only. Its thread is no daemon, since Python aborts if one is in native code."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change, self._changed = on_change, threading.Condition()
        self._task: _Task[T] | None = None
        self._value: T | None = None
        self._error: str | None = None
        self._is_busy, self._is_whole, self._edition = False, False, 0
        self._seconds = 0.0

    def ask(self, question: object, steps: Steps[T], patience: float = PATIENCE_SECONDS) -> Outcome[T]:
        """Only the caller who brings a new question waits for its answer, and only while answers come quickly."""
        with self._changed:
            if self._task is None or self._task.question != question:
                self.stop()
                self._task = _Task(question, steps)
                if not self._is_busy:
                    self._is_busy = True
                    threading.Thread(target=self._work, daemon=False).start()
                self._changed.wait_for(lambda: not self._is_busy, patience if self._seconds < patience else 0)
            return Outcome(self._value, self._is_busy, self._error, self._edition)

    def stop(self) -> None:
        with self._changed:
            if self._task:
                self._task.abandoned.set()
            self._task = None

    def _work(self) -> None:
        task = None
        while True:
            with self._changed:
                if self._task in (None, task):
                    self._is_busy = False
                    self._changed.notify_all()
                    break
                task = self._task
            assert task is not None
            started = time.monotonic()
            self._answer(task)
            self._seconds = time.monotonic() - started
        self._on_change()

    def _answer(self, task: _Task[T]) -> None:
        value, error = None, None
        try:
            with silencing_warnings(), wanted_until(task.abandoned):
                for value in while_wanted(task.steps()):
                    if not self._is_whole:  # a whole answer that is a little old is worth more than part of a new one
                        self._value = value
                        self._on_change()
        except Exception as failure:  # the page shows it, and the next question gets its chance
            if task.abandoned.is_set():
                return
            error = explained(failure)
        with self._changed:
            self._value, self._error, self._edition = value, error, self._edition + 1
            self._is_whole = value is not None and error is None


def explained(failure: Exception) -> str:
    if not isinstance(failure, FewsoundError | CancelledError) and threading.main_thread().is_alive():
        logging.getLogger(__name__).error("work in the background failed", exc_info=failure)
    return str(failure) or repr(failure)
