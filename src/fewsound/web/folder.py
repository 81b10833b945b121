"""The audio under review, as an index. That of a plain folder lies beside the model, and follows the folder."""

import itertools
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fewsound.audio.scan import scan_folder
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.common.parallel import wanted_until, while_wanted
from fewsound.indexing import Decision, Index, Recording, is_index
from fewsound.indexing.catalogue import Catalogue, read_catalogue
from fewsound.indexing.decisions import DECISIONS, DecisionLog
from fewsound.indexing.layers import Layers
from fewsound.indexing.updating import UpdateOptions, update
from fewsound.model.indexed import refuse_name_times
from fewsound.survey.building import layers_of
from fewsound.web.background import explained
from fewsound.web.model_file import ModelFile, file_stamp

LONGEST_CLIP_SECONDS = 30.0
_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_OF_LOOKING = 1.0, 30


def file_id(recording: Recording) -> str:
    """A file that is replaced gets another, so that nothing said of one sound can land on the other."""
    return f"{recording.fingerprint[:16]}{zlib.crc32(os.fsencode(recording.path)):08x}"


class Listing:
    """A catalogue, as the page looks things up in it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.recordings = catalogue, catalogue.recordings
        self._by_id = {file_id(recording): recording for recording in self.recordings}
        self.clips = [recording for recording in self.recordings if recording.seconds <= LONGEST_CLIP_SECONDS]
        self.sites = sorted({recording.site for recording in self.recordings})

    def recording(self, id: str) -> Recording:
        if id not in self._by_id:
            raise LookupError("there is no such file; it may have been changed or removed")
        return self._by_id[id]

    def file_of(self, recording: Recording) -> Path:
        file = self.catalogue.file_of(recording)
        if not file.resolve().is_relative_to(self.catalogue.root.resolve()):
            raise LookupError(f"{recording.path}: is a link that leads out of the folder")
        if not self.catalogue.has_audio(recording):
            raise LookupError(f"{recording.path}: is missing, or has changed since it was read")
        return file


class _NoDecisions(DecisionLog):
    def standing(self) -> list[Decision]:
        return []


class Undecided(Index):
    """Some of an index's recordings, with no decisions, so that what a model finds there holds whatever is decided."""

    def __init__(self, path: Path, catalogue: Catalogue, recordings: Iterable[Recording]) -> None:
        super().__init__(path)
        self.log, self._part = _NoDecisions(path), replace(catalogue, recordings=tuple(recordings))

    @property
    def catalogue(self) -> Catalogue:
        return self._part


def _indexes_beside(model: Path) -> list[Path]:
    """Those that exist, and then the first free name."""
    paths = []
    for number in itertools.count(1):
        paths.append(model.with_name(f"{model.name}{f'.{number}' * (number > 1)}.index"))
        if not is_index(paths[-1]):
            break
    return paths


def _index_for(root: Path, model: Path) -> Path:
    """The folder's own, or else that of a folder that has gone, which is most likely this one before it moved."""
    *existing, free = _indexes_beside(model)
    roots: dict[Path, Path | None] = dict.fromkeys(existing)
    for path in existing:
        with suppress(FewsoundError):
            roots[path] = read_catalogue(path).root
    abandoned = (path for path, former in roots.items() if former is None or not former.is_dir())
    return next((path for path, former in roots.items() if former == root), None) or next(abandoned, free)


