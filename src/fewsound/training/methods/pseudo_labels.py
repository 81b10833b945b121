"""The triplet paper's use of unlabelled clips: label them from the supports, then treat them as supports."""

from dataclasses import replace

import torch
from torch import Tensor

from fewsound.heads.neighbours import vote
from fewsound.training.methods.base import Episode, squared_distances


def with_pseudo_labels(episode: Episode, unlabelled: Tensor, voters: int) -> Episode:
    """`unlabelled` is (E, U, D). Its vectors keep their gradients, and none is turned away."""
    closeness = -squared_distances(unlabelled, episode.supports).detach().cpu().numpy()
    labels = episode.labels.cpu()
    guesses = [
        torch.from_numpy(vote(own, known.numpy(), min(voters, int(known.bincount().min()))))
        for own, known in zip(closeness, labels, strict=True)
    ]
    return replace(
        episode,
        supports=torch.cat([episode.supports, unlabelled], dim=1),
        labels=torch.cat([labels, torch.stack(guesses)], dim=1).to(episode.labels.device),
    )
