"""What users hold: enrol, predict, save and load."""

from fewsound.model.describing import ModelInfo, info
from fewsound.model.enrolment import enroll
from fewsound.model.events import Event
from fewsound.model.loading import editing, load
from fewsound.model.model import Model
from fewsound.model.prediction import Prediction
from fewsound.model.review import Review

__all__ = ["Event", "Model", "ModelInfo", "Prediction", "Review", "editing", "enroll", "info", "load"]
