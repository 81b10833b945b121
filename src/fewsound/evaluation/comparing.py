"""Ranking encoders and heads on the user's own examples."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from fewsound.common.errors import FewsoundError, warn
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.corpus import Examples, read_corpus
from fewsound.encoders import EncoderLike
from fewsound.evaluation.metrics import share_interval
from fewsound.heads import HeadLike, open_pair
from fewsound.model import Model, enroll
from fewsound.model.enrolment import assemble

_ENCODERS, _HEADS = ("whisper-tiny", "builtin"), ("prototype", "neighbours", "gnn")
_TIMED_EXAMPLES = 20


@dataclass(frozen=True)
class Comparison:
    """Leave-one-out accuracy in percent. `certainty`, the mean probability given to the right class, breaks ties."""

    encoder: str
    kind: str | None
    head: str
    accuracy: float
    ci95: float
    certainty: float
    times_real_time: float


def compare(
    examples: Examples,
    encoders: Sequence[EncoderLike] | None = None,
    heads: Sequence[HeadLike] | None = None,
    *,
    kind: str = "auto",
    slowdown: float | None = None,
    channel: int | None = None,
    workers: int | None = None,
) -> list[Comparison]:
    """Every encoder with every head that suits it, best first. An encoder that cannot be opened gives a warning.

    Args:
        examples: As in `enroll`, with at least two classes, and two examples in one of them.
        encoders: By default `whisper-tiny` and `builtin`.
        heads: By default `prototype`, `neighbours` and `gnn`.
        kind: As in `enroll`.
        slowdown: Likewise.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    clips, rows = read_corpus(examples), list[Comparison]()
    for encoder in encoders or _ENCODERS:
        try:
            opened, _ = open_pair(encoder, kind, "prototype")
        except FewsoundError as error:
            warn(f"{error}; left out")
            continue
        model = enroll(clips, opened, kind, "prototype", slowdown=slowdown, channel=channel, workers=workers)
        if len(model.classes) < 2 or max(model.counts[label] for label in model.classes) < 2:
            raise FewsoundError("comparing needs two classes, and two examples in one of them")
        timed, started = model.examples[:_TIMED_EXAMPLES], time.perf_counter()
        list(
            ordered_map(
                model.scorer.describer.embed_stream, (example.blocks() for example in timed), worker_count(workers)
            )
        )
        speed = sum(example.seconds for example in timed) / (time.perf_counter() - started)
        for head in heads or _HEADS:
            try:
                rows.append(_judged(_with_head(model, head), speed))
            except FewsoundError as error:
                if heads:
                    warn(f"{error}; left out")
    if not rows:
        raise FewsoundError("none of the encoders and heads could be used")
    return sorted(rows, key=lambda row: (-row.accuracy, -row.certainty))


def _with_head(model: Model, head: HeadLike) -> Model:
    encoder, chosen = open_pair(model.encoder, "auto", head)
    if encoder.fingerprint == model.encoder.fingerprint:
        return Model(encoder, chosen, model.learnt)
    return assemble(encoder, chosen, model.examples, model.learnt.slowdowns)


def _judged(model: Model, speed: float) -> Comparison:
    review = model.review()
    assert review.accuracy is not None and review.certainty is not None
    interval = 100 * share_interval(review.accuracy / 100, review.judged)
    return Comparison(
        model.encoder.name, model.kind, model.head.name, review.accuracy, interval, review.certainty, speed
    )
