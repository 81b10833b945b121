"""Stretches of a recording that are none of the classes. Each tile of it is judged as `predict` judges a clip."""

from dataclasses import replace

import numpy as np

from fewsound.audio import Audio
from fewsound.common.arrays import Floats
from fewsound.scoring import segments
from fewsound.scoring.scene import Scene
from fewsound.scoring.scorer import Scorer
from fewsound.scoring.segments import Scan, Segments

ANOMALY = "anomaly"
# `known` supposes that one clip in four is of no class. Of the tiles of a recording, one in fifty is taken to be.
_PRIOR_ODDS_RATIO = (1 / 49) / (1 / 3)


class Watch:
    """A steady class, such as a machine that runs well, should be heard all the time, so even silence departs from it.

    Without one, only what stands out of the background can be an anomaly.
    """

    def __init__(self, scorer: Scorer) -> None:
        steady = [model for model in scorer.models if model.pattern.is_steady]
        model = max(steady or scorer.models, key=lambda model: model.scale.slowdown)
        self._scorer, self._everywhere, self.slowdown = scorer, bool(steady), model.scale.slowdown
        self.pattern = replace(model.pattern, is_steady=True, low_band=0, high_band=64)

    def __call__(self, scene: Scene, first: int, last: float) -> tuple[Segments, Floats]:
        """The tiles that end from frame `first` to frame `last`, and the probability that each is an anomaly."""
        scan = Scan(scene, self.pattern, self._scorer.encoder, first, last)
        starts, ends = scan.tiles()
        tiles = Segments(starts, ends, np.ones(len(starts), bool))
        if not self._everywhere:
            tiles = tiles[scan.prominences(starts, ends) > 1.5 * segments.SETTINGS.least_gate]
        if not len(tiles):
            return tiles, np.zeros(0)
        rate = round(scene.sound.sample_rate * self.slowdown)
        clips = (Audio(scene.sound.cut(*span).samples, rate) for span in zip(tiles.starts, tiles.ends, strict=True))
        judgement = self._scorer.judge(np.stack([self._scorer.describer.embed_stream([clip]) for clip in clips]))
        known = judgement.answers.known[0] * judgement.sounding
        return tiles, _PRIOR_ODDS_RATIO * (1 - known) / (_PRIOR_ODDS_RATIO * (1 - known) + known)
