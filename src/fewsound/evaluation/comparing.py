"""Ranking encoders and heads on the user's own examples."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus import Examples, read_corpus
from fewsound.encoders import EncoderLike
from fewsound.evaluation.metrics import share_interval
from fewsound.heads import Bank, HeadLike, open_pair
from fewsound.model import Model, enroll
from fewsound.model.examples import embed_examples
from fewsound.model.review import held_out_probabilities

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
    channel: int | None = None,
    workers: int | None = None,
) -> list[Comparison]:
    """Every encoder with every head that suits it, best first. An encoder that cannot be opened gives a warning.

    Args:
        examples: As in `enroll`, with at least two classes, and two examples in one of them.
        encoders: By default `whisper-tiny` and `builtin`.
        heads: By default `prototype`, `neighbours` and `gnn`.
        kind: As in `enroll`.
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
        model = enroll(clips, opened, kind, "prototype", channel=channel, workers=workers)
        if len(model.classes) < 2 or model.classifier.supports.counts.max() < 2:
            raise FewsoundError("comparing needs two classes, and two examples in one of them")
        timed, started = model.examples[:_TIMED_EXAMPLES], time.perf_counter()
        embed_examples(timed, model.encoder, workers)
        speed = sum(example.seconds for example in timed) / (time.perf_counter() - started)
        for head in heads or _HEADS:
            try:
                rows.append(
                    _judged(Model(*open_pair(model.encoder, "auto", head), model.examples, model.vectors), speed)
                )
            except FewsoundError as error:
                if heads:
                    warn(f"{error}; left out")
    if not rows:
        raise FewsoundError("none of the encoders and heads could be used")
    return sorted(rows, key=lambda row: (-row.accuracy, -row.certainty))


def _judged(model: Model, speed: float) -> Comparison:
    supports = model.classifier.supports
    probabilities = held_out_probabilities(
        model.classifier, Bank(supports.vectors()[0], supports.scale), model.examples
    )
    judged = np.flatnonzero(probabilities.any(axis=1))
    accuracy = float((probabilities.argmax(axis=1) == supports.labels)[judged].mean())
    certainty = float(probabilities[judged, supports.labels[judged]].mean())
    interval = share_interval(accuracy, len(judged))
    return Comparison(model.encoder.name, model.kind, model.head.name, 100 * accuracy, 100 * interval, certainty, speed)
