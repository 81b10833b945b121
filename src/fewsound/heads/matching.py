"""The matching network's head: attention over all supports, summed by class."""

import numpy as np

from fewsound.common.arrays import softmax
from fewsound.heads.base import Head, Verdict
from fewsound.heads.task import Task


class MatchingHead(Head):
    name = "matching"
    is_baseline = True

    def judge(self, task: Task) -> Verdict:
        # The query's own length is the temperature that training learned; a unit vector has none.
        lengths = np.linalg.norm(task.queries(), axis=-1, keepdims=True)
        logits = task.similarity * np.where(np.isclose(lengths, 1, atol=1e-4), task.supports.scale.sharpness, lengths)
        # Dividing by the class's size changes nothing in the paper's episodes, and spares small classes here.
        attention = softmax(logits - np.log(task.supports.counts, dtype=np.float32)[task.supports.labels])
        return Verdict(np.add.reduceat(attention, task.supports.starts, axis=-1), attention)
