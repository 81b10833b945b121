"""A segment of sound, described in several ways. A whole clip and a candidate event are described alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from fewsound.audio.sound import FRAME_RATE, Band, Sound, front_end
from fewsound.audio.sounding import PIECE_SECONDS
from fewsound.common.arrays import Floats, Ints, as_index, length, namespace, unit
from fewsound.encoders import Encoder
from fewsound.encoders.pooling import Average

VIEWS = ("vector", "order", "outline", "spectrum", "levels")
SLICES = 8
_BANDS = 64
_TRAITS = 2  # seconds and change
_SPECTRUM_END = _TRAITS + 2 * _BANDS
_LEVELS_END = _SPECTRUM_END + 2 * _BANDS
_OUTLINE_END = _LEVELS_END + SLICES * _BANDS // 2
_SILENT_MAGNITUDE = 1e-3  # about what dither on 16 bits reaches


@dataclass(frozen=True)
class ViewSettings:
    quiet_share: float = 0.2  # of a segment's frames, that are taken for its background
    noise_peaks: float = 4.0  # times the background's power, which noise alone seldom passes
    standing_out: float = 8.0  # times the background, that a sound must reach before the rest is cut away
    edge_depths: tuple[float, float] = (1e-3, 0.05)  # the least and most of its peak at which a sound ends
    spectrum_depth: float = 70.0  # dB; what lies lower is the codec's, not the sound's
    levels_depth: float = 80.0  # dB; deeper, since the recording's own hiss is part of that view
    outline_depth: float = 35.0  # dB; what lies lower is lost in most backgrounds
    most_margin: int = 8  # frames before the loud part, and twice that after it
    most_frames: int = 128  # that the plain views look at


SETTINGS = ViewSettings()


def mel_power(sound: Sound) -> Floats:
    return namespace(sound.magnitudes).square(sound.magnitudes) @ front_end(sound.sample_rate).filters


def focus(power: Floats) -> tuple[int, int]:
    """The frames from a sound's start to its end, without the steady background around it. A steady sound is kept."""
    xp, count = namespace(power), length(power)
    quietest = xp.argsort(power @ np.ones(_BANDS, np.float32))[: 1 + as_index(SETTINGS.quiet_share * count)]
    floor = xp.mean(xp.take(power, quietest, axis=0), axis=0) + power.max(axis=None) * 1e-9
    # Halfway to whitening: a call shows through rumble, but a tick in an empty band does not pass for the sound.
    weights = 1 / xp.sqrt(floor + floor.max() * 1e-4 + 1e-30)
    excess = xp.maximum(power - SETTINGS.noise_peaks * floor, 0) @ weights
    background, peak = floor @ weights, excess.max()
    least, most = SETTINGS.edge_depths
    edge = xp.minimum(xp.maximum(background, least * peak), most * peak)
    (loud,) = xp.nonzero(excess >= xp.where(peak > SETTINGS.standing_out * background, edge, 0))
    return as_index(xp.maximum(0, loud[0] - 1)), as_index(xp.minimum(count, loud[-1] + 2))


def _slicing(weights: Floats) -> Floats:
    """(slices, frames) means over even shares of the weight, so that pauses and padding take up no slice."""
    xp = namespace(weights)
    shares = weights * (SLICES / weights.sum())
    reached = xp.cumulative_sum(shares)
    edges = xp.arange(SLICES, dtype=xp.float32)[:, None]
    return xp.maximum(xp.minimum(reached, edges + 1) - xp.maximum(reached - shares, edges), 0)


def _decibels(power: Floats, depth: float) -> Floats:
    return 10 * namespace(power).log10(power + (power.max(axis=None) * 10 ** (-depth / 10) + 1e-30))


def change_of(power: Floats) -> float:
    """How much the spectrum differs between the thirds of a sound, in dB, in the bands that hold it."""
    xp, size = namespace(power), length(power) // 3
    thirds = xp.stack([power[third * size : (third + 1) * size, :].sum(axis=0) for third in range(3)])
    thirds = _decibels(thirds, SETTINGS.outline_depth)
    weights = thirds.max(axis=0) - thirds.min(axis=None) + 1e-3
    change = xp.sqrt(xp.var(thirds, axis=0) @ weights / weights.sum())
    return xp.where(size > 0, change, SETTINGS.outline_depth / 3)[()]


