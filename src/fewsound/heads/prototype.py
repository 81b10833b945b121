"""The nearest class mean."""

from fewsound.common.arrays import Floats, softmax
from fewsound.heads.base import Head
from fewsound.heads.task import Task


class PrototypeHead(Head):
    name = "prototype"

    def probabilities(self, task: Task, sharpness: float) -> Floats:
        return softmax(sharpness * task.prototype_similarity)
