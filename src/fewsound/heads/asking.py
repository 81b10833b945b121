"""Which unlabelled clips are worth a person's answer."""

import numpy as np

from fewsound.common.arrays import Floats

_MOST_ANCHORS = 400
_OWN_SHARE = 0.3  # a clip's cosine to itself is 1, which says nothing of how many others it would teach about


class Neighbourhoods:
    """How near each clip lies to a fixed sample of the clips, which stands for all of them."""

    def __init__(self, directions: Floats) -> None:
        self._anchors = np.arange(0, len(directions), 1 + len(directions) // _MOST_ANCHORS)
        self._nearness = directions @ directions[self._anchors].T
        self._nearness[self._anchors, np.arange(len(self._anchors))] *= _OWN_SHARE

    def worth(self, nearest_example: Floats, confidence: Floats) -> Floats:
        """A doubtful clip is worth most if many other doubtful clips lie nearer to it than to any example."""
        doubt = (1 - confidence).astype(np.float32)
        gains = (self._nearness - nearest_example[self._anchors]).clip(min=0)
        return gains @ doubt[self._anchors] * np.sqrt(doubt)
