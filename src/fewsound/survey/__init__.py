"""Questions to an index: what is like this, which threshold to trust, and what was heard where and when."""

from fewsound.indexing import Decision, Index, Recording
from fewsound.model.indexed import IndexedEvent, IndexedPrediction
from fewsound.survey.building import index
from fewsound.survey.decision_tables import export_decisions, import_decisions
from fewsound.survey.detections import Detection, detections, sample
from fewsound.survey.occurrence import Presence, presence
from fewsound.survey.searching import search
from fewsound.survey.teaching import improved
from fewsound.survey.thresholds import Interval, Quality, false_alarm_thresholds, quality

__all__ = [
    "Decision",
    "Detection",
    "Index",
    "IndexedEvent",
    "IndexedPrediction",
    "Interval",
    "Presence",
    "Quality",
    "Recording",
    "detections",
    "export_decisions",
    "false_alarm_thresholds",
    "import_decisions",
    "improved",
    "index",
    "presence",
    "quality",
    "sample",
    "search",
]
