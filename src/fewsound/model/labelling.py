"""The scorer's judgement of clips, as predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewsound.audio import Source
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.heads.confidence import HYBRID_WEIGHT, Measures
from fewsound.model.examples import Example
from fewsound.model.prediction import Influence, Prediction
from fewsound.scoring import Acceptance, Scorer
from fewsound.scoring.scorer import Judgement

_MOST_EXPLAINING = 3


@dataclass(frozen=True)
class Labeller:
    scorer: Scorer
    examples: Sequence[Example]
    acceptance: Acceptance
    closed_set: bool = False
    explain: bool = False
    hybrid_weight: float = HYBRID_WEIGHT

    def predict(self, paths: Sequence[str | None], rows: Floats) -> list[Prediction]:
        """From the rows of the scorer's describer."""
        judgement, classes = self.scorer.judge(rows), self.scorer.classes
        answers = judgement.answers
        attention = None if answers.attention is None else answers.attention[0]
        measures = vars(Measures.of(answers.probabilities[0], attention, self.hybrid_weight))
        accepted = self.acceptance(answers.known[0], answers.best[0])
        explanations = self._explanations(judgement) if self.explain else [None] * len(paths)
        predictions = []
        for row, path in enumerate(paths):
            best, known = classes[answers.best[0, row]], float(answers.known[0, row])
            prediction = Prediction(
                path,
                status="ok" if accepted[row] else "unknown",
                label=best if accepted[row] else None,
                best=best,
                confidence=float(answers.right[0, row]) * (1 if self.closed_set else known),
                scores=dict(zip(classes, answers.probabilities[0, row].tolist(), strict=True)),
                known=known,
                **{name: None if values is None else float(values[row]) for name, values in measures.items()},  # type: ignore[arg-type]
                explanation=explanations[row],
            )
            predictions.append(prediction if judgement.sounding[row] else Prediction(path, "silent"))
        return predictions

    def predict_described(self, described: Sequence[tuple[Source, Floats | FewsoundError]]) -> list[Prediction]:
        paths = [str(source) if isinstance(source, Path) else None for source, _ in described]
        nothing = np.zeros(self.scorer.describer.dimensions, np.float32)
        rows = np.stack([nothing if isinstance(row, FewsoundError) else row for _, row in described])
        return [
            Prediction(prediction.path, "error", error=str(row)) if isinstance(row, FewsoundError) else prediction
            for prediction, (_, row) in zip(self.predict(paths, rows), described, strict=True)
        ]

    def _explanations(self, judgement: Judgement) -> list[list[Influence]]:
        influences = [
            comparison.head.influence(comparison.adapted, comparison.joined_verdict)[0]
            for comparison in judgement.comparisons
        ]
        explanations = []
        for row, number in enumerate(judgement.spaces.tolist()):
            shares = influences[number][row] / max(influences[number][row].sum(), 1e-30)
            cosines = judgement.comparisons[number].adapted.similarity[0, row]
            leaned_on = [s for s in np.lexsort((-cosines, -shares))[:_MOST_EXPLAINING] if shares[s] > 0]
            examples = [self.examples[index] for index in self.scorer.spaces[number].members[leaned_on]]
            explanations.append(
                [
                    Influence(example.name, example.label, float(shares[support]), float(cosines[support]))
                    for example, support in zip(examples, leaned_on, strict=True)
                ]
            )
        return explanations
