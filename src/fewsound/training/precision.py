"""Where PyTorch runs, and in what arithmetic."""

from collections.abc import Callable

import torch
from torch import nn

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise FewsoundError(
            f"cannot train on device {name!r} ({str(error).splitlines()[0][:100]}); use --device cpu"
        ) from error
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is emulated, and far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def as_function(module: nn.Module) -> Callable[..., list[Floats]]:
    """The module as heads call an exported one: arrays in, in the order it takes them, and a list of arrays out."""

    @torch.no_grad()
    def call(**inputs: Floats) -> list[Floats]:
        device = next(module.parameters()).device
        outputs = module(*(torch.as_tensor(array, device=device) for array in inputs.values()))
        return [output.float().cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

    return call
