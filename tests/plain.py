"""The networks as the papers write them: dense, in float32. Tests and benchmarks hold the fast forms to these."""

import torch
from torch import nn
from torch.nn import functional


class PlainConvAttention(nn.Module):
    def __init__(self, fast):
        super().__init__()
        layers = []
        for convolution, *_ in fast.blocks:
            own = nn.Conv1d(convolution.in_channels, convolution.out_channels, 3, padding=1, bias=False)
            own.weight.data = convolution.weight.data[:, :, 0].clone().contiguous()
            layers += [own, nn.BatchNorm1d(own.out_channels), nn.ReLU(), nn.MaxPool1d(3)]
        self.layers, self.norm = nn.Sequential(*layers), nn.BatchNorm1d(fast.dimensions)
        self.norm.load_state_dict(fast.norm.state_dict())
        self.query, self.key, self.value = (
            nn.Parameter(own.data.clone()) for own in (fast.query, fast.key, fast.value)
        )

    def forward(self, mel):
        frames = self.layers(mel.transpose(1, 2)).transpose(1, 2)
        queries, keys, values = (
            torch.einsum("btd,hde->bhte", frames, own) for own in (self.query, self.key, self.value)
        )
        return self.norm(functional.scaled_dot_product_attention(queries, keys, values).mean(dim=(1, 2)))


def plain_triplet_loss(supports, labels, queries, truth, positives=3, negatives=5, margin=0.3):
    total = 0
    for label in truth.unique():
        distances = torch.cdist(queries[truth == label], supports)
        farthest = distances[:, labels == label].sort(descending=True).values[:, :positives]
        nearest = distances[:, labels != label].sort().values[:, :negatives]
        total = total + (farthest.mean(dim=1) - nearest.mean(dim=1) + margin).relu().sum()
    return total


def _mlp(layers, rows):
    flat = rows.flatten(0, -2)
    for layer in layers:
        flat = functional.leaky_relu(layer.norm(layer.linear(flat))) if hasattr(layer, "norm") else layer(flat)
    return flat.unflatten(0, rows.shape[:-1])


def plain_graph(network, features, members, attention):
    """The query's logits, with `network`'s weights, scoring every ordered pair of nodes in every block."""
    nodes = torch.cat([members, features], dim=-1)
    for number, adjacency in enumerate(network.adjacency):
        scores = _mlp(adjacency.score, (nodes[:, :, None] - nodes[:, None]).abs())[..., 0]
        mixed = torch.cat([nodes, (scores - 1e8 * torch.eye(nodes.shape[1])).softmax(dim=-1) @ nodes], dim=-1)
        if number == 2:
            return network.output(mixed)[:, 0]
        nodes = torch.cat([nodes, _mlp([network.blocks[number]], mixed)], dim=-1)
        if number == 0 and attention != "none":
            odds = _mlp(network.attention, nodes[:, 1:]).exp()
            within = (odds * members[:, 1:]).sum(dim=1, keepdim=True).clamp(min=1e-30)
            labels = members[:, 1:] * odds / (odds.sum(dim=1, keepdim=True) if attention == "global" else within)
            nodes = torch.cat([torch.cat([members[:, :1], labels], dim=1), nodes[:, :, 5:]], dim=-1)
