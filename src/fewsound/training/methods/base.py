"""What the training loop needs of a method."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fewsound.encoders.base import CosineScale
from fewsound.heads import Head, load_head
from fewsound.training.settings import Settings


@dataclass(frozen=True)
class Episode:
    """E episodes of S supports and Q queries. Labels number the classes from 0."""

    supports: Tensor  # (E, S, D)
    labels: Tensor  # (E, S)
    queries: Tensor  # (E, Q, D)
    truth: Tensor  # (E, Q)

    @property
    def members(self) -> Tensor:
        """(E, S, classes), one-hot."""
        return nn.functional.one_hot(self.labels).to(self.supports.dtype)

    @property
    def prototypes(self) -> Tensor:
        members = self.members
        return (members / members.sum(dim=1, keepdim=True)).transpose(1, 2) @ self.supports


class Method(nn.Module):
    head_name: str
    normalised = False  # whether the network's vectors are scaled to length 1
    gradient_limit: float | None = None
    scale = CosineScale(sharpness=10.0, within=0.5, between=0.0)  # a frozen encoder brings its own

    def __init__(self, settings: Settings, dimensions: int) -> None:
        super().__init__()
        self.settings = settings

    def prepare(self, vectors: Tensor) -> None:
        """Look at a frozen encoder's training vectors once, before the first episode."""

    def loss(self, episode: Episode) -> Tensor:
        raise NotImplementedError

    def head(self) -> Head:
        """The head that this method is evaluated with."""
        return load_head(self.head_name)

    def head_network(self) -> tuple[nn.Module, dict[str, Tensor], dict[str, list[int]]] | None:
        """The part of a learned head that has weights, with example inputs, and their axes of free length."""
        return None


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    lengths = first.square().sum(dim=-1)[..., :, None] + second.square().sum(dim=-1)[..., None, :]
    return (lengths - 2 * first @ second.transpose(-1, -2)).clamp(min=0)


def distances(first: Tensor, second: Tensor) -> Tensor:
    """Euclidean, with a finite gradient where two vectors coincide."""
    return torch.sqrt(squared_distances(first, second) + 1e-12)
