"""Answering every query of every episode, with the code that `predict` uses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.corpus import Clip, Episodes
from fewsound.encoders import KINDS, AllKinds, Encoder
from fewsound.encoders.base import CosineScale
from fewsound.evaluation.trials import Trials
from fewsound.heads import Bank, Head
from fewsound.heads.answering import answer
from fewsound.heads.fitting import scale_for
from fewsound.heads.kinds import kind_merit
from fewsound.heads.rejection import nearness_to_others

_PAIRS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Space:
    """The corpus as one kind sees it."""

    kind: str | None
    bank: Bank
    nearness_to_noise: Floats
    likeness: Floats | None = None

    @classmethod
    def of(cls, encoder: Encoder, vectors: Floats, scale: CosineScale, likeness: Floats | None = None) -> "Space":
        return cls(encoder.kind, Bank(vectors, scale), nearness_to_others(vectors, encoder, scale), likeness)


def spaces_of(encoder: Encoder, vectors: Floats, clips: Sequence[Clip]) -> list[Space]:
    if not isinstance(encoder, AllKinds):
        return [Space.of(encoder, vectors, scale_for(encoder, vectors, [clip.label for clip in clips]))]
    likenesses = zip(KINDS, encoder.likeness(vectors).T, strict=True)
    return [
        Space.of(
            encoder.encoder_of_part(kind), encoder.part(vectors, kind), encoder.encoder_of_part(kind).scale, likeness
        )
        for kind, likeness in likenesses
    ]


def choose_spaces(spaces: Sequence[Space], supports: Ints) -> Ints:
    count, way, shot = supports.shape
    flat, labels = supports.reshape(count, -1), np.arange(way).repeat(shot)
    merits = [
        kind_merit(s.bank.similarity(flat, flat), labels, s.likeness[flat]) for s in spaces if s.likeness is not None
    ]
    return np.argmax(merits, axis=0) if merits else np.zeros(count, np.int64)


def _batches(episodes: Episodes) -> list[Episodes]:
    step = max(1, _PAIRS_AT_ONCE // (episodes.supports[0].size * episodes.queries[0].size))
    return [episodes[start : start + step] for start in range(0, len(episodes), step)]


def episode_accuracies(episodes: Episodes, bank: Bank, head: Head, workers: int = 1) -> Floats:
    """Accuracy alone, which is all that validation needs."""

    def accuracies(batch: Episodes) -> Floats:
        best = head.judge(bank.episode_task(batch.supports, batch.queries)).probabilities.argmax(axis=-1)
        right = best.reshape(batch.queries.shape) == np.arange(batch.queries.shape[1])[:, None]
        return (right & batch.real_queries).sum(axis=(1, 2)) / batch.real_queries.sum(axis=(1, 2))

    return np.concatenate(list(ordered_map(accuracies, _batches(episodes), workers)))


def run_episodes(
    episodes: Episodes,
    spaces: Sequence[Space],
    head: Head,
    labels: Sequence[str],
    clips: Sequence[Clip],
    threshold: float,
    workers: int | None,
) -> tuple[Trials, dict[str, int]]:
    """The trials, and how many episodes used each kind."""

    def answer_batch(batch: Episodes) -> tuple[Ints, dict[str, np.ndarray]]:
        chosen = choose_spaces(spaces, batch.supports)
        real, columns = batch.real_queries.reshape(len(batch), -1), dict[str, np.ndarray]()
        for number in np.unique(chosen):
            rows = chosen == number
            for name, values in _answer_columns(spaces[number], head, batch.supports[rows], batch.queries[rows]):
                columns.setdefault(name, np.empty((len(batch), *values.shape[1:]), values.dtype))[rows] = values
        return chosen, {name: values[real] for name, values in columns.items()}

    batches = _batches(episodes)
    parts = list(track(ordered_map(answer_batch, batches, worker_count(workers)), "Episodes", len(batches)))
    used = Counter(np.concatenate([chosen for chosen, _ in parts]).tolist())
    columns = {name: np.concatenate([own[name] for _, own in parts]) for name in parts[0][1]}
    episode, place, _ = np.nonzero(episodes.real_queries)
    trials = Trials(
        labels,
        clips,
        spaces[used.most_common(1)[0][0]].bank.vectors,
        episode=episode,
        clip=episodes.queries[episodes.real_queries],
        truth=episodes.classes[episode, place],
        answer=episodes.classes[episode, columns["best"]],
        enrolled=place < episodes.supports.shape[1],
        accepted=columns["known"] >= threshold,
        known=columns["known"],
        right_if_known=columns["right"],
        probabilities=columns["probabilities"],
        attention=columns.get("attention"),
    )
    return trials, {kind: count for number, count in sorted(used.items()) if (kind := spaces[number].kind)}


def _answer_columns(space: Space, head: Head, supports: Ints, queries: Ints) -> Iterator[tuple[str, np.ndarray]]:
    nearness = space.nearness_to_noise[queries.reshape(len(queries), -1)]
    answers = answer(head, space.bank.episode_task(supports, queries), nearness)
    columns = vars(answers.verdict) | {"best": answers.best, "known": answers.known, "right": answers.right}
    return ((name, values) for name, values in columns.items() if values is not None)
