"""Any form of examples or corpus, to clips."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from fewsound.audio import AudioLike, find_sources
from fewsound.audio.scan import has_audio_suffix, scan_folder, visible_entries
from fewsound.common.errors import FewsoundError, naming_os_errors, warn
from fewsound.common.files import PathLike, as_path
from fewsound.corpus.audacity import LabelReader, open_labels
from fewsound.corpus.audioset import is_segment_list, read_segments
from fewsound.corpus.clip import UNSURE, Clip, clean_label
from fewsound.corpus.columns import Table
from fewsound.corpus.folders import LAYOUT_HINT, read_class_folders
from fewsound.corpus.labels import UNNAMED, clean_split, listed, with_usual_spellings, without_mixtures
from fewsound.corpus.public import read_public_corpus
from fewsound.corpus.sheets import read_text
from fewsound.corpus.tables import TableReader, no_header_error, open_table

Examples = PathLike | Table | Mapping[str, AudioLike] | Sequence[Clip]
Reader = TableReader | LabelReader

_TABLE_NAMES = ("events.csv", "manifest.csv")
_TABLE_SUFFIXES = (".txt", ".csv", ".tsv")


@dataclass(frozen=True)
class Reading:
    """`notes` say, a sentence each, which columns or folders the clips came from."""

    clips: list[Clip]
    notes: list[str]


def read_corpus(examples: Examples, *, unsure: bool = False, most: int | None = None) -> list[Clip]:
    """Read a folder of class folders, a `{label: audio}` mapping, a table, or annotation files."""
    if isinstance(examples, Mapping):
        return _read_mapping(examples)
    if isinstance(examples, Sequence) and not isinstance(examples, str):
        if examples and all(isinstance(clip, Clip) for clip in examples):
            return list(examples)
        raise FewsoundError("examples need labels: pass a folder, a table or a {label: [audio, ...]} mapping")
    return read_path(examples, unsure=unsure, most=most).clips


def read_path(examples: PathLike, *, unsure: bool = False, most: int | None = None) -> Reading:
    """A folder or a table. A table is refused, without reading on, once it has given over `most` clips."""
    path, given = as_path(examples), _given_columns(examples)
    with naming_os_errors(path):
        table = _table_of(path)
        reading = _read_file(table, given, most) if table else _read_folder(path, given, most)
    if not (clips := [clip for clip in reading.clips if unsure or clip.label != UNSURE]):
        raise FewsoundError(f"{path}: marks no sounds")
    return Reading(clips, reading.notes)


def marks_events(examples: Examples) -> bool:
    """Whether this is a detection corpus: an `events.csv`, or annotation files."""
    if not isinstance(examples, str | os.PathLike):
        return False
    path, given = as_path(examples), _given_columns(examples)
    with naming_os_errors(path):
        if (table := _table_of(path)) is None:
            return bool(_annotations_in(path, list(scan_folder(path)), given)[0])
        if table.name.lower() == _TABLE_NAMES[0]:
            return True
        reader = None if has_audio_suffix(table.name) else _open(table, read_text(table), given)
        return bool(reader and reader.is_annotations)


def _given_columns(examples: PathLike) -> Mapping[str, str]:
    return examples.columns if isinstance(examples, Table) else {}


def _table_of(path: Path) -> Path | None:
    """The file itself, or the table that speaks for a folder."""
    if not path.is_dir():
        return path
    names = {entry.name.lower(): entry.name for entry in visible_entries(path)}
    return next((path / names[table] for table in _TABLE_NAMES if table in names), None)


def _open(path: Path, text: str, given: Mapping[str, str]) -> Reader | None:
    return open_table(path, text, given) or (None if given else open_labels(path, text))


def _read_file(path: Path, given: Mapping[str, str], most: int | None) -> Reading:
    path.stat()
    if has_audio_suffix(path.name):
        raise FewsoundError(f"{path}: is one audio file; {LAYOUT_HINT}")
    if is_segment_list(path):
        return Reading(read_segments(path), ["It is a list of AudioSet's segments."])
    text = read_text(path)
    if (reader := _open(path, text, given)) is None:
        raise no_header_error(path, text)
    return Reading(_gathered(path, reader.clips(), most), [reader.describe()])


def _gathered(path: Path, clips: Iterable[Clip], most: int | None) -> list[Clip]:
    taken = list(islice(clips, most and most + 1))
    if most and len(taken) > most:
        raise FewsoundError(f"{path}: lists more examples than a model holds ({most:,})")
    return without_mixtures(path, with_usual_spellings(taken))


def _annotations_beside(folder: Path, given: Mapping[str, str]) -> dict[Path, Reader]:
    readers = {}
    for path in (folder / e.name for e in visible_entries(folder) if e.name.lower().endswith(_TABLE_SUFFIXES)):
        try:
            reader = _open(path, read_text(path), given)
        except FewsoundError:  # not every file with such a name is text
            continue
        if reader and (reader.is_annotations or given):
            readers[path] = reader
    return readers


def _annotations_in(top: Path, files: list[Path], given: Mapping[str, str]) -> tuple[dict[Path, Reader], list[Path]]:
    """The annotation files that say what a folder holds, or else those that class folders merely have in them.

    They lie beside recordings in the folder itself, or in its subfolders as for DCASE's subsets or a survey's sites.
    """
    folders = dict.fromkeys(path.parent for path in files)
    found = {folder: _annotations_beside(folder, given) for folder in folders}
    readers = {path: reader for beside in found.values() for path, reader in beside.items()}
    marked = sum(any(isinstance(reader, TableReader) for reader in beside.values()) for beside in found.values())
    return (readers, []) if found.get(top) or 2 * marked > len(folders) else ({}, list(readers))


def _read_folder(top: Path, given: Mapping[str, str], most: int | None) -> Reading:
    if not given and (clips := read_public_corpus(top)):
        return Reading(clips, ["It is a public corpus, in the layout in which it is distributed."])
    files = list(scan_folder(top))
    gives_levels = any(map(str.isdecimal, given.values()))
    readers, passed_over = ({}, []) if gives_levels else _annotations_in(top, files, given)
    if readers:
        notes = [f"Annotation files: {listed(str(path.relative_to(top)) for path in readers)}."]
        clips = _gathered(top, _marks(top, readers), most)
        return Reading(clips, notes + list(dict.fromkeys(reader.describe() for reader in readers.values())))
    clips, note = read_class_folders(top, files, given)
    if passed_over:
        names = listed(str(path.relative_to(top)) for path in passed_over)
        warn(f"{top}: took whole files, with their folders for classes, and did not use the marks in {names}")
    return Reading(without_mixtures(top, clips), [note])


def _marks(top: Path, readers: Mapping[Path, Reader]) -> Iterator[Clip]:
    """A mark that several files give, as BirdNET's several formats do, counts once."""
    first_given_by: dict[object, Path] = {}
    for path, reader in readers.items():
        for clip in reader.clips():
            if first_given_by.setdefault((clip.source, clip.label, clip.start, clip.end, clip.channel), path) == path:
                takes_folders_name = clip.label == UNNAMED and path.parent != top
                yield replace(clip, label=clean_label(path.relative_to(top).parts[0])) if takes_folders_name else clip


def _read_mapping(examples: Mapping[str, AudioLike]) -> list[Clip]:
    clips = []
    for label, audio in examples.items():
        sources = find_sources(audio)
        if not sources:
            raise FewsoundError(f"class {label!r} has no audio")
        clips += [Clip(source, clean_label(label)) for source in sources]
    if not clips:
        raise FewsoundError("there are no examples")
    return clips


def select_split(clips: Sequence[Clip], split: str | None) -> tuple[list[Clip], str]:
    """The clips of a split, and its name. None means `test` where there is one, else `all`."""
    splits = sorted({clip.split for clip in clips if clip.split})
    split = clean_split(split) if split else "test" if "test" in splits else "all"
    if split == "all":
        return list(clips), split
    if split not in splits:
        raise FewsoundError(f"the corpus has no split {split!r}; choose from {', '.join([*splits, 'all'])}")
    return [clip for clip in clips if clip.split == split], split
