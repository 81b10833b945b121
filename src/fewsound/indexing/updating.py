"""Bringing an index up to date with its archive. Frames come first, and the new list of recordings is the last step."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PurePosixPath

from fewsound.audio import Clock, NameTimes, recording_clock
from fewsound.audio.scan import scan_folder, visible_entries
from fewsound.common.errors import FewsoundError, naming_os_errors, silencing_warnings, warn
from fewsound.common.locking import exclusive
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import note, track
from fewsound.corpus.clip import spelt_out
from fewsound.encoders import Encoder, load_encoder
from fewsound.indexing.answers import forget_answers
from fewsound.indexing.catalogue import (
    CATALOGUE,
    Catalogue,
    DamagedCatalogueError,
    Recording,
    fingerprint_of,
    read_catalogue,
    write_catalogue,
)
from fewsound.indexing.frames import Layer
from fewsound.indexing.index import Index, is_index
from fewsound.indexing.sites import read_sites


@dataclass(frozen=True)
class UpdateOptions:
    sites: Path | None = None
    time_pattern: str | None = None
    time_zone: str | None = None
    workers: int | None = None
    ray: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class Changes:
    """How many recordings an update met of each kind, and why each file that it left out could not be read."""

    added: int
    changed: int
    moved: int
    removed: int
    failures: Sequence[str]


@dataclass(frozen=True, slots=True)
class _File:
    path: str
    fingerprint: str
    size: int
    modified: int


def update(archive: Path, folder: Path, wanted: Mapping[Layer, Encoder], options: UpdateOptions) -> Changes:
    """The layers already stored are kept up too. An index with none, and none `wanted`, gets the default encoder's."""
    NameTimes(options.time_pattern, options.time_zone)
    workers, root = worker_count(options.workers), archive.resolve()
    paths = _paths(archive, root)
    sites, starts = read_sites(options.sites, paths) if options.sites else ({}, {})
    if os.path.lexists(folder) and not is_index(folder) and (not folder.is_dir() or visible_entries(folder)):
        raise FewsoundError(f"{folder}: already exists, and is not an index; choose another name")
    with exclusive(folder / CATALOGUE, wait=False):
        before = _begin(folder, root, options.overwrite)
        index = Index(folder)
        files, failures = _identified(root, paths, before, workers)
        _check_same_archive(folder, before, root, files.values(), options.overwrite)
        files = _with_unreachable(files, root, before)
        layers, unreadable = _add_frames(index, root, files.values(), wanted, workers, options.ray)
        failures += unreadable.values()
        unusable = unreadable.keys() - before.by_fingerprint.keys()

        after = Catalogue(root, (), options.time_pattern or before.time_pattern, options.time_zone or before.time_zone)
        describer = _Describer(index, layers, before, after, files, sites, starts)
        recordings = []
        for file in (file for file in files.values() if file.fingerprint not in unusable):
            try:
                recordings.append(describer.recording(file))
            except FewsoundError as error:
                failures.append(str(error))
        if not recordings:
            raise FewsoundError("\n".join([*failures, f"{archive}: none of its audio can be read"]))
        after = replace(after, recordings=tuple(recordings))
        write_catalogue(folder, after)
        with index.alone() as is_alone:
            if is_alone:  # or else the next update does it
                index.layers.keep_only(layers, after.by_fingerprint)
                forget_answers(folder, after.by_fingerprint)
    return _changes(before, after, failures)


def _paths(archive: Path, root: Path) -> list[str]:
    if is_index(archive):
        raise FewsoundError(f"{archive}: is an index; name the folder of recordings, and the index with -o")
    if not os.path.isdir(root):  # noqa: PTH112 (never raises)
        raise FewsoundError(f"{archive}: {'is not a' if os.path.exists(root) else 'there is no such'} folder")  # noqa: PTH110
    paths = [path.relative_to(root).as_posix() for path in scan_folder(root)]
    if not paths:  # as on the empty mount point of a disk that is unplugged, which must not empty the index
        raise FewsoundError(f"{archive}: no audio files found")
    return paths


