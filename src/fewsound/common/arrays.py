"""Array types, and the few operations that several layers share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def unit(vectors: Floats) -> Floats:
    """CosineScale the last axis to length 1, leaving zero vectors as they are."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]


def columns_of(values: Sequence[Any]) -> Floats:
    """Numbers and arrays, broadcast to one shape and stacked along a last axis."""
    return np.stack(np.broadcast_arrays(*values), axis=-1, dtype=np.float32)


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
