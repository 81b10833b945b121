"""Where YAMNet's vectors lie, and what their cosines mean, as `scripts/measure_yamnet.py` found."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from fewsound.common.arrays import Floats
from fewsound.encoders.base import CosineScale

YAMNET_STATISTICS = Path(__file__).with_name("yamnet.safetensors")
_SAME_WEIGHTS = 0.75


def signature_sound() -> Floats:
    """A second of a rising, pulsing buzz, at 16 kHz."""
    seconds = np.arange(16_000) / 16_000
    sawtooth = (200 * seconds + 150 * seconds**2) % 1 - 0.5
    return (sawtooth * (1.2 + np.sin(2 * np.pi * 5 * seconds))).astype(np.float32)


@dataclass(frozen=True)
class Statistics:
    signature: Floats  # the uncentred vector of `signature_sound`
    centre: Floats
    scale: CosineScale

    def matches(self, signature: Floats) -> bool:
        return bool(np.corrcoef(signature, self.signature)[0, 1] > _SAME_WEIGHTS) if signature.std() else False

    @classmethod
    def read(cls, path: Path) -> "Statistics":
        stored = load_file(path)
        return cls(stored["signature"], stored["centre"], CosineScale(*stored["scale"].tolist()))

    def to_bytes(self) -> bytes:
        parts = {"signature": self.signature, "centre": self.centre, "scale": astuple(self.scale)}
        return save({name: np.array(part, np.float32) for name, part in parts.items()})
