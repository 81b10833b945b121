"""The unlabelled audio that a model was given. Its vectors are kept, and where it lay, so it can be heard again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fewsound.audio import Source
from fewsound.audio.sources import source_bytes
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, silencing_warnings
from fewsound.corpus import OTHER, Clip
from fewsound.encoders.corpus import embed_corpus
from fewsound.scoring import Describer, Tuning

MOST_CLIPS = 1_000
_LONG_FILE_BYTES = 4 << 20


@dataclass(frozen=True)
class Pool:
    """`clips` are those that came from files. `anchors` are the examples' vectors from a file of format 1."""

    clips: Sequence[Clip] = ()
    vectors: Mapping[Tuning, Floats] = field(default_factory=dict)
    anchors: Floats | None = None

    def __bool__(self) -> bool:
        return bool(self.clips or self.vectors)

    def in_tuning(self, tuning: Tuning) -> Floats | None:
        """Audio that is gone cannot be heard in a new band, so its vectors of the whole band stand in."""
        return self.vectors.get(tuning, self.vectors.get(Tuning(tuning.slowdown)))

    @classmethod
    def of(
        cls, sources: Sequence[Source], describer: Describer, seconds: float, channel: int | None, workers: int | None
    ) -> "Pool":
        """From an even sample of the files. Long ones are cut into pieces of about the examples' `seconds`."""
        chosen = sources[:: -(-len(sources) // MOST_CLIPS)]
        is_long = [source_bytes(source) > _LONG_FILE_BYTES for source in chosen]
        parts = []
        for long, segment in ((False, None), (True, min(max(seconds, 1.0), 30.0))):
            if clips := [Clip(source, OTHER) for source, flag in zip(chosen, is_long, strict=True) if flag == long]:
                parts.append(embed_corpus(clips, describer, segment, channel, workers, cached=False))
        clips, rows = [clip for part in parts for clip in part.clips], np.concatenate([part.vectors for part in parts])
        step = -(-len(clips) // MOST_CLIPS)
        in_files = [
            replace(clip, source=clip.source.resolve(), channel=channel)
            for clip in clips[::step]
            if isinstance(clip.source, Path)
        ]
        return cls(in_files, _vectors(describer, rows[::step]))

    def heard_by(self, describer: Describer, workers: int | None = None) -> "Pool":
        """With vectors in the describer's tunings too, of the files that are still there."""
        missing = [tuning for tuning in describer.tunings if tuning not in self.vectors]
        if not missing or not (clips := list(_present(self.clips))):
            return self
        describer = Describer(describer.encoder, missing)
        try:
            with silencing_warnings():  # enrolment has warned of them
                rows = embed_corpus(clips, describer, workers=workers, cached=False).vectors
        except FewsoundError:  # none of them holds a sound that is heard this way
            return self
        return Pool(self.clips, {**self.vectors, **_vectors(describer, rows)})


def _present(clips: Iterable[Clip]) -> Iterable[Clip]:
    return (clip for clip in clips if isinstance(clip.source, Path) and clip.source.is_file())


def _vectors(describer: Describer, rows: Floats) -> dict[Tuning, Floats]:
    each = zip(describer.tunings, describer.views(rows), strict=True)
    return {tuning: np.ascontiguousarray(views.vector[views.sounding]) for tuning, views in each}
