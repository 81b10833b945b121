"""Running ONNX graphs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, check_choice

# ONNX Runtime's own builds report usage over the network unless told otherwise before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

OPSET = 20  # of the networks that fewsound writes
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_NO_CUDA = (
    "ONNX Runtime cannot use CUDA here. It needs an NVIDIA GPU with its driver, and the GPU build in place of the "
    "usual one: pip uninstall onnxruntime && pip install onnxruntime-gpu. Or use --device cpu"
)
_device = ContextVar("device", default="cpu")


def current_device() -> str:
    return _device.get()


@contextmanager
def use_device(device: str) -> Iterator[None]:
    """Encoders loaded inside this block run on `device`: `cpu` or `cuda`."""
    check_choice("device", device, _PROVIDERS)
    if device != "cpu":
        import onnxruntime

        if _PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise FewsoundError(_NO_CUDA)
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)


class Network:
    """One graph, safe to call from many threads. Each call uses one core, so results never vary."""

    def __init__(self, graph: bytes, device: str = "cpu") -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a plan for every input length
        options.enable_cpu_mem_arena = False  # threads would trade its buffers, and lose them from their caches
        options.log_severity_level = 4
        self.session: Any = onnxruntime.InferenceSession(graph, options, providers=[_PROVIDERS[device]])
        if _PROVIDERS[device] not in self.session.get_providers():  # it falls back to the CPU in silence
            raise FewsoundError(_NO_CUDA)
        self.inputs: list[str] = [item.name for item in self.session.get_inputs()]
        self.outputs: list[str] = [item.name for item in self.session.get_outputs()]

    def __call__(self, **inputs: Any) -> list[Floats]:
        return self.session.run(self.outputs, inputs)

    def named(self, **inputs: Any) -> dict[str, Floats]:
        return dict(zip(self.outputs, self(**inputs), strict=True))
