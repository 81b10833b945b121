"""The one contract of every head."""

from abc import ABC, abstractmethod

from fewsound.common.arrays import Floats
from fewsound.heads.task import Task


class Head(ABC):
    name: str

    @abstractmethod
    def probabilities(self, task: Task, sharpness: float) -> Floats:
        """(E, Q, C), summing to 1. `sharpness` is the encoder's factor from cosines to log odds."""
