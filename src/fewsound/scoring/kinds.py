"""Choosing between `sounds`, `voices` and `words` from the examples alone."""

from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, columns_of, sigmoid
from fewsound.encoders import KINDS, AllKinds
from fewsound.heads import Bank
from fewsound.scoring import calibrator

_MOST_CLASSES, _MOST_OF_A_CLASS = 20, 10
_LEAST_SPEECH = 0.6  # of the examples; with less, speech is one sound among others
_MARGIN_GAIN = 4.0  # a margin of half the spread of the cosines counts as plainly right


@dataclass(frozen=True)
class KindChoice:
    """`doubt` is the probability that another kind is meant."""

    kind: str
    doubt: float = 0.0


def _traits(cosines: Floats, labels: Ints) -> list[Floats]:
    """What (E, S, S) cosines, relative to the encoder's scale, say of the classes. What they cannot show is 0."""
    members = labels[:, None] == np.unique(labels)
    same, others = labels[:, None] == labels, ~np.eye(len(labels), dtype=bool)
    nothing = np.zeros(len(cosines))
    peers, strangers = cosines[:, same & others], cosines[:, ~same]
    within = [peers.mean(axis=1), peers.min(axis=1)] if peers.size else [nothing] * 2
    between = [strangers.mean(axis=1), strangers.max(axis=1)] if strangers.size else [nothing] * 2
    if not (peers.size and strangers.size):
        return [*within, *between, nothing]
    to_classes = ((cosines * others) @ members.astype(np.float32)) / np.maximum(members.sum(axis=0) - members, 1)
    margins = to_classes[:, members] - np.where(members, -np.inf, to_classes).max(axis=-1)
    spread = cosines[:, others].std(axis=1, keepdims=True) + 1e-6
    return [*within, *between, np.tanh(_MARGIN_GAIN * margins / spread)[:, same.sum(axis=1) > 1].mean(axis=1)]


class KindJudge:
    """For examples that are drawn from some vectors of `AllKinds`."""

    def __init__(self, encoder: AllKinds, vectors: Floats) -> None:
        self._likeness = encoder.likeness(vectors)
        self._banks = [Bank(encoder.part(vectors, kind), encoder.encoder_of_part(kind).scale) for kind in KINDS[1:]]

    def context(self, examples: Ints, labels: Ints) -> Floats:
        """(E, features) for each episode's examples (E, S). Spoken words may be labelled by word or by speaker."""
        counts, likeness = np.unique(labels, return_counts=True)[1], self._likeness[examples].mean(axis=1)
        columns = [len(counts) == 1, counts.max() == 1, np.log(len(counts)), np.log(counts.mean())]
        columns.append(likeness[:, 2] / (likeness[:, 1:].sum(axis=1) + 1e-6))
        for bank in self._banks:
            columns += _traits(bank.scale.relative(bank.similarity(examples, examples)), labels)
        return columns_of(columns)

    def __call__(self, examples: Ints, labels: Ints) -> tuple[Ints, Floats]:
        """Each episode's place in `KINDS`, and the probability that another kind is meant."""
        is_speech = 1 - self._likeness[examples, 0].mean(axis=1) >= _LEAST_SPEECH
        of_words = sigmoid(calibrator.outputs(calibrator.layers_of("kind"), self.context(examples, labels))[:, 0])
        return is_speech * (1 + (of_words > 0.5)), is_speech * np.minimum(of_words, 1 - of_words)


def telling_examples(labels: Ints) -> Ints:
    """As many of the examples as the choice needs."""
    classes = np.unique(labels)
    members = (np.flatnonzero(labels == label) for label in classes[:: -(-len(classes) // _MOST_CLASSES)])
    return np.concatenate([rows[:: -(-len(rows) // _MOST_OF_A_CLASS)] for rows in members])


def choose_kind(encoder: AllKinds, vectors: Floats, labels: Ints) -> KindChoice:
    rows = telling_examples(labels)
    (number,), (doubt,) = KindJudge(encoder, vectors[rows])(np.arange(len(rows))[None], labels[rows])
    return KindChoice(KINDS[number], float(doubt))
