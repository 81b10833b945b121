"""One file to blocks of mono samples at its own rate."""

from collections.abc import Iterator
from pathlib import Path

from fewsound.audio.channels import Downmix
from fewsound.audio.damage import Damage
from fewsound.audio.inspection import inspect_file
from fewsound.audio.recorders import time_expansion
from fewsound.audio.samples import HIGHEST_RATE, LOWEST_RATE, Audio, silence_invalid, to_float
from fewsound.audio.wav import pcm_blocks
from fewsound.common.errors import FewsoundError, warn


def decode_file(path: Path, channel: int | None = None, seek: float = 0.0) -> Iterator[Audio]:
    """Yield a file's sound in blocks, from about `seek` seconds on. The rate may change between blocks."""
    inspection = inspect_file(path)
    wav, downmix, seconds = inspection.wav, Downmix(), 0.0
    damage = Damage(inspection.cut_short, unread_bytes=wav.unread_bytes if wav else 0)
    if wav and (expansion := time_expansion(wav)) > 1:
        warn(f"{path}: is time-expanded, and is heard {expansion} times slower than life; it matches only its like")
    if wav and inspection.pcm:
        blocks = pcm_blocks(path, wav, inspection.pcm, seek)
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
