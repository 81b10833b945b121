"""Matching networks (Vinyals and others), without the context LSTMs."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewsound.training.methods.base import Episode, Method


class Matching(Method):
    head_name = "matching"

    def loss(self, episode: Episode) -> Tensor:
        attention = (episode.queries @ normalize(episode.supports, dim=-1).transpose(1, 2)).log_softmax(dim=-1)
        same = episode.truth[:, :, None] == episode.labels[:, None, :]
        return -attention.masked_fill(~same, -torch.inf).logsumexp(dim=-1).mean()
