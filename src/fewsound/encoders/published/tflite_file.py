"""Reading and running a LiteRT (TensorFlow Lite) file."""

from collections import deque
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from flatbuffers.number_types import Uint8Flags, Uint32Flags
from flatbuffers.table import Table

from fewsound.common.arrays import Floats
from fewsound.encoders.published.network import Cut, Layer, Levels, NetworkFile, Role, Tensor

_OPERATORS = {
    Role.POOLING: "MEAN",
    Role.DENSE: "FULLY_CONNECTED",
    Role.SQUASHING: "LOGISTIC SOFTMAX LOG_SOFTMAX",
    Role.PASSING: "ADD MUL CAST RESHAPE SQUEEZE EXPAND_DIMS REDUCE_MAX QUANTIZE DEQUANTIZE",
    Role.MEASURING: "SHAPE RANK",
}
_ROLES = {operator: role for role, operators in _OPERATORS.items() for operator in operators.split()}
_AUDIO_PROPERTIES = 4  # its place in the metadata schema's union `ContentProperties`


class TfliteFile(NetworkFile):
    format_name = "a LiteRT"

    def __init__(self, path: Path) -> None:
        self.path, self._content = path, path.read_bytes()
        if self._content[4:8] != b"TFL3":
            raise ValueError("it does not begin like one")
        self._model = model = flatbuffer_utils.read_model_from_bytearray(self._content)
        graph = model.subgraphs[0]
        if len(graph.inputs) != 1:
            raise ValueError(f"it has {len(graph.inputs)} inputs")
        names = [(tensor.name or b"").decode() for tensor in graph.tensors]
        self.input, source = graph.inputs[0], graph.tensors[graph.inputs[0]]
        self.input_name = names[graph.inputs[0]]
        self.input_shape = tuple(size if size > 0 else None for size in source.shapeSignature or source.shape or ())
        operators = [flatbuffer_utils.opcode_to_name(model, code) for code in range(len(model.operatorCodes))]
        self.layers = [
            Layer(_ROLES.get(operators[step.opcodeIndex] or "", Role.OTHER), tuple(step.inputs), tuple(step.outputs))
            for step in graph.operators
        ]
        # A signature keeps the makers' names, where the tensors' are made up by the converter.
        signatures = [signature for signature in model.signatureDefs or () if signature.subgraphIndex == 0]
        if signatures:
            self.outputs = {output.name.decode(): output.tensorIndex for output in signatures[0].outputs}
        else:
            self.outputs = {names[number]: number for number in graph.outputs}
        self.tensors = {name: number for number, name in enumerate(names)} | dict(self.outputs)
        self.widths = {number: tensor.shape[-1] for number, tensor in enumerate(graph.tensors) if tensor.shape}
        rate = _declared_rate(model)
        self.metadata = {"sample_rate": rate} if rate else {}

    def cut(self, tensor: Tensor) -> Cut:
        """LiteRT reuses the memory of any tensor that is not an output."""
        graph = self._model.subgraphs[0]
        graph.operators = list(compress(graph.operators, self.needed_for(tensor)))
        graph.outputs, self._model.signatureDefs = [tensor], None
        interpreters = _Interpreters(bytes(flatbuffer_utils.convert_object_to_bytearray(self._model)))
        return Cut(interpreters.run, self._content + repr(tensor).encode())


class _Interpreters:
    """An interpreter serves one call at a time, so there come to be as many as there are callers at once."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._idle = deque([self._started()])
        (self._input,), (self._output,) = self._idle[0].get_input_details(), self._idle[0].get_output_details()

    def _started(self) -> Interpreter:
        interpreter = Interpreter(model_content=self._content, num_threads=1)
        interpreter.allocate_tensors()
        return interpreter

    def run(self, values: Floats) -> Floats:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._started()
        number, dtype = self._input["index"], self._input["dtype"]
        if interpreter.tensor(number)().shape != values.shape:
            interpreter.resize_tensor_input(number, values.shape)
            interpreter.allocate_tensors()
        levels = _levels(self._input)
        interpreter.set_tensor(number, levels.to_integers(values, dtype) if levels else values.astype(dtype))
        interpreter.invoke()
        output = interpreter.get_tensor(self._output["index"])
        self._idle.append(interpreter)
        levels = _levels(self._output)
        return levels.to_floats(output) if levels else output.astype(np.float32)


def _levels(details: dict[str, Any]) -> Levels | None:
    step, zero = details["quantization"]
    return Levels(step, zero) if step and np.issubdtype(details["dtype"], np.integer) else None


def _declared_rate(model: Any) -> int | None:
    """From the first input's audio properties, which MediaPipe's and Model Maker's files carry."""
    buffers = [model.buffers[item.buffer].data for item in model.metadata or () if item.name == b"TFLITE_METADATA"]
    if not buffers:
        return None
    data = bytes(buffers[0])
    table = Table(data, int.from_bytes(data[:4], "little"))
    for field, is_list in ((3, True), (2, True), (3, False)):  # subgraph_metadata, input_tensor_metadata, content
        offset = table.Offset(_slot(field))
        if not offset or (is_list and not table.VectorLen(offset)):
            return None
        table = Table(data, table.Indirect(table.Vector(offset) if is_list else table.Pos + offset))
    if table.GetSlot(_slot(0), 0, Uint8Flags) != _AUDIO_PROPERTIES:
        return None
    properties = Table(data, table.Indirect(table.Pos + table.Offset(_slot(1))))
    return properties.GetSlot(_slot(0), 0, Uint32Flags)


def _slot(field: int) -> int:
    return 4 + 2 * field
