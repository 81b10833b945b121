"""Labelling uploads. Small requests that wait at the same time go together, since much of the cost is per call."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice

from fastapi import HTTPException, UploadFile

from fewsound.model import Model, Prediction
from fewsound.model.model import PredictOptions
from fewsound.web.uploads import MOST_SECONDS, Uploads, received

_SMALL_BYTES, _MOST_TOGETHER = 1 << 20, 8


@dataclass(eq=False)
class _Request:
    files: Sequence[UploadFile]
    options: PredictOptions
    answer: Future[list[Prediction]] = field(default_factory=Future)

    @property
    def is_small(self) -> bool:
        return sum(file.size or 0 for file in self.files) <= _SMALL_BYTES


class Batcher:
    def __init__(self, model: Callable[[], Model], workers: int) -> None:
        self._model, self._pool = model, ThreadPoolExecutor(workers)
        self._waiting: list[_Request] = []
        self._lock = threading.Lock()

    async def predict(self, files: Sequence[UploadFile], options: PredictOptions) -> list[Prediction]:
        request = _Request(files, options)
        with self._lock:
            self._waiting.append(request)
        self._pool.submit(self._serve)
        return await asyncio.wrap_future(request.answer)

    def _take(self) -> list[_Request]:
        """The oldest request, with those that can join it."""
        with self._lock:
            if not self._waiting:
                return []
            first, *rest = self._waiting
            alike = (
                request for request in rest if first.is_small and request.is_small and request.options == first.options
            )
            batch = [first, *islice(alike, _MOST_TOGETHER - 1)]
            self._waiting = [request for request in rest if request not in batch]
        return [request for request in batch if request.answer.set_running_or_notify_cancel()]

    def _serve(self) -> None:
        batch = self._take()
        try:
            for request, rows in self._label(batch).items():
                request.answer.set_result(rows)
        except Exception as error:  # each caller raises it, where the application's handlers see it
            for request in [request for request in batch if not request.answer.done()]:
                request.answer.set_exception(error)

    def _label(self, batch: list[_Request]) -> dict[_Request, list[Prediction]]:
        with ExitStack() as stack:
            stored: dict[_Request, Uploads] = {}
            for request in batch:
                try:
                    stored[request] = stack.enter_context(received(request.files, MOST_SECONDS))
                except HTTPException as refusal:
                    request.answer.set_exception(refusal)
            paths = [path for uploads in stored.values() for path in uploads.paths]
            rows = iter(self._model().predict(paths, **(batch[0].options | {"workers": 1})) if paths else ())
        return {
            request: [
                replace(row, path=name, error=row.error and uploads.named(row.error))
                for name, row in zip(uploads.names, rows, strict=False)
            ]
            for request, uploads in stored.items()
        }
