"""A model's answers on the user's own labelled files."""

import numpy as np

from fewsound.common.arrays import unit
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus import OTHER
from fewsound.encoders.corpus import EmbeddedCorpus
from fewsound.evaluation.trials import Trials
from fewsound.heads.rejection import Threshold, threshold_map, threshold_of
from fewsound.model import Model

_SAME_CLIP_COSINE = 0.995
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
    vectors = np.pad(corpus.vectors, ((0, len(corpus.silent)), (0, 0)))
    parts = np.split(vectors, range(_QUERIES_AT_ONCE, len(vectors), _QUERIES_AT_ONCE))
    examples = unit(model.vectors)
    if seen := sum(((unit(part) @ examples.T).max(axis=1) >= _SAME_CLIP_COSINE).sum() for part in parts):
        warn(f"{seen} of these clips are examples in the model, which flatters the score")
    answers = [model.classifier.answers(part)[1] for part in parts]
    best, known, right = (
        np.concatenate([getattr(own, name)[0] for own in answers]) for name in ("best", "known", "right")
    )
    attention = [own.verdict.attention[0] for own in answers if own.verdict.attention is not None]
    given = threshold_map(threshold, model.classes)
    limits = np.array([0 if closed_set else threshold_of(label, given, model.thresholds) for label in model.classes])
    every, sounding = np.arange(len(clips)), vectors.any(axis=1)
    return Trials(
        labels,
        clips,
        vectors,
        episode=np.zeros_like(every),
        clip=every,
        truth=truth,
        answer=np.where(sounding, best, number[OTHER]),
        enrolled=truth != number[OTHER],
        accepted=(known >= limits[best]) & sounding,
        known=known * sounding,
        right_if_known=right * sounding,
        probabilities=np.concatenate([own.verdict.probabilities[0] for own in answers]),
        attention=np.concatenate(attention) if attention else None,
    )
