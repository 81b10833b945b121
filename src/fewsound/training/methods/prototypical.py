"""Prototypical networks (Snell, Swersky and Zemel)."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from fewsound.training.methods.base import Episode, Method, squared_distances


class Prototypical(Method):
    head_name = "euclidean"

    def loss(self, episode: Episode) -> Tensor:
        logits = -squared_distances(episode.queries, episode.prototypes)
        return cross_entropy(logits.flatten(0, 1), episode.truth.flatten())
