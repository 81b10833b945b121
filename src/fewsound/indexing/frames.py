"""What is stored of a recording at one speed: for each cell of 1.28 s, coarse levels and an encoder's vector."""

import hashlib
import math
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from fewsound.audio import Audio, stream_audio
from fewsound.audio.decode import form_of
from fewsound.audio.samples import join
from fewsound.audio.sound import FRAME_RATE, Sound
from fewsound.common.arrays import Floats, unit
from fewsound.common.parallel import ordered_map
from fewsound.encoders import Encoder
from fewsound.scoring.scale import Mark, Tuning
from fewsound.scoring.segments import levels_of
from fewsound.scoring.streaming import Pace, Step, steps
from fewsound.scoring.views import describe_spans

VERSION = 1  # raise it with any change to what is stored, so that frames are made again
BANDS, STEPS_A_DECIBEL = 32, 3
_SHORTEST_CELL, _MOST_DIMENSIONS, _STEPS_A_DEVIATION = 128, 512, 24
_FLOOR_WINDOW, _MOST_EXAMPLES = 1024, 16
_PACE = Pace(4096, _FLOOR_WINDOW, _FLOOR_WINDOW)
_QUIET_DECIBELS, _QUIET_CELLS_HEARD = 6.0, 4  # where no band rises further, one cell in so many is heard
_TRAILER = struct.Struct("<dIII")  # seconds, sample rate, channels, and the CRC-32 of all that comes before


