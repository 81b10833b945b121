"""Reading and running an ONNX file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from fewsound.common.arrays import Floats
from fewsound.common.runtime import Network, current_device
from fewsound.encoders.published.network import Cut, Layer, Levels, NetworkFile, Role, Tensor

_OPERATORS = {
    Role.POOLING: "GlobalAveragePool",
    Role.DENSE: "Gemm MatMul MatMulInteger",
    Role.SQUASHING: "Sigmoid Softmax LogSoftmax",
    Role.PASSING: "Add Mul Clip Cast Identity Dropout Reshape Flatten Squeeze Unsqueeze ReduceMean ReduceMax "
    "QuantizeLinear DequantizeLinear",
    Role.MEASURING: "Shape Size",
}
_ROLES = {operator: role for role, operators in _OPERATORS.items() for operator in operators.split()}


class OnnxFile(NetworkFile):
    format_name = "an ONNX"
    default_rate = 16_000

    def __init__(self, path: Path) -> None:
        self.path, self._model = path, onnx.load(path, format="protobuf")
        graph = self._model.graph
        self._constants = {constant.name: constant for constant in graph.initializer}
        inputs = [source for source in graph.input if source.name not in self._constants]
        if len(inputs) != 1:
            raise ValueError(f"it has {len(inputs)} inputs")
        self.input = self.input_name = inputs[0].name
        self.input_shape = _shape(inputs[0])
        self._input_type = onnx.helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type)
        self.layers = [
            Layer(_ROLES.get(node.op_type, Role.OTHER), tuple(_sources(node)), tuple(filter(None, node.output)))
            for node in graph.node
        ]
        self.outputs = {output.name: output.name for output in graph.output}
        self.tensors = {name: name for node in graph.node for name in node.output}
        self.widths = dict(self._widths())
        self.metadata = {item.key: item.value for item in self._model.metadata_props}

    def _widths(self) -> Iterator[tuple[Tensor, int]]:
        for node in self._model.graph.node:
            if _ROLES.get(node.op_type) is Role.DENSE and node.input[1] in self._constants:
                transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
                yield node.output[0], self._constants[node.input[1]].dims[0 if transposed else -1]
        for output in self._model.graph.output:
            if (shape := _shape(output)) and shape[-1]:
                yield output.name, shape[-1]

    def _input_levels(self) -> Levels | None:
        for node in self._model.graph.node:
            if node.op_type == "DequantizeLinear" and node.input[0] == self.input and len(node.input) == 3:
                return Levels(*(onnx.numpy_helper.to_array(self._constants[name]).item() for name in node.input[1:]))
        return None

    def cut(self, tensor: Tensor) -> Cut:
        graph, name, dtype, levels = self._model.graph, self.input_name, self._input_type, self._input_levels()
        del graph.output[:]
        graph.output.append(onnx.helper.make_empty_tensor_value_info(str(tensor)))
        content = self._model.SerializeToString()
        for position, needed in reversed(list(enumerate(self.needed_for(tensor)))):
            if not needed:
                del graph.node[position]
        network = Network(self._model.SerializeToString(), current_device())

        def run(values: Floats) -> Floats:
            fed = levels.to_integers(values, dtype) if levels else values.astype(dtype)
            return np.asarray(network(**{name: fed})[0], np.float32)

        return Cut(run, content)


def _shape(value: onnx.ValueInfoProto) -> tuple[int | None, ...]:
    return tuple(axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim)


def _sources(node: onnx.NodeProto) -> Iterator[str]:
    """With those that its branches and loops read from outside."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from _sources(inner)
