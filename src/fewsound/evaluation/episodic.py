"""Answering every query of every episode, with the code that `predict` uses."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median_low

import numpy as np

from fewsound.audio.sound import Sound
from fewsound.common.arrays import Floats, Ints
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.corpus import OTHER, Clip, Episodes
from fewsound.encoders import KINDS, AllKinds, Encoder
from fewsound.encoders.corpus import EmbeddedCorpus, embed_corpus
from fewsound.evaluation.trials import Trials
from fewsound.heads import Bank, Head
from fewsound.heads.fitting import scale_for
from fewsound.model.examples import gather_examples
from fewsound.scoring import Acceptance, Describer, Tuning
from fewsound.scoring.bank import ViewBank
from fewsound.scoring.extent import measure_extent
from fewsound.scoring.kinds import KindJudge
from fewsound.scoring.space import noise_vectors
from fewsound.scoring.views import Views

_PAIRS_AT_ONCE = 1 << 17
_CLASSES_MEASURED, _CLIPS_MEASURED = 5, 3


def usual_slowdown(clips: Sequence[Clip], encoder: Encoder, channel: int | None) -> float:
    """The middle one of the speeds that `enroll` would choose for a few of the classes."""
    if encoder.kind in ("voices", "words"):
        return 1
    labels, slowdowns = sorted({clip.label for clip in clips} - {OTHER}), []
    for label in labels[:: -(-len(labels) // _CLASSES_MEASURED) or 1]:
        few = [clip for clip in clips if clip.label == label][:_CLIPS_MEASURED]
        with suppress(FewsoundError), silencing_warnings():  # reading the corpus tells of bad files
            marks = [example.mark() for example in gather_examples(few, channel, 1, strict=False).examples]
            slowdowns.append(measure_extent(marks, encoder.sample_rate).slowdown)
    return median_low(slowdowns or [1])


@dataclass(frozen=True)
class HeardCorpus:
    """A corpus, described once for each kind that an episode asks for. Every clip is heard in the same tuning."""

    given: Sequence[Clip]
    encoder: Encoder
    segment: float | None = None
    channel: int | None = None
    workers: int | None = None
    tuning: Tuning = field(default_factory=Tuning)
    _banks: dict[int, ViewBank] = field(default_factory=dict)

    @cached_property
    def corpus(self) -> EmbeddedCorpus:
        return self._described(self.encoder, augmented=False)

    def _described(self, encoder: Encoder, augmented: bool) -> EmbeddedCorpus:
        describer = Describer(encoder, [self.tuning], augmented)
        return embed_corpus(self.given, describer, self.segment, self.channel, self.workers)

    @cached_property
    def _judge(self) -> KindJudge | None:
        if not isinstance(self.encoder, AllKinds) or not 1 / 2 <= self.tuning.slowdown <= 2:  # then it is no speech
            return None
        return KindJudge(self.encoder, Views(self.corpus.vectors, self.encoder.dimensions).vector)

    def kinds(self, supports: Ints) -> tuple[Ints, Floats]:
        """Each episode's place in `KINDS`, or 0 where the kind is fixed or plain; and the doubt about it."""
        count, way, shot = supports.shape
        if self._judge is None:
            return np.zeros(count, int), np.zeros(count)
        return self._judge(supports.reshape(count, -1), np.arange(way).repeat(shot))

    def encoder_of(self, kind: int) -> Encoder:
        return self.encoder.only(KINDS[kind]) if isinstance(self.encoder, AllKinds) else self.encoder

    def bank(self, kind: int = 0) -> ViewBank:
        if kind not in self._banks:
            encoder, corpus = self.encoder_of(kind), self.corpus
            with silencing_warnings():  # the first reading has warned
                corpus = corpus if encoder is self.encoder else self._described(encoder, augmented=False)
                queries = examples = Views(corpus.vectors, encoder.dimensions)
                if encoder.variants(Sound.of(np.ones(encoder.sample_rate, np.float32), encoder.sample_rate)):
                    examples = Views(self._described(encoder, augmented=True).vectors, encoder.dimensions)
            scale = scale_for(encoder, queries.vector, [clip.label for clip in corpus.clips])
            self._banks[kind] = ViewBank(
                queries, examples, scale, encoder.kind, noise_vectors(encoder, self.tuning.band)
            )
        return self._banks[kind]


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
    episodes: Episodes, heard: HeardCorpus, head: Head, labels: Sequence[str], threshold: float
) -> tuple[Trials, dict[str, int]]:
    """The trials, and how many episodes used each kind."""
    batches = _batches(episodes)
    choices = [heard.kinds(batch.supports) for batch in batches]
    used = Counter(np.concatenate([kinds for kinds, _ in choices]).tolist())
    banks = {kind: heard.bank(kind) for kind in used}

    def answer_batch(number: int) -> dict[str, np.ndarray]:
        batch, (kinds, doubts), columns = batches[number], choices[number], dict[str, np.ndarray]()
        count, way, shot = batch.supports.shape
        supports, queries = batch.supports.reshape(count, -1), batch.queries.reshape(count, -1)
        for kind in np.unique(kinds).tolist():
            rows = kinds == kind
            comparison = banks[kind].compare(
                head, supports[rows], np.arange(way).repeat(shot), queries[rows], doubt=doubts[rows]
            )
            for name, values in vars(comparison.answers()).items():
                if values is not None:
                    columns.setdefault(name, np.empty((count, *values.shape[1:]), values.dtype))[rows] = values
        return {name: values[batch.real_queries.reshape(count, -1)] for name, values in columns.items()}

    answered = ordered_map(answer_batch, range(len(batches)), worker_count(heard.workers))
    parts = list(track(answered, "Episodes", len(batches)))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    episode, place, _ = np.nonzero(episodes.real_queries)
    trials = Trials(
        labels,
        heard.corpus.clips,
        banks[used.most_common(1)[0][0]].queries.vector,
        episode=episode,
        clip=episodes.queries[episodes.real_queries],
        truth=episodes.classes[episode, place],
        answer=episodes.classes[episode, columns["best"]],
        enrolled=place < episodes.supports.shape[1],
        accepted=Acceptance(np.array([threshold]))(columns["known"], np.zeros_like(episode)),
        known=columns["known"],
        right_if_known=columns["right"],
        probabilities=columns["probabilities"],
        attention=columns.get("attention"),
    )
    return trials, {kind: count for number, count in sorted(used.items()) if (kind := heard.encoder_of(number).kind)}
