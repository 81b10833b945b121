"""A branch of `builtin`, to be fine-tuned under its own pooling and projection."""

from typing import Self

import torch
from torch import Tensor

from fewsound.encoders.networks.base import Embedder
from fewsound.encoders.networks.builtin import Builtin
from fewsound.encoders.parts import FRAMES, LOG_WEIGHT
from fewsound.encoders.projected import one_kind


class TunedBuiltin(Embedder):
    """Starts as the shipped encoder of its kind."""

    mean: Tensor
    scale: Tensor
    directions: Tensor
    removed: Tensor

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.part, projection = Builtin()[kind], one_kind("builtin", kind, "cpu").projection
        self.dimensions = len(projection.mean)
        for name in ("mean", "scale", "directions", "removed"):
            self.register_buffer(name, torch.tensor(getattr(projection, name)), persistent=False)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its statistics, which the few classes of an episode would only spoil."""
        return super().train(False)

    def forward(self, magnitudes: Tensor) -> Tensor:
        """From (batch, frames, FFT bins)."""
        heard = torch.vmap(self.part)(magnitudes)
        groups = [values.flatten(1) for name, values in heard.items() if name not in (LOG_WEIGHT, FRAMES)]
        standard = (torch.cat(groups, dim=1) - self.mean) * self.scale
        whitened = standard - (standard @ self.directions.T * self.removed) @ self.directions
        return torch.nn.functional.normalize(whitened, dim=1)
