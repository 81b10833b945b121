"""The triplet paper's speaker network: two 1-D convolutions, then self-attention averaged over heads and time."""

import torch
from torch import Tensor, nn

from fewsound.encoders.networks.base import Embedder, output_norm

BANDS, WIDTH, HEADS = 64, 128, 4


def _block(inputs: int, outputs: int) -> nn.Sequential:
    # Pooling and ReLU commute, and ReLU is cheaper after. A bias would be removed by the norm.
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1), bias=False),
        nn.BatchNorm2d(outputs),
        nn.MaxPool2d((1, 3)),
        nn.ReLU(),
    )


class ConvAttention(Embedder):
    def __init__(self, width: float = 1.0) -> None:
        super().__init__()
        self.dimensions = size = max(8, round(WIDTH * width))
        self.blocks = nn.Sequential(_block(BANDS, size), _block(size, size))
        self.norm = output_norm(size)
        self.query, self.key, self.value = (
            nn.Parameter(torch.empty(HEADS, size, size).uniform_(-(size**-0.5), size**-0.5)) for _ in range(3)
        )

    def forward(self, mel: Tensor) -> Tensor:
        """From (batch, frames, bands), which is already the channels-last layout that is fastest on a CPU."""
        frames = self.blocks(mel.transpose(1, 2).unsqueeze(2)).squeeze(2).transpose(1, 2)
        size = self.dimensions
        # (x Wq)(x Wk)ᵀ = x (Wq Wkᵀ) xᵀ, and the mean over time can be taken before the values are projected:
        # together they save two of the three projections of every frame.
        pairing = (self.query @ self.key.transpose(1, 2) * size**-0.5).transpose(0, 1).reshape(size, HEADS * size)
        scores = (frames @ pairing).reshape(frames.shape[0], -1, size) @ frames.transpose(1, 2)
        attention = scores.float().softmax(dim=-1).unflatten(1, (-1, HEADS)).mean(dim=1)
        return self.norm(((attention @ frames).flatten(1) @ self.value.flatten(0, 1) / HEADS).float())