class Folder:
    """
    Attributes:
        path: Of the index; None without audio.
        listing: Empty until the first reading has ended.
        unreadable: Why each file that is left out could not be read.
        error: Why the last reading failed as a whole.
    """

    def __init__(self, audio: Path | None, models: ModelFile, channel: int | None, options: UpdateOptions) -> None:
        self._models, self._channel, self._options = models, channel, options
        self._root, self.path = None, audio
        self.on_change: Callable[[], None] = lambda: None
        self.listing, self.version = Listing(Catalogue(Path())), 0
        self.unreadable: dict[str, str] = {}
        self.error: str | None = None
        self._lock, self._next_look, self._files_to_read = threading.Lock(), 0.0, 0
        self._stopped = threading.Event()
        self._files: dict[Path, object] | None = None
        self._decisions: tuple[object, dict[tuple[str, str], list[Decision]]] = None, {}
        self._index: Index | None = None
        if audio is not None and is_index(audio):
            self._index = Index(audio)
            refuse_name_times(self._index, options.time_pattern, options.time_zone)
            self.listing = Listing(self._index.catalogue)
        elif audio is not None:
            if not audio.is_dir():
                raise FewsoundError(f"{audio}: is neither a folder nor an index")
            self._root = audio.resolve()
            self.path = _index_for(self._root, models.path)

    @property
    def index(self) -> Index:
        if self._index is None:
            raise FewsoundError(self.error or "there is no audio yet; give `fewsound serve` a folder with --audio")
        return self._index

    @property
    def progress(self) -> dict[str, int] | None:
        """While files are being read."""
        if self.path is None or (self.version and not self._files_to_read):
            return None
        layers = Layers(self.path)
        done = min((len(layers.fingerprints(layer)) - 1 for layer in layers.stored()), default=0)
        return {"done": min(done, self._files_to_read), "total": self._files_to_read}

    def look_again(self) -> None:
        """In the background, and the less often the longer it takes."""
        if self.path and time.monotonic() >= self._next_look and not self._lock.locked():
            threading.Thread(target=self.refresh, daemon=False).start()

    def stop(self) -> None:
        self._stopped.set()

    def refresh(self) -> None:
        """Returns once the listing shows the folder as it is now."""
        if self.path is None:
            return
        with self._lock, silencing_warnings(), wanted_until(self._stopped):
            self._next_look, listing, error = time.monotonic() + _LEAST_PAUSE_SECONDS, self.listing, None
            try:
                self._update_index(self.path)
            except Exception as failure:  # the page shows it, and what was read before still serves
                error = explained(failure)
            try:
                if is_index(self.path):
                    self._index = self._index or Index(self.path)
                    if self._index.catalogue is not listing.catalogue:
                        self.listing = Listing(self._index.catalogue)
                    if self.listing is not listing or not self.version:
                        self.on_change()
            except (FewsoundError, CancelledError) as failure:
                error = error or str(failure)
            self.version += self.listing is not listing or error != self.error or not self.version
            self.error, self._files_to_read = error, 0

    def _update_index(self, path: Path) -> None:
        """An index that was given is its maker's to update."""
        if self._root is None:
            return
        started = time.monotonic()
        files = {file: file_stamp(file) for file in while_wanted(scan_folder(self._root))}
        self._next_look += _PAUSE_PER_SECOND_OF_LOOKING * (time.monotonic() - started)
        if files == self._files and is_index(path):
            return
        is_new, self._files_to_read = not is_index(path), len(files)
        wanted = layers_of(self._models.model, self._channel)
        failures = update(self._root, path, wanted, replace(self._options, overwrite=True)).failures
        self._index = self._index or Index(path)
        catalogue, causes = self._index.catalogue, {failure.partition(": ")[0]: failure for failure in failures}
        skipped = len(str(self._root / "x")) - 1
        names = (str(file) for file in files)
        left_out = [name for name in names if name[skipped:].replace(os.sep, "/") not in catalogue.by_path]
        self.unreadable = {name: causes.get(name, f"{name}: cannot be read") for name in left_out}
        self._files = files
        self.version += 1
        if is_new:
            self._inherit_decisions(path, catalogue)

    def _inherit_decisions(self, path: Path, catalogue: Catalogue) -> None:
        """What was said of the same sounds in another folder, such as the one that this is a copy or a part of."""
        others = (other for other in _indexes_beside(self._models.path) if other != path)
        said = {decision.id: decision for other in others for decision in DecisionLog(other).standing()}
        DecisionLog(path).append([each for each in said.values() if each.fingerprint in catalogue.by_fingerprint])

    @property
    def decisions_stamp(self) -> object:
        return self.path and file_stamp(self.path / DECISIONS)

    def standing(self) -> list[Decision]:
        return DecisionLog(self.path).standing() if self.path else []

    def decisions(self) -> Mapping[tuple[str, str], Sequence[Decision]]:
        """By `key_of` their recording."""
        listing, (stamp, grouped) = self.listing, self._decisions
        if stamp != (now := (listing, self.decisions_stamp)):
            grouped = {}
            for decision in (decision.followed(listing.catalogue) for decision in self.standing()):
                grouped.setdefault(key_of(decision), []).append(decision)
            self._decisions = now, grouped
        return grouped

    def undecided(self, listing: Listing, recordings: Iterable[Recording]) -> Index:
        return Undecided(self.index.path, listing.catalogue, recordings)


def key_of(item: Recording | Decision) -> tuple[str, str]:
    return item.path, item.fingerprint
