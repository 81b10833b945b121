"""A small vocabulary for writing ONNX graphs by hand."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fewsound.common.arrays import Floats

OPSET = 20
END = 1 << 30
_IR_VERSION = 9
# Seven bits: with eight, the sums overflow on processors that lack dot-product instructions.
_WEIGHT_LIMIT = 63


def _operator(kind: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    return lambda own, other: own.graph.op(kind, *((other, own) if reflected else (own, other)))


class Value:
    """A tensor in a graph, with NumPy's arithmetic. Python floats become float32, and integers int64."""

    __array_ufunc__ = None  # so that `array * value` comes here
    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("Add", "Sub", "Mul", "Div"))
    __radd__, __rsub__, __rmul__ = (_operator(kind, reflected=True) for kind in ("Add", "Sub", "Mul"))
    __matmul__, __rmatmul__, __ge__ = _operator("MatMul"), _operator("MatMul", True), _operator("GreaterOrEqual")

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def __call__(self, kind: str, *operands: Any, **attributes: Any) -> "Value":
        """Any operator, with this as its first input."""
        return self.graph.op(kind, self, *operands, **attributes)

    def reshape(self, *shape: int) -> "Value":
        """As in ONNX, 0 keeps an axis's length."""
        return self("Reshape", np.array(shape, np.int64))

    def slice(self, start: Any, end: Any = END, axis: int = 0, step: int = 1) -> "Value":
        return self("Slice", *(own if isinstance(own, Value) else [own] for own in (start, end, axis, step)))

    def reduce(self, how: str, axis: int | None = None, keep: bool = False) -> "Value":
        return self(f"Reduce{how}", *([] if axis is None else [[axis]]), keepdims=int(keep))

    def length(self) -> "Value":
        return self("Shape", end=1)

    def float(self) -> "Value":
        return self("Cast", to=onnx.TensorProto.FLOAT)

    def unit(self) -> "Value":
        return self / self.reduce("L2", -1, keep=True)("Max", 1e-12)


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: dict[object, onnx.TensorProto] = {}

    def input(self, name: str, *shape: int | str, dtype: type = np.float32) -> Value:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, element, shape or None))
        return Value(self, name)

    def many(self, kind: str, count: int, *operands: Any, **attributes: Any) -> list[Value]:
        inputs = [self._name(operand) for operand in operands]
        outputs = [f"{kind}_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return [Value(self, name) for name in outputs]

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Value:
        return self.many(kind, 1, *operands, **attributes)[0]

    def concat(self, values: Sequence[Any], axis: int = 0) -> Value:
        return self.op("Concat", *values, axis=axis)

    def linear(self, rows: Value, weight: Floats, bias: Floats, *, quantised: bool = False) -> Value:
        """`rows @ weight + bias`, optionally in 8-bit arithmetic, which ONNX Runtime fuses into one step."""
        if not quantised:
            return rows @ weight + bias
        steps = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _WEIGHT_LIMIT
        levels, step, zero = self.many("DynamicQuantizeLinear", 3, rows)
        product = levels("MatMulInteger", np.rint(weight / steps).astype(np.int8), zero, np.zeros(len(steps), np.int8))
        return product.float() * (step * steps) + bias

    def convolution(
        self, rows: Value, weight: Floats, bias: Floats, stride: int, dilation: int = 1, *, quantised: bool
    ) -> Value:
        """A zero-padded convolution over rows, as one matrix product. `weight` is (outputs, inputs, odd width)."""
        reach = weight.shape[2] // 2 * dilation
        padded = rows("Pad", [reach, 0, reach, 0])
        shifted = [
            padded.slice(start, start - 2 * reach or END, step=stride) for start in range(0, 2 * reach + 1, dilation)
        ]
        matrix = weight.transpose(2, 1, 0).reshape(-1, len(weight))
        return self.linear(self.concat(shifted, axis=1), matrix, bias, quantised=quantised)

    def inline(self, model: bytes, argument: Value) -> Value:
        """The first output of a finished graph, given its one input."""
        inner = onnx.load_model_from_string(model).graph
        values: dict[str, Any] = {item.name: numpy_helper.to_array(item) for item in inner.initializer}
        values |= {inner.input[0].name: argument, "": Value(self, "")}
        for node in inner.node:
            outputs = self.many(node.op_type, len(node.output), *(values[name] for name in node.input))
            self._nodes[-1].attribute.extend(node.attribute)
            values.update(zip(node.output, outputs, strict=True))
        return values[inner.output[0].name]

    def serialise(self, outputs: Mapping[str, Value], metadata: Mapping[str, str] | None = None) -> bytes:
        nodes = self._nodes + [helper.make_node("Identity", [value.name], [name]) for name, value in outputs.items()]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(nodes, "fewsound", self._inputs, results, list(self._constants.values()))
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION)
        helper.set_model_props(model, dict(metadata or {}))
        return model.SerializeToString()

    def _name(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        key = array.dtype.str, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"constant_{len(self._constants)}")
        return self._constants[key].name
