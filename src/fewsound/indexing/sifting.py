"""Choosing which stretches the scorer judges.

The cells that most resemble a class are judged first. From the scorer's answers a ranking learns what it accepts in
this archive, and the search goes on until the cells that are left yield nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fewsound.common.arrays import Bools, Floats, Ints, sigmoid
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map
from fewsound.indexing.frames import Layer
from fewsound.indexing.screening import CUES, Screen, products, vector_cues
from fewsound.indexing.stretches import TICK, Judge, Visit, delay_of
from fewsound.scoring import Scorer
from fewsound.scoring.segments import runs_of
from fewsound.scoring.tracking import Candidate


@dataclass(frozen=True)
class SiftSettings:
    whole_cells: int = 192  # with no more, judging everything costs less than choosing
    patience: int = 16  # cells in a row that yield nothing, after which the learnt ranking is given up
    patience_share: float = 0.3  # of the cells that have yielded, if that is more
    plain_patience: int = 6  # likewise for the match and the likeness alone, which find what is unlike the rest
    near_miss: float = 1.0  # log odds under the threshold; where there are such cells, there are events too
    log_odds: tuple[float, float] = (-5.0, 3.0)  # beyond these, the scorer's answers are all alike to the ranking
    presumed_empty: int = 256  # cells taken evenly, to show the ranking what the archive is mostly like
    ridge: float = 1.0
    cue_weight: float = 4.0  # against the vector's, whose many numbers should be trusted less
    least_followed: float = 0.2  # the confidence from which a segment's surroundings are judged too
    least_kept: float = 0.02
    estimate_middle: float = 0.6  # the resemblance at which a cell is as likely to be an event as not
    estimate_slope: float = 10.0


SETTINGS = SiftSettings()
_MATCH, _LIKENESS = CUES.index("match"), CUES.index("likeness")


def _log_odds(probability: float) -> float:
    return math.log(max(probability, 1e-9) / max(1 - probability, 1e-9))


class Goal:
    """Every event that reaches its class's threshold or, given a number for `most`, only the best so many."""

    def __init__(self, thresholds: Sequence[float], most: int | None = None) -> None:
        self._thresholds, self._most, self._best = thresholds, most, list[float]()

    def bar(self, number: int) -> float:
        """The confidence from which a cell counts as having yielded."""
        if self._most:
            return self._best[-1] if len(self._best) == self._most else 1e-9
        return float(sigmoid(np.array(_log_odds(self._thresholds[number]) - SETTINGS.near_miss)))

    def note(self, confidence: float) -> None:
        if self._most:
            self._best = sorted([*self._best, confidence], reverse=True)[: self._most]


class _Ranking:
    """A ridge regression from a cell's cues and vector to the scorer's log odds."""

    def __init__(self, layer: Layer) -> None:
        self._layer, size = layer, 1 + len(CUES) + layer.dimensions
        self._moments, self._sums = SETTINGS.ridge * np.eye(size, dtype=np.float32), np.zeros(size, np.float32)

    def learn(self, cues: Floats, vectors: np.ndarray, log_odds: Floats) -> None:
        plain = np.column_stack([np.ones(len(cues)), cues]) * SETTINGS.cue_weight
        rows = np.hstack([plain, vectors / self._layer.vector_length], dtype=np.float32)
        self._moments += rows.T @ rows
        self._sums += rows.T @ (log_odds.clip(*SETTINGS.log_odds) - SETTINGS.log_odds[0])

    def scores(self, cues: Floats, vectors: np.ndarray) -> Floats:
        weights = np.linalg.solve(self._moments, self._sums)
        of_cues, of_vector = weights[1 : 1 + len(CUES)], weights[None, 1 + len(CUES) :]
        return SETTINGS.cue_weight * cues @ of_cues + products(vectors, of_vector, self._layer)[:, 0]


