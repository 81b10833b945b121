"""Statistics of how the spectrogram ripples in time and frequency. No learned weights."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.graphs import END, Value
from fewsound.encoders.backbone import FRONT_ENDS
from fewsound.encoders.graphs.parts import (
    Levels,
    Part,
    Values,
    deviation,
    drawn,
    in_groups_of_rows,
    mean_and_spread,
    moments,
)

BANDS = FRONT_ENDS["builtin_mel"].bands
RATES_HZ = (0, 2, 4, 8, 16, 30)
SCALES = (0, 0.04, 0.08, 0.17, 0.33)  # cycles per band
REACH, STRIDE = 30, 4  # frames on either side of a filter's centre, and between centres
POSITIONS, ZONES = 16, 8  # filter centres along frequency, averaged in pairs
_DRAWN_STEPS = 40  # for `sounds`, the most centres in a window
_ROOT_STEPS, _LOG_TERMS = (19, 12, 8, 6), 14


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


def _averaging(count: int, size: int) -> Floats:
    """The matrix that takes the mean of every `size` neighbouring columns."""
    return np.eye(count // size).repeat(size, axis=0) / size


def ripples(levels: Value, steps: Value) -> Value:
    """The magnitude of every filter in every zone, at frames `steps × STRIDE`: (steps, rates × scales × zones)."""
    graph, rates, count = levels.graph, len(RATES_HZ), levels.length().reshape()
    # Each filter's frames, mirrored at the ends as often as a very short clip needs.
    frames = steps.reshape(-1, 1) * STRIDE + np.arange(-REACH, REACH + 1)
    last = (count - 1)("Max", 1)
    windows = levels("Gather", (last - (frames("Mod", last * 2) - last)("Abs"))("Min", count - 1))
    # Both directions of a rate share its cosine and sine parts, so the products stay real.
    in_time = (np.concatenate([time_filters()[:rates].real, time_filters()[1:rates].imag]) @ windows)(
        "Transpose", perm=[1, 0, 2]
    )
    zones = []
    for half in frequency_filters().reshape(BANDS, -1, POSITIONS // ZONES).transpose(2, 0, 1):
        (real, real_cos, real_sin), (imaginary, imaginary_cos, imaginary_sin) = (
            graph.many("Split", 3, in_time @ part, [1, rates - 1, rates - 1]) for part in (half.real, half.imag)
        )
        pairs = [
            (real, imaginary),
            (real_cos - imaginary_sin, imaginary_cos + real_sin),
            (real_cos + imaginary_sin, imaginary_cos - real_sin),
        ]
        zones.append([(a * a + b * b)("Sqrt") for a, b in pairs])
    both = graph.concat([even + odd for even, odd in zip(*zones, strict=True)])
    return both("Transpose", perm=[1, 0, 2]).reshape(0, -1) * 0.5


def _distinct(values: Value, each: int) -> Value:
    """A row's blocks of `each` columns, for the filters that differ."""
    return values.reshape(-1, distinct_filters().size, each)(
        "Gather", np.flatnonzero(distinct_filters()), axis=1
    ).reshape(1, -1)


def _trends(frames: Value, weights: Value) -> Value:
    """How frames change from the start of the sound to its end: cosine components over cumulative weight."""
    weights = weights("Pow", 1.5) / weights("Pow", 1.5).reduce("Sum")
    basis = ((weights("CumSum", 1) - weights * 0.5) * (np.pi * np.array([[1.0], [2.0]])))("Cos") * weights
    return basis @ (frames - weights @ frames)


def log_matrix(matrix: Value, size: int) -> Value:
    """Of a positive definite matrix: repeated square roots by Newton and Schulz, then the series about 1."""
    identity, length = np.eye(size), matrix.reduce("L2")
    root = matrix / length
    for steps in _ROOT_STEPS:
        inverse: Value | Floats = identity
        for _ in range(steps):
            correction = 1.5 * identity - (inverse @ root) * 0.5
            root, inverse = root @ correction, correction @ inverse
    series, distance = (identity - root) * (1 / _LOG_TERMS), identity - root
    for term in range(_LOG_TERMS - 1, 0, -1):
        series = distance @ (series + identity / term)
    return length("Log") * identity - series * 2.0 ** len(_ROOT_STEPS)


class Modulation(Part):
    front_end = "builtin_mel"

    def __init__(self, kinds: Sequence[str]) -> None:
        self.kinds = kinds

    def frames(self, levels: Levels, kind: str) -> Value:
        return in_groups_of_rows(levels.relative, 2) * 0.5

    def summary(self, levels: Levels) -> Mapping[str, Values]:
        mel, summary = levels.relative, {}
        for kind in self.kinds:
            weights, sparse = levels.weights(kind), levels.weights(kind, STRIDE)
            if kind == "sounds":
                steps, sparse = drawn(sparse, _DRAWN_STEPS)
            else:
                steps = mel.graph.op("Range", 0, sparse("Shape", start=1).reshape(), 1)
            rippling = ripples(mel, steps)
            own = moments(mel, weights) | {f"ripple {name}": value for name, value in moments(rippling, sparse).items()}
            if kind == "voices":
                shape = mel - mel.reduce("Mean", 1, keep=True)
                paired = shape @ _averaging(BANDS, 2)
                own |= {f"shape {name}": value for name, value in moments(shape, weights).items()}
                own["products"] = (paired("Transpose") * weights) @ paired
            else:
                coarse = mel @ _averaging(BANDS, 4)
                change = coarse.slice(1) - coarse.slice(0, -1)
                either_way = mel.graph.concat([change("Relu"), change("Min", 0.0)], axis=1)
                own["attack"] = weights.slice(1, END, axis=1) @ (either_way * either_way)
                own["trends"] = _trends(
                    (rippling.reshape(-1, ZONES) @ _averaging(ZONES, ZONES)).reshape(-1, distinct_filters().size)(
                        "Sqrt"
                    ),
                    sparse,
                )
            summary[kind] = own
        return summary

    def statistics(self, summary: Callable[[str], Value], kind: str) -> Values:
        def mean_and_deviation(name: str) -> Value:
            mean = summary(f"{name} mean")
            return mean.graph.concat([mean, deviation(summary(f"{name} square") - mean * mean)], axis=1)

        groups = {
            f"mel {name}": own for name, own in mean_and_spread(summary("mean"), summary("square"), "voices").items()
        }
        rippling = _distinct(mean_and_deviation("ripple"), ZONES) + 0.05
        if kind == "voices":
            size, mean = BANDS // 2, summary("shape mean") @ _averaging(BANDS, 2)
            covariance = summary("products") - mean.reshape(-1, 1) @ mean + 0.01 * np.eye(size)
            upper = log_matrix(covariance, size).reshape(1, -1)(
                "Gather", np.flatnonzero(np.triu(np.ones(size))), axis=1
            )
            return groups | {"ripples": rippling("Log"), "shape": mean_and_deviation("shape"), "products": upper}
        # Broad zones, and the strongest zone wherever it lies, let a sound change its pitch.
        return groups | {
            "ripples": rippling.reshape(1, -1, 2).reduce("Mean", 2)("Log"),
            "strongest": rippling.reshape(1, -1, ZONES).reduce("Max", 2)("Log"),
            "attack": (summary("attack") + 1e-3)("Log"),
            "trends": _distinct(summary("trends"), 1),
        }
