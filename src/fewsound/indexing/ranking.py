"""Which cells the scorer should judge next for one class, and when the rest are not worth it."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, sigmoid
from fewsound.indexing.frames import Layer
from fewsound.indexing.screening import CUES, LIKENESS, MATCH, Screen, products


@dataclass(frozen=True)
class RankingSettings:
    patience: int = 16  # cells in a row that yield next to nothing, after which the learnt ranking is given up
    patience_share: float = 0.3  # of the events found, if that is more
    plain_patience: int = 5  # likewise for the match and the likeness alone, which find what is unlike the rest
    next_to_nothing: float = 0.5  # events
    share_of_nothing: float = 0.01  # of the events found, if that is more
    near_miss: float = 0.35  # log odds; a cell just under the threshold is part of an event, since more may be over it
    log_odds: tuple[float, float] = (-5.0, 3.0)  # beyond these, the scorer's answers are all alike to the ranking
    presumed_empty: int = 256  # cells taken evenly, to show the ranking what the archive is mostly like
    ridge: float = 1.0
    cue_weight: float = 4.0  # against the vector's, whose many numbers should be trusted less
    neighbours: float = 0.5  # the weight of the cells beside one, where events are longer than a cell
    least_followed: float = 0.2  # without a threshold, the confidence from which an event is followed to its ends


SETTINGS = RankingSettings()
_LEARNT = -1  # stands among the cues for the learnt ranking


def _log_odds(probability: float) -> float:
    return math.log(max(probability, 1e-9) / max(1 - probability, 1e-9))


class Goal:
    """Every event that reaches its class's threshold or, given a number for `most`, only the best so many."""

    def __init__(self, thresholds: Sequence[float] = (), most: int | None = None) -> None:
        self._thresholds, self.most, self._best = thresholds, most, list[float]()

    def bar(self, number: int) -> float:
        """The confidence that an event needs."""
        if self.most is None:
            return self._thresholds[number] - 1e-6
        return self._best[0] if len(self._best) == self.most else 0.0

    def followed(self, number: int) -> float:
        """The confidence from which what lies around a segment is judged too."""
        return max(self.bar(number), SETTINGS.least_followed if self.most else 0)

    def worth(self, number: int, confidence: float) -> float:
        """How much of an event a judged cell counts as. Each cell is shown once."""
        bar = self.bar(number)
        if self.most is None:
            return float(sigmoid(np.array((_log_odds(confidence) - _log_odds(bar)) / SETTINGS.near_miss))) * (
                confidence > 0
            )
        if confidence > bar:
            (heapq.heapreplace if len(self._best) == self.most else heapq.heappush)(self._best, confidence)
        return float(confidence > bar)


class Ranking:
    """A ridge regression from a cell's cues and vector to the scorer's log odds."""

    def __init__(self, layer: Layer) -> None:
        self._layer, size = layer, 1 + len(CUES) + layer.dimensions
        self._moments, self._sums = SETTINGS.ridge * np.eye(size, dtype=np.float32), np.zeros(size, np.float32)

    def learn(self, cues: Floats, vectors: Floats, confidences: Sequence[float]) -> None:
        plain = np.column_stack([np.ones(len(cues)), cues]) * SETTINGS.cue_weight
        rows = np.hstack([plain, vectors / self._layer.vector_length], dtype=np.float32)
        targets = np.clip(list(map(_log_odds, confidences)), *SETTINGS.log_odds) - SETTINGS.log_odds[0]
        self._moments += rows.T @ rows
        self._sums += rows.T @ targets

    def weights(self) -> tuple[Floats, Floats]:
        """Of the cues, and of a vector of unit length."""
        weights = np.linalg.solve(self._moments, self._sums)
        return SETTINGS.cue_weight * weights[1 : 1 + len(CUES)], weights[1 + len(CUES) :]


