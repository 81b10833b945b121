"""One file to blocks of mono samples at its own rate."""

import stat
from collections.abc import Iterator
from pathlib import Path

from fewsound.audio.channels import Downmix
from fewsound.audio.damage import Damage
from fewsound.audio.samples import HIGHEST_RATE, LOWEST_RATE, Audio, silence_invalid, to_float
from fewsound.audio.wav import WavExtent, pcm_blocks, wav_extent
from fewsound.common.errors import FewsoundError, naming_os_errors

# Playlists make FFmpeg open other files or addresses.
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat")
_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_LONGEST_OGG_PAGE = 65_307


def decode_file(path: Path, channel: int | None = None, seek: float = 0.0) -> Iterator[Audio]:
    """Yield a file's sound in blocks, from about `seek` seconds on. The rate may change between blocks."""
    wav, cut_short = inspect_file(path)
    damage, downmix, seconds = Damage(cut_short), Downmix(), 0.0
    if wav and wav.pcm:
        blocks = pcm_blocks(path, wav, wav.pcm, seek)
    else:
        from fewsound.audio.containers import container_blocks

        blocks = container_blocks(path, wav, damage, seek)
    for stored, rate in blocks:
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise FewsoundError(f"{path}: its rate, {rate} Hz, is not from {LOWEST_RATE} to {HIGHEST_RATE:,} Hz")
        if channel is not None and channel > len(stored):
            raise FewsoundError(f"{path}: has no channel {channel}, only {len(stored)}")
        channels = to_float(stored if channel is None else stored[channel - 1 : channel])
        if stored.dtype.kind == "f":
            channels, invalid = silence_invalid(channels)
            damage.invalid_samples += invalid
        seconds += channels.shape[1] / rate
        yield Audio(downmix(channels), rate)
    if not seconds:
        raise FewsoundError(f"{path}: {'its audio cannot be decoded' if damage.bad_packets else 'it holds no samples'}")
    damage.report(str(path), seconds)


def inspect_file(path: Path) -> tuple[WavExtent | None, bool]:
    """A file's extent if it is a WAV, and whether its structure shows that it was cut."""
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
                return None, _last_ogg_page_is_cut(file.read())
            wav = wav_extent(file, status.st_size)
            return wav, wav is not None and wav.cut_short


def _last_ogg_page_is_cut(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
