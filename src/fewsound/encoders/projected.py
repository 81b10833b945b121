"""The shipped encoders: a backbone's statistics through the projection fitted for a kind."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from fewsound.common.arrays import Floats, Ints
from fewsound.encoders.backbone import Backbone
from fewsound.encoders.base import CosineScale, Encoder
from fewsound.encoders.pooling import Summary
from fewsound.encoders.projection import Projection

KINDS = ("sounds", "voices", "words")
WEIGHTS = Path(__file__).with_name("weights")
# Raise this with any change to the code that moves a vector, so that saved models and caches are rebuilt.
FEATURE_VERSION = 1


@cache
def _shipped(name: str) -> tuple[dict[str, Floats], str]:
    data = (WEIGHTS / f"{name}.safetensors").read_bytes()
    return load(data), hashlib.sha256(data).hexdigest()[:16]


class _Shipped(Encoder):
    def __init__(self, name: str, kind: str, kinds: Sequence[str], device: str) -> None:
        self.name, self.kind, self._device = name, kind, device
        self._backbone = Backbone(name, kinds, device)
        self._tensors, digest = _shipped(name)
        self._projections = {kind: Projection.from_tensors(self._tensors, kind) for kind in kinds}
        self.fitted_classes = frozenset(
            c for own in kinds for c in self._tensors[f"{own}.classes"].tobytes().decode().split()
        )
        self.fingerprint = f"{name}/{kind}/{FEATURE_VERSION}/{digest}"

    def summarise(self, samples: Floats) -> Summary:
        return self._backbone.summarise(samples)


class OneKind(_Shipped):
    def __init__(self, name: str, kind: str, device: str) -> None:
        super().__init__(name, kind, [kind], device)
        self._kind = kind
        self.dimensions = len(self._projections[kind].mean)
        self.projection = self._projections[kind]
        self._frames_projection = Projection.from_tensors(self._tensors, f"{kind}.frames")
        self.scale = CosineScale(*self._tensors[f"{kind}.cosines"].tolist())

    def frames(self, samples: Floats) -> Floats:
        return self._backbone.frames(samples)

    def pool_frames(self, frames: Floats, weights: Floats, starts: Ints, ends: Ints) -> Floats:
        return self._frames_projection(self._backbone.span_features(frames, weights, starts, ends))

    def unprojected(self) -> Encoder:
        return _Unprojected(self.name, self._kind, self._device)

    def finish(self, summary: Summary) -> Floats:
        return self._projections[self._kind](self._backbone.features(summary, self._kind))


class _Unprojected(OneKind):
    def __init__(self, name: str, kind: str, device: str) -> None:
        super().__init__(name, kind, device)
        self.fingerprint += "/unprojected"

    def finish(self, summary: Summary) -> Floats:
        return self._backbone.features(summary, self._kind)


class AllKinds(_Shipped):
    """Stands in until the kind is chosen. It gives each kind's vector, and how much a clip sounds like each."""

    def __init__(self, name: str, device: str) -> None:
        super().__init__(name, "auto", KINDS, device)
        ends = np.cumsum([len(self._projections[kind].mean) for kind in KINDS]).tolist()
        self._columns = dict(zip(KINDS, map(slice, [0, *ends], ends), strict=False))
        self.dimensions = ends[-1] + len(KINDS)

    def finish(self, summary: Summary) -> Floats:
        features = {kind: self._backbone.features(summary, kind) for kind in KINDS}
        likeness = self._projections["sounds"].standardise(features["sounds"]) @ self._tensors["likeness.weight"]
        vectors = [self._projections[kind](features[kind]) for kind in KINDS]
        return np.concatenate([*vectors, likeness + self._tensors["likeness.bias"]], dtype=np.float32)

    def only(self, kind: str) -> Encoder:
        return one_kind(self.name, kind, self._device).slowed(self.slowdown)

    def part(self, vectors: Floats, kind: str) -> Floats:
        return np.ascontiguousarray(vectors[:, self._columns[kind]])

    def likeness(self, vectors: Floats) -> Floats:
        """Per clip and kind, near 1 if the clip resembles the audio that the kind was fitted on, else near 0."""
        return vectors[:, -len(KINDS) :]


one_kind = cache(OneKind)
