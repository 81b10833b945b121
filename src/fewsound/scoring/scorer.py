"""A model's classes, ready to judge whole clips and the segments of a scene."""

import math
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, namespace, sigmoid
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
    """Is each segment an event of this class? The calibrator's inputs, and the share of belief that outsiders leave."""

    number: int
    segments: Segments
    context: Floats
    evidence: Floats
    beyond_outsiders: Floats

    def probabilities(self) -> Floats:
        odds = calibrator.log_odds(calibrator.layers_of("event"), self.context, self.evidence)
        return sigmoid(odds) * self.beyond_outsiders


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
        self._class_order = np.argsort(np.concatenate([space.home for space in spaces]))
        self._owners = np.repeat(np.arange(len(spaces)), [len(space.home) for space in spaces])[self._class_order]
        self._columns = np.concatenate([space.home_columns for space in spaces])[self._class_order]

    @property
    def highest_rate(self) -> int:
        """The sample rate that serves every class."""
        return max(space.tuning.rate(self.encoder.sample_rate) for space in self.spaces)

    def judge(self, rows: Floats) -> Judgement:
        """Of clips' rows from the `describer`."""
        return self.judge_views(self.describer.views(rows))

    def judge_views(self, views: Sequence[Views]) -> Judgement:
        """Of clips as each space hears them. Each class's probability comes from its own space."""
        xp = namespace(views[0].rows)
        comparisons = [space.compare(part) for space, part in zip(self.spaces, views, strict=True)]
        heard = [part.sounding for part in views]
        probabilities = self._of_classes([comparison.probabilities for comparison in comparisons], heard)
        calibrated = self._of_classes([comparison.calibrated for comparison in comparisons], heard)
        best = xp.argmax(probabilities, axis=1)
        owners, columns = (xp.take(xp.asarray(numbers), best) for numbers in (self._owners, self._columns))
        known = xp.zeros(best.shape)
        for number, comparison in enumerate(comparisons):
            mine = owners == number
            known = xp.where(mine, comparison.known(xp.where(mine, columns, 0)[None, :]), known)
        # What the guests took in every space is of no class.
        claimed = xp.sum(calibrated, axis=1)
        answers = Answers(
            (probabilities / xp.sum(probabilities, axis=1, keepdims=True))[None, ...],
            best[None, :],
            known * xp.minimum(1, 2 * claimed),
            (calibrated[xp.arange(best.shape[0]), best] / claimed)[None, :],
            comparisons[0].verdict.attention if len(self.spaces) == 1 else None,
        )
        return Judgement(answers, owners, comparisons, xp.any(xp.stack(heard), axis=0))

    def _of_classes(self, of_spaces: Sequence[Floats], heard: Sequence[np.ndarray]) -> Floats:
        """(Q, C) from each space's probabilities (1, Q, its classes), in the clips in which it hears anything."""
        xp = namespace(heard[0])
        parts = [
            xp.where(sounding[:, None], xp.take(values[0, ...], xp.asarray(space.home_columns), axis=1), 0)
            for space, values, sounding in zip(self.spaces, of_spaces, heard, strict=True)
        ]
        return xp.astype(xp.take(xp.concat(parts, axis=1), xp.asarray(self._class_order), axis=1), xp.float64) + 1e-30

    def asking_only(self, numbers: Collection[int]) -> "Scorer":
        """For a search that proposes the segments of only these classes. The others are still their rivals."""
        narrowed = copy(self)
        narrowed.spaces = [space.at_home_to(numbers) for space in self.spaces if np.isin(space.home, [*numbers]).any()]
        return narrowed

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
                asked = np.zeros_like(rows), rows, np.full_like(rows, column)
                of_clips = comparison.inputs(*asked)
                of_search = self.models[number].inputs(scan, segments, views[rows], backgrounds[rows])
                context, evidence = (np.hstack(pair) for pair in zip(of_clips, of_search, strict=True))
                yield Questions(number, segments, context, evidence, comparison.beyond_outsiders(*asked))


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
