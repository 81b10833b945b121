"""Is the query one of the classes, and if so, is the answer right?

One small network answers both for every encoder and head. It sees only cosines, in the encoder's own scale:
how near the query lies to the class named and to the others, beside how near the examples lie to each other.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from fewsound.common.arrays import Floats, Ints, sigmoid
from fewsound.heads.task import Supports, Task

WEIGHTS = Path(__file__).with_name("weights") / "calibration.safetensors"
LAYERS = 3
_MOST_SHOTS, _MOST_CLASSES = 20, 30  # the largest that the network was fitted on
REACH = 6.0


@dataclass(frozen=True)
class Belief:
    known: Floats  # (E, Q) that the query is of some enrolled class, where three in four are
    right: Floats  # (E, Q) that the answer is right, if it is


def class_features(supports: Supports) -> Floats:
    """(E, C, features) what the examples say before any query."""
    scale, counts = supports.scale, supports.counts.astype(np.float32)
    peers = np.minimum(counts - 1, _MOST_SHOTS)
    within = scale.relative((supports.squared_mean_lengths * counts - 1) / np.maximum(counts - 1, 1))
    pooled = (within @ peers / max(peers.sum(), 1))[:, None] + (peers.sum() == 0)
    foreign = supports.labels[supports.sample, None] != np.arange(len(counts))
    to_foreign = scale.relative(supports.sample_to_classes) * foreign
    crowding = to_foreign.sum(axis=1) / np.maximum(foreign.sum(axis=0), 1)
    columns = [
        np.where(peers > 0, within, pooled),
        pooled,
        crowding,
        crowding.mean(axis=1, keepdims=True),
        to_foreign.max(axis=1),
        1 / np.minimum(counts, _MOST_SHOTS),
        1 / (1 + peers.sum()),
        np.log(min(len(counts), _MOST_CLASSES)),
        len(counts) == 1,
        np.clip(scale.cohesion, 1, 2.5) - 1,  # below 1 it is noise, from validation classes that are alike
        min(scale.sharpness * (scale.within - scale.between), 20) / 10,
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def features(task: Task, best: Ints) -> Floats:
    """(E, Q, features), for the class `best` (E, Q)."""
    supports, scale = task.supports, task.supports.scale
    count = len(supports.counts)
    is_best = best[..., None] == np.arange(count)

    def own(values: Floats) -> Floats:
        return np.take_along_axis(values, best[..., None], -1)[..., 0]

    def rival(values: Floats) -> Floats:
        return np.where(is_best, -np.inf, values).max(axis=-1) if count > 1 else np.zeros(best.shape)

    to_classes = scale.relative(task.to_classes)
    nearest = scale.relative(np.maximum.reduceat(task.similarity, supports.starts, axis=-1))
    whitened = scale.relative(task.to_prototypes)
    lead = scale.sharpness * (task.to_prototypes - own(task.to_prototypes)[..., None])
    columns = [
        own(to_classes),
        rival(to_classes),
        (to_classes.sum(axis=-1) - own(to_classes)) / max(count - 1, 1),
        own(nearest),
        rival(nearest),
        own(whitened),
        rival(whitened),
        np.log(np.where(is_best, 0, np.exp(lead.clip(max=30))).sum(axis=-1) + 1e-6) / 5,
    ]
    of_class = np.take_along_axis(class_features(supports), best[..., None], 1)
    return np.concatenate([np.stack(columns, axis=-1, dtype=np.float32), of_class], axis=-1).clip(-REACH, REACH)


@cache
def layers() -> list[tuple[Floats, Floats]]:
    tensors = load_file(WEIGHTS)
    return [(tensors[f"{layer}.weight"], tensors[f"{layer}.bias"]) for layer in range(LAYERS)]


def log_odds(inputs: Floats) -> Floats:
    """(..., 2) of being known, and of being right."""
    state = inputs.reshape(-1, inputs.shape[-1])
    for number, (weight, bias) in enumerate(layers()):
        state = (np.maximum(state, 0) if number else state) @ weight + bias
    return state.reshape(*inputs.shape[:-1], 2)


def believe(task: Task, best: Ints) -> Belief:
    odds = log_odds(features(task, best))
    alone = len(task.supports.counts) == 1
    return Belief(sigmoid(odds[..., 0]), np.ones(best.shape) if alone else sigmoid(odds[..., 1]))
