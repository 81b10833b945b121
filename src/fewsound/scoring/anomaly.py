"""Stretches of a recording that are none of the classes. Each segment of it is judged as `predict` judges a clip."""

import math
from dataclasses import replace

import numpy as np

from fewsound.audio import Audio
from fewsound.common.arrays import Floats, Ints
from fewsound.scoring import segments
from fewsound.scoring.class_model import ClassModel
from fewsound.scoring.scene import Scene
from fewsound.scoring.scorer import Scorer
from fewsound.scoring.segments import Scan, Segments

ANOMALY = "anomaly"
# `known` supposes that one clip in four is of no class. Of the segments of a recording, one in ten is taken to be.
_PRIOR_ODDS_RATIO = (1 / 9) / (1 / 3)
_SHORTEST, _USUAL, _LONGEST, _PAUSE, _MARGIN = 10, 100, 200, 32, 3  # frames, of a sound that is of no class
_PROMINENCE = 20.0  # dB over the floor, likewise
_FAINTEST = 3.0  # dB; the floor's own ups and downs reach this


def _goes_on_always(model: ClassModel) -> bool:
    """A steady sound that was never heard to stop, or one that was marked where it does not stand out at all."""
    pattern = model.pattern
    was_heard_to_stop = model.backgrounds > 0
    is_shapeless = pattern.match < segments.SETTINGS.least_match and pattern.prominence < _FAINTEST
    is_background = is_shapeless and pattern.length >= segments.SETTINGS.shortest_lasting
    return (pattern.is_steady and not was_heard_to_stop) or is_background


class Watch:
    """A class such as a machine that runs well should be heard all the time, so every tile is judged, even of silence.

    Without one, each sound that stands out of the background is judged whole.
    """

    def __init__(self, scorer: Scorer) -> None:
        constant = [model for model in scorer.models if _goes_on_always(model)]
        model = max(constant or scorer.models, key=lambda model: model.scale.slowdown)
        self._scorer, self.slowdown = scorer, model.scale.slowdown
        self.pattern = replace(model.pattern, is_steady=bool(constant), low_band=0, high_band=64)
        if not constant:
            self.pattern = replace(
                self.pattern,
                shortest=_SHORTEST,
                length=_USUAL,
                longest=max(_LONGEST, model.pattern.longest),
                lead=_MARGIN,
                tail=_MARGIN,
                pause=max(_PAUSE, model.pattern.pause),
                prominence=_PROMINENCE,
                is_marked=False,
                match=0.0,
                frames=model.pattern.frames[:0],
            )

    def __call__(self, scene: Scene, first: int, last: float) -> tuple[Segments, Floats]:
        """The segments that are proposed from frame `first` to frame `last`, and the probability of an anomaly."""
        scan = Scan(scene, self.pattern, self._scorer.encoder, first, last)
        if not self.pattern.is_steady:
            proposed = scan.segments()
            proposed = proposed[scan.prominences(proposed.starts, proposed.ends) > 1.5 * segments.SETTINGS.least_gate]
            return proposed, self._probabilities(scene, proposed.starts, proposed.ends)
        # Every moment lies in two tiles, and both must be refused. One chance refusal in an hour is then no alarm.
        starts, ends = scan.tiles()
        earlier = np.minimum(starts[:1], self.pattern.tile // 2)
        starts, ends = np.r_[starts[:1] - earlier, starts], np.r_[ends[:1] - earlier, ends]
        if last == math.inf:  # the last moment lies in one tile only
            starts, ends = np.r_[starts, starts[-1:]], np.r_[ends, ends[-1:]]
        probabilities = self._probabilities(scene, starts, ends)
        shared = Segments(starts[1:], ends[:-1], np.ones(len(starts[1:]), bool))
        return shared, np.minimum(probabilities[1:], probabilities[:-1])

    def _probabilities(self, scene: Scene, starts: Ints, ends: Ints) -> Floats:
        if not len(starts):
            return np.zeros(0)
        rate = round(scene.sound.sample_rate * self.slowdown)
        clips = (Audio(scene.sound.cut(*span).samples, rate) for span in zip(starts, ends, strict=True))
        judgement = self._scorer.judge(np.stack([self._scorer.describer.embed_stream([clip]) for clip in clips]))
        known = judgement.answers.known[0] * judgement.sounding
        return _PRIOR_ODDS_RATIO * (1 - known) / (_PRIOR_ODDS_RATIO * (1 - known) + known)
