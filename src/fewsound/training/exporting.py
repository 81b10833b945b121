"""PyTorch modules to ONNX, checked against the module."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.runtime import OPSET, Network
from fewsound.encoders.parts import BINS, FRAMES
from fewsound.training.precision import as_function

_TOLERANCE = 2e-3


def _traced(
    module: nn.Module, example: Mapping[str, Tensor], free_axes: Mapping[str, list[int]], **options: Any
) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of what a comparison at another size would catch
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example),
            dynamic_axes={name: {axis: f"{name}_{axis}" for axis in axes} for name, axes in free_axes.items()},
            opset_version=OPSET,
            dynamo=False,
            **options,
        )
    return buffer.getvalue()


def _check(module: nn.Module, exported: list[Floats], expected: list[Floats]) -> None:
    for ours, theirs in zip(exported, expected, strict=True):
        if not np.abs(ours - theirs).max() <= _TOLERANCE * max(1, np.abs(theirs).max()):
            raise FewsoundError(f"the exported {type(module).__name__} disagrees with PyTorch, so it was not saved")


def export(module: nn.Module, example: Mapping[str, Tensor], free_axes: Mapping[str, list[int]]) -> bytes:
    """Export, then compare on the example and on a smaller one, to catch any size that was traced as fixed."""
    graph = _traced(module, example, free_axes)
    exported = Network(graph)
    for cut in (None, -1):
        inputs = {
            name: tensor[tuple(slice(cut if axis in free_axes[name] else None) for axis in range(tensor.ndim))].numpy()
            for name, tensor in example.items()
        }
        _check(module, exported(**inputs), as_function(module)(**inputs))
    return graph


@torch.no_grad()
def export_part(part: nn.Module, with_weights: bool = True) -> bytes:
    """A part of a shipped encoder, as `encoders.parts.Part` runs it. Without weights, they are inputs of the graph."""
    magnitudes = torch.rand(200, BINS, generator=torch.Generator().manual_seed(0))
    heard = part.eval()(magnitudes)
    free_axes = {"magnitudes": [0]} | ({FRAMES: [0]} if FRAMES in heard else {})
    options = {"output_names": list(heard), "export_params": with_weights, "do_constant_folding": with_weights}
    graph = _traced(part, {"magnitudes": magnitudes[:77]}, free_axes, **options)
    if with_weights:
        _check(part, Network(graph)(magnitudes=magnitudes.numpy()), [values.numpy() for values in heard.values()])
    return graph
