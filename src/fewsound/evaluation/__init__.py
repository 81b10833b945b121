"""Measuring accuracy, on episodes or with a saved model."""

from fewsound.evaluation.api import evaluate
from fewsound.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate"]
