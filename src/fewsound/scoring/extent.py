"""Where a class's sound lies in frequency, measured at its recordings' own rate, and the speed that suits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.audio.sound import Band, front_end
from fewsound.common.arrays import Floats
from fewsound.scoring.scale import LEAST_SLOWDOWN, MOST_SLOWDOWN, Mark

_EDGES = 8 * 2 ** (np.arange(17 * 8 + 1) / 8)  # eighths of an octave, from 8 Hz to 1 MHz
_CENTRES = np.sqrt(_EDGES[1:] * _EDGES[:-1])


@dataclass(frozen=True)
class ExtentSettings:
    """Heard values are those after the change of speed."""

    most_examples: int = 6
    longest_seconds: float = 30.0  # of an example, that are looked at
    above_floor: float = 7.0  # dB over a frequency's median, which its noise seldom passes
    least_contrast: float = 0.25  # dB over that, on average, for a sound to count as standing out
    contrast_share: float = 0.25  # of the strongest frequency's contrast, that another needs to be in the band
    depth: float = 27.0  # dB; weaker parts of a sound are lost in most recordings
    band_slack: float = 1.15  # later calls stray outside those of a few examples
    widest_octaves: float = 3.0  # of a band that is cut out although no box gave it
    clean_share: float = 0.5  # of a clip's power, that lies in its sound's band where the background is no trouble
    shortest_heard: float = 0.045  # seconds; under that, a call spans too few frames to have a shape
    shortest_hastened: float = 0.1  # seconds; a sound is never hastened to less
    lowest_heard_centre: float = 700.0  # Hz; under that, the mel bands are too coarse to slow a call further
    low_marked_hz: float = 450.0  # a marked call that lies under this is hastened
    low_unmarked_hz: float = 220.0  # lower, since everyday sounds are best heard as the encoder learned them


SETTINGS = ExtentSettings()


@dataclass(frozen=True)
class Extent:
    """`band` is None where the sound shows none. It is cut out for the encoder only where it `is_sure`."""

    slowdown: float
    band: Band | None
    is_sure: bool


@dataclass(frozen=True)
class _Profile:
    """Of one example, for each eighth of an octave."""

    contrast: Floats  # how much more it stands over the floor than the audio around it, in dB
    above: Floats  # its power density over the floor
    density: Floats
    seconds: float
    sample_rate: int


def _profile(mark: Mark) -> _Profile:
    marked_seconds = math.inf if mark.end is None else mark.end - (mark.start or 0)
    audio, start, end = mark.excerpt(min(15 * marked_seconds, 10), SETTINGS.longest_seconds)
    rate = audio.sample_rate
    size = 2 ** round(math.log2(4 * math.sqrt(max((end - start) * rate, 16))))
    samples = np.pad(audio.samples - audio.samples.mean(), size // 2)
    frames = sliding_window_view(samples, size)[:: size // 2] * np.hanning(size).astype(np.float32)
    power = np.square(np.abs(np.fft.rfft(frames, norm="forward")))
    step = size / 2 / rate
    inside = np.zeros(len(power), bool)
    inside[round(start / step) : round(end / step) + 1] = True
    floor = np.median(power[:: 1 + len(power) // 100], axis=0) + power.max() * np.float32(1e-9) + np.float32(1e-30)
    floor *= np.float32(10 ** (SETTINGS.above_floor / 10))
    excess = 10 * np.log10(np.maximum(power / floor, 1))
    contrast = excess[inside].mean(axis=0) - (excess[~inside].mean(axis=0) if (~inside).sum() > inside.sum() else 0.04)
    above, seconds = (power[inside] - floor).clip(min=0), end - start
    if mark.end is None and above.any():
        seconds = (np.ptp(np.flatnonzero(above.sum(axis=1) > 0.01 * above.sum(axis=1).max())) + 1) * step
        contrast *= min(10, (end - start) / seconds)

    def on_grid(values: Floats) -> Floats:
        edges = (np.arange(len(values) + 1) - 0.5) * rate / size
        return np.diff(np.interp(_EDGES, edges, np.cumulative_sum(values, dtype=float, include_initial=True))) / (
            np.diff(_EDGES) * size / rate
        )

    return _Profile(on_grid(contrast), on_grid(above.mean(axis=0)), on_grid(power[inside].mean(axis=0)), seconds, rate)


def _usual(values: Sequence[Floats]) -> Floats:
    """The mean without the highest of several, since one mark may hold another animal too."""
    ordered = np.sort(values, axis=0)
    return ordered[: len(ordered) - (len(ordered) + 1) // 4].mean(axis=0)


def _relative(values: Floats) -> Floats:
    return values / (values.max() + 1e-30)


def _standing_out(profiles: Sequence[_Profile], marked: bool) -> Floats | None:
    """How much of the sound lies at each frequency, if it stands out of a background of its own."""
    contrast = np.convolve(_usual([profile.contrast for profile in profiles]), [0.25, 0.5, 0.25], "same")
    if contrast.max() < SETTINGS.least_contrast:
        return None
    strong = contrast >= SETTINGS.contrast_share * contrast.max()
    power = np.mean([_relative(profile.above * strong) for profile in profiles], axis=0)
    strong &= power >= power.max() * 10 ** (-SETTINGS.depth / 10)
    # In a whole clip, a faint tick must not pass for the sound. Rumble is left out of that comparison.
    widths = np.diff(_EDGES) * (min(_CENTRES[contrast.argmax()] / 2, 500) < _CENTRES)
    shares = [(profile.above * strong) @ widths / (profile.density @ widths + 1e-30) for profile in profiles]
    return contrast * strong if marked or np.median(shares) > 0.1 else None


def _steady(profiles: Sequence[_Profile], heard_hz: float) -> Floats:
    """A sound that fills its clips shows only against the other frequencies."""
    sounds = []
    for profile in profiles:
        top = min(heard_hz, profile.sample_rate / 2)
        level = np.median(np.interp(np.linspace(0, top, 64), _CENTRES, profile.density))
        sounds.append(_relative((profile.density - 2 * level).clip(min=0) * np.diff(_EDGES) * (top / 16 < _CENTRES)))
    return np.mean(sounds, axis=0)


def _quantiles(weights: Floats, tail: float) -> Band:
    low, high = np.searchsorted(weights.cumsum(), weights.sum() * np.array([tail, 1 - tail]))
    return float(_EDGES[low]), float(_EDGES[high + 1])


def _share_within(profiles: Sequence[_Profile], band: Band) -> float:
    inside, widths = (band[0] <= _CENTRES) & (band[1] >= _CENTRES), np.diff(_EDGES)
    return float(np.median([(part.density * inside) @ widths / (part.density @ widths + 1e-30) for part in profiles]))


def measure_extent(marks: Sequence[Mark], sample_rate: int, slowdown: float | None = None) -> Extent:
    """For an encoder of that rate. A `slowdown` that is given is kept."""
    heard_hz, boxes = front_end(sample_rate).high_hz, [mark.band for mark in marks if mark.band]
    marks = marks[:: -(-len(marks) // SETTINGS.most_examples)]
    profiles, marked = [_profile(mark) for mark in marks], all(mark.end is not None for mark in marks)
    standing = _standing_out(profiles, marked)
    if boxes:
        core = band = min(low for low, _ in boxes), max(high for _, high in boxes)
    else:
        sound = _steady(profiles, heard_hz) if standing is None else standing
        core, (low, high) = _quantiles(sound, 0.15), _quantiles(sound, 0.02)
        band = low / SETTINGS.band_slack, high * SETTINGS.band_slack
    is_narrow = standing is not None and len(marks) > 1 and band[1] <= band[0] * 2**SETTINGS.widest_octaves
    is_sure = bool(boxes) or is_narrow
    if slowdown is None:
        seconds, rate = (
            float(np.median([part.seconds for part in profiles])),
            max(part.sample_rate for part in profiles),
        )
        low_hz = SETTINGS.low_marked_hz if marked else SETTINGS.low_unmarked_hz
        if rate <= sample_rate / 4 or ((is_sure or (marked and standing is not None)) and core[1] <= low_hz):
            slowdown = _hastened(core, seconds, heard_hz)
        else:
            # A broad sound that reaches above the encoder's band loses little, but a call there loses its shape.
            top = core[1] if is_sure or core[0] > heard_hz / 2 else core[0]
            slowdown = _slowed(core, top * (rate > sample_rate), seconds, heard_hz, marked)
    # Each band that is cut out costs a pass of the encoder, which clean clips at their own speed do not repay.
    is_clean = not (boxes or marked) and slowdown == 1 and _share_within(profiles, band) > SETTINGS.clean_share
    is_sure = (is_sure and not is_clean) or core[0] > heard_hz
    is_shown = (is_sure or standing is not None) and band[0] < heard_hz * slowdown
    return Extent(slowdown, band if is_shown else None, is_sure and is_shown)


def _hastened(core: Sequence[float], seconds: float, heard_hz: float) -> float:
    slowdown = 1.0
    while (
        slowdown > LEAST_SLOWDOWN
        and core[1] / (slowdown / 2) <= heard_hz / 2
        and seconds * slowdown / 2 >= SETTINGS.shortest_hastened
    ):
        slowdown /= 2
    return slowdown


def _slowed(core: Sequence[float], top: float, seconds: float, heard_hz: float, marked: bool) -> float:
    slowdown, centre = 1, (core[0] + core[1]) / 2
    while slowdown < MOST_SLOWDOWN and top / slowdown > heard_hz:
        slowdown *= 2
    # Ultrasound's calls are slowed as far as they bear, since they sweep so fast.
    shortest = SETTINGS.shortest_heard * (2 if slowdown > 2 else 1)
    while (
        (marked or slowdown > 1)
        and slowdown < MOST_SLOWDOWN
        and seconds * slowdown < shortest
        and centre / (2 * slowdown) >= SETTINGS.lowest_heard_centre
    ):
        slowdown *= 2
    return slowdown