def _begin(folder: Path, root: Path, overwrite: bool) -> Catalogue:
    if is_index(folder):
        try:
            return read_catalogue(folder)
        except DamagedCatalogueError:
            if not overwrite:
                raise
    write_catalogue(folder, empty := Catalogue(root, finished=False))
    return empty


def _identified(
    root: Path, paths: Sequence[str], before: Catalogue, workers: int
) -> tuple[dict[str, _File], list[str]]:
    """Only a file whose size or time has changed is read."""

    def identify(path: str, may_read: bool = True) -> _File | str | None:
        try:
            with naming_os_errors(root / path):
                status = (root / path).stat()
            stamp, known = (status.st_size, status.st_mtime_ns), before.by_path.get(path)
            if known and (known.size, known.modified) == stamp:
                return _File(path, known.fingerprint, *stamp)
            if not (root / path).is_file():
                raise FewsoundError(f"{root / path}: is not a file that can be read")
            return _File(path, fingerprint_of(root / path), *stamp) if may_read else None
        except FewsoundError as error:
            return str(error)

    outcomes = {path: identify(path, may_read=False) for path in paths}
    unknown = [path for path, outcome in outcomes.items() if outcome is None]
    outcomes.update(zip(unknown, track(ordered_map(identify, unknown, workers), "Reading", len(unknown)), strict=True))
    files = {path: outcome for path, outcome in outcomes.items() if isinstance(outcome, _File)}
    return files, [outcome for outcome in outcomes.values() if isinstance(outcome, str)]


def _with_unreachable(files: dict[str, _File], root: Path, before: Catalogue) -> dict[str, _File]:
    """A recording behind a link to an unplugged disk, or in a folder that cannot be read, has not been deleted."""

    def is_unreachable(path: str) -> bool:
        try:
            (root / path).stat()
        except (FileNotFoundError, NotADirectoryError):
            places = (root / part for part in [PurePosixPath(path), *PurePosixPath(path).parents])
            return any(place.is_symlink() and not place.exists() for place in places)
        except OSError:
            return True
        return False

    kept = [each for each in before.recordings if each.path not in files and is_unreachable(each.path)]
    if not kept:
        return files
    warn(f"{len(kept):,} recordings, such as {root / kept[0].path}, are out of reach, and stay in the index")
    files = files | {each.path: _File(each.path, each.fingerprint, each.size, each.modified) for each in kept}
    return dict(sorted(files.items(), key=lambda item: [(part.casefold(), part) for part in item[0].split("/")]))


def _check_same_archive(folder: Path, before: Catalogue, root: Path, files: Iterable[_File], overwrite: bool) -> None:
    """A slip, such as naming one site's folder, would otherwise throw hours of work away."""
    if root == before.root or overwrite:
        return
    kept = len(before.by_fingerprint.keys() & {file.fingerprint for file in files})
    is_part = root.is_relative_to(before.root) and kept < len(before.by_fingerprint)
    if is_part or 2 * kept < len(before.by_fingerprint):
        raise FewsoundError(
            f"{folder}: is the index of {before.root}, and {root} holds only {kept:,} of its "
            f"{len(before.by_fingerprint):,} recordings; choose another name, or pass --overwrite"
        )


