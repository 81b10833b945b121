"""Answering every query of every episode, with the heads that `predict` uses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.common.progress import track
from fewsound.corpus import Clip, Episodes
from fewsound.encoders import KINDS, AllKinds, Encoder
from fewsound.evaluation.results import Trials
from fewsound.heads import Bank, Head
from fewsound.heads.kinds import kind_merit

_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Space:
    """The corpus as one kind sees it."""

    kind: str | None
    bank: Bank
    sharpness: float
    likeness: Floats | None = None


def spaces_of(encoder: Encoder, vectors: Floats) -> list[Space]:
    if not isinstance(encoder, AllKinds):
        return [Space(encoder.kind, Bank(vectors), encoder.sharpness)]
    return [
        Space(kind, Bank(encoder.part(vectors, kind)), encoder.only(kind).sharpness, likeness)
        for kind, likeness in zip(KINDS, encoder.likeness(vectors).T, strict=True)
    ]


def _choose_spaces(spaces: Sequence[Space], supports: Ints) -> Ints:
    count, way, shot = supports.shape
    flat, labels = supports.reshape(count, -1), np.arange(way).repeat(shot)
    merits = [
        kind_merit(space.bank.similarity(flat, flat), labels, space.likeness[flat])
        for space in spaces
        if space.likeness is not None
    ]
    return np.argmax(merits, axis=0) if merits else np.zeros(count, np.int64)


def run_episodes(
    episodes: Episodes, spaces: Sequence[Space], head: Head, labels: Sequence[str], clips: Sequence[Clip]
) -> tuple[Trials, dict[str, int]]:
    """The trials, and how many episodes used each kind."""
    count, way, shot = episodes.supports.shape
    per_class = episodes.queries.shape[2]
    step = max(1, _PAIRS_AT_ONCE // (way * way * shot * per_class))
    answers = []
    used: Counter[str] = Counter()
    for start in track(range(0, count, step), "Episodes", -(-count // step)):
        batch = episodes[start : start + step]
        chosen = _choose_spaces(spaces, batch.supports)
        probabilities = np.empty((len(batch), way * per_class, way), np.float32)
        for number in np.unique(chosen):
            space, rows = spaces[number], chosen == number
            task = space.bank.task(batch.supports[rows], batch.queries[rows].reshape(rows.sum(), -1))
            probabilities[rows] = head.probabilities(task, space.sharpness)
            used.update({space.kind: int(rows.sum())} if space.kind else {})
        answers.append(probabilities[batch.real_queries.reshape(len(batch), -1)])
    episode, place, _ = np.nonzero(episodes.real_queries)
    probabilities = np.concatenate(answers)
    truth, answer = episodes.classes[episode, place], episodes.classes[episode, probabilities.argmax(axis=1)]
    trials = Trials(labels, clips, episode, episodes.queries[episodes.real_queries], truth, answer, probabilities)
    return trials, dict(used)
