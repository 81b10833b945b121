"""What is learnt once about a class, and stored with the model; and the evidence that a segment is its event."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np

from fewsound.common.arrays import Floats, columns_of, unit
from fewsound.scoring.scale import Scale
from fewsound.scoring.segments import Pattern, Scan, Segments, flank_for
from fewsound.scoring.views import SLICES, Views

T = TypeVar("T")


@dataclass(frozen=True)
class Discriminant:
    """Scores 0 for the audio around the examples, and 1 for an example that was left out."""

    direction: Floats
    offset: float
    spread: float  # of the examples' scores
    hardest: float  # what the most alike other sounds score

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.direction - self.offset


@dataclass(frozen=True)
class ClassModel:
    scale: Scale
    pattern: Pattern
    by_vector: Discriminant
    by_outline: Discriminant
    by_order: Discriminant
    slices: Floats  # (slices, features) the examples' mean frames, scaled so that each slice of an example scores 1
    match_spread: float
    hardest_match: float
    backgrounds: int  # how many other segments it learned from
    spacing: float  # the log of the time from one mark to the next, in lengths of an event; 0 without marks

    def inputs(self, scan: Scan, segments: Segments, views: Views, background: Views) -> tuple[Floats, Floats]:
        """The calibrator's context and evidence that only a search has. `background` is near each segment."""
        pattern, lengths = self.pattern, segments.ends - segments.starts
        match, best_match, shifted_match = scan.matches_at(segments)
        usual, spread = scan.usual_matches(segments)
        prominence, flank = scan.prominences(segments.starts, segments.ends), flank_for(pattern.length) * pattern.stride
        before = scan.prominences(segments.starts - flank, segments.starts)
        after = scan.prominences(segments.ends, segments.ends + flank)
        slices = np.sort(np.vecdot(unit(views.order.reshape(len(views), SLICES, -1)), self.slices), axis=1)
        is_whole = ~segments.partial
        # A steady sound that goes on becomes the background, which then says nothing against it.
        has_background = is_whole | (not pattern.is_steady)
        prominence = np.where(has_background, prominence, pattern.prominence)
        match, best_match, shifted_match = np.where(has_background, [match, best_match, shifted_match], pattern.match)
        evidence = [
            match,
            match / max(pattern.match, 0.2),
            best_match - pattern.match,
            np.arcsinh((match - pattern.match) / (self.match_spread + 0.03)),
            np.arcsinh((match - usual) / (spread + 0.02)) * has_background,
            match - self.hardest_match,
            np.maximum(match, shifted_match) - self.hardest_match,
            self.by_vector(views.direction).clip(-1, 2),
            self.by_outline(views.outline).clip(-1, 2),
            self.by_order(views.order).clip(-1, 2),
            slices[:, : SLICES // 2].mean(axis=1).clip(-1, 2),
            np.log(prominence + 1),
            np.log((prominence + 2) / (pattern.prominence + 2)).clip(max=0),
            np.tanh((prominence - np.maximum(before, after)) / 8) * is_whole,
            np.log(lengths / pattern.shortest).clip(max=0) * is_whole,
            np.log(pattern.longest / lengths).clip(max=0) * is_whole,
            -self.by_vector(background.direction).clip(-1, 2) * has_background,
            -np.vecdot(views.direction, background.direction) * has_background,
        ]
        context = [
            segments.partial,
            pattern.is_steady,
            pattern.is_warped,
            pattern.match,
            self.match_spread,
            self.hardest_match,
            np.log(pattern.prominence + 2),
            np.log(pattern.length),
            np.log(pattern.longest / pattern.shortest),
            np.log(pattern.high_band - pattern.low_band),
            self.by_vector.spread,
            self.by_vector.hardest,
            self.by_outline.hardest,
            np.log1p(self.backgrounds),
            self.spacing > 0,
            self.spacing,
        ]
        return columns_of(context), columns_of(evidence)


def flattened(record: Any, prefix: str = "") -> dict[str, np.ndarray]:
    """A `ClassModel` as named arrays, to be stored. None becomes an empty one."""
    arrays: dict[str, np.ndarray] = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            arrays |= flattened(value, f"{prefix}{field.name}.")
        else:
            arrays[prefix + field.name] = np.array(() if value is None else value)
    return arrays


def restored(kind: type[T], arrays: dict[str, np.ndarray], prefix: str = "") -> T:
    values: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        if isinstance(hint, type) and is_dataclass(hint):
            values[name] = restored(hint, arrays, f"{prefix}{name}.")
        elif hint in (int, float, bool):
            values[name] = hint(arrays[prefix + name])
        else:
            array = arrays[prefix + name]
            values[name] = (tuple(array.tolist()) or None) if kind is Scale else array
    return kind(**values)
