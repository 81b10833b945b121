"""A model's classes, ready to judge whole clips and the segments of a scene."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, sigmoid
from fewsound.scoring import calibrator
from fewsound.scoring.class_model import ClassModel
from fewsound.scoring.describer import Describer
from fewsound.scoring.evidence import Answers, Comparison
from fewsound.scoring.scene import Scene
from fewsound.scoring.segments import Scan, Segments
from fewsound.scoring.space import Space
from fewsound.scoring.views import Views, describe_spans

_BACKGROUND_FRAMES, _BACKGROUND_EVERY, _BACKGROUND_RANK = 64, 1024, 0.25


@dataclass(frozen=True)
class Questions:
    """Is each segment an event of this class? The calibrator's inputs, and the share of belief that noise leaves."""

    number: int
    segments: Segments
    context: Floats
    evidence: Floats
    beyond_noise: Floats

    def probabilities(self) -> Floats:
        odds = calibrator.log_odds(calibrator.layers_of("event"), self.context, self.evidence)
        return sigmoid(odds) * self.beyond_noise


@dataclass(frozen=True)
class Judgement:
    """`spaces` says in which space each clip's best class is heard; `comparisons` has one for each space."""

    answers: Answers
    spaces: Ints
    comparisons: Sequence[Comparison]
    sounding: np.ndarray


class Scorer:
    """It never changes, so threads may share it."""

    def __init__(self, classes: Sequence[str], models: Sequence[ClassModel], spaces: Sequence[Space]) -> None:
        self.classes, self.models, self.spaces, self.encoder = classes, models, spaces, spaces[0].encoder
        self.describer = Describer(self.encoder, [space.tuning for space in spaces])

    def judge(self, rows: Floats) -> Judgement:
        """Of clips' rows from the `describer`. Each class's probability comes from its own space."""
        views = self.describer.views(rows)
        comparisons = [space.compare(part) for space, part in zip(self.spaces, views, strict=True)]
        sounding = np.any([part.sounding for part in views], axis=0)
        probabilities, calibrated = np.full((2, len(rows), len(self.classes)), 1e-30)
        owners, columns = np.zeros((2, len(self.classes)), int)
        for number, (space, comparison, part) in enumerate(zip(self.spaces, comparisons, views, strict=True)):
            heard = part.sounding[:, None]
            probabilities[:, space.home] += comparison.probabilities[0][:, space.home_columns] * heard
            calibrated[:, space.home] += comparison.calibrated[0][:, space.home_columns] * heard
            owners[space.home], columns[space.home] = number, space.home_columns
        best, every = probabilities.argmax(axis=1), np.arange(len(rows))
        known = np.zeros(len(rows))
        for number in np.unique(owners[best]).tolist():
            mine = owners[best] == number
            known[mine] = comparisons[number].known(np.where(mine, columns[best], 0)[None])[0, mine]
        # What the guests took in every space is of no class.
        claimed = calibrated.sum(axis=1)
        answers = Answers(
            (probabilities / probabilities.sum(axis=1, keepdims=True))[None],
            best[None],
            (known * np.minimum(1, 2 * claimed))[None],
            (calibrated[every, best] / claimed)[None],
            comparisons[0].verdict.attention if len(self.spaces) == 1 else None,
        )
        return Judgement(answers, owners[best], comparisons, sounding)

    def questions(self, scene: Scene, space: Space, first: int = 0, last: float = math.inf) -> Iterator[Questions]:
        """For each class of the space, about the segments that are proposed from frame `first` to frame `last`."""
        scans = [Scan(scene, self.models[number].pattern, self.encoder, first, last) for number in space.home]
        proposals = [scan.segments() for scan in scans]
        starts, ends = (np.concatenate([getattr(part, name) for part in proposals]) for name in ("starts", "ends"))
        if not len(starts):
            return
        # Classes often propose the same spans, which are then heard once.
        spans, places = np.unique(np.stack([starts, ends], axis=1), axis=0, return_inverse=True)
        views = describe_spans(scene.sound, spans.tolist(), self.encoder, space.tuning.band)
        comparison, backgrounds = space.compare(views), _backgrounds(scene, spans[:, 1], space)
        each = np.split(places.ravel(), np.cumsum([len(part) for part in proposals])[:-1])
        for number, column, scan, segments, rows in zip(
            space.home.tolist(), space.home_columns, scans, proposals, each, strict=True
        ):
            segments, rows = segments[views.sounding[rows]], rows[views.sounding[rows]]
            if len(rows):
                of_clips = comparison.inputs(np.zeros_like(rows), rows, np.full_like(rows, column))
                of_search = self.models[number].inputs(scan, segments, views[rows], backgrounds[rows])
                context, evidence = (np.hstack(pair) for pair in zip(of_clips, of_search, strict=True))
                yield Questions(number, segments, context, evidence, comparison.beyond_noise[0, rows, column])


def _backgrounds(scene: Scene, ends: Ints, space: Space) -> Views:
    """For each segment, one of the quieter moments of the stretch in which it ends."""
    stretches, places = np.unique((ends + scene.origin) // _BACKGROUND_EVERY, return_inverse=True)
    spans = []
    for stretch in stretches.tolist():
        first = max(0, min(stretch * _BACKGROUND_EVERY - scene.origin, len(scene) - _BACKGROUND_EVERY))
        part = scene.power[first : first + _BACKGROUND_EVERY]
        size = max(1, min(_BACKGROUND_FRAMES, len(part) // 4))
        moments = part[: len(part) // size * size].reshape(-1, size, part.shape[1]).mean(axis=1)
        chosen = np.argsort(np.log(moments + 1e-20).sum(axis=1))[int(_BACKGROUND_RANK * len(moments))]
        spans.append((first + chosen * size, first + (chosen + 1) * size))
    return describe_spans(scene.sound, spans, space.encoder, space.tuning.band)[places]