@dataclass
class _Hunt:
    """One class in one batch of recordings. `misses` counts the latest cells that yielded nothing, for each order."""

    number: int
    screen: Screen
    ranking: _Ranking
    cues: Floats
    places: Ints
    open: Bools
    misses: dict[int | None, int] = field(default_factory=lambda: {_MATCH: 0, _LIKENESS: 0, None: 0})
    yielded: int = 0
    has_begun: bool = False

    @property
    def radius(self) -> int:
        """How many cells on either side may hold the middle of the same event."""
        pattern, cell = self.screen.pattern, self.screen.layer.cell
        return 0 if 4 * pattern.length <= cell else -(-pattern.length // (2 * cell))

    def picks(self, vectors: np.ndarray) -> list[tuple[int | None, int]]:
        """The next cells, each with the order that chose it: a cue, or None for the learnt ranking."""
        picks, is_open = [], self.open.copy()
        for order, misses in self.misses.items():
            if order is None:
                count = max(SETTINGS.patience, round(SETTINGS.patience_share * self.yielded)) - misses
            else:  # these lead at first, and then wait until the ranking has found what it can
                count = (SETTINGS.plain_patience - misses) * (not self.has_begun or self.misses[None] > 0)
            if count <= 0 or (order is None and not self.has_begun):
                continue
            scores = self.ranking.scores(self.cues, vectors) if order is None else self.cues[:, order]
            scores = np.where(is_open, scores, -np.inf)
            best = np.argsort(-scores, kind="stable")[: count * (2 * self.radius + 1)]
            for cell in best.tolist():
                if is_open[cell] and count:
                    picks.append((order, cell))
                    is_open[max(0, cell - self.radius) : cell + self.radius + 1] = False
                    count -= 1
        self.has_begun = True
        return picks


class Batch:
    """The stored cells of some recordings, end to end, as each class at the layer's speed sees them."""

    def __init__(self, screens: Mapping[int, Screen]) -> None:
        self._screens, self._vectors = screens, list[np.ndarray]()
        self._shapes: dict[int, list[tuple[Floats, Ints]]] = {number: [] for number in screens}
        self.starts = [0]

    def add(self, vectors: np.ndarray, shapes: Sequence[tuple[Floats, Ints]]) -> None:
        self._vectors.append(vectors)
        self.starts.append(self.starts[-1] + len(vectors))
        for number, shape in zip(self._screens, shapes, strict=True):
            self._shapes[number].append(shape)

    def joined(self) -> tuple[np.ndarray, dict[int, tuple[Floats, Ints]]]:
        """The vectors, and each class's cues and places."""
        vectors, self._vectors = np.concatenate(self._vectors), []
        seen = {}
        for (number, shapes), more in zip(
            self._shapes.items(), vector_cues(list(self._screens.values()), vectors), strict=True
        ):
            cues, places = (np.concatenate(parts) for parts in zip(*shapes, strict=True))
            seen[number] = np.hstack([cues, more]), places
        return vectors, seen


class Sifter:
    """For the classes at one speed. What it learns from one batch serves the next."""

    def __init__(self, scorer: Scorer, layer: Layer, workers: int) -> None:
        self.layer, self._workers, self._judge = layer, workers, Judge(scorer, layer.slowdown)
        self.screens = {number: Screen.of(scorer, number, layer) for number in self._judge.patterns}
        self._rankings = {number: _Ranking(layer) for number in self.screens}

    def sift(self, batch: Batch, visits: Sequence[Visit], goal: Goal) -> dict[int, str]:
        """Fill in the candidates of each recording's visit. Returns the errors, by the recording's place."""
        (vectors, seen), starts, errors = batch.joined(), np.array(batch.starts), dict[int, str]()
        hunts = [
            _Hunt(number, self.screens[number], self._rankings[number], *seen[number], np.ones(len(vectors), bool))
            for number in self.screens
        ]
        if len(vectors) <= SETTINGS.whole_cells:
            for visit in visits:
                visit.wanted[:] = True
            self._visit(visits, range(len(visits)), goal, errors)
            return errors
        evenly = slice(None, None, 1 + len(vectors) // SETTINGS.presumed_empty)
        for hunt in hunts:
            hunt.ranking.learn(hunt.cues[evenly], vectors[evenly], np.full(len(vectors[evenly]), -np.inf))
        while any(picks := [hunt.picks(vectors) for hunt in hunts]):
            cells = [np.array([cell for _, cell in chosen], int) for chosen in picks]
            owners = [np.searchsorted(starts, chosen, side="right") - 1 for chosen in cells]
            for hunt, chosen, owner in zip(hunts, cells, owners, strict=True):
                for cell, place in zip((chosen - starts[owner]).tolist(), owner.tolist(), strict=True):
                    last = (cell + hunt.radius + 1) * self.layer.cell + delay_of(hunt.screen.pattern)
                    visits[place].want((cell - hunt.radius) * self.layer.cell, last)
            visited = np.unique(np.concatenate(owners)).tolist()
            self._visit(visits, visited, goal, errors)
            for hunt, chosen, of_hunt, owner in zip(hunts, picks, cells, owners, strict=True):
                found = [
                    self._confidence(visits[place], hunt.number, cell)
                    for cell, place in zip((of_hunt - starts[owner]).tolist(), owner.tolist(), strict=True)
                ]
                self._count(hunt, chosen, found, goal)
                hunt.ranking.learn(hunt.cues[of_hunt], vectors[of_hunt], np.array(list(map(_log_odds, found))))
                hunt.open[of_hunt] = False
                for place in visited:
                    self._close(hunt.open[starts[place] : starts[place + 1]], visits[place], hunt.screen)
        return errors

    def _visit(self, visits: Sequence[Visit], places: Sequence[int], goal: Goal, errors: dict[int, str]) -> None:
        bars = {number: max(goal.bar(number), SETTINGS.least_followed) for number in self.screens}

        def judge(place: int) -> None:
            try:
                self._judge(visits[place], bars)
            except FewsoundError as error:
                errors[place], visits[place].asked[:] = str(error), True

        list(ordered_map(judge, places, self._workers))

    def _confidence(self, visit: Visit, number: int, cell: int) -> float:
        start, end = (edge * self.layer.cell / self._judge.frame_rate for edge in (cell, cell + 1))
        candidates = visit.candidates.get(number, ())
        return max((found.confidence for found in candidates if found.start < end and found.end > start), default=0.0)

    @staticmethod
    def _count(hunt: _Hunt, picks: Sequence[tuple[int | None, int]], found: Sequence[float], goal: Goal) -> None:
        for (order, _), confidence in zip(picks, found, strict=True):
            has_yielded = confidence > goal.bar(hunt.number)
            goal.note(confidence)
            hunt.yielded += has_yielded
            hunt.misses[order] = 0 if has_yielded else hunt.misses[order] + 1
            if has_yielded and order is not None:  # the ranking has something new to learn from
                hunt.misses[None] = min(hunt.misses[None], SETTINGS.patience // 2)

    def _close(self, is_open: Bools, visit: Visit, screen: Screen) -> None:
        """The cells all of whose segments have been judged, for whichever class."""
        cell = self.layer.cell
        for start, end in zip(*runs_of(visit.asked, 0), strict=True):
            last = len(is_open) if end == len(visit.asked) else (end * TICK - delay_of(screen.pattern)) // cell
            is_open[-(-start * TICK // cell) : max(0, last)] = False

    def estimate(self, batch: Batch, goal: Goal) -> list[dict[int, list[Candidate]]]:
        """Each recording's candidates from its stored cells alone, for when its audio is not at hand."""
        _, seen = batch.joined()
        results: list[dict[int, list[Candidate]]] = [{} for _ in batch.starts[1:]]
        for number, (cues, places) in seen.items():
            pattern, cell = self.screens[number].pattern, self.layer.cell
            has_shape = not pattern.is_steady and not pattern.is_warped
            resemblance = cues[:, [_MATCH, _LIKENESS]].mean(axis=1) if has_shape else cues[:, _LIKENESS]
            confidences = sigmoid(SETTINGS.estimate_slope * (resemblance - SETTINGS.estimate_middle))
            is_kept = confidences >= min(SETTINGS.least_kept, goal.bar(number))
            for row in np.flatnonzero(is_kept).tolist():
                place = int(np.searchsorted(batch.starts, row, side="right")) - 1
                first = (row - batch.starts[place]) * cell
                middle, length = (
                    (first + cell / 2, cell) if pattern.is_steady else (first + places[row], pattern.length)
                )
                start, end = (max(0.0, float(middle + side * length / 2)) / self._judge.frame_rate for side in (-1, 1))
                candidate = Candidate(start, end, float(confidences[row]), pattern.is_steady, pattern.is_steady)
                results[place].setdefault(number, []).append(candidate)
        return results
