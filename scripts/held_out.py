"""Vectors of open audio as a user's would look: from classes that their projection never saw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from open_audio import Sounds, open_sounds

from fewsound import Audio, load_encoder
from fewsound.common.arrays import Floats
from fewsound.common.files import atomic_write, cache_folder
from fewsound.common.trained import digest
from fewsound.corpus import Clip, read_corpus
from fewsound.encoders import KINDS
from fewsound.encoders.base import Scale
from fewsound.encoders.corpus import embed_corpus
from fewsound.training.frozen import cross_fitted

ENCODERS = ("builtin", "whisper-tiny")
MOST_CLIPS = 2000


@dataclass(frozen=True)
class HeldOut:
    name: str
    clips: list[Clip]
    vectors: Floats
    scale: Scale


def _vectors(name: str, kind: str, corpus: str, sounds: Sounds) -> Floats:
    encoder = load_encoder(name, kind)
    path = cache_folder() / "fitting" / f"{digest(repr((encoder.fingerprint, corpus, len(sounds.clips))).encode())}.npy"
    if not path.exists():
        audio = [Audio(samples) for samples in sounds.samples]
        if corpus == kind:
            labels = np.unique([clip.label for clip in sounds.clips], return_inverse=True)[1]
            vectors = cross_fitted(encoder.projection, encoder.unprojected().embed(audio), labels)
        else:
            vectors = encoder.embed(audio)
        with atomic_write(path) as file:
            np.save(file, vectors)
    return np.load(path)


def _thinned(sounds: Sounds, most: int) -> Sounds:
    step = -(-len(sounds.clips) // most)
    return Sounds(sounds.clips[::step], sounds.samples[::step])


def held_out_corpora(corpora: Path) -> Iterator[HeldOut]:
    """Each kind on its own corpus; then tasks from outside a projection's domain, which are harder and more crowded."""
    sounds = {kind: _thinned(open_sounds(corpora, kind), MOST_CLIPS) for kind in KINDS}
    # The first bird only: the second is kept for testing detection.
    syllables = [clip for clip in read_corpus(corpora / "detect-bengalese-finch") if clip.label.startswith("bird0")][
        ::12
    ]
    for name in ENCODERS:
        for kind, corpus, most in [
            *((kind, kind, MOST_CLIPS) for kind in KINDS),
            ("voices", "words", 700),
            ("sounds", "words", 700),
        ]:
            own = _thinned(sounds[corpus], most)
            clips = (
                own.clips
                if kind == corpus or kind == "sounds"
                else [replace(c, label=c.group, group=c.label) for c in own.clips]
            )
            yield HeldOut(
                f"{name}, {corpus} as {kind}", clips, _vectors(name, kind, corpus, own), load_encoder(name, kind).scale
            )
        birds = embed_corpus(syllables, load_encoder(name, "sounds"))
        yield HeldOut(f"{name}, birdsong", birds.clips, birds.vectors, load_encoder(name, "sounds").scale)
