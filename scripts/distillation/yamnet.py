"""YAMNet as a teacher: its network alone, from batches of log-mel patches to its inner layers."""

from pathlib import Path
from typing import NamedTuple

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from torch import Tensor

PATCH_FRAMES, BANDS = 96, 64
_LOG_OFFSET = 0.001
_FIRST_CONVOLUTION, _AFTER_LOGITS = 16, 45  # places in the file's list of operators
_PATCH_TENSOR = 32
_TAPPED_TENSORS = (65, 101, 113, 118)
_AT_ONCE = 8  # so that the activations stay in the processor's cache


class Lesson(NamedTuple):
    """The maps are (patches, time, frequency, channels)."""

    early: Tensor
    middle: Tensor
    last: Tensor
    logits: Tensor


def _network_only(path: Path) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    graph = model.subgraphs[0]
    graph.operators = graph.operators[_FIRST_CONVOLUTION:_AFTER_LOGITS]
    graph.inputs, graph.outputs = [_PATCH_TENSOR], list(_TAPPED_TENSORS)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Yamnet:
    def __init__(self, path: Path) -> None:
        self._interpreter = Interpreter(model_content=_network_only(path), num_threads=1)
        self._interpreter.resize_tensor_input(_PATCH_TENSOR, [_AT_ONCE, PATCH_FRAMES, BANDS, 1])
        self._interpreter.allocate_tensors()

    def __call__(self, mel: Tensor) -> Lesson:
        """From mel magnitudes, as (patches, 96, 64)."""
        step, zero = self._interpreter.get_input_details()[0]["quantization"]
        levels = ((mel + _LOG_OFFSET).log() / step + zero).round().clamp(-128, 127).to(torch.int8)
        taps = zip(*map(self._run, levels.unsqueeze(-1).split(_AT_ONCE)), strict=True)
        scales = [output["quantization"] for output in self._interpreter.get_output_details()]
        return Lesson(
            *(
                torch.from_numpy(np.concatenate(parts)).bfloat16().sub_(zero).mul_(step)
                for parts, (step, zero) in zip(taps, scales, strict=True)
            )
        )

    def _run(self, levels: Tensor) -> list[np.ndarray]:
        self._interpreter.set_tensor(_PATCH_TENSOR, levels.numpy())
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(tensor) for tensor in _TAPPED_TENSORS]
