"""The part of a shipped encoder that comes before its projection: the FFT here, all else in ONNX graphs."""

import hashlib
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fewsound.audio import SAMPLE_RATE
from fewsound.audio.mel import MelFrontEnd
from fewsound.common.arrays import Floats, Ints
from fewsound.common.errors import FewsoundError
from fewsound.common.files import atomic_write, cache_folder
from fewsound.common.runtime import Network
from fewsound.encoders.pooling import Average, Summary, merge
from fewsound.encoders.whisper_weights import REVISIONS

SPECTRUM = MelFrontEnd(bands=80, fft_size=400, scale="slaney")
# One FFT serves both. Their filters are applied inside the graphs, where they run faster.
FRONT_ENDS = {
    "whisper_mel": SPECTRUM,
    "builtin_mel": replace(SPECTRUM, bands=64, scale="htk", low_hz=30, high_hz=7600),
}
WINDOW_SAMPLES = 10 * SAMPLE_RATE  # attention costs the square of this
_HERE = Path(__file__).parent
_GRAPH_SOURCES = (*sorted(_HERE.glob("graphs/*.py")), _HERE.parent / "common/graphs.py", _HERE / "weights/student.onnx")


class Backbone:
    """Computes only what its `kinds` need."""

    def __init__(self, name: str, kinds: Sequence[str], device: str = "cpu") -> None:
        self._name, self._kinds, self._device = name, tuple(kinds), device
        self._summary = Network(self._graph("summary"), device)
        self._statistics = Network(self._graph("statistics"))

    def summarise(self, samples: Floats) -> Summary:
        count = -(-len(samples) // WINDOW_SAMPLES)
        summary = merge(map(self._summarise_window, np.array_split(samples, count) if count > 1 else [samples]))
        assert summary is not None
        return summary

    def _summarise_window(self, samples: Floats) -> Summary:
        outputs = self._summary.named(magnitudes=SPECTRUM.magnitudes(samples))
        weights = {kind: float(outputs.pop(kind)) for kind in self._kinds}
        return {name: Average(values, weights[name.partition("/")[0]]) for name, values in outputs.items()}

    def groups(self, summary: Summary, kind: str) -> dict[str, Floats]:
        """The features by `kind/part:group`."""
        outputs = self._statistics.named(**{name: summary[name].values for name in self._statistics.inputs})
        return {name: values for name, values in outputs.items() if name.startswith(kind)}

    def features(self, summary: Summary, kind: str) -> Floats:
        return np.concatenate(list(self.groups(summary, kind).values()))

    @cached_property
    def _detection(self) -> tuple[Network, Network]:
        return Network(self._graph("frames"), self._device), Network(self._graph("pooling"))

    def frames(self, samples: Floats) -> Floats:
        """(frames, features) of the first kind, at 50 frames a second."""
        return self._detection[0](magnitudes=SPECTRUM.magnitudes(samples))[0]

    def span_features(self, frames: Floats, weights: Floats, starts: Ints, ends: Ints) -> Floats:
        """The weighted mean and spread of each span of the frames."""
        spans = np.stack([starts, ends], dtype=np.int64)
        return self._detection[1](frames=frames, weights=weights[:, None], spans=spans)[0]

    def _graph(self, stage: str) -> bytes:
        """Built once and kept, since importing onnx takes longer than labelling a file."""
        settings = self._name, self._kinds, stage, self._device == "cpu"
        recipe = hashlib.sha256(
            repr((settings, REVISIONS, FRONT_ENDS, [zlib.crc32(p.read_bytes()) for p in _GRAPH_SOURCES])).encode()
        )
        path = _graph_folder(self._name) / f"{self._name}-{recipe.hexdigest()[:16]}.graph"
        with suppress(OSError):
            stored = path.read_bytes()
            if len(stored) > 4 and stored[:4] == zlib.crc32(stored[4:]).to_bytes(4):
                return stored[4:]

        from fewsound.encoders.graphs.assembly import build

        graph = build(*settings)
        with suppress(FewsoundError), atomic_write(path, durable=False) as file:
            file.write(zlib.crc32(graph).to_bytes(4) + graph)
        return graph


def _graph_folder(name: str) -> Path:
    """What is made from downloaded weights lies beside them, and is moved or deleted with them."""
    if name not in REVISIONS:
        return cache_folder() / "graphs"
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE) / "fewsound"
