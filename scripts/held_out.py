"""Vectors of open audio as a user's would look: from classes that their projection never saw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from notes import synthetic_notes
from open_audio import Sounds, open_sounds

from fewsound import Audio, load_encoder
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write, cache_folder
from fewsound.common.trained import digest
from fewsound.corpus import Clip, read_corpus
from fewsound.encoders import KINDS
from fewsound.encoders.base import CosineScale
from fewsound.encoders.corpus import embed_corpus
from fewsound.training.frozen import CROSS_FOLDS, cross_fitted, deal_folds

ENCODERS = ("builtin", "whisper-tiny")
MOST_CLIPS = 2000


@dataclass(frozen=True)
class HeldOut:
    encoder: str
    kind: str
    corpus: str
    clips: list[Clip]
    vectors: Floats
    weight: float
    own_scale: CosineScale | None = None

    @property
    def scale(self) -> CosineScale:
        return self.own_scale or load_encoder(self.encoder, self.kind).scale


def _vectors(name: str, kind: str, corpus: str, sounds: Sounds) -> Floats:
    encoder = load_encoder(name, kind)
    path = cache_folder() / "fitting" / f"{digest(repr((encoder.fingerprint, corpus, len(sounds.clips))).encode())}.npy"
    if not path.exists():
        audio = [Audio(samples) for samples in sounds.samples]
        if corpus == kind:
            labels = np.unique([clip.label for clip in sounds.clips], return_inverse=True)[1]
            vectors = cross_fitted(encoder.projection, encoder.unprojected().embed(audio), labels, deal_folds(labels))
        else:
            vectors = encoder.embed(audio)
        with atomic_write(path) as file:
            np.save(file, vectors)
    return np.load(path)


def _thinned(sounds: Sounds, most: int) -> Sounds:
    step = -(-len(sounds.clips) // most)
    return Sounds(sounds.clips[::step], sounds.samples[::step])


def held_out_corpora(corpora: Path) -> Iterator[HeldOut]:
    """Each kind on its own corpus, fold by fold; then tasks from other domains, which are harder and more crowded."""
    sounds = {kind: _thinned(open_sounds(corpora, kind), MOST_CLIPS) for kind in KINDS}
    words = _thinned(sounds["words"], 700)
    foreign = [
        (
            "speakers of words",
            "voices",
            Sounds([replace(c, label=c.group, group=c.label) for c in words.clips], words.samples),
        ),
        ("words as sounds", "sounds", words),
        ("notes", "sounds", synthetic_notes(30, 16, seed=1)),
        ("notes in one register", "sounds", synthetic_notes(30, 16, seed=2, centre_hz=250)),
    ]
    # The first bird only: the second is kept for testing detection.
    syllables = [clip for clip in read_corpus(corpora / "detect-bengalese-finch") if clip.label.startswith("bird0")][
        ::12
    ]
    for name in ENCODERS:
        for kind, own in sounds.items():
            vectors, folds = _vectors(name, kind, kind, own), deal_folds(np.array([clip.label for clip in own.clips]))
            for rows in (np.flatnonzero(folds == fold) for fold in range(CROSS_FOLDS)):
                yield HeldOut(name, kind, kind, [own.clips[row] for row in rows], vectors[rows], 1 / 2)
        for corpus, kind, own in foreign:
            yield HeldOut(name, kind, corpus, own.clips, _vectors(name, kind, corpus, own), 1)
        birds = embed_corpus(syllables, load_encoder(name, "sounds"))
        yield HeldOut(name, "sounds", "birdsong", birds.clips, birds.vectors, 1)
