"""A spectrogram to look at, of a stream of any length."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewsound.audio.mel import MelFrontEnd
from fewsound.audio.samples import Audio
from fewsound.common.arrays import Floats

_BANDS = 96
_DEPTH = 6.5


@dataclass(frozen=True)
class Overview:
    picture: Floats  # (bands, columns) from 0 to 1, lowest band first
    seconds: float
    band_hz: Floats


def overview(blocks: Iterable[Audio], columns: int, hop_seconds: float = 0.004) -> Overview:
    """Between one and two times `columns`. Each keeps the peak of its time, so that short calls stay visible."""
    held, picture, step, seconds = np.zeros(0, np.float32), np.zeros((0, _BANDS), np.float32), 1, 0.0
    spare, front_end = picture, None
    for block in blocks:
        rate, seconds = block.sample_rate, seconds + block.seconds
        size = 512 if rate <= 24_000 else 1024
        hop = min(size, max(16, round(hop_seconds * rate)))
        front_end = front_end or MelFrontEnd(_BANDS, size, "slaney", 30, rate / 2, True, False, size, hop, rate)
        held = np.concatenate([held, block.samples])
        power = front_end(held)
        held, spare = held[len(power) * hop :], np.concatenate([spare, power])
        whole = len(spare) // step * step
        picture, spare = np.concatenate([picture, spare[:whole].reshape(-1, step, _BANDS).max(axis=1)]), spare[whole:]
        while len(picture) > 2 * columns:
            odd = len(picture) % 2
            spare = np.concatenate([picture[len(picture) - odd :].repeat(step, axis=0), spare])
            picture, step = picture[: len(picture) - odd].reshape(-1, 2, _BANDS).max(axis=1), 2 * step
    assert front_end is not None
    # At high rates, some low bands fall between the FFT's bins. Each shows the next that does not.
    heard = np.flatnonzero(front_end.filters.any(axis=0))
    shown = heard[np.searchsorted(heard, np.arange(_BANDS)).clip(max=len(heard) - 1)]
    levels = np.log10(picture.T[shown] + 1e-12)
    floor = min(max(float(np.quantile(levels, 0.15)), levels.max() - _DEPTH), levels.max() - 2)
    band_hz = front_end.filters.argmax(axis=0)[shown] * rate / front_end.fft_size
    return Overview(((levels - floor) / (max(levels.max(), -6) - floor)).clip(0, 1), seconds, band_hz)
