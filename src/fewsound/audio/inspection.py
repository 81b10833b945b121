"""What a file is, told from its structure alone."""

import stat
from dataclasses import dataclass
from pathlib import Path

from fewsound.audio.riff import WavLayout, wav_layout
from fewsound.audio.wav import Pcm, WavFormat, plain_pcm
from fewsound.common.errors import FewsoundError, naming_os_errors

# Playlists make FFmpeg open other files or addresses.
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat")
_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_LONGEST_OGG_PAGE = 65_307


@dataclass(frozen=True)
class Inspection:
    wav: WavLayout | None = None
    pcm: Pcm | None = None  # where the samples need no decoder
    cut_short: bool = False


def inspect_file(path: Path) -> Inspection:
    with naming_os_errors(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FewsoundError(f"{path}: is not a file")
        if not status.st_size:
            raise FewsoundError(f"{path}: the file is empty (0 bytes)")
        with path.open("rb") as file:
            head = file.read(8)
            if head.startswith(_APPLE_DOUBLE):
                raise FewsoundError(f"{path}: is a macOS sidecar file, not audio")
            if head.startswith(_PLAYLIST_STARTS):
                raise FewsoundError(f"{path}: is a playlist, not audio")
            if head.startswith(b"OggS"):
                file.seek(max(0, status.st_size - _LONGEST_OGG_PAGE))
                return Inspection(cut_short=_last_ogg_page_is_cut(file.read()))
            wav = wav_layout(file, status.st_size)
            if wav and wav.byte_order == "big" and WavFormat.of(wav) is None:  # FFmpeg would read it as noise
                raise FewsoundError(f"{path}: is a big-endian (RIFX) WAV of an unusual kind; convert it first")
            return Inspection(wav, plain_pcm(file, wav), wav.cut_short) if wav else Inspection()


def _last_ogg_page_is_cut(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
