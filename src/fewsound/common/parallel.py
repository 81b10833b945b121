"""Work on every core with threads: decoding, FFTs and ONNX Runtime all release the interpreter lock."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from fewsound.common.cores import usable_cores
from fewsound.common.errors import check_count

T = TypeVar("T")
R = TypeVar("R")

MAX_WORKERS = 512
_KEPT_BYTES = 16 << 20
# For a pool's thread: set once nobody waits for its results, one for that pool and for each pool around it.
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


def worker_count(workers: int | None) -> int:
    if workers is None:
        return usable_cores()
    check_count("workers", workers, 1, MAX_WORKERS)
    return workers


@cache
def _blas() -> Any:
    import numpy as np
    from threadpoolctl import ThreadpoolController

    # Once glibc has freed one block this large, it keeps smaller ones for reuse. Otherwise each clip's arrays go
    # back to the system, and faulting them in again takes as long as embedding the clip.
    np.empty(_KEPT_BYTES, np.uint8)
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any pool runs, since its own threads would fight the pool's."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """`itertools.batched`, which Python 3.11 lacks."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def while_wanted(items: Iterable[T]) -> Iterator[T]:
    """Ends a pool's long job, by `CancelledError`, once its caller has gone. Python cannot exit before it ends."""
    for item in items:
        if any(event.is_set() for event in _abandoned.get()):
            raise CancelledError
        yield item


@contextmanager
def wanted_until(abandoned: threading.Event) -> Iterator[None]:
    """Once another thread sets the event, the work in this block soon ends by `CancelledError`."""
    token = _abandoned.set((*_abandoned.get(), abandoned))
    try:
        yield
    finally:
        _abandoned.reset(token)


def ordered_map(function: Callable[[T], R], items: Iterable[T], workers: int, *, ahead: int = 4) -> Iterator[R]:
    """Like `map`, on threads, reading only a few items `ahead` of the consumer for each."""
    with serial_blas:
        if workers == 1:
            yield from map(function, while_wanted(items))
            return
        abandoned = threading.Event()
        pool = ThreadPoolExecutor(workers, initializer=_abandoned.set, initargs=((*_abandoned.get(), abandoned),))
        pending: deque[Future[R]] = deque()
        try:
            for item in while_wanted(items):
                pending.append(pool.submit(function, item))
                if len(pending) > ahead * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)
