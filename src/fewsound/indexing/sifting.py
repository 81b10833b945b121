"""Choosing which stretches the scorer judges.

The cells that most resemble a class are judged first. From the scorer's answers a ranking learns what it accepts in
this archive, and the search goes on until the cells that are left yield nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from fewsound.common.arrays import Bools, Ints
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map
from fewsound.indexing.frames import Layer, example_vectors
from fewsound.indexing.ranking import Goal, Hunt, Ranking
from fewsound.indexing.screening import Batch, Screen
from fewsound.indexing.stretches import TICK, Judge, Visit, delay_of
from fewsound.scoring import Mark, Scorer
from fewsound.scoring.segments import runs_of

_WHOLE_CELLS = 512  # with no more, judging everything costs less than choosing


class Sifter:
    """For the classes at one speed. What it learns from one batch serves the next. `marks` are by class."""

    def __init__(self, scorer: Scorer, marks: Sequence[Sequence[Mark]], layer: Layer, workers: int) -> None:
        self.layer, self._workers, self._judge = layer, workers, Judge(scorer, layer.slowdown)
        self.screens = {
            number: Screen.of(pattern, example_vectors(marks[number], layer, scorer.encoder), layer)
            for number, pattern in self._judge.patterns.items()
        }
        self._rankings = {number: Ranking(layer) for number in self.screens}

    def sift(self, batch: Batch, visits: Sequence[Visit], goal: Goal) -> dict[int, str]:
        """Fill in the candidates of each recording's visit. Returns the errors, by the recording's place."""
        starts, errors = np.array(batch.starts), dict[int, str]()
        if starts[-1] <= _WHOLE_CELLS:
            self._visit(self._judge.whole, visits, range(len(visits)), errors)
            return errors
        vectors, seen = batch.joined()
        hunts = [Hunt(n, screen, self._rankings[n], seen[n][0], vectors) for n, screen in self.screens.items()]
        while picks := {hunt: cells for hunt in hunts if len(cells := hunt.picks())}:
            located = {hunt: _located(cells, starts) for hunt, cells in picks.items()}
            for hunt, spots in located.items():
                for place, cell in spots:
                    last = (cell + hunt.radius + 1) * self.layer.cell + delay_of(hunt.screen.pattern)
                    visits[place].want(hunt.number, (cell - hunt.radius) * self.layer.cell, last)
            visited = sorted({place for spots in located.values() for place, _ in spots})
            bars = {number: goal.followed(number) for number in self.screens}
            self._visit(partial(self._judge, bars=bars), visits, visited, errors)
            for hunt, spots in located.items():
                hunt.learn(picks[hunt], [self._confidence(visits[p], hunt.number, cell) for p, cell in spots], goal)
                for place in visited:
                    self._close(hunt.open[starts[place] : starts[place + 1]], visits[place], hunt)
            hunts = list(picks)
        return errors

    def _visit(
        self, judge: Callable[[Visit], None], visits: Sequence[Visit], places: Iterable[int], errors: dict[int, str]
    ) -> None:
        def attempt(place: int) -> None:
            try:
                judge(visits[place])
            except FewsoundError as error:
                errors[place] = str(error)
                visits[place].finish(self.screens)

        list(ordered_map(attempt, places, self._workers))

    def _confidence(self, visit: Visit, number: int, cell: int) -> float:
        start, end = (edge * self.layer.cell / self._judge.frame_rate for edge in (cell, cell + 1))
        candidates = visit.candidates.get(number, ())
        return max((found.confidence for found in candidates if found.start < end and found.end > start), default=0.0)

    def _close(self, is_open: Bools, visit: Visit, hunt: Hunt) -> None:
        """The cells all of whose segments have been judged."""
        cell, asked = self.layer.cell, visit.asked.get(hunt.number, np.zeros(0, bool))
        for start, end in zip(*runs_of(asked, 0), strict=True):
            last = len(is_open) if end == visit.ticks else (end * TICK - delay_of(hunt.screen.pattern)) // cell
            is_open[-(-start * TICK // cell) : max(0, last)] = False


def _located(cells: Ints, starts: Ints) -> list[tuple[int, int]]:
    """For each cell of a batch, its recording's place, and its number in that recording."""
    places = np.searchsorted(starts, cells, side="right") - 1
    return list(zip(places.tolist(), (cells - starts[places]).tolist(), strict=True))
