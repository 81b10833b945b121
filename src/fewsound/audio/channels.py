"""Many channels to one, without losing any."""

import numpy as np

from fewsound.common.arrays import Floats

_OPPOSED_CORRELATION = -0.5


class Downmix:
    """The mean of all channels, turning over any that would cancel the ones before it."""

    def __init__(self) -> None:
        self._signs = np.ones(1, np.float32)

    def __call__(self, channels: Floats) -> Floats:
        if len(channels) == 1:
            return channels[0]
        if len(self._signs) != len(channels):
            self._signs = np.ones(len(channels), np.float32)
        mix = channels[0].copy()
        for index in range(1, len(channels)):
            # A sign lasts until a block opposes it, so that it does not flutter on unrelated channels.
            if self._signs[index] * _correlation(mix, channels[index]) < _OPPOSED_CORRELATION:
                self._signs[index] *= -1
            mix += self._signs[index] * channels[index]
        return mix / np.float32(len(channels))


def _correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    scale = (float(first @ first) * float(second @ second)) ** 0.5
    return float(first @ second) / scale if scale else 0.0