def describe(sound: Sound, encoder: Encoder, augmented: bool = False) -> Average:
    """A row of `Views` for up to 30 s, weighted so that the pieces of a longer sound can be added up."""
    power = mel_power(sound)
    xp, (start, end) = namespace(power), focus(power)
    frames = xp.asarray(end - start, dtype=xp.float32)
    # A word's faint start and a sound's dying end lie outside the loud part, and the encoder hears better with them.
    margin = xp.minimum((end - start) // 4, SETTINGS.most_margin)
    start, end = xp.maximum(start - margin, 0), xp.minimum(end + 2 * margin, length(power))
    whole = _decibels(power[:: 1 + length(power) // SETTINGS.most_frames, :], SETTINGS.levels_depth)
    sound, power = sound.cut(start, end), power[start : end : 1 + (end - start) // SETTINGS.most_frames, :]
    hearing, levels = encoder.hear(sound), _decibels(power, SETTINGS.spectrum_depth)
    loudness = _decibels(power.sum(axis=1), SETTINGS.spectrum_depth)
    loudest = loudness.max()
    activity = xp.minimum(xp.maximum((loudness - loudest + SETTINGS.outline_depth) / 15, 0.01), 1)
    outline = _slicing(activity) @ xp.maximum(levels, levels.max(axis=None) - SETTINGS.outline_depth)
    outline = xp.reshape(outline[:, ::2] + outline[:, 1::2], (-1,))
    mean = xp.mean(levels, axis=0)
    parts = [
        *(trait[None] for trait in (xp.log(frames / FRAME_RATE), xp.log(change_of(power) + 0.3))),
        mean - xp.mean(mean),
        xp.std(levels, axis=0),
        xp.mean(whole, axis=0),
        xp.std(whole, axis=0),
        unit(outline - xp.mean(outline)),
    ]
    if hearing.frames is not None:
        rows = length(hearing.frames)
        places = (2 * xp.arange(rows) + 1) * length(activity) // (2 * rows)
        parts.append(xp.reshape(unit(_slicing(xp.take(activity, places)) @ hearing.frames), (-1,)))
    variants = encoder.variants(sound) if augmented else []
    vectors = [encoder.finish(heard.summary) for heard in (hearing, *map(encoder.hear, variants))]
    vector = unit(np.mean(vectors, axis=0)) * np.linalg.norm(vectors[0]) if variants else vectors[0]
    return Average(xp.astype(xp.concat([*parts, vector]), xp.float32, copy=False), xp.log(frames) + loudest / 10)


def row_size(encoder: Encoder) -> int:
    return _OUTLINE_END + SLICES * encoder.frame_dimensions + encoder.dimensions


@dataclass(frozen=True)
class Views:
    """A row for each segment. `dimensions` is the size of the encoder's vector, which ends the row."""

    rows: Floats
    dimensions: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Ints | slice | np.ndarray) -> "Views":
        return Views(self.rows[chosen], self.dimensions)

    @property
    def vector(self) -> Floats:
        """The encoder's."""
        return self.rows[:, -self.dimensions :]

    @cached_property
    def direction(self) -> Floats:
        return unit(self.vector)

    @cached_property
    def order(self) -> Floats:
        """The encoder's frames in slices, from start to end; empty where it gives no frames."""
        return unit(self.rows[:, _OUTLINE_END : -self.dimensions])

    @property
    def outline(self) -> Floats:
        """The loud part of the spectrogram, in the same slices."""
        return self.rows[:, _LEVELS_END:_OUTLINE_END]

    @property
    def spectrum(self) -> Floats:
        """Each band's mean, less the level, and its deviation, in dB."""
        return self.rows[:, _TRAITS:_SPECTRUM_END]

    @property
    def levels(self) -> Floats:
        """Likewise, but at the true level and with the background: what the recording is like, as well as the sound."""
        return self.rows[:, _SPECTRUM_END:_LEVELS_END]

    @property
    def traits(self) -> Floats:
        """The logs of the seconds, and of how much the sound changes from start to end."""
        return self.rows[:, :_TRAITS]

    @property
    def sounding(self) -> np.ndarray:
        return namespace(self.rows).any(self.vector, axis=1)


def describe_spans(sound: Sound, spans: Sequence[tuple[int, int]], encoder: Encoder, band: Band | None) -> Views:
    """Each span of frames is cut out and heard alone, as a clip of it would be. A silent one gives zeros."""
    rows, longest = np.zeros((len(spans), row_size(encoder)), np.float32), PIECE_SECONDS * FRAME_RATE
    for row, (start, end) in enumerate(spans):
        edges = np.linspace(start, end, 1 + -(-(end - start) // longest)).astype(int).tolist()
        pieces = [sound.cut(*span).within(band) for span in pairwise(edges)]
        if heard := [describe(piece, encoder) for piece in pieces if piece.magnitudes.max() > _SILENT_MAGNITUDE]:
            rows[row] = sum(heard[1:], heard[0]).values
    return Views(rows, encoder.dimensions)


def distances(first: Views, second: Views) -> Floats:
    """(views, first, second) squared distances: 1 − cosine for unit vectors, and the mean of dB² for the rest."""
    xp = namespace(first.rows)

    def between_decibels(left: Floats, right: Floats) -> Floats:
        lengths = xp.sum(xp.square(left), axis=1)[:, None] + np.square(right).sum(axis=1)
        return (lengths - 2 * left @ right.T) / left.shape[1]

    each = [
        1 - first.direction @ second.direction.T,
        1 - first.order @ second.order.T,
        1 - first.outline @ second.outline.T,
        between_decibels(first.spectrum, second.spectrum),
        between_decibels(first.levels, second.levels),
    ]
    return xp.maximum(xp.stack(each), 0)
