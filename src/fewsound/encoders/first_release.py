"""Work stored with the first release, whose shipped encoders gave other vectors.

Where an encoder's features have changed, a linear map fitted on open audio leads from today's to the first release's,
and back. Where there is no map the features are the same, and the vectors nearly so.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load

from fewsound.common.arrays import Floats, Ints, namespace, unit
from fewsound.common.trained import digest
from fewsound.encoders.base import CosineScale, Encoder
from fewsound.encoders.parts import WEIGHTS
from fewsound.encoders.pooling import Summary
from fewsound.encoders.projected import OneKind, shipped_files
from fewsound.encoders.projection import unpacked
from fewsound.encoders.trained import AdaptedEncoder

_DIGESTS = {
    "builtin": "9d1bfa7a1decbcd4",
    "whisper-tiny": "eace0836ac66cef1",
    "whisper-base": "f9399686d81b2196",
    "whisper-small": "a9d5202f5293a30a",
}
_MOST_EXAMPLES = 1000
_RIDGE = 0.3  # beside cosines of 1 on the diagonal


def map_name(name: str, kind: str) -> str:
    return f"{name}.{kind}.first-release.safetensors"


def is_first_release(fingerprint: str, name: str, kind: str | None) -> bool:
    return fingerprint.partition(" ")[0] == f"{name}/{kind}/1/{_DIGESTS.get(name)}"


@dataclass(frozen=True)
class VectorMap:
    """Both ways pass through the leading components of the first release's vectors. Each matrix has a row for each."""

    components: Floats
    from_current: Floats
    to_current: Floats
    unexplained: float  # the share of those vectors that the map cannot tell
    scale: CosineScale

    @classmethod
    def of(cls, stored: bytes) -> "VectorMap":
        tensors = load(stored)
        components, from_current, to_current = (
            unpacked(name, tensors) for name in ("components", "from_current", "to_current")
        )
        return cls(
            components,
            from_current,
            to_current,
            tensors["unexplained"].item(),
            CosineScale(*tensors["cosines"].tolist()),
        )

    def earlier(self, vectors: Floats) -> Floats:
        xp = namespace(vectors)
        filling = self.filler_gain * xp.take(vectors, xp.asarray(self.filler), axis=-1)
        return unit(vectors @ self.from_current.T @ self.components + filling)

    @property
    def filler(self) -> Ints:
        """Today's features fill the unexplained share, so that fine differences survive and cosines keep their size."""
        return np.arange(self.components.shape[1]) % self.from_current.shape[1]

    @property
    def filler_gain(self) -> float:
        return (self.unexplained * self.from_current.shape[1] / self.components.shape[1]) ** 0.5

    def current(self, vectors: Floats) -> Floats:
        return vectors @ self.components.T @ self.to_current


class MappedKind(OneKind):
    """Estimates the first release's vectors, for an adapter or a head that was trained on them."""

    def __init__(self, name: str, kind: str, device: str, stored: Mapping[str, bytes]) -> None:
        super().__init__(name, kind, device, stored)
        self.map = VectorMap.of(stored[map_name(name, kind)])
        self.dimensions, self.scale = self.map.components.shape[1], self.map.scale
        self.fingerprint += f"/as-1/{digest(stored[map_name(name, kind)])[:8]}"

    def finish(self, summary: Summary) -> Floats:
        return self.map.earlier(super().finish(summary))


def first_release_files(name: str, kind: str) -> dict[str, bytes]:
    """Those of today's encoder, with its map if it needs one."""
    path = WEIGHTS / map_name(name, kind)
    return shipped_files(name, kind) | ({path.name: path.read_bytes()} if path.exists() else {})


def carried_over(
    vectors: Floats, fingerprint: str, encoder: Encoder, examples: tuple[Floats, Floats] | None = None
) -> Floats | None:
    """Vectors that were stored without their audio, as `encoder` would give them; None if that cannot be told.

    Args:
        fingerprint: Of the encoder that made them.
        examples: The vectors of some other clips, by that encoder and by this one. They correct the map near them.
    """
    fingerprint = fingerprint.partition(" slowed ")[0]
    if isinstance(encoder, AdaptedEncoder):  # it is still fed the kind of vectors that it was trained on
        return vectors if fingerprint == encoder.trained_fingerprint else None
    if not isinstance(encoder, OneKind) or not is_first_release(fingerprint, encoder.name, encoder.kind):
        return None
    if isinstance(encoder, MappedKind):
        return vectors
    path = WEIGHTS / map_name(encoder.name, encoder.kind)
    current = VectorMap.of(path.read_bytes()).current if path.exists() else np.copy
    estimates = current(vectors)
    if estimates.shape[1] != encoder.dimensions:
        return None
    if examples is not None:
        earlier, now = (rows[:: -(-len(rows) // _MOST_EXAMPLES)] for rows in examples)
        errors = np.linalg.solve(earlier @ earlier.T + _RIDGE * np.eye(len(earlier)), now - current(earlier))
        estimates += vectors @ earlier.T @ errors
    return unit(estimates)
