"""Raven's selections, each of which stands in its table once for every view."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fewsound.corpus.columns import Row

_NEARBY_ROWS = 100_000  # the views of a selection are never further apart, however the table was sorted


def merge_views(rows: Iterable[Row]) -> Iterator[Row]:
    """One row for each selection and channel."""
    selections: dict[tuple[object, ...], Row] = {}
    for row in rows:
        key = row["selection"] or row.line, row["channel"], row["start"], row["path"]
        selections[key] = _merged(selections[key], row) if key in selections else row
        if len(selections) > 2 * _NEARBY_ROWS:
            yield from [selections.pop(key) for key in list(selections)[:_NEARBY_ROWS]]
    yield from selections.values()


def _merged(earlier: Row, later: Row) -> Row:
    """A waveform's row may give the whole band from 0 Hz, so the spectrogram's cells come first."""
    is_spectrogram = later["low"].strip("0.,") or later["view"].casefold().startswith("spectrogram")
    first, second = (later, earlier) if is_spectrogram else (earlier, later)
    return replace(later, cells=[one or other for one, other in zip(first.cells, second.cells, strict=False)])
