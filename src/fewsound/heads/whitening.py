"""Whitening that adapts to the examples, worked out from their cosines alone."""

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.encoders.base import CosineScale

# How much the encoder's own whitening is trusted, in units of one example's squared distance from its class.
_PRIOR_STRENGTH = 0.8


def whitened_means(
    cosines: Floats, to_means: Floats, squared_lengths: Floats, deviation: Floats, scale: CosineScale
) -> tuple[Floats, Floats]:
    """Class means under the metric (I + RᵀR / λ)⁻¹, where R holds the supports' deviations from their class.

    By Woodbury's identity, a query's product with a mean loses (its cosines to the supports) @ corrections.

    Args:
        cosines: (E, S, S) among the supports.
        to_means: (E, S, C) their products with the class means.
        squared_lengths: (E, C) of those means.
        deviation: (S, S) or (E, S, S), the matrix that turns the supports into R.

    Returns:
        The corrections (E, S, C), and the means' lengths in that metric (E, C).
    """
    back = deviation.swapaxes(-1, -2)
    prior = np.float32(_PRIOR_STRENGTH * max(1 - scale.within, 1e-4)) * np.eye(cosines.shape[1], dtype=np.float32)
    corrections = back @ np.linalg.solve(deviation @ cosines @ back + prior, deviation @ to_means)
    return corrections, np.sqrt((squared_lengths - (to_means * corrections).sum(axis=1)).clip(min=1e-9))
