"""Candidates from the stored cells alone, for recordings whose audio is not at hand. They are rough."""

from collections.abc import Mapping

import numpy as np

from fewsound.audio.sound import FRAME_RATE
from fewsound.common.arrays import sigmoid
from fewsound.indexing.screening import LIKENESS, MATCH, Batch
from fewsound.scoring.tracking import Candidate

_EVEN_RESEMBLANCE = 0.55  # at which a cell is taken to be as likely an event as not
_SLOPE = 10.0  # log odds for each unit of resemblance


def estimate(batch: Batch, least: Mapping[int, float]) -> list[dict[int, list[Candidate]]]:
    """For each recording, by class, those from the `least` confidence up. They may pass the recording's end."""
    _, seen = batch.joined()
    results: list[dict[int, list[Candidate]]] = [{} for _ in batch.starts[1:]]
    for number, (cues, places) in seen.items():
        pattern, layer = batch.screens[number].pattern, batch.screens[number].layer
        resemblance = cues[:, LIKENESS] if pattern.is_warped else cues[:, [LIKENESS, MATCH]].mean(axis=1)
        confidences = sigmoid(_SLOPE * (resemblance - _EVEN_RESEMBLANCE))
        rows = np.flatnonzero(confidences >= least[number])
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
