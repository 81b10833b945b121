"""Statistics of how the spectrogram ripples in time and frequency. No learned weights."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewsound.common.arrays import Floats
from fewsound.encoders.backbone import Part
from fewsound.encoders.pooling import Average, Summary, mean_and_deviation, moments, trends
from fewsound.encoders.spectra import BUILTIN_FRONT_END, EMPHASIS, Spectra

BANDS = BUILTIN_FRONT_END.bands
RATES_HZ = (0, 2, 4, 8, 16, 30)
SCALES = (0, 0.04, 0.08, 0.17, 0.33)  # cycles per band
REACH, STRIDE = 30, 4  # frames on either side of a filter's centre, and between centres
POSITIONS, ZONES = 16, 8  # filter centres along frequency, averaged in pairs


def _gabor(offsets: Floats, cycles: float, width: float) -> np.ndarray:
    """Complex Gabor filters along axis 0, of zero mean unless `cycles` is 0."""
    envelope = np.exp(-0.5 * (offsets / width) ** 2)
    envelope /= envelope.sum(axis=0)
    wave = envelope * np.exp(2j * np.pi * cycles * offsets)
    return wave - envelope * wave.sum(axis=0) if cycles else wave


def time_filters() -> np.ndarray:
    """(rates, frames). A negative rate follows sweeps in the other direction."""
    offsets = np.arange(-REACH, REACH + 1.0)
    rates = [*RATES_HZ, *(-rate for rate in RATES_HZ[1:])]
    return np.stack([_gabor(offsets, rate / 100, 30 / abs(rate) if rate else 2.5) for rate in rates])


def frequency_filters() -> np.ndarray:
    """(bands, scales, positions)."""
    offsets = np.arange(BANDS)[:, None] - ((np.arange(POSITIONS) + 0.5) * BANDS / POSITIONS - 0.5)
    return np.stack([_gabor(offsets, s, min(0.45 / s, BANDS / 8) if s else BANDS / 24) for s in SCALES], axis=1)


def distinct_filters() -> np.ndarray:
    """(rates, scales): False for the plain average, and for repeats, since scale 0 has no direction."""
    distinct = np.ones((2 * len(RATES_HZ) - 1, len(SCALES)), bool)
    distinct[0, 0] = False
    distinct[len(RATES_HZ) :, 0] = False
    return distinct


class Modulation(Part):
    def __init__(self, kinds: Sequence[str]) -> None:
        super().__init__(kinds)
        in_time = time_filters()[: len(RATES_HZ)]
        self._time = np.concatenate([in_time.real, in_time.imag[1:]]).astype(np.float32)
        # Even positions first, then odd, so that a zone's pair is the sum of two halves.
        paired = frequency_filters().reshape(BANDS, -1, POSITIONS // ZONES).transpose(0, 2, 1)
        self._frequency = np.ascontiguousarray(paired, np.complex64).reshape(BANDS, -1).view(np.float32)
        self._distinct = np.flatnonzero(distinct_filters().repeat(ZONES))

    def ripples(self, levels: Floats) -> Floats:
        """The magnitude of every filter in every zone: (frames / STRIDE, filters × zones)."""
        padded = np.pad(levels, ((REACH, REACH), (0, 0)), mode="reflect")
        in_time = self._time @ sliding_window_view(padded, 2 * REACH + 1, axis=0)[::STRIDE].transpose(0, 2, 1)
        # Both directions of a rate share its cosine and sine parts, so the products stay real.
        parts = (in_time.reshape(-1, BANDS) @ self._frequency).view(np.complex64)
        parts = parts.reshape(len(in_time), len(self._time), -1)
        cosines, sines = parts[:, 1 : len(RATES_HZ)], 1j * parts[:, len(RATES_HZ) :]
        np.subtract(cosines, sines, out=parts[:, len(RATES_HZ) :])
        cosines += sines
        even, odd = np.split(np.abs(parts), 2, axis=-1)
        return 0.5 * (even + odd).reshape(len(in_time), -1).take(self._distinct, axis=1)

    def frames(self, spectra: Spectra, kind: str) -> Floats:
        mel = spectra.builtin.relative
        return np.add.reduceat(mel, np.arange(0, len(mel), 2)) / 2

    def summarise(self, spectra: Spectra) -> Summary:
        levels = spectra.builtin
        mel, ripples, summary = levels.relative, self.ripples(levels.relative), Summary()
        for kind in self.kinds:
            (weights, log_weight), (sparse, _) = levels.weights(EMPHASIS[kind]), levels.weights(EMPHASIS[kind], STRIDE)
            values = {"mel": moments(mel, weights), "ripples": moments(ripples, sparse)}
            if kind == "voices":
                shape = mel - mel.mean(axis=1, keepdims=True)
                bands = np.column_stack([_in_groups(shape, 2), np.ones(len(shape), np.float32)])
                values |= {"shape": moments(shape, weights), "products": (bands.T * weights) @ bands}
            else:
                change = np.diff(_in_groups(mel, 4), axis=0)
                values["attack"] = weights[1:] @ np.square(np.hstack([change.clip(min=0), change.clip(max=0)]))
                values["trends"] = trends(np.sqrt(_in_groups(ripples, ZONES)), sparse, 2)
            summary |= {f"modulation {kind} {name}": Average(value, log_weight) for name, value in values.items()}
        return summary

    def statistics(self, summary: Summary, kind: str) -> dict[str, Floats]:
        own = {name.rpartition(" ")[2]: part for name, part in summary.items() if name.startswith(f"modulation {kind}")}
        ripples = mean_and_deviation(own["ripples"]) + 0.05
        groups = {f"mel {name}": values for name, values in self.mean_and_spread(own["mel"].values, "voices").items()}
        if kind == "voices":
            shape, products = mean_and_deviation(own["shape"]), _log_covariance(own["products"].values)
            return groups | {"ripples": np.log(ripples), "shape": shape, "products": products}
        # Broad zones, and the strongest zone wherever it lies, let a sound change its pitch.
        zones, strongest = ripples.reshape(-1, 2).mean(axis=1), ripples.reshape(-1, ZONES).max(axis=1)
        attack = np.log(own["attack"].values + 1e-3)
        return groups | {
            "ripples": np.log(zones),
            "strongest": np.log(strongest),
            "attack": attack,
            "trends": own["trends"].values,
        }


def _in_groups(frames: Floats, size: int) -> Floats:
    """The mean of every `size` neighbouring columns."""
    return (frames.reshape(-1, size) @ np.full(size, 1 / size, np.float32)).reshape(len(frames), -1)


def _log_covariance(products: Floats) -> Floats:
    """The upper triangle of the bands' covariance, as a matrix logarithm. The last band is the constant 1."""
    mean = products[-1, :-1]
    values, vectors = np.linalg.eigh(products[:-1, :-1] - np.outer(mean, mean))
    return ((vectors * np.log(values.clip(min=0) + 0.01)) @ vectors.T)[np.triu_indices(len(mean))]
