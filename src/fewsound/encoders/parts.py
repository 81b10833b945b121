"""The networks inside the shipped encoders, run as ONNX graphs from FFT magnitudes to pooled features and frames."""

import hashlib
import zlib
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.files import atomic_write
from fewsound.common.runtime import Network
from fewsound.encoders.pooling import Average
from fewsound.encoders.whisper_weights import REVISIONS

WEIGHTS = Path(__file__).with_name("weights")
BINS = 201  # of an FFT of 25 ms at 16 kHz
_FILLING_CODE = Path(__file__).with_name("whisper_graph.py")
LOG_WEIGHT, FRAMES = "log_weight", "frames"  # every other output of a graph is a group of features


class Part:
    """`name` is `ENCODER.KIND`. Whisper's graphs ship without weights, and run in 8 bits only on a CPU."""

    def __init__(self, name: str, shipped: bytes, device: str) -> None:
        self.name, self._device = name, device
        self._model = name.partition(".")[0]
        self._shipped = shipped
        self._quantised = device == "cpu" or self._model not in REVISIONS
        bits = 8 if self._quantised else 32
        self.identity = f"{name} {zlib.crc32(self._shipped):08x} {REVISIONS.get(self._model)} {device} {bits}"
        self._network = Network(self.graph(), device)
        self._groups = [output for output in self._network.outputs if output not in (LOG_WEIGHT, FRAMES)]

    def hear(self, magnitudes: Floats) -> tuple[Average, Floats | None]:
        """Its features, and its frames if it gives any."""
        outputs = self._network.named(magnitudes=magnitudes)
        features = np.concatenate([outputs[group] for group in self._groups], axis=None)
        return Average(features, float(outputs[LOG_WEIGHT])), outputs.get(FRAMES)

    @cached_property
    def group_sizes(self) -> dict[str, int]:
        outputs = self._network.named(magnitudes=np.ones((1, BINS), np.float32))
        return {group: outputs[group].size for group in self._groups}

    def graph(self) -> bytes:
        """With its weights. Whisper's is filled once and kept, since that takes longer than labelling a file."""
        if self._model not in REVISIONS:
            return self._shipped
        from huggingface_hub import constants

        # What is made from downloaded weights lies beside them, and is moved or deleted with them.
        recipe = hashlib.sha256(self.identity.encode() + _FILLING_CODE.read_bytes()).hexdigest()[:16]
        path = Path(constants.HF_ASSETS_CACHE) / "fewsound" / f"{self.name}-{recipe}.graph"
        with suppress(OSError):
            stored = path.read_bytes()
            if len(stored) > 4 and stored[:4] == zlib.crc32(stored[4:]).to_bytes(4):
                return stored[4:]

        from fewsound.encoders.whisper_graph import with_weights

        graph = with_weights(self._shipped, self._model, self._quantised)
        with suppress(FewsoundError), atomic_write(path, durable=False) as file:
            file.write(zlib.crc32(graph).to_bytes(4) + graph)
        return graph


open_graph = cache(Part)


def open_part(name: str, device: str) -> Part:
    return open_graph(name, (WEIGHTS / f"{name}.onnx").read_bytes(), device)


def part_names(encoder: str, kind: str) -> list[str]:
    """The parts whose features are joined. The last gives the frames."""
    if encoder == "builtin" or kind == "words":
        return [f"{encoder}.{kind}"]
    return [f"{encoder}.{kind}", f"builtin.{kind}"]
