"""Vectors to predictions."""

from collections.abc import Sequence

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.corpus import OTHER
from fewsound.heads import Head, SupportSet
from fewsound.model.prediction import Prediction


class Classifier:
    """A head with its examples. It never changes, so threads may share it."""

    def __init__(self, vectors: Floats, labels: Sequence[str], head: Head, sharpness: float) -> None:
        self.classes = sorted(set(labels) - {OTHER})
        self.head, self.sharpness = head, sharpness
        number = {label: index for index, label in enumerate(self.classes)}
        numbers = np.array([number.get(label, -1) for label in labels])
        # Which example each support is.
        self.rows = np.argsort(numbers, kind="stable")[(numbers < 0).sum() :]
        self.supports = SupportSet(vectors[self.rows], numbers[self.rows])
        self._others = vectors[numbers < 0]

    def predict(self, path: str | None, vector: Floats, closed_set: bool) -> Prediction:
        if not vector.any():
            return Prediction(path, "silent")
        task = self.supports.task(vector[None])
        probabilities = self.head.probabilities(task, self.sharpness)[0, 0].astype(np.float64)
        probabilities /= probabilities.sum()
        scores = dict(zip(self.classes, probabilities.tolist(), strict=True))
        best = self.classes[probabilities.argmax()]
        known = 1.0
        if len(self._others) and not closed_set:
            lead = float((self._others @ vector).max() - task.similarity.max())
            known = 1 / (1 + np.exp(self.sharpness * lead))
        if known < 0.5:
            return Prediction(path, "unknown", None, best, float(scores[best] * known), scores)
        return Prediction(path, "ok", best, best, float(scores[best] * known), scores)
