"""Array types, and the few operations that several layers share.

Code that asks for an array's `namespace` keeps to the array API standard, since `export` traces it into a graph with
ndonnx's arrays in place of NumPy's. It must not branch on their values, and must index every axis or write `...`.
Their `sum`, `max` and `min` methods, which are quicker to call in NumPy, reduce only the first axis unless told.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def namespace(array: Any) -> Any:
    """The library of an array. Plain numbers count as NumPy's."""
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np


def length(array: Any) -> int:
    """As `len`. A traced array's is traced too, if it depends on the input."""
    return array.dynamic_shape[0] if array.shape[0] is None else array.shape[0]


def as_index(number: Any) -> int:
    """As `int`, but a traced number stays traced."""
    xp = namespace(number)
    return int(number) if xp is np else xp.astype(number, xp.int64)


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to length 1, leaving zero vectors as they are."""
    xp = namespace(vectors)
    return vectors / xp.maximum(xp.sqrt(xp.vecdot(vectors, vectors)), 1e-12)[..., None]


def columns_of(values: Sequence[Any]) -> Floats:
    """Numbers and arrays, broadcast to one shape and stacked along a last axis."""
    return np.stack(np.broadcast_arrays(*values), axis=-1, dtype=np.float32)


def softmax(logits: Floats) -> Floats:
    xp = namespace(logits)
    odds = xp.exp(logits - xp.max(logits, axis=-1, keepdims=True))
    return odds / xp.sum(odds, axis=-1, keepdims=True)


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * namespace(log_odds).tanh(0.5 * log_odds)
