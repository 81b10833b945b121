"""Cutting spans out of a stream in one pass."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

from fewsound.audio.samples import Audio
from fewsound.common.errors import FewsoundError, warn

_ROUNDING_SECONDS = 0.25


class SpanReader:
    """Reads spans in order of their starts, keeping only the blocks that a later span needs."""

    def __init__(self, blocks: Iterable[Audio], name: str) -> None:
        self._blocks = iter(blocks)
        self._name = name
        self._held: deque[tuple[int, Audio]] = deque()
        self._position = 0
        self._seconds = 0.0
        self._failure: FewsoundError | None = None

    def read(self, start: float, end: float | None, keep_from: float = math.inf, slack: float = 0.0) -> Iterator[Audio]:
        """Yield `start` to `end` seconds. The next span starts at `keep_from` or later.

        A span may overrun the audio by `slack` seconds without a warning.
        """
        empty = True
        for position, block in self._all_blocks(keep_from):
            rate = block.sample_rate
            first = round(start * rate) - position
            last = len(block.samples) if end is None else max(round(end * rate) - position, first + 1)
            if len(part := block.samples[max(first, 0) : max(last, 0)]):
                empty = False
                yield Audio(part, rate)
            if end is not None and last <= len(block.samples):
                return
        if empty:
            raise FewsoundError(f"{self._name}: a span starts at {start:g} s, but it lasts {self._seconds:.2f} s")
        if end is not None and start + slack < self._seconds < end - slack - _ROUNDING_SECONDS:
            warn(f"{self._name}: a span ends at {end - slack:g} s, but it lasts {self._seconds:.2f} s")

    def _all_blocks(self, keep_from: float) -> Iterator[tuple[int, Audio]]:
        def needed(position: int, block: Audio) -> bool:
            return position + len(block.samples) + 1 > keep_from * block.sample_rate

        earlier = list(self._held)
        self._held = deque(item for item in earlier if needed(*item))
        yield from earlier
        if self._failure:
            raise self._failure
        try:
            for block in self._blocks:
                item = self._position, block
                self._position += len(block.samples)
                self._seconds = self._position / block.sample_rate
                if needed(*item):
                    self._held.append(item)
                yield item
        except FewsoundError as error:
            self._failure = error
            raise
