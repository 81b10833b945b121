"""A shipped encoder whose kind is still to be chosen."""

import hashlib

import numpy as np
from safetensors.numpy import load

from fewsound.audio.sound import Sound
from fewsound.common.arrays import Floats, sigmoid
from fewsound.encoders.base import Encoder, Hearing
from fewsound.encoders.parts import WEIGHTS, open_part
from fewsound.encoders.pooling import Summary, merge
from fewsound.encoders.projected import DEFAULT_ENCODER, DEFAULT_FOR_KIND, KINDS, one_kind, windows_of

LIKENESS = WEIGHTS / "likeness.safetensors"
LIKENESS_KINDS = ("sounds", "words")  # the parts of `builtin` whose features tell speech from other sounds


class AllKinds(Encoder):
    """Stands in until the kind is chosen. It gives each kind's vector, and how much a clip sounds like each.

    The default hears with `builtin`, so that choosing needs no download.
    """

    def __init__(self, name: str, device: str) -> None:
        self.name, self.kind, self._device = name, "auto", device
        heard_with = "builtin" if name == DEFAULT_ENCODER else name
        self._encoders = {kind: one_kind(heard_with, kind, device) for kind in KINDS}
        self._listeners = [open_part(f"builtin.{kind}", device) for kind in LIKENESS_KINDS]
        self._parts = {*self._listeners, *(part for encoder in self._encoders.values() for part in encoder.parts)}
        # (features + 1, 2): the log odds of speech, and of a single word given speech.
        self._likeness = load(LIKENESS.read_bytes())["layer"]
        encoders = list(self._encoders.values())
        ends = np.cumsum([encoder.dimensions for encoder in encoders]).tolist()
        self._columns = dict(zip(KINDS, map(slice, [0, *ends], ends), strict=False))
        self.dimensions = ends[-1] + len(KINDS)
        self.fitted_classes = frozenset().union(*(encoder.fitted_classes for encoder in encoders))
        self.fingerprint = " ".join(encoder.fingerprint for encoder in encoders)
        self.fingerprint += f" {hashlib.sha256(self._likeness.tobytes()).hexdigest()[:16]}"

    def hear(self, sound: Sound) -> Hearing:
        windows = windows_of(sound.magnitudes)
        summary = merge({part.name: part.hear(window)[0] for part in self._parts} for window in windows)
        assert summary is not None
        return Hearing(summary, None)

    def finish(self, summary: Summary) -> Floats:
        features = np.concatenate([*(summary[part.name].values for part in self._listeners), [1]])
        speech, single_word = sigmoid(features @ self._likeness)
        likeness = [1 - speech, speech * (1 - single_word), speech * single_word]
        vectors = [encoder.finish(summary) for encoder in self._encoders.values()]
        return np.concatenate([*vectors, likeness], dtype=np.float32)

    def only(self, kind: str) -> Encoder:
        """Its vectors are those of `part` only where `gives_vectors_of(kind)`."""
        return one_kind(self.name, kind, self._device)

    def gives_vectors_of(self, kind: str) -> bool:
        """Whether `part` gives the vectors of `only`. If not, the audio must be embedded again."""
        return self.name != DEFAULT_ENCODER or DEFAULT_FOR_KIND[kind] == self._encoders[kind].name

    def encoder_of_part(self, kind: str) -> Encoder:
        return self._encoders[kind]

    def part(self, vectors: Floats, kind: str) -> Floats:
        return np.ascontiguousarray(vectors[:, self._columns[kind]])

    def likeness(self, vectors: Floats) -> Floats:
        """Per clip, the chances that it is no speech, running speech, and a word or a short phrase."""
        return vectors[:, -len(KINDS) :]
