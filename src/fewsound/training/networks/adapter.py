"""A small adapter over a frozen encoder's vectors."""

import torch
from torch import Tensor, nn

from fewsound.encoders.networks.base import Embedder
from fewsound.encoders.projection import within_class_directions

_RANK = 128
_PACE = 20.0  # gains must move by about 1, where Adam's steps are 0.001


class Adapter(Embedder):
    """Starts as the identity, and learns a gain for each feature and each direction in which a class varies.

    A free linear map memorises a few dozen classes within a hundred episodes; so few gains cannot.
    """

    directions: Tensor
    centre: Tensor

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.dimensions = dimensions
        self.register_buffer("directions", torch.zeros(_RANK, dimensions))
        self.register_buffer("centre", torch.zeros(dimensions))
        self.centring = nn.Parameter(torch.zeros(()))
        self.direction_gains = nn.Parameter(torch.zeros(_RANK))
        self.feature_gains = nn.Parameter(torch.zeros(dimensions))

    def prepare(self, inputs: Tensor, labels: Tensor) -> None:
        directions = within_class_directions(inputs.numpy(), labels.numpy(), _RANK)[1]
        self.directions[: len(directions)] = torch.from_numpy(directions.copy())
        self.centre.copy_(inputs.mean(dim=0))

    def forward(self, vectors: Tensor) -> Tensor:
        vectors = vectors - _PACE * self.centring * self.centre
        along = vectors @ self.directions.T * ((_PACE * self.direction_gains).exp() - 1)
        return (vectors + along @ self.directions) * self.feature_gains.exp()