class Hunt:
    """One class in one batch of recordings.

    Attributes:
        open: The cells that have not been judged.
        radius: How many cells on either side may hold the middle of the same event.
    """

    def __init__(self, number: int, screen: Screen, ranking: Ranking, cues: Floats, vectors: np.ndarray) -> None:
        self.number, self.screen, self._ranking, self._cues, self._vectors = number, screen, ranking, cues, vectors
        length, cell = screen.pattern.length, screen.layer.cell
        self.open, self.radius = np.ones(len(cues), bool), 0 if 4 * length <= cell else -(-length // (2 * cell))
        beside = [SETTINGS.neighbours] * min(length // cell, 2)
        self._window = np.array([*beside, 1, *beside], np.float32) / (1 + 2 * sum(beside))
        self._worths: dict[int, list[float]] = {MATCH: [], LIKENESS: [], _LEARNT: []}  # of the cells that each chose
        self._found, self._choosers = 0.0, list[int]()
        evenly = np.arange(0, len(cues), 1 + len(cues) // SETTINGS.presumed_empty)
        ranking.learn(cues[evenly], self._vectors_around(evenly), [0.0] * len(evenly))

    def picks(self) -> Ints:
        """The next cells to judge, if any. The plain cues lead, and have their turn again when the ranking runs dry."""
        counts = {_LEARNT: self._wanted_by(_LEARNT) if self._worths[MATCH] else 0}
        if not counts[_LEARNT]:
            counts = {cue: self._wanted_by(cue) for cue in (MATCH, LIKENESS)}
        cells, self._choosers, is_open = list[int](), [], self.open.copy()
        for chooser, count in ((chooser, count) for chooser, count in counts.items() if count):
            scores = np.where(is_open, self._learnt_scores() if chooser == _LEARNT else self._cues[:, chooser], -np.inf)
            enough = len(cells) + count
            for cell in np.argsort(-scores, kind="stable")[: count * (2 * self.radius + 1)].tolist():
                if is_open[cell] and len(cells) < enough:
                    cells.append(cell)
                    self._choosers.append(chooser)
                    is_open[max(0, cell - self.radius) : cell + self.radius + 1] = False
        return np.array(cells, int)

    def learn(self, cells: Ints, confidences: Sequence[float], goal: Goal) -> None:
        """From the scorer's best confidence in each of the latest `picks`."""
        for chooser, confidence in zip(self._choosers, confidences, strict=True):
            worth = goal.worth(self.number, confidence)
            self._found += worth
            self._worths[chooser].append(worth)
            if chooser != _LEARNT and worth > 0.5:  # the ranking has something new to go on
                self._worths[_LEARNT] += [1.0, *[0.0] * (SETTINGS.patience // 2)] * bool(self._worths[_LEARNT])
        self._ranking.learn(self._cues[cells], self._vectors_around(cells), confidences)
        self.open[cells] = False

    def _wanted_by(self, chooser: int) -> int:
        """How many more cells must yield next to nothing for it to give up."""
        patience, nothing = SETTINGS.plain_patience, SETTINGS.next_to_nothing
        if chooser == _LEARNT:
            patience = max(SETTINGS.patience, round(SETTINGS.patience_share * self._found))
            nothing = max(nothing, SETTINGS.share_of_nothing * self._found)
        return patience - int((np.cumsum(self._worths[chooser][: -patience - 1 : -1]) < nothing).sum())

    def _vectors_around(self, cells: Ints) -> Floats:
        rows = (cells[:, None] + np.arange(len(self._window)) - len(self._window) // 2).clip(0, len(self._cues) - 1)
        return self._window @ self._vectors[rows].astype(np.float32)

    def _learnt_scores(self) -> Floats:
        of_cues, of_vector = self._ranking.weights()
        by_vector = products(self._vectors, of_vector[None], self.screen.layer)[:, 0]
        return self._cues @ of_cues + np.convolve(by_vector, self._window, "same")