def _add_frames(
    index: Index, root: Path, files: Iterable[_File], wanted: Mapping[Layer, Encoder], workers: int, ray: str | None
) -> tuple[list[Layer], dict[str, str]]:
    """The layers to keep, and why the files that have no frames could not be read, by fingerprint."""
    paths = {file.fingerprint: root / file.path for file in files}
    stored, unreadable = index.layers.stored(), dict[str, str]()
    if not stored and not wanted:
        default = load_encoder()
        wanted = {Layer.of(default, 1): default}
    layers = {layer.key: layer for layer in [*stored, *wanted]}
    for layer in list(layers.values()):
        missing = paths.keys() - index.layers.fingerprints(layer) - unreadable.keys()
        encoder = (wanted.get(layer) or _reopened(layer)) if missing else None
        if encoder is None:
            continue
        if (current := Layer.of(encoder, layer.slowdown, layer.channel)).key != layer.key:
            note(f"{layer.encoder} has changed since these frames were made, so they are made again.")
            del layers[layer.key]
            layer = layers.setdefault(current.key, current)
            missing = paths.keys() - index.layers.fingerprints(layer) - unreadable.keys()
        files_to_read = {fingerprint: path for fingerprint, path in paths.items() if fingerprint in missing}
        unreadable |= index.layers.add(layer, encoder, files_to_read, workers, ray)
    return list(layers.values()), unreadable


def _reopened(layer: Layer) -> Encoder | None:
    with suppress(FewsoundError):
        return load_encoder(layer.encoder, layer.kind)
    warn(f"the encoder {layer.encoder} is not at hand, so its frames are added when a model that has it is next used")
    return None


@dataclass
class _Describer:
    """Gives files their lengths, sites and clocks, from what is known of them wherever that still holds."""

    index: Index
    layers: Sequence[Layer]
    before: Catalogue
    after: Catalogue
    files: Mapping[str, _File]
    sites: Mapping[str, str]
    starts: Mapping[str, str]

    def __post_init__(self) -> None:
        self._names = NameTimes(self.after.time_pattern, self.after.time_zone)
        self._gone = {each.fingerprint: each for each in self.before.recordings if each.path not in self.files}
        self._names_read_alike = self._names == NameTimes(self.before.time_pattern, self.before.time_zone)

    def recording(self, file: _File) -> Recording:
        earlier = self.before.by_path.get(file.path) or self._gone.get(file.fingerprint)
        given_site = self.sites.get(file.path, earlier.given_site if earlier else None)
        given_start = self.starts.get(file.path, earlier.given_start if earlier else None)
        now = file.path, file.fingerprint, given_start
        if earlier and self._names_read_alike and (earlier.path, earlier.fingerprint, earlier.given_start) == now:
            clock = earlier.clock
        else:
            clock = self._clock(file.path, given_start)
        top, *rest = PurePosixPath(file.path).parts
        site = given_site or spelt_out(top if rest else self.after.root.name)
        form = self._form(file)
        return Recording(
            file.path, file.fingerprint, site, *form, file.size, file.modified, clock, given_site, given_start
        )

    def _clock(self, path: str, given_start: str | None) -> Clock | None:
        if given_start is None:
            return recording_clock(self.after.root / path, self._names)
        with silencing_warnings():
            noted = recording_clock(self.after.root / path, self._names)
        start = self._names.zoned(datetime.fromisoformat(given_start))
        return replace(noted, start=start) if noted else Clock(start)

    def _form(self, file: _File) -> tuple[float, int, int]:
        stored = (self.index.layers.read(layer, file.fingerprint) for layer in self.layers)
        known = self.before.by_fingerprint.get(file.fingerprint) or next(filter(None, stored), None)
        if known is None:
            raise FewsoundError(f"{self.after.root / file.path}: has no frames yet; give --model")
        return known.seconds, known.sample_rate, known.channels


def _changes(before: Catalogue, after: Catalogue, failures: Sequence[str]) -> Changes:
    gone = [recording.fingerprint for recording in before.recordings if recording.path not in after.by_path]
    new = [recording.fingerprint for recording in after.recordings if recording.path not in before.by_path]
    moved = len(set(gone) & set(new))
    changed = sum(before.by_path.get(each.path, each).fingerprint != each.fingerprint for each in after.recordings)
    return Changes(len(new) - moved, changed, moved, len(gone) - moved, failures)
