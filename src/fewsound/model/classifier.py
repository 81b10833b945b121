"""Vectors to predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewsound.audio import Source
from fewsound.common.arrays import Floats, unit
from fewsound.common.errors import FewsoundError
from fewsound.corpus import OTHER
from fewsound.encoders import Encoder
from fewsound.heads import Head, Supports, Task, Verdict
from fewsound.heads.answering import Answers, answer
from fewsound.heads.confidence import HYBRID_WEIGHT, Measures
from fewsound.heads.fitting import scale_for
from fewsound.heads.rejection import nearness_to_others, threshold_of
from fewsound.heads.unlabelled import adapt
from fewsound.model.prediction import Influence, Prediction

_MOST_EXPLAINING = 3


@dataclass(frozen=True)
class Asking:
    """How to answer. Of `thresholds`, the first that names a class counts."""

    closed_set: bool = False
    explain: bool = False
    hybrid_weight: float = HYBRID_WEIGHT
    thresholds: Sequence[Mapping[str, float]] = field(default_factory=tuple)


class Classifier:
    """A head with its examples. It never changes, so threads may share it."""

    def __init__(
        self,
        encoder: Encoder,
        head: Head,
        vectors: Floats,
        labels: Sequence[str],
        names: Sequence[str],
        pool: Floats | None,
    ) -> None:
        self.encoder, self.head = encoder, head
        self.classes = sorted(set(labels) - {OTHER})
        number = {label: index for index, label in enumerate(self.classes)}
        numbers = np.array([number.get(label, -1) for label in labels])
        # Which example each support is.
        self.rows = np.argsort(numbers, kind="stable")[(numbers < 0).sum() :]
        self.names = [names[row] for row in self.rows]
        scale = scale_for(encoder, vectors[self.rows], [labels[row] for row in self.rows])
        self.supports = Supports.of(vectors[self.rows], numbers[self.rows], scale)
        self.others = unit(vectors[numbers < 0])
        self.adapted = None
        if pool is not None and len(pool):
            adaptation = adapt(vectors[self.rows], numbers[self.rows], pool, scale)
            self.adapted = adaptation, Supports.of(adaptation.supports, numbers[self.rows], scale)

    def answers(
        self, queries: Floats, cosines: Floats | None = None, others: Floats | None = None
    ) -> tuple[Task, Answers]:
        """A caller that has the queries' `cosines` to the supports, and their nearness to `others`, may pass them."""
        task = (
            self.supports.task(queries)
            if cosines is None
            else Task(self.supports, cosines[None], lambda: queries[None])
        )
        if others is None:
            others = nearness_to_others(queries, self.encoder, self.supports.scale, self.others)
        adapted = self.adapted[1].task(self.adapted[0](queries)) if self.adapted else None
        return adapted or task, answer(self.head, task, others, adapted)

    def predict(self, paths: Sequence[str | None], queries: Floats, asking: Asking) -> list[Prediction]:
        task, answers = self.answers(queries)
        probabilities = answers.verdict.probabilities[0].astype(np.float64)
        probabilities /= probabilities.sum(axis=-1, keepdims=True)
        attention = answers.verdict.attention
        measures = Measures.of(probabilities, None if attention is None else attention[0], asking.hybrid_weight)
        explanations = self._explain(task, answers.verdict) if asking.explain else None
        predictions = []
        for row, path in enumerate(paths):
            best, known = self.classes[answers.best[0, row]], float(answers.known[0, row])
            accepted = asking.closed_set or known >= threshold_of(best, *asking.thresholds)
            prediction = Prediction(
                path,
                status="ok" if accepted else "unknown",
                label=best if accepted else None,
                best=best,
                confidence=float(answers.right[0, row]) * (1 if asking.closed_set else known),
                scores=dict(zip(self.classes, probabilities[row].tolist(), strict=True)),
                known=known,
                **{name: None if values is None else float(values[row]) for name, values in vars(measures).items()},  # type: ignore[arg-type]
                explanation=explanations and explanations[row],  # type: ignore[arg-type]
            )
            predictions.append(prediction if queries[row].any() else Prediction(path, "silent"))
        return predictions

    def predict_embedded(
        self, embedded: Sequence[tuple[Source, Floats | FewsoundError]], asking: Asking
    ) -> list[Prediction]:
        paths = [str(source) if isinstance(source, Path) else None for source, _ in embedded]
        nothing = np.zeros(self.encoder.dimensions, np.float32)
        vectors = np.stack([nothing if isinstance(own, FewsoundError) else own for _, own in embedded])
        return [
            Prediction(prediction.path, "error", error=str(own)) if isinstance(own, FewsoundError) else prediction
            for prediction, (_, own) in zip(self.predict(paths, vectors, asking), embedded, strict=True)
        ]

    def _explain(self, task: Task, verdict: Verdict) -> list[list[Influence]]:
        influence = self.head.influence(task, verdict)[0]
        shares = influence / np.maximum(influence.sum(axis=-1, keepdims=True), 1e-30)
        return [
            [
                Influence(self.names[s], self.classes[self.supports.labels[s]], float(share[s]), float(cosines[s]))
                for s in np.lexsort((-cosines, -share))[:_MOST_EXPLAINING]
                if share[s] > 0
            ]
            for share, cosines in zip(shares, task.similarity[0], strict=True)
        ]
