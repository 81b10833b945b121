"""Noticing that examples lie above an encoder's band, as bats' and many insects' calls do."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.samples import join
from fewsound.common.errors import silencing_warnings
from fewsound.corpus import OTHER, Clip
from fewsound.corpus.clip_audio import map_files, read_clips

MOST_SLOWDOWN = 32
_SAMPLED_CLIPS, _SAMPLED_BLOCKS = 16, 8
_FFT_SECONDS = 0.004
_USABLE_BAND = 0.95
_SHARE_ABOVE = 0.8
_RUMBLE_HZ = 500


def choose_slowdown(clips: Sequence[Clip], sample_rate: int, channel: int | None) -> int:
    """By how much to slow audio down so that the examples fit the band: 1 unless at least half lie above it."""
    classed = [clip for clip in clips if clip.label != OTHER]
    edge = _USABLE_BAND * sample_rate / 2

    def top(_: Clip, blocks: Iterator[Audio]) -> float:
        with silencing_warnings():  # enrolment reads the file again, and will warn
            return _top_hz(join(islice(blocks, _SAMPLED_BLOCKS)), edge)

    sampled = classed[:: 1 + len(classed) // _SAMPLED_CLIPS]
    tops = [
        own
        for own in map_files(lambda part: read_clips(top, part, channel), sampled, "Listening", None)
        if isinstance(own, float)
    ]
    if 2 * np.count_nonzero(tops) < max(1, len(tops)):
        return 1
    return min(math.ceil(max(tops) / edge), MOST_SLOWDOWN)


def _top_hz(audio: Audio, edge: float) -> float:
    """The top of the sound's band, if nearly all of the sound lies above `edge`; else 0."""
    size = 2 * round(_FFT_SECONDS * audio.sample_rate / 2)
    if audio.sample_rate / 2 <= edge / _USABLE_BAND or len(audio.samples) < size:
        return 0.0
    frames = audio.samples[: len(audio.samples) // size * size].reshape(-1, size)
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(size).astype(np.float32), norm="forward")))
    hz, floor = np.fft.rfftfreq(size, 1 / audio.sample_rate), np.median(power, axis=0)
    # Wind and hiss are steady and broad. A call stands out in time, and a steady insect in frequency.
    in_time, in_frequency = (power - 10 * floor).clip(min=0).mean(axis=0), (floor - 10 * np.median(floor)).clip(min=0)
    sound = (in_time if in_time.sum() > 0.1 * in_frequency[hz > _RUMBLE_HZ].sum() else in_frequency) * (hz > _RUMBLE_HZ)
    whole = power.mean(axis=0)[hz > _RUMBLE_HZ].sum()
    if sound[hz > edge].sum() <= max(_SHARE_ABOVE * sound.sum(), 0.02 * whole):
        return 0.0
    return float(hz[np.searchsorted(sound.cumsum(), 0.98 * sound.sum())])
