"""Sliding examples along a recording: spectrograms rigidly, and an encoder's frames with their time warped."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewsound.common.arrays import Floats, Ints

_LEAST_VARIANCE = 1.0  # dB², so that a blank stretch matches nothing
_WORST = np.float32(-1e4)


def correlations(levels: Floats, templates: Floats) -> Floats:
    """(templates, positions) Pearson's correlation of each template with the levels that start at each position.

    Args:
        levels: (steps, bands), at least as long as a template.
        templates: (templates, steps, bands), each of mean 0 and length 1.
    """
    count, length, bands = templates.shape
    products = (templates.reshape(-1, bands) @ levels.T).reshape(count, length, -1)
    to_template, to_step, to_position = products.strides
    shape = count, length, len(levels) - length + 1
    diagonals = as_strided(products, shape, (to_template, to_step + to_position, to_position))
    ones, size = np.ones(length), length * bands
    total = np.convolve(levels @ np.ones(bands, np.float32), ones, "valid")
    squares = np.convolve(np.vecdot(levels, levels), ones, "valid")
    spread = np.sqrt(np.maximum(squares - total**2 / size, 0) + _LEAST_VARIANCE * size)
    return diagonals.sum(axis=1) / spread.astype(np.float32)


def alignments(frames: Floats, examples: Sequence[Floats]) -> tuple[Floats, Ints]:
    """Subsequence dynamic time warping, at from half to twice an example's pace.

    Returns:
        Each as (examples, frames): the mean cosine of an example's rows on the best path that ends at that frame,
        or −1 if none fits; and the frame at which that path starts.
    """
    scores, starts = zip(*(_alignment(example @ frames.T) for example in examples), strict=True)
    return np.stack(scores), np.stack(starts)


def _alignment(cosines: Floats) -> tuple[Floats, Ints]:
    rows, count = cosines.shape
    # Two columns of padding stand for the frames before the first.
    totals, origins = np.full((rows, count + 2), _WORST), np.zeros((rows, count + 2), np.int32)
    totals[0, 2:], origins[0, 2:] = cosines[0], np.arange(count)
    for row in range(1, rows):
        best, origin = totals[row - 1, 1:-1], origins[row - 1, 1:-1]
        steps = [(totals[row - 1, :-2], origins[row - 1, :-2])]
        if row > 1:
            steps.append((totals[row - 2, 1:-1] + cosines[row - 1], origins[row - 2, 1:-1]))
        for total, from_origin in steps:
            best, origin = np.maximum(total, best), np.where(total > best, from_origin, origin)
        totals[row, 2:], origins[row, 2:] = best + cosines[row], origin
    return np.maximum(totals[-1, 2:] / rows, -1), origins[-1, 2:]


def running_maximum(values: Floats, radius: int) -> Floats:
    """Along the last axis."""
    result = values.copy()
    for shift in range(1, min(radius, values.shape[-1] - 1) + 1):
        np.maximum(result[..., shift:], values[..., :-shift], out=result[..., shift:])
        np.maximum(result[..., :-shift], values[..., shift:], out=result[..., :-shift])
    return result
