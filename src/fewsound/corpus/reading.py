"""Any form of examples or corpus, to clips."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fewsound.audio import AudioLike, find_sources
from fewsound.audio.scan import has_audio_suffix, scan_folder, visible_entries
from fewsound.common.errors import FewsoundError, naming_os_errors, warn
from fewsound.common.files import PathLike, as_path
from fewsound.corpus.clip import Clip, clean_label
from fewsound.corpus.tables import clean_split, read_table

Examples = PathLike | Mapping[str, AudioLike]

_TABLE_NAMES = ("events.csv", "manifest.csv")
_LAYOUT_HINT = "put each class's clips in a folder of its own, or list them in a table with path,label"


def read_corpus(examples: Examples) -> list[Clip]:
    """Read a folder of class folders, a `{label: audio}` mapping, or a table."""
    if isinstance(examples, Mapping):
        return _read_mapping(examples)
    if isinstance(examples, list | tuple):
        raise FewsoundError("examples need labels: pass a folder, a table or a {label: [audio, ...]} mapping")
    path = as_path(examples)
    with naming_os_errors(path):
        if not path.is_dir():
            path.stat()
            if has_audio_suffix(path.name):
                raise FewsoundError(f"{path}: is one audio file; {_LAYOUT_HINT}")
            return read_table(path)
    names = {entry.name.lower(): entry.name for entry in visible_entries(path)}
    for table in _TABLE_NAMES:
        if table in names:
            return read_table(path / names[table])
    return _read_class_folders(path)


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
