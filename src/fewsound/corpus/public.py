"""Public corpora as they are distributed, recognised by their layout."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from fewsound.audio.scan import scan_folder, visible_entries
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.audioset import read_audioset
from fewsound.corpus.clip import Clip
from fewsound.corpus.columns import read_rows
from fewsound.corpus.splits import event_split, speaker_split, with_splits

_FEWEST_TO_SPLIT = 25  # below this, a fifth of the classes cannot fill a 5-way episode
_LIBRISPEECH_NAME = re.compile(r"(\d+)-(\d+)-\d+")
_FSD_PARTS = {
    "FSDKaggle2018.meta/train_post_competition.csv": "FSDKaggle2018.audio_train",
    "FSDKaggle2018.meta/test_post_competition_scoring_clips.csv": "FSDKaggle2018.audio_test",
    "train.csv": "audio_train",
}
# MetaAudio's split, which the shipped projections respect.
_ESC50_SPLITS = {
    "test": "airplane church_bells cow crow dog engine glass_breaking sneezing thunderstorm vacuum_cleaner",
    "validation": "breathing clock_alarm coughing crackling_fire hen",
}


def _vctk(folder: Path) -> list[Clip]:
    """Audio is listed, not transcripts, which some speakers lack. A second microphone repeats the first."""
    for name in ("wav48_silence_trimmed", "wav48"):
        if (root := folder if folder.name == name else folder / name).is_dir():
            paths = (path for path in scan_folder(root) if not path.stem.endswith("_mic2") and path.parent != root)
            return [Clip(path, path.parent.name) for path in paths]
    return []


def _librispeech(folder: Path) -> list[Clip]:
    if not any(next(folder.glob(f"{depth}[0-9]*/[0-9]*/[0-9]*-*.trans.txt"), None) for depth in ("", "*/")):
        return []
    matches = ((path, _LIBRISPEECH_NAME.fullmatch(path.stem)) for path in scan_folder(folder))
    return [Clip(path, match[1], group=match[2]) for path, match in matches if match]


def _speech_commands(folder: Path) -> list[Clip]:
    """The corpus's own lists split speakers, where few-shot work splits words, so they are not used."""
    if not ((folder / "_background_noise_").is_dir() or (folder / "testing_list.txt").is_file()):
        return []
    paths = (path for path in scan_folder(folder) if "_nohash_" in path.name)
    return [Clip(path, path.parent.name, group=path.name.partition("_nohash_")[0]) for path in paths]


def _listed(table: Path, audio: Path, headings: dict[str, str]) -> Iterator[Clip]:
    """The rows whose audio is there, since partial downloads are common."""
    rows = read_rows(table, headings, required=("path", "label"))
    present = {entry.name for entry in visible_entries(audio)}
    missing = [row["path"] for row in rows if row["path"] not in present]
    if len(missing) == len(rows):
        raise FewsoundError(f"{table}: none of the files that it lists is in {audio}")
    if missing:
        warn(f"{table}: {len(missing)} of its files are not in {audio}, such as {missing[0]}; left out")
    return (Clip(audio / r["path"], r["label"], group=r["group"] or None) for r in rows if r["path"] in present)


def _fsd_kaggle(folder: Path) -> list[Clip]:
    headings = {"path": "fname", "label": "label", "group": "freesound_id"}
    parts = ((folder / table, folder / audio) for table, audio in _FSD_PARTS.items())
    return [
        clip for table, audio in parts if table.is_file() and audio.is_dir() for clip in _listed(table, audio, headings)
    ]


def _esc50(folder: Path) -> list[Clip]:
    if not (table := folder / "meta" / "esc50.csv").is_file():
        return []
    return list(_listed(table, folder / "audio", {"path": "filename", "label": "category", "group": "src_file"}))


def _esc50_split(_: Iterable[str]) -> dict[str, str]:
    return {label: split for split, labels in _ESC50_SPLITS.items() for label in labels.split()}


_LAYOUTS: list[tuple[Callable[[Path], list[Clip]], Callable[[set[str]], dict[str, str]]]] = [
    (_vctk, speaker_split),
    (_fsd_kaggle, event_split),
    (_esc50, _esc50_split),
    (_speech_commands, speaker_split),
    (_librispeech, speaker_split),
    (read_audioset, speaker_split),
]
_WRAPPERS = ("VCTK-Corpus", "VCTK-Corpus-0.92", "LibriSpeech", "ESC-50-master")


def read_public_corpus(folder: Path) -> list[Clip]:
    """The clips, with their classes split as the papers do; none if the layout is not a known one."""
    # An archive unpacked into a folder adds a level.
    root = next((folder / name for name in _WRAPPERS if (folder / name).is_dir()), folder)
    for read, split in _LAYOUTS:
        if clips := read(root):
            labels = {clip.label for clip in clips}
            return with_splits(clips, split(labels)) if len(labels) >= _FEWEST_TO_SPLIT else clips
    return []
