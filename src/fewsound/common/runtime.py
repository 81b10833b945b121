"""Running ONNX graphs."""

import os
from typing import Any

from fewsound.common.arrays import Floats

# ONNX Runtime's own builds report usage over the network unless told otherwise before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Network:
    """One graph, safe to call from many threads. Each call uses one core, so results never vary."""

    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a plan for every input length
        options.log_severity_level = 4
        self.session: Any = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: Any) -> list[Floats]:
        return self.session.run(None, inputs)
