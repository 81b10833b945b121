"""The model's answers for the whole folder, worked out again from stored vectors after each change."""

from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints, unit
from fewsound.heads.asking import Neighbourhoods
from fewsound.heads.rejection import nearness_to_others, threshold_of
from fewsound.model import Model
from fewsound.web.library import Embedding

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Labels:
    """One entry for each file embedded so far. `best` is −1 where a file has no vector."""

    best: Ints
    confidence: Floats
    accepted: Bools
    worth: Floats


class Labeller:
    """Keeps what no answer changes: the clips' cosines to each other, and to the examples already seen."""

    def __init__(self, embedding: Embedding) -> None:
        self.embedding, self.done = embedding, embedding.done
        self._vectors = embedding.vectors[: self.done]
        self._sounding = self._vectors.any(axis=1)
        is_unit = np.allclose(np.linalg.norm(self._vectors[self._sounding][:50], axis=1), 1, atol=1e-4)
        self._directions = self._vectors if is_unit else unit(self._vectors)
        self._neighbourhoods = Neighbourhoods(self._directions)
        self._columns: dict[bytes, Floats] = {}
        self._noise: tuple[object, Floats] | None = None

    def _cosines(self, examples: Floats) -> Floats:
        """(clips, examples). Only an example that is new costs a pass over the vectors."""
        keys = [vector.tobytes() for vector in examples]
        new = [row for row, key in enumerate(keys) if key not in self._columns]
        self._columns.update(zip((keys[row] for row in new), unit(examples[new]) @ self._directions.T, strict=True))
        self._columns = {key: self._columns[key] for key in keys}
        return np.stack([self._columns[key] for key in keys], axis=1)

    def labels(self, model: Model) -> Labels:
        classifier, cosines = model.classifier, self._cosines(model.vectors)
        if self._noise is None or self._noise[0] != classifier.supports.scale:
            self._noise = (
                classifier.supports.scale,
                nearness_to_others(self._directions, model.encoder, classifier.supports.scale),
            )
        others = np.maximum(self._noise[1], np.delete(cosines, classifier.rows, axis=1).max(axis=1, initial=-1))
        parts = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, self.done, _ROWS_AT_ONCE)]
        answers = [
            classifier.answers(self._vectors[part], cosines[part][:, classifier.rows], others[part])[1]
            for part in parts
        ]
        best, known, right = (
            np.concatenate([getattr(own, name)[0] for own in answers]) for name in ("best", "known", "right")
        )
        limits = np.array([threshold_of(label, model.thresholds) for label in model.classes])
        # A clip that is plainly like one marked "none of these" is not in doubt.
        settled = np.where(others > cosines[:, classifier.rows].max(axis=1), 1 - known, known * right)
        worth = self._neighbourhoods.worth(cosines.max(axis=1), np.where(self._sounding, settled, 1))
        return Labels(
            np.where(self._sounding, best, -1), known * right, (known >= limits[best]) & self._sounding, worth
        )
