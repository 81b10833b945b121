"""The front end's second form, on ndonnx's arrays, for `export`.

The first form is in `resample.py`, `sounding.py`, `mel.py` and `sound.py`. It streams, or needs an FFT, and so cannot
be traced. Tests hold the two together.
"""

import math
from fractions import Fraction
from typing import Any

import ndonnx as ndx
import numpy as np
from spox.opset.ai.onnx import v21 as op

from fewsound.audio.mel import MelFrontEnd
from fewsound.audio.sound import FILTER_BLOCK, Band, Sound, band_gains, front_end
from fewsound.audio.sounding import EDGE_POWER_RATIO, HOPS_PER_SECOND, SILENCE_POWER
from fewsound.common.arrays import as_index, length

Traced = Any

_TAPS, _CUTOFF, _KAISER_BETA = 32, 0.97, 9  # FFmpeg's defaults
_MOST_PHASES = 1024


def padded(samples: Traced, before: Traced, after: Traced, mode: str = "constant") -> Traced:
    """Along the last axis."""
    pads = ndx.stack([ndx.asarray(before), ndx.asarray(after)]).unwrap_spox()
    return ndx.asarray(op.pad(samples.unwrap_spox(), pads, axes=op.const([-1]), mode=mode))


def decimated(samples: Traced, source_rate: int, sample_rate: int) -> Traced:
    """Each step of `down` samples gives `up`, through a windowed sinc for each."""
    up, down = Fraction(sample_rate, source_rate).limit_denominator(_MOST_PHASES).as_integer_ratio()
    if up == down:
        return samples
    bandwidth = _CUTOFF * up / down
    reach = math.ceil(_TAPS / bandwidth / 2)
    offsets = np.arange(-reach, reach + down) - np.arange(up)[:, None] * down / up
    window = np.i0(_KAISER_BETA * np.sqrt((1 - np.square(offsets / reach)).clip(min=0))) * (np.abs(offsets) <= reach)
    filters = np.sinc(offsets * bandwidth) * window
    filters = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)
    extended = padded(padded(samples, 0, reach + 2 * down), reach, 0, "reflect")
    phases = ndx.asarray(op.conv(extended[None, None, :].unwrap_spox(), op.const(filters[:, None]), strides=[down]))
    count: Traced = length(samples) * up / down
    return ndx.reshape(phases.mT, (-1,))[: as_index(ndx.round(count))]


def _first(flags: Traced) -> Traced:
    return ndx.argmax(ndx.astype(flags, ndx.int32))


def trimmed(samples: Traced, sample_rate: int) -> tuple[Traced, Traced]:
    """The sound without the silence around it, and whether there is any."""
    hop, samples = sample_rate // HOPS_PER_SECOND, padded(samples, 0, 1)
    samples = samples[_first(samples != 0) : length(samples) - _first(samples[::-1] != 0)]
    margin = ndx.astype(length(samples) < 2 * hop, ndx.int64) * hop  # type: ignore[arg-type]
    samples = padded(samples, margin, margin)
    powers = ndx.var(ndx.reshape(samples[: length(samples) // hop * hop], (-1, hop)), axis=1)
    floor = ndx.max(powers) * EDGE_POWER_RATIO
    start, end = _first(powers >= floor) - 1, length(powers) - _first(powers[::-1] >= floor) + 1
    sound = samples[ndx.maximum(start, 0) * hop : end * hop]
    sound = sound - ndx.mean(sound)
    first, after = (_first(ndx.abs(side[: 2 * hop]) > ndx.sqrt(floor)) for side in (sound, sound[::-1]))
    is_cut = ndx.astype(length(sound) - first - after >= 2 * hop, ndx.int64)
    return sound[first * is_cut : length(sound) - after * is_cut], ndx.max(powers) >= SILENCE_POWER


def gathered(samples: Traced, starts: Traced, size: Traced) -> Traced:
    """(..., starts, size) stretches of the last axis."""
    places = starts[:, None] + ndx.arange(size)
    return ndx.asarray(op.gather(samples.unwrap_spox(), places.unwrap_spox(), axis=-1))


def magnitudes(samples: Traced, settings: MelFrontEnd) -> Traced:
    """(..., frames, FFT bins). ONNX Runtime multiplies by the transform's matrix faster than it takes an FFT."""
    size = settings.window_size
    if settings.centred:
        count, samples = length(samples) // settings.hop, padded(samples, size // 2, size // 2, "reflect")
    else:
        count = 1 + (samples.dynamic_shape[-1] - size) // settings.hop
    frames = gathered(samples, ndx.arange(count) * settings.hop, size)
    transform = np.fft.rfft(np.diag(np.hanning(size + 1)[:-1]), settings.fft_size).astype(np.complex64)
    return ndx.sqrt(ndx.square(frames @ transform.real) + ndx.square(frames @ transform.imag))


def _filtered(samples: Traced, sample_rate: int, band: Band) -> Traced:
    size = (length(samples) + FILTER_BLOCK - 1) // FILTER_BLOCK * FILTER_BLOCK
    bins = ndx.arange(size)
    gains = band_gains(ndx.astype(ndx.minimum(bins, size - bins), ndx.float64) * sample_rate / size, band)  # type: ignore[arg-type]
    signal = ndx.astype(padded(samples, 0, size - length(samples)), ndx.float64)[None, :, None]
    spectrum = ndx.asarray(op.dft(signal.unwrap_spox())) * gains[:, None]
    filtered = ndx.asarray(op.dft(spectrum.unwrap_spox(), inverse=1))
    return ndx.astype(filtered[0, : length(samples), 0], ndx.float32)


def sound_of(samples: Traced, sample_rate: int, band: Band | None) -> Sound:
    """As `Sound.of(samples, sample_rate).within(band)`."""
    whole = Sound(lambda: samples, lambda: magnitudes(samples, front_end(sample_rate)), sample_rate)
    if band is None:
        return whole
    return Sound(lambda: _filtered(samples, sample_rate, band), lambda: whole.within(band).magnitudes, sample_rate)
