"""An index's folder: opening it, and reading it while it is updated."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import TypeGuard

from fewsound.audio import AudioLike, Source
from fewsound.audio.sources import require_sources
from fewsound.common.errors import FewsoundError
from fewsound.common.files import PathLike, as_path
from fewsound.indexing.catalogue import CATALOGUE, Catalogue, Recording, read_catalogue
from fewsound.indexing.decisions import DECISIONS, Decision, DecisionLog, Verdict
from fewsound.indexing.layers import FRAMES, Layers

SUFFIX = ".index"
READERS = "readers.lock"
_SECONDS_WAITED = 600  # for an update to finish removing what it no longer needs


def is_index(path: object) -> TypeGuard[PathLike]:
    """Even a damaged one."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        return False
    folder = as_path(path)
    parts = [CATALOGUE, *[DECISIONS, FRAMES] * (folder.suffix.lower() == SUFFIX)]
    return any(os.path.exists(folder / part) for part in parts)  # noqa: PTH110 (never raises)


def sources_of(audio: AudioLike) -> "list[Source | Index]":
    """As `require_sources`, but an index stands for itself."""
    items = audio if isinstance(audio, list | tuple) else [audio]
    if not any(map(is_index, items)):
        return list(require_sources(audio))
    each = ([Index.of(item)] if is_index(item) else require_sources(item) for item in items)
    return [source for sources in each for source in sources]


class Index:
    """Made by `fewsound.index`, and opened by `Index(path)`. It follows updates, and threads may share it.

    Attributes:
        log: Every decision, and every undoing of one.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
        if not is_index(self.path):
            cause = "is not an index" if os.path.exists(self.path) else "there is no such index"  # noqa: PTH110
            raise FewsoundError(f"{self.path}: {cause}; make one with `fewsound index FOLDER -o NAME{SUFFIX}`")
        self.layers, self.log = Layers(self.path), DecisionLog(self.path)
        self._latest: tuple[object, Catalogue] | None = None

    @classmethod
    def of(cls, index: PathLike) -> "Index":
        return index if isinstance(index, Index) else cls(index)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r})"

    @property
    def catalogue(self) -> Catalogue:
        stamp = None
        with suppress(OSError):  # reading it will say why
            status = (self.path / CATALOGUE).stat()
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
        latest = self._latest
        if latest is None or latest[0] != stamp:
            latest = self._latest = stamp, read_catalogue(self.path)
        if not latest[1].finished:
            raise FewsoundError(f"{self.path}: is not finished; wait for `fewsound index`, or run it again")
        return latest[1]

    @property
    def recordings(self) -> Sequence[Recording]:
        return self.catalogue.recordings

    def recording(self, path: PathLike) -> Recording:
        """By its path under the archive, or by the whole path that results give."""
        catalogue, named = self.catalogue, PurePath(path)
        if named.is_relative_to(catalogue.root):
            named = named.relative_to(catalogue.root)
        if found := catalogue.by_path.get(named.as_posix()):
            return found
        raise FewsoundError(f"{path}: is not a recording of {self.path}")

    def decide(
        self,
        path: PathLike,
        start: float | None,
        end: float | None,
        verdict: Verdict,
        label: str | None = None,
        *,
        was: str | None = None,
        who: str | None = None,
    ) -> Decision:
        """Append a person's verdict on a span, or on a whole recording where `start` and `end` are None.

        Args:
            path: The recording.
            start: In seconds.
            end: Likewise.
            verdict: `confirmed` or `marked` (it is `label`), `rejected` (it is not `label`, or with no label is
                nothing at all), or `relabelled` (it is `label`, and not `was`).
            label: The class.
            was: The class that it had been given.
            who: The person's name.
        """
        return self.log.append([Decision.on(self.recording(path), start, end, verdict, label, was, who)])[0]

    def undo(self, decision: Decision | str) -> None:
        """Append that a decision, or the one with this `id`, no longer holds."""
        self.log.undo(decision if isinstance(decision, str) else decision.id)

    def decisions(self) -> list[Decision]:
        """Those that hold, oldest first. A recording that has moved is named where it is now."""
        catalogue = self.catalogue
        return [decision.followed(catalogue) for decision in self.log.standing()]

    def check_outside(self, *outputs: Path | None) -> None:
        """Refuse an output that would land among the index's own files."""
        for output in filter(None, outputs):
            if output.resolve().is_relative_to(self.path.resolve()):
                raise FewsoundError(f"{output}: is part of the index {self.path}; choose another name for the output")

    @contextmanager
    def reading(self) -> Iterator[Catalogue]:
        """The archive as it is now. Until the block ends, no update removes its frames."""
        with ExitStack() as stack:
            with suppress(sqlite3.Error):  # where nothing can be written, nothing is removed
                lock = sqlite3.connect(self.path / READERS, _SECONDS_WAITED, check_same_thread=False)
                stack.enter_context(closing(lock)).executescript("BEGIN; SELECT * FROM sqlite_master")
            yield self.catalogue

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Whether nobody is `reading`. SQLite lends its shared lock, which works on every system."""
        with closing(sqlite3.connect(self.path / READERS, timeout=0)) as lock:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.Error:
                yield False
            else:
                yield True