@dataclass(frozen=True)
class Layer:
    """The frames of one encoder, speed and channel. Recordings without that channel are mixed."""

    encoder: str
    kind: str | None
    fingerprint: str
    dimensions: int
    slowdown: float
    channel: int | None = None

    @classmethod
    def of(cls, encoder: Encoder, slowdown: float, channel: int | None = None) -> "Layer":
        dimensions = min(encoder.dimensions, _MOST_DIMENSIONS)
        return cls(encoder.name, encoder.kind, encoder.fingerprint, dimensions, float(slowdown), channel)

    def __str__(self) -> str:
        speed = f"{self.slowdown:g} × slower" if self.slowdown > 1 else f"{1 / self.slowdown:g} × faster"
        parts = [
            f"{self.encoder} ({self.kind})" if self.kind else self.encoder,
            speed if self.slowdown != 1 else "natural speed",
            *([f"channel {self.channel}"] if self.channel else []),
        ]
        return ", ".join(parts)

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(repr((VERSION, self.fingerprint, self.slowdown, self.channel)).encode()).hexdigest()[:16]

    @property
    def cell(self) -> int:
        """In frames as heard. Slowed audio has longer cells, so that an hour takes the same room at any speed."""
        return _SHORTEST_CELL * 2 ** max(0, math.ceil(math.log2(self.slowdown)))

    @property
    def pooled(self) -> int:
        """How many frames a row of levels stands for."""
        return self.cell // 64 if self.slowdown > 1 else 2 ** max(0, 2 + math.floor(math.log2(self.slowdown)))

    @cached_property
    def dtype(self) -> np.dtype:
        return np.dtype([("levels", "u1", (self.cell // self.pooled, BANDS)), ("vector", "i1", (self.dimensions,))])

    @property
    def vector_length(self) -> float:
        """Of a stored vector that stands for a unit one."""
        return _STEPS_A_DEVIATION * math.sqrt(self.dimensions)

    def channel_in(self, channels: int) -> int | None:
        return self.channel if self.channel and self.channel <= channels else None


@dataclass(frozen=True)
class Frames:
    cells: np.ndarray  # of `Layer.dtype`
    seconds: float
    sample_rate: int
    channels: int


@cache
def _signs(count: int) -> Floats:
    bits = np.frombuffer(hashlib.shake_128(b"fewsound").digest(count), np.uint8) & 1
    return 2 * bits.astype(np.float32) - 1


def folded(vectors: Floats) -> Floats:
    """Long vectors cut into parts that are added with fixed random signs, which keeps their dot products roughly."""
    count, size = vectors.shape
    if size <= _MOST_DIMENSIONS:
        return vectors
    padded = np.pad(vectors * _signs(size), ((0, 0), (0, -size % _MOST_DIMENSIONS)))
    return padded.reshape(count, padded.shape[1] // _MOST_DIMENSIONS, _MOST_DIMENSIONS).sum(axis=1)


def frame_bytes(path: Path, layer: Layer, encoder: Encoder, workers: int) -> Iterator[bytes]:
    """The parts of a recording's file of frames."""
    form, seconds, checksum = form_of(path), 0.0, 0

    def counted(blocks: Iterable[Audio]) -> Iterator[Audio]:
        nonlocal seconds
        for block in blocks:
            seconds += block.seconds
            yield block

    blocks = counted(stream_audio(path, None, layer.channel_in(form.channels)))
    heard = Tuning(layer.slowdown).heard(blocks, encoder.sample_rate)
    scenes = steps(heard, encoder.sample_rate, _PACE, 1)
    for part in ordered_map(lambda step: _cells(step, layer, encoder).tobytes(), scenes, workers, ahead=1):
        checksum = zlib.crc32(part, checksum)
        yield part
    facts = seconds, form.sample_rate, form.channels
    yield _TRAILER.pack(*facts, zlib.crc32(_TRAILER.pack(*facts, 0)[:-4], checksum))


def _cells(step: Step, layer: Layer, encoder: Encoder) -> np.ndarray:
    scene, cell, pooled = step.scene(), layer.cell, layer.pooled
    first, last = step.first - scene.origin, int(min(step.last - scene.origin, len(scene)))
    cells = np.zeros(-(-(last - first) // cell), layer.dtype)
    ratios = scene.ratios(_FLOOR_WINDOW, pooled)
    ratios = (ratios[:, ::2] + ratios[:, 1::2]) / 2
    levels = levels_of(ratios[first // pooled : -(-last // pooled)])
    levels = np.pad(levels, ((0, -len(levels) % (cell // pooled)), (0, 0))).reshape(cells["levels"].shape)
    cells["levels"] = np.rint(levels * STEPS_A_DECIBEL).clip(max=255)

    # Each cell is heard around its loudest moment, so that a call across two cells is whole in one.
    loudest = first + cell * np.arange(len(cells)) + pooled * np.square(levels).sum(axis=2).argmax(axis=1)
    starts = (loudest - _SHORTEST_CELL // 2).clip(0, max(0, len(scene) - _SHORTEST_CELL))
    is_loud = levels.reshape(len(cells), 4, -1, BANDS).mean(axis=2).max(axis=(1, 2)) > _QUIET_DECIBELS
    is_heard = is_loud | np.r_[True, is_loud[:-1]] | (np.arange(len(cells)) % _QUIET_CELLS_HEARD == 0)
    spans = [(start, min(start + _SHORTEST_CELL, len(scene))) for start in starts[is_heard].tolist()]
    vectors = unit(folded(describe_spans(scene.sound, spans, encoder, None).direction))
    cells["vector"] = np.rint(vectors * layer.vector_length).clip(-127, 127)[is_heard.cumsum() - 1]
    return cells


def example_vectors(marks: Sequence[Mark], layer: Layer, encoder: Encoder) -> Floats:
    """Heard as a cell is: in the whole band, and with whatever lies around a short sound."""
    rows, frame_rate = [], FRAME_RATE * layer.slowdown
    for mark in marks[:: -(-len(marks) // _MOST_EXAMPLES)]:
        audio, start, end = mark.excerpt(_SHORTEST_CELL / 2 / frame_rate, _PACE.step / frame_rate)
        sound = Sound.of(join(Tuning(layer.slowdown).heard([audio], encoder.sample_rate)).samples, encoder.sample_rate)
        middle, count = round((start + end) / 2 * frame_rate), len(sound.magnitudes)
        half = max(_SHORTEST_CELL, round((end - start) * frame_rate)) // 2
        rows.append(
            describe_spans(sound, [(max(0, middle - half), min(middle + half, count))], encoder, None).direction
        )
    return unit(folded(np.concatenate(rows)))


def read_frames(path: Path, layer: Layer) -> Frames | None:
    """None if the file is missing or damaged."""
    try:
        data = np.memmap(path, np.uint8, "r")
        seconds, sample_rate, channels, checksum = _TRAILER.unpack(data[-_TRAILER.size :].tobytes())
        if zlib.crc32(data[:-4].data) != checksum:
            return None
        return Frames(np.asarray(data[: -_TRAILER.size]).view(layer.dtype), seconds, sample_rate, channels)
    except (FileNotFoundError, ValueError, struct.error):
        return None
