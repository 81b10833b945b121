"""Scoring a learner on fixed episodes, with the head that prediction will use."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import torch

from fewsound.common.arrays import Floats
from fewsound.corpus import EpisodeSampler
from fewsound.evaluation.episodic import episode_accuracies
from fewsound.heads import Bank, Head, load_head
from fewsound.training.data import Batches
from fewsound.training.features import Features
from fewsound.training.learner import Learner
from fewsound.training.settings import Settings

_MOST_CLASSES, _MOST_PER_CLASS = 40, 60
_LOSS_EPISODES = 20
_EPISODES, _QUERIES = 300, 5


@dataclass(frozen=True)
class Scores:
    accuracy: float  # in percent
    loss: float


def own_head(learner: Learner) -> Head:
    """An adapter or `builtin` trained with a triplet loss is for everyday use, with the everyday head."""
    everyday = learner.settings.network in ("adapter", "builtin") and learner.method.head_name == "neighbours"
    return load_head("prototype") if everyday else learner.method.head()


class Validator:
    """Accuracy is 5-way: the mean of 1-shot and 5-shot, or at the training shot for a graph head."""

    def __init__(self, features: Features, settings: Settings, most_classes: int = _MOST_CLASSES) -> None:
        rng, seen, kept = np.random.default_rng(settings.seed), Counter[str](), []
        for index in rng.permutation(len(features.clips)):
            label = features.clips[index].label
            if (label in seen or len(seen) < most_classes) and seen[label] < _MOST_PER_CLASS:
                seen[label] += 1
                kept.append(index)
        self.features, self.classes = features.subset(sorted(kept)), len(seen)
        self.way, most_shots = min(5, len(seen)), min(seen.values()) - 1
        graph = settings.method == "gnn"
        shots = {min(shot, most_shots) for shot in ([settings.shot or 5] if graph else [1, 5])}
        samplers = [
            EpisodeSampler(
                self.features.clips,
                self.way,
                shot,
                1 if graph else _QUERIES,
                ignore_groups=settings.ignore_groups,
                training=True,
            )
            for shot in sorted(shots)
        ]
        self._episodes = [sampler.sample(_EPISODES // (2 if graph else 1), rng) for sampler in samplers]
        # Batches of row numbers, in which to look the vectors up later.
        numbers = np.arange(len(kept))
        sizes = replace(settings, way=min(settings.way or 5, len(seen)), shot=min(settings.shot or 5, most_shots))
        batches = Batches(Features(self.features.clips, numbers[:, None], numbers), None, sizes)
        self._batches = [batches(step) for step in range(_LOSS_EPISODES)]

    def vectors(self, learner: Learner) -> Floats:
        return learner.embed(self.features.inputs, self.features.rows[:, 0])

    @torch.no_grad()
    def __call__(self, learner: Learner) -> Scores:
        vectors = self.vectors(learner)
        if not np.isfinite(vectors).all():
            return Scores(np.nan, np.nan)
        bank, head = Bank(vectors, learner.method.scale), own_head(learner)
        accuracies = [episode_accuracies(episodes, bank, head).mean() for episodes in self._episodes]
        stored = torch.from_numpy(vectors).to(learner.device)
        losses = [learner.loss_of_vectors(stored[batch.inputs], batch).item() for batch in self._batches]
        return Scores(100 * float(np.mean(accuracies)), float(np.mean(losses)))
