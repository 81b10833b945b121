"""The order in which clips are offered: those whose answers would teach most come first."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import batched
from fewsound.heads.asking import Neighbourhoods
from fewsound.indexing import Recording
from fewsound.model import Model
from fewsound.scoring import Describer, Tuning
from fewsound.web.folder import Listing

MOST_RANKED = 2000
_HEARD_AT_ONCE = 100


class Ranker:
    """Keeps the views of the clips that it last ranked, so that after an answer only a new tuning needs the audio."""

    def __init__(self, channel: int | None) -> None:
        self._channel = channel
        self._rows: dict[tuple[str, Tuning], dict[str, Floats]] = {}

    def rankings(self, model: Model, listing: Listing, clips: Sequence[Recording]) -> Iterator[list[Recording]]:
        """The first is the clips' own order."""
        tunings, wanted = model.scorer.describer.tunings, {clip.fingerprint for clip in clips}
        keys = [(model.encoder.fingerprint, tuning) for tuning in tunings]
        self._rows = {
            key: {name: row for name, row in self._rows.get(key, {}).items() if name in wanted} for key in keys
        }
        for tuning, rows in zip(tunings, self._rows.values(), strict=True):
            describer = Describer(model.encoder, [tuning])
            for batch in batched([clip for clip in clips if clip.fingerprint not in rows], _HEARD_AT_ONCE):
                yield list(clips)
                files = [listing.catalogue.file_of(clip) for clip in batch]
                for clip, (_, row) in zip(batch, describer.embed_each(files, self._channel, None), strict=True):
                    is_bad = isinstance(row, FewsoundError)
                    rows[clip.fingerprint] = np.zeros(describer.dimensions, np.float32) if is_bad else row  # type: ignore[assignment]
        if clips:
            stacked = np.hstack([np.stack([rows[clip.fingerprint] for clip in clips]) for rows in self._rows.values()])
            yield [clips[row] for row in np.argsort(-_worth(model, stacked), kind="stable")]


def _worth(model: Model, rows: Floats) -> Floats:
    judgement = model.scorer.judge(rows)
    known, right, first = judgement.answers.known[0], judgement.answers.right[0], judgement.comparisons[0]
    to_example = first.task.similarity[0].max(axis=1)
    to_other = np.full_like(to_example, -1) if first.outsiders.other is None else first.outsiders.other[0]
    # A clip that is plainly like one marked "none of these" is not in doubt.
    settled = np.where(to_other > to_example, 1 - known, known * right)
    near = Neighbourhoods(model.scorer.describer.views(rows)[0].direction)
    return near.worth(np.maximum(to_example, to_other), np.where(judgement.sounding, settled, 1))
