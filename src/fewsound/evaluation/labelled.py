"""A model's answers on the user's own labelled files."""

import numpy as np

from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus import OTHER
from fewsound.encoders.corpus import EmbeddedCorpus
from fewsound.evaluation.trials import Trials
from fewsound.model import Model
from fewsound.scoring import Threshold

_QUERIES_AT_ONCE = 256


def run_model(model: Model, corpus: EmbeddedCorpus, closed_set: bool, threshold: Threshold | None) -> Trials:
    """Clips of classes that the model lacks count as `_other`. Silent clips are never accepted."""
    labels, clips = [*model.classes, OTHER], corpus.clips + corpus.silent
    number = {label: index for index, label in enumerate(labels)}
    truth = np.array([number.get(clip.label, number[OTHER]) for clip in clips])
    foreign = ", ".join(sorted({clip.label for clip in clips} - set(labels))[:8])
    if (truth == number[OTHER]).all():
        raise FewsoundError(f"none of these labels ({foreign}) is a class of the model ({', '.join(labels[:-1][:8])})")
    if foreign:
        warn(f"the model has no class {foreign}; such clips count as right only if given no label")
    rows = np.pad(corpus.vectors, ((0, len(corpus.silent)), (0, 0)))
    labeller = model.labeller(threshold, closed_set=closed_set)
    answers, seen = [], 0
    for part in np.split(rows, range(_QUERIES_AT_ONCE, len(rows), _QUERIES_AT_ONCE)):
        judgement = labeller.scorer.judge(part)
        answers.append(judgement.answers)
        # The plain views of an example are not augmented, so its own clip lies at no distance in them.
        nearest = [comparison.nearness.is_a_copy[0].any(axis=-1) for comparison in judgement.comparisons]
        seen += int((np.any(nearest, axis=0) & judgement.sounding).sum())
    if seen:
        warn(f"{seen} of these clips are examples in the model, which flatters the score")
    best, known, right, probabilities = (
        np.concatenate([getattr(part, name)[0] for part in answers])
        for name in ("best", "known", "right", "probabilities")
    )
    attention = [part.attention[0] for part in answers if part.attention is not None]
    every, sounding = np.arange(len(clips)), rows.any(axis=1)
    vectors = labeller.scorer.describer.views(rows)[0].vector
    return Trials(
        labels,
        clips,
        vectors,
        episode=np.zeros_like(every),
        clip=every,
        truth=truth,
        answer=np.where(sounding, best, number[OTHER]),
        enrolled=truth != number[OTHER],
        accepted=labeller.acceptance(known, best) & sounding,
        known=known * sounding,
        right_if_known=right * sounding,
        probabilities=probabilities,
        attention=np.concatenate(attention) if attention else None,
    )
