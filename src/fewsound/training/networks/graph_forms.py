"""Two ways of showing an episode to the graph network."""

import torch
from torch import Tensor, nn

from fewsound.encoders.projection import leading_directions
from fewsound.heads.graph import SLOTS
from fewsound.training.networks.graph import GraphNetwork

_WIDEST, _REDUCED = 256, 128
_LOG_ODDS_UNIT = 5.0


class PaperForm(nn.Module):
    """Nodes are the vectors themselves. Wide ones are first reduced to their leading principal components."""

    centre: Tensor
    basis: Tensor

    def __init__(self, dimensions: int, attention: str) -> None:
        super().__init__()
        width = dimensions if dimensions <= _WIDEST else _REDUCED
        self.register_buffer("centre", torch.zeros(dimensions))
        self.register_buffer("basis", torch.eye(dimensions, width) * width**0.5)
        self.network = GraphNetwork(width, attention)

    def prepare(self, vectors: Tensor) -> None:
        self.centre.copy_(vectors.mean(dim=0))
        if self.basis.shape[0] > self.basis.shape[1]:
            directions = leading_directions((vectors - self.centre).numpy(), self.basis.shape[1])[1]
            self.basis.zero_()[:, : len(directions)] = torch.from_numpy(directions.T.copy())
        self.basis /= ((vectors - self.centre) @ self.basis).std()

    def forward(self, nodes: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        return self.network((nodes - self.centre) @ self.basis, members)


class RelativeForm(nn.Module):
    """Nodes hold only how similar they are to the query and to each class, so no class can be memorised.

    The logits start at zero. They are added to the log odds of the class means, in which each support counts by
    its attention.
    """

    def __init__(self, attention: str) -> None:
        super().__init__()
        self.network = GraphNetwork(SLOTS + 5, attention, edge_values=True, keep_scale=True)
        last_layers = [self.network.output, *([self.network.attention[-1]] if self.network.attention else [])]
        for layer in last_layers:
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def forward(self, nodes: Tensor, members: Tensor, sharpness: Tensor) -> tuple[Tensor, Tensor]:
        """`nodes` holds the cosines (G, N, N) between all nodes."""
        with torch.autocast(nodes.device.type, enabled=False):
            features, edges = _relations(nodes, members, sharpness)
        return self.network(features, members, edges)


def _relations(cosines: Tensor, members: Tensor, sharpness: Tensor) -> tuple[Tensor, Tensor]:
    numbers = torch.arange(cosines.shape[1], device=cosines.device)
    others = (numbers[:, None] != numbers).float()
    typical = (cosines * others).sum(dim=(1, 2), keepdim=True) / others.sum()
    edges = (cosines - typical) * others * sharpness[:, None, None] / _LOG_ODDS_UNIT
    peers = others @ members
    to_classes = edges @ members / peers.clamp(min=1)
    own, own_peers = (to_classes * members).sum(dim=-1), (peers * members).sum(dim=-1)
    rival = (to_classes - 10 * (members + (peers == 0))).amax(dim=-1).clamp(min=-3)
    is_query = 1 - members.sum(dim=-1)
    extras = torch.stack([own, rival, edges[:, 0], own_peers.log1p(), is_query], dim=-1)
    return torch.cat([to_classes, extras], dim=-1), edges
