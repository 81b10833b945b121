"""The graph network of Garcia and Bruna, with the attention of Zhang, Qin, Sun and Lin."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewsound.heads.graph import SLOTS

FEATURES = 96
_BLOCKS = 3
_NEVER = -1e8


class Layer(nn.Module):
    """Linear, batch norm over all rows, leaky ReLU. Outside training the norm is folded into the weights."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, rows: Tensor) -> Tensor:
        if self.training:
            return functional.leaky_relu(self.norm(self.linear(rows)), inplace=True)
        assert self.norm.running_var is not None and self.norm.running_mean is not None
        scale = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        bias = self.norm.bias - scale * self.norm.running_mean
        return functional.leaky_relu(functional.linear(rows, self.linear.weight * scale[:, None], bias), inplace=True)


def scorer(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(Layer(*pair) for pair in pairwise(widths)), nn.Linear(widths[-1], 1))


class Pairs:
    """Each unordered pair of distinct nodes. |xi − xj| is symmetric, so the other half need not be scored."""

    def __init__(self, nodes: Tensor) -> None:
        numbers = torch.arange(nodes.shape[1], device=nodes.device)
        upper = numbers[:, None] < numbers
        self.first, self.second = upper.nonzero().unbind(dim=1)
        # As a matrix, differences and their gradients are products, far faster than gathers and scatters.
        self.difference = (self.first[:, None] == numbers).float() - (self.second[:, None] == numbers).float()
        places = upper.flatten().long().cumsum(dim=0).reshape(upper.shape) * upper
        self.places = places + places.T  # 0 on the diagonal, else 1 + the pair's number


class Adjacency(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = scorer(width, 2 * FEATURES, 2 * FEATURES, FEATURES, FEATURES)

    def forward(self, nodes: Tensor, pairs: Pairs, edges: Tensor | None) -> Tensor:
        rows = (pairs.difference @ nodes).abs()
        if edges is not None:
            rows = torch.cat([rows, edges[:, pairs.first, pairs.second, None].to(rows.dtype)], dim=-1)
        rows = rows.flatten(0, 1)
        if self.training:
            # The norms' statistics cover the whole matrix, where each pair stands twice and the diagonal once.
            padded = functional.pad(rows, (0, 0, 0, nodes.shape[0] * nodes.shape[1] // 2))
            scores = self.score(padded)[: len(rows)]
        else:
            scores = self.score(rows)
        scores = functional.pad(scores.reshape(nodes.shape[0], -1).float(), (1, 0), value=_NEVER)
        return scores[:, pairs.places].softmax(dim=-1)


class GraphNetwork(nn.Module):
    """Node 0 is the query. `width` is the size of a node's features, before its label."""

    def __init__(self, width: int, attention: str, *, edge_values: bool = False, keep_scale: bool = False) -> None:
        super().__init__()
        widths = [width + SLOTS + block * FEATURES // 2 for block in range(_BLOCKS)]
        self.adjacency = nn.ModuleList(Adjacency(size + edge_values) for size in widths)
        self.blocks = nn.ModuleList(Layer(2 * size, FEATURES // 2) for size in widths[:-1])
        self.output = nn.Linear(2 * widths[-1], SLOTS)
        self.attention = None if attention == "none" else scorer(widths[1], widths[1], widths[1])
        self._within_class, self._keep_scale = attention == "intra-class", keep_scale

    def forward(self, features: Tensor, members: Tensor, edges: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The query's logits (G, SLOTS), and the supports' attention weights (G, N − 1)."""
        pairs, weights = Pairs(features), members[:, 1:].sum(dim=-1)
        nodes = torch.cat([members, features], dim=-1)
        for number, block in enumerate(self.blocks):
            mixed = torch.cat([nodes, self.adjacency[number](nodes, pairs, edges) @ nodes], dim=-1)
            new = block(mixed.flatten(0, 1)).reshape(nodes.shape[0], -1, FEATURES // 2)
            nodes = torch.cat([nodes, new], dim=-1)
            if number == 0 and self.attention is not None:
                weights = self._attend(self.attention(nodes[:, 1:].flatten(0, 1)).float(), members[:, 1:])
                labels = members * functional.pad(weights, (1, 0))[:, :, None]
                nodes = torch.cat([labels, nodes[:, :, SLOTS:]], dim=-1)
        gathered = self.adjacency[-1](nodes, pairs, edges)[:, :1] @ nodes
        return self.output(torch.cat([nodes[:, 0], gathered[:, 0]], dim=-1)).float(), weights

    def _attend(self, scores: Tensor, members: Tensor) -> Tensor:
        scores = scores.reshape(members.shape[0], -1)
        if self._within_class:
            weights = (scores[:, :, None] + _NEVER * (1 - members)).softmax(dim=1) * members
            return (weights * (members.sum(dim=1, keepdim=True) if self._keep_scale else 1)).sum(dim=-1)
        return scores.softmax(dim=1) * (members.sum(dim=(1, 2))[:, None] if self._keep_scale else 1)
