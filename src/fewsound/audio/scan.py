"""Finding the audio files in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from fewsound.common.errors import naming_os_errors

_AUDIO_SUFFIXES = frozenset(
    """
    3g2 3ga 3gp 3gpp aac ac3 adts aif aifc aiff alac amr ape asf au avi awb bwf caf dff dsf dts eac3 flac flv
    gsm m2ts m4a m4b m4r m4v mka mkv mov mp2 mp3 mp4 mpc mpeg mpg mpga mts oga ogg ogv opus ra rf64 shn snd
    sph spx tak ts tta voc w64 wav wave weba webm wma wmv wv
    """.split()  # noqa: SIM905
)
_SYSTEM_FOLDERS = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"})


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries in name order, without hidden files and what operating systems leave behind."""
    with naming_os_errors(folder), os.scandir(folder) as entries:
        visible = [e for e in entries if e.name[0] != "." and e.name.lower() not in _SYSTEM_FOLDERS]
    return sorted(visible, key=lambda entry: (entry.name.casefold(), entry.name))


def has_audio_suffix(name: str) -> bool:
    return "." in name and name.rpartition(".")[2].lower() in _AUDIO_SUFFIXES


def scan_folder(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every audio file below a folder, in name order. Links are followed, but not in circles.

    A subfolder that cannot be listed is yielded itself, so that it fails as one file would.
    """
    here = folder.resolve()
    if here in _above:
        return
    if _above and not os.access(folder, os.R_OK | os.X_OK):
        yield folder
        return
    for entry in visible_entries(folder):
        if os.path.isdir(entry):  # noqa: PTH112 (False, not an error, for a broken link)
            yield from scan_folder(folder / entry.name, _above | {here})
        elif has_audio_suffix(entry.name):
            yield folder / entry.name
