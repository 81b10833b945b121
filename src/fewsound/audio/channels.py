"""Many channels to one, without losing any."""

import numpy as np

from fewsound.common.arrays import Floats

_OPPOSED_CORRELATION = -0.5
_MOMENT_SECONDS, _LEAST_MOMENT_SAMPLES = 0.02, 256  # with fewer, unrelated noise would seem opposed by chance


class Downmix:
    """The mean of all channels, turning over any that would cancel the ones before it.

    A channel that is wired backwards stays turned. Spaced microphones oppose each other only for sounds of some
    pitches from some directions, so those are turned for as long as they last.
    """

    def __init__(self) -> None:
        self._signs = np.ones(1, np.float32)

    def __call__(self, channels: Floats, sample_rate: int) -> Floats:
        if len(channels) == 1:
            return channels[0]
        if len(self._signs) != len(channels):
            self._signs = np.ones(len(channels), np.float32)
        mix = channels[0].copy()
        moment = max(round(_MOMENT_SECONDS * sample_rate), _LEAST_MOMENT_SAMPLES)
        for index in range(1, len(channels)):
            # A sign lasts until a block opposes it, so that it does not flutter on unrelated channels.
            if self._signs[index] * _correlation(mix, channels[index]) < _OPPOSED_CORRELATION:
                self._signs[index] *= -1
            mix += _unopposed(self._signs[index] * channels[index], mix, moment)
        return mix / np.float32(len(channels))


def _unopposed(channel: Floats, mix: Floats, moment: int) -> Floats:
    """The channel, turned over in each run of `moment` samples that opposes the mix, and faded in between."""
    count = (len(mix) - 1) // moment
    # Slopes are compared, since rumble would outweigh the calls, and often seems opposed over so short a time.
    first, second = (np.diff(samples[: count * moment + 1]).reshape(count, moment) for samples in (mix, channel))
    scale = np.sqrt(np.vecdot(first, first)) * np.sqrt(np.vecdot(second, second))
    opposed = np.vecdot(first, second) < _OPPOSED_CORRELATION * scale
    if not opposed.any():
        return channel
    signs = np.interp(np.arange(len(channel)), moment * (np.arange(count) + 0.5), np.where(opposed, -1, 1))
    return channel * signs.astype(np.float32)


def _correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(), second - second.mean()
    scale = (float(first @ first) * float(second @ second)) ** 0.5
    return float(first @ second) / scale if scale else 0.0
