"""The conventional triplet loss, over every triplet in the episode."""

import torch
from torch import Tensor

from fewsound.training.methods.base import Episode, distances
from fewsound.training.methods.etm import EpisodicTripletMining


class AllTriplets(EpisodicTripletMining):
    """Differs from episodic mining in its loss alone."""

    def loss(self, episode: Episode) -> Tensor:
        vectors = torch.cat([episode.supports, episode.queries], dim=1)
        labels = torch.cat([episode.labels, episode.truth], dim=1)
        distance, same = distances(vectors, vectors), labels[:, :, None] == labels[:, None, :]
        itself = torch.eye(labels.shape[1], dtype=torch.bool, device=labels.device)
        number, anchor, positive = (same & ~itself).nonzero(as_tuple=True)
        hinges = (distance[number, anchor, positive, None] - distance[number, anchor] + self.settings.margin).relu()
        negatives = ~same[number, anchor]
        return (hinges * negatives).sum() / negatives.sum()
