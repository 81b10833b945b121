"""A small vocabulary for writing ONNX graphs by hand."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fewsound.common.arrays import Floats

OPSET = 20
_IR_VERSION = 9
_END = 1 << 30
# Seven bits: with eight, the sums overflow on processors that lack dot-product instructions.
_WEIGHT_LIMIT = 63


class Graph:
    """Operands are names of earlier values, or arrays, which become constants."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def many(self, kind: str, count: int, *operands: Any, **attributes: Any) -> list[str]:
        inputs = [self._operand(operand) for operand in operands]
        outputs = [f"{kind}_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        return self.many(kind, 1, *operands, **attributes)[0]

    def linear(self, rows: str, weight: Floats, bias: Floats, *, quantised: bool = False) -> str:
        """`rows @ weight + bias`, optionally in 8-bit arithmetic, which ONNX Runtime fuses into one step."""
        if not quantised:
            return self.op("Add", self.op("MatMul", rows, weight), bias)
        steps = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _WEIGHT_LIMIT
        levels, step, zero = self.many("DynamicQuantizeLinear", 3, rows)
        whole = np.rint(weight / steps).astype(np.int8)
        product = self.op("MatMulInteger", levels, whole, zero, np.zeros(len(steps), np.int8))
        floats = self.op("Cast", product, to=onnx.TensorProto.FLOAT)
        return self.op("Add", self.op("Mul", floats, self.op("Mul", step, steps)), bias)

    def convolution(
        self, rows: str, weight: Floats, bias: Floats, stride: int, dilation: int = 1, *, quantised: bool
    ) -> str:
        """A zero-padded convolution over rows, as one matrix product. `weight` is (outputs, inputs, odd width)."""
        reach = weight.shape[2] // 2 * dilation
        padded = self.op("Pad", rows, [reach, 0, reach, 0])
        starts = range(0, 2 * reach + 1, dilation)
        shifted = [self.op("Slice", padded, [start], [start - 2 * reach or _END], [0], [stride]) for start in starts]
        matrix = weight.transpose(2, 1, 0).reshape(-1, len(weight))
        return self.linear(self.op("Concat", *shifted, axis=1), matrix, bias, quantised=quantised)

    def serialise(self, inputs: Mapping[str, Sequence[int | str]], outputs: Sequence[str]) -> bytes:
        float32 = onnx.TensorProto.FLOAT
        graph = helper.make_graph(
            self._nodes,
            "fewsound",
            [helper.make_tensor_value_info(name, float32, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, float32, None) for name in outputs],
            self._constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION)
        return model.SerializeToString()

    def _operand(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        name = f"constant_{len(self._constants)}"
        self._constants.append(
            numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
        return name
