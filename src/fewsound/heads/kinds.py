"""Choosing between `sounds`, `voices` and `words` from the supports alone."""

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.encoders import KINDS, AllKinds

_MOST_SUPPORTS = 1_500
_SEPARATION_WEIGHT = 0.7
_MARGIN_GAIN = 4.0  # a margin of half the spread of the cosines counts as plainly right


def kind_merit(similarity: Floats, labels: Ints, likeness: Floats) -> Floats:
    """How well a kind suits each episode's supports, from their cosines (E, S, S) and likeness (E, S).

    With one example a class, only how the clips sound can tell. With more, what counts is whether the
    classes come apart: a list of spoken words may be labelled by word or by speaker.
    """
    merit = likeness.clip(0, 1).mean(axis=1)
    members = labels[:, None] == np.unique(labels)
    judged = members.sum(axis=0) @ members.T > 1
    if members.all() or not judged.any():
        return merit
    others = ~np.eye(len(labels), dtype=bool)
    to_classes = ((similarity * others) @ members.astype(np.float32)) / np.maximum(members.sum(axis=0) - members, 1)
    margins = to_classes[:, members] - np.where(members, -1, to_classes).max(axis=-1)
    spread = similarity[:, others].std(axis=1, keepdims=True) + 1e-6
    separation = np.tanh(_MARGIN_GAIN * margins / spread)[:, judged].mean(axis=1)
    return merit + _SEPARATION_WEIGHT * np.sqrt(judged.sum()) * separation


def choose_kind(encoder: AllKinds, vectors: Floats, labels: Ints) -> str:
    by_class = np.argsort(labels, kind="stable")
    step = -(-np.bincount(labels).max() // 30)  # thin out large classes, so that several fit
    rows = by_class[::step][:_MOST_SUPPORTS] if len(labels) > _MOST_SUPPORTS else by_class
    merits = []
    for number, kind in enumerate(KINDS):
        part, likeness = encoder.part(vectors[rows], kind), encoder.likeness(vectors[rows])[:, number]
        merits.append(kind_merit((part @ part.T)[None], labels[rows], likeness[None])[0])
    return KINDS[np.argmax(merits)]
