"""Whisper's encoder: one clip at its own length, stopping at the last block needed."""

from collections.abc import Callable

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.graphs import Value

_HEAD_WIDTH = 64
_FIRST_SPIKY_BLOCK = 2


class WhisperLayers:
    def __init__(self, weights: Callable[[str], Floats], quantised: bool) -> None:
        self._weights, self._quantised = weights, quantised
        self._width = len(weights("conv1.bias"))

    def __call__(self, features: Value, blocks: int, last_rows: Value | None = None) -> list[Value]:
        """From (frames, 80) to layer-normalised (frames / 2, width): the stem, before positions, then each block.

        Given `last_rows`, the last block attends to every frame but works out only those.
        """
        states = [self._convolution(self._convolution(features, "conv1", stride=1), "conv2", stride=2)]
        state = states[0] + features.graph.op("Slice", self._weights("embed_positions.weight"), [0], states[0].length())
        for block in range(blocks):
            rows = last_rows if block == blocks - 1 else None
            state = self._block(state, f"layers.{block}", rows, spiky=block >= _FIRST_SPIKY_BLOCK)
            states.append(state)
        return [state("LayerNormalization", np.ones(self._width)) for state in states]

    def _block(self, state: Value, name: str, rows: Value | None, spiky: bool) -> Value:
        """In a `spiky` block a few frames are far larger than the rest, so each gets its own 8-bit scale."""
        asking = every = self._layer_norm(state, f"{name}.self_attn_layer_norm")
        if rows is not None:
            state, asking = state("Gather", rows), every("Gather", rows)
        state = state + self._attention(asking, every, f"{name}.self_attn")
        hidden = self._linear(self._layer_norm(state, f"{name}.final_layer_norm"), f"{name}.fc1")("Gelu")
        if not (self._quantised and spiky):
            return state + self._linear(hidden, f"{name}.fc2")
        peaks = hidden.reduce("Max", 1, keep=True)("Max", 1.0)
        weight, bias = self._weights(f"{name}.fc2.weight").T, self._weights(f"{name}.fc2.bias")
        return state + bias + state.graph.linear(hidden / peaks, weight, np.zeros_like(bias), quantised=True) * peaks

    def _layer_norm(self, state: Value, name: str) -> Value:
        return state("LayerNormalization", self._weights(f"{name}.weight"), self._weights(f"{name}.bias"))

    def _linear(self, rows: Value, name: str, scale: float = 1.0) -> Value:
        weight = self._weights(f"{name}.weight").T
        bias = np.zeros(self._width) if name.endswith("k_proj") else self._weights(f"{name}.bias")
        return rows.graph.linear(rows, weight * scale, bias * scale, quantised=self._quantised)

    def _convolution(self, rows: Value, name: str, stride: int) -> Value:
        weight, bias = self._weights(f"{name}.weight"), self._weights(f"{name}.bias")
        return rows.graph.convolution(rows, weight, bias, stride, quantised=self._quantised)("Gelu")

    def _attention(self, asking: Value, every: Value, name: str) -> Value:
        def heads(rows: Value, projection: str, order: list[int], scale: float = 1.0) -> Value:
            projected = self._linear(rows, f"{name}.{projection}", scale)
            return projected.reshape(0, -1, _HEAD_WIDTH)("Transpose", perm=order)

        scores = heads(asking, "q_proj", [1, 0, 2], _HEAD_WIDTH**-0.5) @ heads(every, "k_proj", [1, 2, 0])
        mixed = (scores("Softmax") @ heads(every, "v_proj", [1, 0, 2]))("Transpose", perm=[1, 0, 2])
        return self._linear(mixed.reshape(0, -1), f"{name}.out_proj")
