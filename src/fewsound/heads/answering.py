"""From a task to everything that is said of each query. `predict` and `evaluate` both end here."""

from dataclasses import dataclass

from fewsound.common.arrays import Floats, Ints
from fewsound.heads.base import Head, Verdict
from fewsound.heads.calibration import believe
from fewsound.heads.rejection import doubt_factor
from fewsound.heads.task import Task


@dataclass(frozen=True)
class Answers:
    """`known` is the probability that the query is of some class, and `right` that `best` is then the one."""

    verdict: Verdict
    best: Ints
    known: Floats
    right: Floats


def answer(head: Head, task: Task, nearness_to_others: Floats, adapted: Task | None = None) -> Answers:
    """The head judges the task as `adapted` to unlabelled audio, if it was; belief rests on the examples alone."""
    verdict = head.judge(adapted or task)
    best = verdict.probabilities.argmax(axis=-1)
    belief = believe(task, best)
    return Answers(verdict, best, belief.known * doubt_factor(task, nearness_to_others), belief.right)
