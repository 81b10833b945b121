"""An ONNX file as an encoder. It takes a waveform, or VGGish's and YAMNet's patches of 96 × 64 log-mel."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from fewsound.audio.samples import check_sample_rate
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.runtime import Network, current_device
from fewsound.common.trained import digest
from fewsound.encoders.foreign import ForeignEncoder
from fewsound.encoders.windows import VGGISH_FRONT_END

_PATCH, _PATCH_HOP, _PATCH_SAMPLES = [96, 64], 48, 15_600
_YAMNET_LOG_OFFSET = 0.001


class OnnxEncoder(ForeignEncoder):
    """`sample_rate`, `output` and `log_offset` come from the model's metadata, or from a JSON file of its name."""

    def __init__(self, path: Path) -> None:
        self.name = str(path.resolve())
        with naming_os_errors(path):
            path.stat()
        try:
            model = onnx.load(path)
            sidecar = path.with_suffix(".json")
            settings = {item.key: item.value for item in model.metadata_props}
            settings |= json.loads(sidecar.read_bytes()) if sidecar.exists() else {}
            self.sample_rate, self._offset = (
                int(settings.get("sample_rate", 16_000)),
                float(settings.get("log_offset", _YAMNET_LOG_OFFSET)),
            )
            _keep_output(model, settings.get("output"))
            graph = model.SerializeToString()
            self._network = Network(graph, current_device())
            (self._input,) = self._network.session.get_inputs()
        except Exception as error:  # protobuf, onnx and its runtime each raise their own
            raise FewsoundError(
                f"{path}: is not an ONNX model with one input that can be run ({str(error)[:200]})"
            ) from error
        check_sample_rate(self.sample_rate)
        self._shape = [size if isinstance(size, int) else None for size in self._input.shape]
        self._patches = [size for size in self._shape if size not in (1, None)] == _PATCH
        if not self._patches and any(size not in (1, None) for size in self._shape[:-1]):
            raise FewsoundError(
                f"{path}: its input is {self._input.shape}; fewsound feeds waveforms, or 96 × 64 log-mel patches"
            )
        if not self._patches and self._shape[-1]:
            self.window_seconds = self._shape[-1] / self.sample_rate
        self._levels = _quantisation(model, self._input.name)
        self.fingerprint = digest(graph + repr((self.sample_rate, self._offset)).encode())
        self.probe()

    def vector(self, samples: Floats) -> Floats:
        if self._patches:
            mel = np.log(VGGISH_FRONT_END(np.pad(samples, (0, max(0, _PATCH_SAMPLES - len(samples))))) + self._offset)
            inputs = [mel[start : start + _PATCH[0]] for start in range(0, len(mel) - _PATCH[0] + 1, _PATCH_HOP)]
            shape = [size or 1 for size in self._shape]
        else:
            inputs = [np.pad(samples, (0, (self._shape[-1] or len(samples)) - len(samples)))]
            shape = [1] * (len(self._shape) - 1) + [-1]
        return np.mean([self._run(own.reshape(shape)) for own in inputs], axis=0)

    def _run(self, values: Floats) -> Floats:
        fed: np.ndarray = values.astype(np.float32)
        if self._levels:
            step, zero = self._levels
            fed = (
                np.rint(values / step + zero)
                .clip(np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max)
                .astype(zero.dtype)
            )
        output = np.atleast_1d(self._network(**{self._input.name: fed})[0].squeeze())
        return output.reshape(-1, output.shape[-1]).mean(axis=0)


def _keep_output(model: onnx.ModelProto, name: str | None) -> None:
    """By default one named like an embedding; else a classifier's last pooling; else the first."""
    outputs = [output.name for output in model.graph.output]
    poolings = [node.output[0] for node in model.graph.node if node.op_type == "GlobalAveragePool"]
    named = [output for output in outputs if "embed" in output.lower()]
    chosen = name or [*named, *poolings[-1:], *outputs][0]
    del model.graph.output[:]
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(chosen))


def _quantisation(model: onnx.ModelProto, name: str) -> tuple[Any, Any] | None:
    """The step and zero level of an integer input."""
    constants = {item.name: item for item in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] == name and len(node.input) == 3:
            return onnx.numpy_helper.to_array(constants[node.input[1]]), onnx.numpy_helper.to_array(
                constants[node.input[2]]
            )
    return None
