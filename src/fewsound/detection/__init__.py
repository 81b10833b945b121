"""Frames to events, from a file or a live stream."""

from fewsound.detection.detector import Detector, Found
from fewsound.detection.frames import FOR_FILES, FOR_LIVE, Chunking
from fewsound.detection.learning import Mark

__all__ = ["FOR_FILES", "FOR_LIVE", "Chunking", "Detector", "Found", "Mark"]
