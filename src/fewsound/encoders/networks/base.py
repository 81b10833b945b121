"""What the training loop needs of a network."""

from torch import Tensor, nn


class Embedder(nn.Module):
    """Maps a batch of inputs to (batch, `dimensions`)."""

    dimensions: int

    def prepare(self, inputs: Tensor, labels: Tensor) -> None:
        """Look at the labelled training data once, before the first episode."""


def output_norm(size: int) -> nn.Module:
    """Batch norm that starts vectors at a length near 3, where softmaxes neither stall nor saturate."""
    norm = nn.BatchNorm1d(size)
    nn.init.constant_(norm.weight, 3 / size**0.5)
    return norm


class Frozen(Embedder):
    """Passes a frozen encoder's vectors on, for methods that learn only a head."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.dimensions = dimensions

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors
