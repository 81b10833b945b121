"""One file to blocks of mono samples at its own rate."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewsound.audio.channels import Downmix
from fewsound.audio.damage import Damage
from fewsound.audio.inspection import Inspection, inspect_file
from fewsound.audio.recorders import time_expansion
from fewsound.audio.samples import HIGHEST_RATE, LOWEST_RATE, Audio, silence_invalid, to_float
from fewsound.audio.wav import pcm_blocks
from fewsound.common.errors import FewsoundError, warn


class Form(NamedTuple):
    channels: int
    sample_rate: int


def form_of(path: Path) -> Form:
    """As the file begins."""
    for stored, rate in _stored_blocks(path, inspect_file(path), Damage(), 0.0):
        return Form(len(stored), rate)
    raise FewsoundError(f"{path}: it holds no samples that can be decoded")


def _stored_blocks(
    path: Path, inspection: Inspection, damage: Damage, seek: float, most: float = math.inf
) -> Iterator[tuple[np.ndarray, int]]:
    if inspection.wav and inspection.pcm:
        return pcm_blocks(path, inspection.wav, inspection.pcm, seek, most)
    from fewsound.audio.containers import container_blocks

    return container_blocks(path, inspection.wav, damage, seek, most)


def decode_file(path: Path, channel: int | None = None, seek: float = 0.0, most: float = math.inf) -> Iterator[Audio]:
    """Yield a file's sound in blocks, from `seek` seconds on, for a little over `most` seconds. The rate may change."""
    inspection = inspect_file(path)
    wav, downmix, seconds = inspection.wav, Downmix(), 0.0
    damage = Damage(inspection.cut_short, unread_bytes=wav.unread_bytes if wav else 0)
    if wav and (expansion := time_expansion(wav)) > 1:
        warn(f"{path}: is time-expanded, and is heard {expansion} times slower than life; it matches only its like")
    for stored, rate in _stored_blocks(path, inspection, damage, seek, most):
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise FewsoundError(f"{path}: its rate, {rate} Hz, is not from {LOWEST_RATE} to {HIGHEST_RATE:,} Hz")
        if channel is not None and channel > len(stored):
            raise FewsoundError(f"{path}: has no channel {channel}, only {len(stored)}")
        channels = to_float(stored if channel is None else stored[channel - 1 : channel])
        if stored.dtype.kind == "f":
            channels, invalid = silence_invalid(channels)
            damage.invalid_samples += invalid
        seconds += channels.shape[1] / rate
        yield Audio(downmix(channels, rate), rate)
    if not seconds:
        raise FewsoundError(f"{path}: {'its audio cannot be decoded' if damage.bad_packets else 'it holds no samples'}")
    damage.report(str(path), seconds)
