"""Relation networks (Sung and others), for vectors."""

import torch
from torch import Tensor, nn

from fewsound.heads import Head
from fewsound.heads.relation import RelationHead
from fewsound.training.methods.base import Episode, Method
from fewsound.training.precision import as_function
from fewsound.training.settings import Settings

_HIDDEN = 128


class RelationModule(nn.Module):
    """An MLP on a query joined to a class's mean. The original sums the class, which ties it to one shot count."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        # The two halves of the first layer, applied apart so that pairs need not be built.
        self.query, self.prototype = nn.Linear(dimensions, _HIDDEN), nn.Linear(dimensions, _HIDDEN, bias=False)
        # Starting on the difference of the two, so that it need not first discover that they are alike.
        self.prototype.weight.data = -self.query.weight.data.clone()
        self.rest = nn.Sequential(nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN // 2), nn.ReLU(), nn.Linear(_HIDDEN // 2, 1))

    def forward(self, queries: Tensor, prototypes: Tensor) -> Tensor:
        """The log odds (E, Q, C) that each query is of each class."""
        return self.rest(self.query(queries)[:, :, None] + self.prototype(prototypes)[:, None])[..., 0]


class Relation(Method):
    head_name = "relation"
    gradient_limit = 0.5

    def __init__(self, settings: Settings, dimensions: int) -> None:
        super().__init__(settings, dimensions)
        self.module = RelationModule(dimensions)

    def loss(self, episode: Episode) -> Tensor:
        relations = self.module(episode.queries, episode.prototypes).sigmoid()
        return (relations - nn.functional.one_hot(episode.truth, relations.shape[-1])).square().mean()

    def head(self) -> Head:
        return RelationHead(as_function(self.module))

    def head_network(self) -> tuple[nn.Module, dict[str, Tensor], dict[str, list[int]]]:
        size = self.module.query.in_features
        vectors = torch.randn(2, 7, size, generator=torch.Generator().manual_seed(0))
        example = {"queries": vectors[:, :3], "prototypes": vectors[:, 3:]}
        return self.module, example, {"queries": [0, 1], "prototypes": [0, 1]}
