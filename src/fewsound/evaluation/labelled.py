"""A model's answers on the user's own labelled files."""

import numpy as np

from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus import OTHER
from fewsound.encoders.corpus import EmbeddedCorpus
from fewsound.evaluation.results import Trials
from fewsound.model import Model

_SAME_CLIP_COSINE = 0.995


def run_model(model: Model, corpus: EmbeddedCorpus, closed_set: bool) -> Trials:
    """No label counts as the answer `_other`, which is right for clips of classes that the model lacks."""
    labels = [*model.classes, OTHER]
    number = {label: index for index, label in enumerate(labels)}
    clips = corpus.clips + corpus.silent
    foreign = sorted({clip.label for clip in clips} - set(labels))
    if not any(clip.label in model.classes for clip in clips):
        raise FewsoundError(
            f"none of these labels ({', '.join(foreign[:8])}) is a class of the model ({', '.join(model.classes[:8])})"
        )
    if foreign:
        warn(f"the model has no class {', '.join(foreign[:8])}; such clips count as right only if given no label")
    predictions = [model.classifier.predict(None, vector, closed_set) for vector in corpus.vectors]
    enrolled = sum((model.vectors @ vector).max() >= _SAME_CLIP_COSINE for vector in corpus.vectors)
    if enrolled:
        warn(f"{enrolled} of these clips are examples in the model, which flatters the score")
    answers = [number[prediction.label or OTHER] for prediction in predictions] + [number[OTHER]] * len(corpus.silent)
    probabilities = np.full((len(clips), len(model.classes)), 1 / len(model.classes), np.float32)
    probabilities[: len(predictions)] = [list(prediction.scores.values()) for prediction in predictions]
    truth = np.array([number.get(clip.label, number[OTHER]) for clip in clips])
    every = np.arange(len(clips))
    return Trials(labels, clips, np.zeros_like(every), every, truth, np.array(answers), probabilities)
