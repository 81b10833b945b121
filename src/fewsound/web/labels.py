"""The model's answers for the whole folder, worked out again from stored vectors after each change."""

from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints
from fewsound.heads.asking import Neighbourhoods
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
    """Keeps what no answer changes: the clips' cosines to each other."""

    def __init__(self, embedding: Embedding) -> None:
        self.embedding, self.done = embedding, embedding.done
        self._rows = embedding.vectors[: self.done]
        self._neighbourhoods = Neighbourhoods(embedding.describer.views(self._rows)[0].direction)

    def labels(self, model: Model) -> Labels:
        labeller, parts = model.labeller(), []
        for start in range(0, self.done, _ROWS_AT_ONCE):
            judgement = labeller.scorer.judge(self._rows[start : start + _ROWS_AT_ONCE])
            answers, first = judgement.answers, judgement.comparisons[0]
            to_example = first.task.similarity[0].max(axis=1)
            to_other = np.full_like(to_example, -1) if first.outsiders.other is None else first.outsiders.other[0]
            parts.append(
                (answers.best[0], answers.known[0], answers.right[0], judgement.sounding, to_example, to_other)
            )
        best, known, right, sounding, to_example, to_other = map(np.concatenate, zip(*parts, strict=True))
        # A clip that is plainly like one marked "none of these" is not in doubt.
        settled = np.where(to_other > to_example, 1 - known, known * right)
        worth = self._neighbourhoods.worth(np.maximum(to_example, to_other), np.where(sounding, settled, 1))
        return Labels(np.where(sounding, best, -1), known * right, labeller.acceptance(known, best) & sounding, worth)
