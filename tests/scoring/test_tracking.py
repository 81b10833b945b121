from itertools import pairwise

import numpy as np
import pytest

from fewsound.scoring.tracking import Candidate, Tracker


def tracked(candidates, step):
    """Each candidate is offered at the first step after its end."""
    tracker, events = Tracker(bridge=0.5, patience=1, long_patience=2), []
    for now in np.arange(step, max(candidate.end for candidate in candidates) + 2 * step, step):
        tracker.offer(candidate for candidate in candidates if now - step <= candidate.end < now)
        events += tracker.settle(now)
    return events + tracker.settle(np.inf)


def spans(events):
    return [(event.start, event.end) for event in events]


def test_the_best_of_rivals_is_kept_and_neighbours_are_trimmed():
    candidates = [Candidate(0, 1, 0.6), Candidate(0.25, 1.25, 0.9), Candidate(1.125, 2, 0.7)]
    assert spans(tracked(candidates, 0.25)) == [(0.25, 1.25), (1.25, 2)]


def test_pieces_join_unless_the_sound_was_heard_to_stop():
    pieces = [Candidate(start / 2, start / 2 + 1, 0.8, joins=True, goes_on=start < 40) for start in range(41)]
    assert spans(tracked([*pieces, Candidate(21.25, 22, 0.8, joins=True)], 0.25)) == [(0, 21), (21.25, 22)]


def test_a_whole_candidate_that_overhangs_does_not_end_a_sound_that_goes_on():
    pieces = [Candidate(start, start + 1, 0.8, joins=True, goes_on=True) for start in (0, 1.5, 3)]
    assert spans(tracked([*pieces, Candidate(0.125, 1.125, 0.9)], 0.25)) == [(0, 4)]


@pytest.mark.parametrize("step", [0.25, 2, 64])
def test_events_never_overlap_and_lie_where_candidates_do(step):
    for seed in range(150):
        rng, candidates = np.random.default_rng(seed), []
        for start in rng.uniform(0, 20, rng.integers(1, 25)):
            joins, goes_on = sorted(rng.random(2) < 0.3, reverse=True)
            candidates.append(Candidate(start, start + rng.uniform(0.05, 3), rng.random(), joins, goes_on))
        events = tracked(candidates, step)
        assert events and all(event.start < event.end for event in events), seed
        assert all(one.end <= other.start for one, other in pairwise(events)), seed
        assert {event.end for event in events} <= {candidate.end for candidate in candidates}, seed
        assert {event.confidence for event in events} <= {candidate.confidence for candidate in candidates}, seed
