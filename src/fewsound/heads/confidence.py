"""The graph paper's confidence measures."""

from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError

HYBRID_WEIGHT = 0.8


def check_hybrid_weight(weight: float) -> None:
    if not 0 <= weight <= 1:
        raise FewsoundError(f"hybrid_weight must be from 0 to 1, not {weight}")


def normalised_entropy(probabilities: Floats, count: int | np.ndarray) -> Floats:
    """Equation 6, over the last axis: 0 when one outcome is certain, 1 when all `count` are alike."""
    entropy = -np.einsum("...c,...c->...", probabilities, np.log(np.maximum(probabilities, 1e-30)))
    return (entropy / np.log(np.maximum(count, 2))).clip(0, 1) + 0.0


@dataclass(frozen=True)
class Measures:
    posterior: Floats
    entropy: Floats
    hybrid: Floats
    attention_entropy: Floats | None

    @classmethod
    def of(cls, probabilities: Floats, attention: Floats | None, weight: float = HYBRID_WEIGHT) -> "Measures":
        posterior, entropy = probabilities.max(axis=-1), normalised_entropy(probabilities, probabilities.shape[-1])
        spread = None if attention is None else normalised_entropy(attention, attention.shape[-1])
        return cls(posterior, entropy, weight * posterior + (1 - weight) * (1 - entropy), spread)
