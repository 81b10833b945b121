"""Candidates from the stored cells alone, for recordings whose audio is not at hand. They are rough."""

from itertools import pairwise

import numpy as np

from fewsound.audio.sound import FRAME_RATE
from fewsound.common.arrays import Floats, Ints, sigmoid
from fewsound.indexing.ranking import Goal
from fewsound.indexing.screening import LIKENESS, MATCH, Batch
from fewsound.scoring.tracking import Candidate

_EVEN_RESEMBLANCE = 0.55  # at which a cell is taken to be as likely an event as not
_CELLS_A_MATCH = 8  # since several may be of one event
_SLOPE = 10.0  # log odds for each unit of resemblance


def estimate(batch: Batch, goal: Goal) -> list[dict[int, list[Candidate]]]:
    """For each recording, by class, those that the goal may need. They may pass the recording's end."""
    _, seen = batch.joined()
    results: list[dict[int, list[Candidate]]] = [{} for _ in batch.starts[1:]]
    for number, (cues, places) in seen.items():
        pattern, layer = batch.screens[number].pattern, batch.screens[number].layer
        resemblance = cues[:, LIKENESS] if pattern.is_warped else cues[:, [LIKENESS, MATCH]].mean(axis=1)
        confidences = sigmoid(_SLOPE * (resemblance - _EVEN_RESEMBLANCE))
        rows = (
            _best_rows(confidences, batch.starts, goal.most)
            if goal.most
            else np.flatnonzero(confidences >= goal.bar(number))
        )
        owners = np.searchsorted(batch.starts, rows, side="right") - 1
        firsts = (rows - np.array(batch.starts)[owners]) * layer.cell
        middles = firsts + (layer.cell / 2 if pattern.is_steady else places[rows])
        half = (layer.cell if pattern.is_steady else pattern.length) / 2
        starts, ends = np.stack([(middles - half).clip(min=0), middles + half]) / (FRAME_RATE * layer.slowdown)
        for owner, *values in zip(
            owners.tolist(), starts.tolist(), ends.tolist(), confidences[rows].tolist(), strict=True
        ):
            start, end, confidence = values
            results[owner].setdefault(number, []).append(
                Candidate(start, end, confidence, pattern.is_steady, pattern.is_steady)
            )
    return results


def _best_rows(confidences: Floats, starts: list[int], most: int) -> Ints:
    """Of all, and the best of each recording."""
    each = [first + int(confidences[first:last].argmax()) for first, last in pairwise(starts) if last > first]
    return np.union1d(np.argsort(-confidences, kind="stable")[: _CELLS_A_MATCH * most], np.array(each, int))
