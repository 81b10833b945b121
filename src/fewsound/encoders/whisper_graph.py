"""Putting Whisper's downloaded weights into a graph that was exported without them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fewsound.common.arrays import Floats
from fewsound.encoders.whisper_weights import whisper_weights

_PREFIX = "whisper."
# Seven bits: with eight, the sums overflow on processors that lack dot-product instructions.
_WEIGHT_LIMIT = 63


def with_weights(weightless: bytes, name: str, quantised: bool) -> bytes:
    model, read = onnx.load_model_from_string(weightless), whisper_weights(name)
    graph = model.graph
    weights: dict[str, np.ndarray] = {}
    for item in [item for item in graph.input if item.name.startswith(_PREFIX)]:
        weights[item.name] = read(item.name.removeprefix(_PREFIX))
        graph.input.remove(item)
    nodes = []
    for node in graph.node:
        if quantised and node.op_type == "MatMul" and node.input[1] in weights:
            weights |= _rounded(node.input[1], weights[node.input[1]])
            nodes += _integer_product(node.input[0], node.input[1], node.output[0])
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in weights.items())
    return model.SerializeToString()


def _rounded(name: str, weight: Floats) -> dict[str, np.ndarray]:
    steps = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _WEIGHT_LIMIT
    levels = np.rint(weight / steps).astype(np.int8)
    return {name: levels, f"{name}.steps": steps, f"{name}.zeros": np.zeros(len(steps), np.int8)}


def _integer_product(rows: str, weight: str, result: str) -> list[onnx.NodeProto]:
    """ONNX Runtime fuses these into one step. Its own quantiser would write the same, and take over the root logger."""
    levels, step, zero, product, real, scale = (f"{result}.{number}" for number in range(6))
    return [
        helper.make_node("DynamicQuantizeLinear", [rows], [levels, step, zero]),
        helper.make_node("MatMulInteger", [levels, weight, zero, f"{weight}.zeros"], [product]),
        helper.make_node("Cast", [product], [real], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [step, f"{weight}.steps"], [scale]),
        helper.make_node("Mul", [real, scale], [result]),
    ]
