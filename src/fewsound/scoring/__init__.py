"""The one way from audio to an answer: scale, segments, views, scores, probabilities, and a label or events."""

from fewsound.scoring.calibrator import Acceptance, Threshold, threshold_map
from fewsound.scoring.class_model import ClassModel
from fewsound.scoring.describer import Describer
from fewsound.scoring.scale import Mark, Scale, Tuning
from fewsound.scoring.scorer import Scorer

__all__ = ["Acceptance", "ClassModel", "Describer", "Mark", "Scale", "Scorer", "Threshold", "Tuning", "threshold_map"]
