"""How much each stored cell resembles each class. This only says where to look: the scorer judges what is there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints, unit
from fewsound.indexing.frames import STEPS_A_DECIBEL, Layer
from fewsound.scoring.matching import correlations
from fewsound.scoring.segments import Pattern

CUES = ("match", "best match", "profile", "prominence", "likeness", "nearest")
MATCH, LIKENESS = CUES.index("match"), CUES.index("likeness")
_ROWS_AT_ONCE, _VECTORS_AT_ONCE = 1 << 14, 512  # few enough to stay in the processor's cache
_LEAST_MATCH = 0.3


@dataclass(frozen=True)
class Screen:
    """A class's templates at the stored resolution, then one of its spectrum alone; and its examples' vectors."""

    layer: Layer
    pattern: Pattern
    bands: slice
    stride: int  # in rows of levels
    templates: Floats
    examples: Floats

    @classmethod
    def of(cls, pattern: Pattern, examples: Floats, layer: Layer) -> "Screen":
        frames = min(max(pattern.stride, layer.pooled), layer.cell)
        edges = pattern.low_band % 2, pattern.high_band % 2
        templates = np.pad(pattern.templates, ((0, 0), (0, 0), edges), mode="edge")
        templates = (templates[..., ::2] + templates[..., 1::2]).repeat(max(1, pattern.stride // frames), axis=1)
        if (merged := frames // pattern.stride) > 1:
            lowest = templates.min()
            room = (0, 0), (merged, merged + -templates.shape[1] % merged), (0, 0)
            templates = np.pad(templates - lowest, room).reshape(len(templates), -1, merged, templates.shape[2]).sum(2)
        profile = np.broadcast_to(templates.mean(axis=(0, 1)), (1, *templates.shape[1:]))
        templates = np.concatenate([templates, profile])
        flat = templates.reshape(len(templates), -1)
        templates = unit(flat - flat.mean(axis=1, keepdims=True)).reshape(templates.shape)
        bands = slice(pattern.low_band // 2, -(-pattern.high_band // 2))
        return cls(layer, pattern, bands, frames // layer.pooled, templates, examples)

    def shape_cues(self, levels: np.ndarray) -> tuple[Floats, Ints]:
        """The first four `CUES` for each of a recording's cells, and the frame in it at which the match is best.

        Args:
            levels: (cells, rows, bands), as stored.
        """
        count, rows, _ = levels.shape
        steps, length, cells_at_once = rows // self.stride, self.templates.shape[1], max(1, _ROWS_AT_ONCE // rows)
        margin, before = -(-length // steps), length // 2
        cues, places = np.empty((count, 4), np.float32), np.empty(count, np.int32)
        weights = np.full(self.stride, 1 / (self.stride * STEPS_A_DECIBEL), np.float32)
        for first in range(0, count, cells_at_once):
            last = min(first + cells_at_once, count)
            part = levels[max(0, first - margin) : last + margin, :, self.bands].astype(np.float32)
            part = weights @ part.reshape(-1, self.stride, part.shape[2])
            room = max(0, margin - first) * steps, max(0, last + margin - count) * steps
            part = np.pad(part, (room, (0, 0)))[margin * steps - before :][: (last - first) * steps + length - 1]
            scores = correlations(part, self.templates)
            loudness = np.convolve(
                part @ np.full(part.shape[1], 1 / part.shape[1], np.float32), np.ones(length), "valid"
            )
            each = np.stack(
                [scores[:-1].mean(axis=0), scores[:-1].max(axis=0), scores[-1], np.log1p(loudness / length)]
            )
            each = each.reshape(4, -1, steps)
            cues[first:last], places[first:last] = each.max(axis=2).T, each[0].argmax(axis=1)
        cues[:, :2] /= max(self.pattern.match, _LEAST_MATCH)
        return cues, places * self.stride * self.layer.pooled


def products(vectors: np.ndarray, directions: Floats, layer: Layer) -> Floats:
    """(vectors, directions), of stored vectors taken at unit length."""
    scaled = np.ascontiguousarray(directions.T, np.float32) / np.float32(layer.vector_length)
    result = np.empty((len(vectors), len(directions)), np.float32)
    for first in range(0, len(vectors), _VECTORS_AT_ONCE):
        rows = slice(first, first + _VECTORS_AT_ONCE)
        np.matmul(vectors[rows].astype(np.float32), scaled, out=result[rows])
    return result


def _vector_cues(screens: Sequence[Screen], vectors: np.ndarray) -> list[Floats]:
    """For each class, the last two `CUES`: 0 for a usual cell, and 1 for the examples themselves."""
    layer, cues = screens[0].layer, []
    usual = vectors[:: 1 + len(vectors) // 2048].mean(axis=0, dtype=np.float32) / np.float32(layer.vector_length)
    for screen in screens:
        # The usual cell is only half taken away, since it may be the class itself.
        targets = np.vstack([screen.examples.mean(axis=0), screen.examples])
        directions = targets - usual / 2
        found = (products(vectors, directions, layer) - directions @ usual / 2) / np.vecdot(directions, directions)
        cues.append(np.column_stack([found[:, 0], found[:, 1:].max(axis=1)]))
    return cues


class Batch:
    """The stored cells of some recordings, end to end, as each class at the layer's speed sees them."""

    def __init__(self, screens: Mapping[int, Screen]) -> None:
        self.screens, self._vectors = screens, list[np.ndarray]()
        self._shapes: dict[int, list[tuple[Floats, Ints]]] = {number: [] for number in screens}
        self.starts = [0]

    def add(self, vectors: np.ndarray, shapes: Sequence[tuple[Floats, Ints]]) -> None:
        self._vectors.append(vectors)
        self.starts.append(self.starts[-1] + len(vectors))
        for number, shape in zip(self.screens, shapes, strict=True):
            self._shapes[number].append(shape)

    def joined(self) -> tuple[np.ndarray, dict[int, tuple[Floats, Ints]]]:
        """The vectors, and each class's cues and places."""
        vectors, self._vectors = np.concatenate(self._vectors), []
        seen = {}
        for (number, shapes), more in zip(
            self._shapes.items(), _vector_cues(list(self.screens.values()), vectors), strict=True
        ):
            cues, places = (np.concatenate(parts) for parts in zip(*shapes, strict=True))
            seen[number] = np.hstack([cues, more]), places
        return vectors, seen
