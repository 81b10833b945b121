"""PyTorch modules to ONNX, checked against the module."""

import io
import warnings
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from fewsound.common.errors import FewsoundError
from fewsound.common.runtime import OPSET, Network
from fewsound.training.precision import as_function

_TOLERANCE = 2e-3


def export(module: nn.Module, example: Mapping[str, Tensor], free_axes: Mapping[str, list[int]]) -> bytes:
    """Export, then compare on the example and on a smaller one, to catch any size that was traced as fixed."""
    buffer = io.BytesIO()
    axes = {name: {axis: f"{name}_{axis}" for axis in own} for name, own in free_axes.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of what the comparison below would catch
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    exported = Network(buffer.getvalue())
    for cut in (None, -1):
        inputs = {
            name: tensor[tuple(slice(cut if axis in free_axes[name] else None) for axis in range(tensor.ndim))].numpy()
            for name, tensor in example.items()
        }
        for ours, theirs in zip(exported(**inputs), as_function(module)(**inputs), strict=True):
            if not np.abs(ours - theirs).max() <= _TOLERANCE * max(1, np.abs(theirs).max()):
                raise FewsoundError(f"the exported {type(module).__name__} disagrees with PyTorch, so it was not saved")
    return buffer.getvalue()
