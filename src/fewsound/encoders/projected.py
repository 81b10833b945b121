"""The shipped encoders: their parts' features through the projection fitted for a kind."""

import hashlib
from collections.abc import Mapping
from functools import cache

import numpy as np
from safetensors.numpy import load

from fewsound.audio.sound import Sound
from fewsound.common.arrays import Floats, namespace, unit
from fewsound.encoders.base import FRAME_STRIDE, CosineScale, Encoder, Hearing
from fewsound.encoders.parts import WEIGHTS, open_graph, part_names
from fewsound.encoders.pooling import Summary, merge
from fewsound.encoders.projection import Projection
from fewsound.encoders.variants import word_variants

KINDS = ("sounds", "voices", "words")
DEFAULT_ENCODER = "default"
DEFAULT_FOR_KIND = {"sounds": "builtin", "voices": "whisper-tiny", "words": "whisper-tiny"}
# Raise this with any change to the code that moves a vector, so that saved models and caches are rebuilt.
FEATURE_VERSION = 2
WINDOW_FRAMES = 1000  # attention costs the square of this
_STATE_STRIDES = {"sounds": 8, "words": 4}  # frames of the spectrogram to each row that a part gives
_WINDOW_STEP = 8  # windows begin on a row of every part's frames


def window_length(frames: int) -> int:
    """Of the fewest windows, about equally long."""
    count = -(-frames // WINDOW_FRAMES)
    return -(-frames // (count * _WINDOW_STEP)) * _WINDOW_STEP


def windows_of(magnitudes: Floats) -> list[Floats]:
    length = window_length(len(magnitudes))
    return [magnitudes[start : start + length] for start in range(0, len(magnitudes), length)]


def shipped_files(name: str, kind: str) -> dict[str, bytes]:
    names = [f"{name}.{kind}.safetensors", *(f"{part}.onnx" for part in part_names(name, kind))]
    return {file: (WEIGHTS / file).read_bytes() for file in names}


class OneKind(Encoder):
    """`stored` holds all that decides its vectors: the package's files, or the copy of them in a trained folder."""

    kind: str

    def __init__(self, name: str, kind: str, device: str, stored: Mapping[str, bytes]) -> None:
        self.name, self.kind, self._device, self.stored = name, kind, device, stored
        self.parts = [open_graph(part, stored[f"{part}.onnx"], device) for part in part_names(name, kind)]
        fitted = stored[f"{name}.{kind}.safetensors"]
        self.tensors = load(fitted)
        self.projection = Projection.from_tensors(self.tensors)
        self.dimensions = len(self.projection.mean)
        self.scale = CosineScale(*self.tensors["cosines"].tolist())
        self.fitted_classes = frozenset(self.tensors["classes"].tobytes().decode().split())
        self.frame_projection, self.state_stride = None, _STATE_STRIDES.get(kind, 0)
        if "frames.matrix" in self.tensors:
            self.frame_projection = self.tensors["frames.matrix"].astype(np.float32), self.tensors["frames.offset"]
            self.frame_dimensions = len(self.frame_projection[1])
        digest = hashlib.sha256(fitted + repr([part.identity for part in self.parts]).encode()).hexdigest()[:16]
        self.fingerprint = f"{name}/{kind}/{FEATURE_VERSION}/{digest}"

    def hear(self, sound: Sound) -> Hearing:
        heard = [self._hear_window(window) for window in windows_of(sound.magnitudes)]
        if len(heard) == 1:
            return heard[0]
        summary, frames = merge(window.summary for window in heard), [window.frames for window in heard]
        assert summary is not None
        return Hearing(summary, np.concatenate(frames) if self.frame_projection else None)  # type: ignore[arg-type]

    def _hear_window(self, magnitudes: Floats) -> Hearing:
        summary, frames = Summary(), None
        for part in self.parts:
            summary[part.name], frames = part.hear(magnitudes)
        if frames is None or self.frame_projection is None:
            return Hearing(summary, None)
        matrix, offset = self.frame_projection
        rows = -(-len(magnitudes) // FRAME_STRIDE)
        return Hearing(summary, unit(frames @ matrix + offset).repeat(self.state_stride // FRAME_STRIDE, axis=0)[:rows])

    def variants(self, sound: Sound) -> list[Sound]:
        return word_variants(sound) if self.kind == "words" else []

    def features(self, summary: Summary) -> Floats:
        features = [summary[part.name].values for part in self.parts]
        return namespace(features[0]).concat(features)

    def finish(self, summary: Summary) -> Floats:
        return self.projection(self.features(summary))

    def unprojected(self) -> Encoder:
        unprojected = _Unprojected(self.name, self.kind, self._device, self.stored)
        unprojected.fingerprint += "/unprojected"
        return unprojected


class _Unprojected(OneKind):
    def finish(self, summary: Summary) -> Floats:
        return self.features(summary)


@cache
def _one_kind(name: str, kind: str, device: str) -> OneKind:
    return OneKind(name, kind, device, shipped_files(name, kind))


def one_kind(name: str, kind: str, device: str) -> OneKind:
    return _one_kind(DEFAULT_FOR_KIND[kind] if name == DEFAULT_ENCODER else name, kind, device)
