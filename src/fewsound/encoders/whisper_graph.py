"""Whisper's encoder as an ONNX graph: one clip at its own length, stopping at the last block needed."""

from collections.abc import Callable, Sequence

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.graphs import Graph

_HEAD_WIDTH = 64
_FIRST_SPIKY_BLOCK = 2


def whisper_graph(weights: Callable[[str], Floats], taps: Sequence[int], *, quantised: bool) -> bytes:
    """From `features` (frames, 80) to one layer-normalised (frames / 2, width) output per tap.

    Tap 0 is the convolution stem, before positions are added; tap n is the output of block n.
    """
    builder = _Builder(weights, quantised)
    states = [builder.stem("features")]
    state = builder.add_positions(states[0])
    for block in range(max(taps)):
        state = builder.block(state, f"layers.{block}", spiky=block >= _FIRST_SPIKY_BLOCK)
        states.append(state)
    outputs = [builder.normalise(states[tap]) for tap in taps]
    return builder.graph.serialise({"features": ["frames", 80]}, outputs)


class _Builder:
    def __init__(self, weights: Callable[[str], Floats], quantised: bool) -> None:
        self.graph = Graph()
        self._op = self.graph.op
        self._weights = weights
        self._quantised = quantised
        self._width = len(weights("conv1.bias"))

    def stem(self, features: str) -> str:
        return self._convolution(self._convolution(features, "conv1", stride=1), "conv2", stride=2)

    def add_positions(self, state: str) -> str:
        length = self._op("Shape", state, end=1)
        return self._op("Add", state, self._op("Slice", self._weights("embed_positions.weight"), [0], length))

    def block(self, state: str, name: str, spiky: bool) -> str:
        """In a `spiky` block a few frames are far larger than the rest, so each gets its own 8-bit scale."""
        attended = self._attention(self._layer_norm(state, f"{name}.self_attn_layer_norm"), f"{name}.self_attn")
        state = self._op("Add", state, attended)
        hidden = self._linear(self._layer_norm(state, f"{name}.final_layer_norm"), f"{name}.fc1")
        hidden = self._op("Gelu", hidden)
        if not (self._quantised and spiky):
            return self._op("Add", state, self._linear(hidden, f"{name}.fc2"))
        peaks = self._op("Max", self._op("ReduceMax", hidden, [1]), 1.0)
        weight, bias = self._weights(f"{name}.fc2.weight").T, self._weights(f"{name}.fc2.bias")
        scaled = self.graph.linear(self._op("Div", hidden, peaks), weight, np.zeros_like(bias), quantised=True)
        return self._op("Add", self._op("Add", state, bias), self._op("Mul", scaled, peaks))

    def normalise(self, state: str) -> str:
        return self._op("LayerNormalization", state, np.ones(self._width))

    def _layer_norm(self, state: str, name: str) -> str:
        return self._op("LayerNormalization", state, self._weights(f"{name}.weight"), self._weights(f"{name}.bias"))

    def _linear(self, rows: str, name: str, scale: float = 1.0) -> str:
        weight = self._weights(f"{name}.weight").T
        bias = np.zeros(self._width) if name.endswith("k_proj") else self._weights(f"{name}.bias")
        return self.graph.linear(rows, weight * scale, bias * scale, quantised=self._quantised)

    def _convolution(self, rows: str, name: str, stride: int) -> str:
        weight, bias = self._weights(f"{name}.weight"), self._weights(f"{name}.bias")
        return self._op("Gelu", self.graph.convolution(rows, weight, bias, stride, quantised=self._quantised))

    def _attention(self, rows: str, name: str) -> str:
        def heads(projection: str, order: list[int], scale: float = 1.0) -> str:
            projected = self._linear(rows, f"{name}.{projection}", scale)
            return self._op("Transpose", self._op("Reshape", projected, [0, -1, _HEAD_WIDTH]), perm=order)

        queries, keys = heads("q_proj", [1, 0, 2], _HEAD_WIDTH**-0.5), heads("k_proj", [1, 2, 0])
        attention = self._op("Softmax", self._op("MatMul", queries, keys))
        mixed = self._op("Transpose", self._op("MatMul", attention, heads("v_proj", [1, 0, 2])), perm=[1, 0, 2])
        return self._linear(self._op("Reshape", mixed, [0, -1]), f"{name}.out_proj")
