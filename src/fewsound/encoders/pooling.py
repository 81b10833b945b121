"""Statistics that can be averaged over the pieces of a long clip."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats


@dataclass(frozen=True)
class Average:
    """A weighted mean, with the log of its total weight."""

    values: Floats
    log_weight: float

    def __add__(self, other: "Average") -> "Average":
        total = float(np.logaddexp(self.log_weight, other.log_weight))
        share = float(np.exp(other.log_weight - total))
        return Average((1 - share) * self.values + share * other.values, total)


Summary = dict[str, Average]


def merge(summaries: Iterable[Summary]) -> Summary | None:
    merged = None
    for summary in summaries:
        merged = summary if merged is None else {name: merged[name] + part for name, part in summary.items()}
    return merged
