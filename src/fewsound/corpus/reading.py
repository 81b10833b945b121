"""Any form of examples or corpus, to clips."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fewsound.audio import AudioLike, find_sources
from fewsound.audio.scan import has_audio_suffix, scan_folder, visible_entries
from fewsound.common.errors import FewsoundError, naming_os_errors, warn
from fewsound.common.files import PathLike, as_path
from fewsound.corpus.annotations import annotation_reader, read_dcase
from fewsound.corpus.audioset import is_segment_list, read_segments
from fewsound.corpus.clip import UNSURE, Clip, clean_label
from fewsound.corpus.public import read_public_corpus
from fewsound.corpus.tables import clean_split, read_table

Examples = PathLike | Mapping[str, AudioLike] | Sequence[Clip]

_TABLE_NAMES = ("events.csv", "manifest.csv")
_LAYOUT_HINT = "put each class's clips in a folder of its own, or list them in a table with path,label"


def read_corpus(examples: Examples, *, unsure: bool = False) -> list[Clip]:
    """Read a folder of class folders, a `{label: audio}` mapping, a table, or annotation files."""
    if isinstance(examples, Mapping):
        return _read_mapping(examples)
    if isinstance(examples, Sequence) and not isinstance(examples, str):
        if examples and all(isinstance(clip, Clip) for clip in examples):
            return list(examples)
        raise FewsoundError("examples need labels: pass a folder, a table or a {label: [audio, ...]} mapping")
    path = as_path(examples)
    with naming_os_errors(path):
        clips = _read_folder(path) if path.is_dir() else _read_file(path)
    if not (clips := [clip for clip in clips if unsure or clip.label != UNSURE]):
        raise FewsoundError(f"{path}: marks no sounds")
    return clips


def marks_events(examples: Examples) -> bool:
    """Whether this is a detection corpus: an `events.csv`, or annotation files."""
    if not isinstance(examples, str | os.PathLike):
        return False
    path = as_path(examples)
    with naming_os_errors(path):
        path = (_own_table(path) or path) if path.is_dir() else path
        if path.is_dir():
            return bool(_annotation_files(path))
        return path.name.lower() == _TABLE_NAMES[0] or (
            not has_audio_suffix(path.name) and bool(annotation_reader(path))
        )


def _read_file(path: Path) -> list[Clip]:
    path.stat()
    if has_audio_suffix(path.name):
        raise FewsoundError(f"{path}: is one audio file; {_LAYOUT_HINT}")
    return (read_segments if is_segment_list(path) else annotation_reader(path) or read_table)(path)


def _own_table(folder: Path) -> Path | None:
    names = {entry.name.lower(): entry.name for entry in visible_entries(folder)}
    return next((folder / names[table] for table in _TABLE_NAMES if table in names), None)


def _annotation_files(folder: Path) -> list[Path]:
    """Those beside recordings in the folder itself or, as DCASE lays them out, in its subfolders."""

    def beside_audio(own: Path) -> list[Path]:
        names = [entry.name for entry in visible_entries(own)]
        return [own / name for name in names if name.lower().endswith((".txt", ".csv"))] * any(
            map(has_audio_suffix, names)
        )

    def reader(path: Path) -> object:
        with suppress(FewsoundError):
            return annotation_reader(path)
        return None

    below = [path for entry in visible_entries(folder) if entry.is_dir() for path in beside_audio(folder / entry.name)]
    return [path for path in beside_audio(folder) if reader(path)] or [
        path for path in below if reader(path) is read_dcase
    ]


def _read_folder(folder: Path) -> list[Clip]:
    if table := _own_table(folder):
        return _read_file(table)
    if clips := read_public_corpus(folder):
        return clips
    return [clip for path in _annotation_files(folder) for clip in _read_file(path)] or _read_class_folders(folder)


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


def _read_class_folders(folder: Path) -> list[Clip]:
    clips: list[Clip] = []
    unused = []
    for entry in visible_entries(folder):
        if entry.is_dir():
            found = [Clip(path, clean_label(entry.name)) for path in scan_folder(folder / entry.name)]
            clips += found
            unused += [] if found else [f"{entry.name}/ (no audio in it)"]
        elif has_audio_suffix(entry.name):
            unused.append(f"{entry.name} (in no class folder)")
    if not clips:
        raise FewsoundError(f"{folder}: has no class folders with audio; {_LAYOUT_HINT}")
    if unused:
        warn(f"{folder}: left out {', '.join(unused[:5])}{f' and {len(unused) - 5} more' * (len(unused) > 5)}")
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
