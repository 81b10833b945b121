"""Episodic triplet mining (Bhosale, Chakraborty and Kopparapu), Algorithm 1."""

import torch
from torch import Tensor

from fewsound.heads import Head
from fewsound.heads.neighbours import NeighboursHead
from fewsound.training.methods.base import Episode, Method, distances
from fewsound.training.settings import Settings


def _mean_of_largest(values: Tensor, allowed: Tensor, count: int) -> Tensor:
    """Over the last axis; where fewer than `count` are allowed, the mean of those."""
    largest, places = values.masked_fill(~allowed, -torch.inf).topk(min(count, values.shape[-1]))
    taken = allowed.gather(-1, places)
    return largest.masked_fill(~taken, 0).sum(dim=-1) / taken.sum(dim=-1)


class EpisodicTripletMining(Method):
    head_name = "neighbours"

    def __init__(self, settings: Settings, dimensions: int) -> None:
        super().__init__(settings, dimensions)
        self.normalised = settings.normalize  # the paper does not say

    def loss(self, episode: Episode) -> Tensor:
        distance = distances(episode.queries, episode.supports)
        same = episode.truth[:, :, None] == episode.labels[:, None, :]
        positive = _mean_of_largest(distance, same, self.settings.positives)
        negative = -_mean_of_largest(-distance, ~same, self.settings.negatives)  # pooled over classes
        return (positive - negative + self.settings.margin).relu().sum(dim=1).mean()

    def head(self) -> Head:
        return NeighboursHead(self.settings.positives)
