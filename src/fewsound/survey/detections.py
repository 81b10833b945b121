"""What a model finds in an index, well below its thresholds too, for people to decide on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import check_count
from fewsound.common.files import PathLike
from fewsound.indexing import Decision, Recording
from fewsound.indexing.decisions import deciding
from fewsound.scoring import threshold_map
from fewsound.survey.consulting import ModelLike, consulting
from fewsound.survey.searching import MOST_MATCHES, report_errors, with_weaker

FLOOR = 0.2
_STRATA = 10


@dataclass(frozen=True, slots=True)
class Detection:
    """The model's own answer, beside what a person made of it.

    Attributes:
        is_accepted: Whether it reaches the model's threshold.
        is_estimate: Whether it comes from the index alone, without the audio.
        is_example: Whether it is one of the model's own examples.
        decision: The latest that says whether this is an event of this class.
    """

    recording: Recording
    start: float
    end: float
    label: str
    confidence: float
    is_accepted: bool = True
    is_estimate: bool = False
    is_example: bool = False
    decision: Decision | None = None

    @property
    def is_right(self) -> bool | None:
        return self.decision.affirmed == self.label if self.decision else None


def detections(
    model: ModelLike, index: PathLike, *, floor: float = FLOOR, channel: int | None = None, workers: int | None = None
) -> list[Detection]:
    """Every detection with a confidence from `floor` up, by recording and time. The index keeps them for next time."""
    found, errors = [], []
    with consulting(model, index, channel, workers) as consultation:
        opened = consultation.model
        threshold_map(floor, opened.classes)
        accepting = opened.searcher()
        floors = dict(zip(opened.classes, np.minimum(consultation.thresholds(None), floor).tolist(), strict=True))
        doubting, examples = opened.searcher(floors), dict[tuple[str, str], list[tuple[float, float]]]()
        for example in opened.examples:
            name = example.path.replace("\\", "/").rpartition("/")[2]
            examples.setdefault((name, example.label), []).append((example.start or 0, example.end or np.inf))
        for answer in consultation.answers(floors):
            if answer.error:
                errors.append(answer.error)
                continue
            recording, accepted = answer.recording, set(accepting.events(answer.candidates))
            for event in with_weaker(sorted(accepted), doubting.events(answer.candidates)):
                start, end, label = round(event.start, 4), round(event.end, 4), event.label
                marks = examples.get((recording.path.rpartition("/")[2], label), ())
                is_example = any(first < (start + end) / 2 < last for first, last in marks)
                decision = deciding(consultation.decisions_on(recording), label, start, end)
                facts = event in accepted, answer.is_estimate, is_example
                found.append(Detection(recording, start, end, label, event.confidence, *facts, decision))
        report_errors(errors, len(consultation.catalogue.recordings))
    return found


def log_odds(detections: Sequence[Detection]) -> Floats:
    confidences = np.array([detection.confidence for detection in detections]).clip(1e-3, 1 - 1e-3)
    return np.log(confidences / (1 - confidences))


def sample(detections: Sequence[Detection], count: int = 200, *, seed: int = 0) -> list[Detection]:
    """Up to `count` undecided detections of each class, spread evenly over its scores, in a random order.

    Decisions already made count towards their part of the scores, so asking again goes on where a review stopped.
    """
    check_count("count", count, 1, MOST_MATCHES)
    rng, chosen = np.random.default_rng(seed), list[Detection]()
    for label in sorted({detection.label for detection in detections}):
        usable = [each for each in detections if each.label == label and not (each.is_example or each.is_estimate)]
        if not usable:
            continue
        scores = log_odds(usable)
        strata = np.digitize(scores, np.linspace(scores.min(), scores.max(), _STRATA + 1)[1:-1])
        turns, waiting = np.zeros(_STRATA, int), list[tuple[int, int, Detection]]()
        np.add.at(turns, strata[[each.decision is not None for each in usable]], 1)
        for row in rng.permutation(len(usable)).tolist():
            if usable[row].decision is None:
                waiting.append((int(turns[strata[row]]), len(waiting), usable[row]))
                turns[strata[row]] += 1
        chosen += [detection for _, _, detection in sorted(waiting)[:count]]
    return [chosen[row] for row in rng.permutation(len(chosen))]
