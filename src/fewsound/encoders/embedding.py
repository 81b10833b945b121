"""Vectors of many files, in memory or straight to an `.npz` file."""

import shutil
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from fewsound.audio import AudioLike, Source, source_name
from fewsound.audio.sources import check_channel, require_sources
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, warn
from fewsound.common.files import atomic_write
from fewsound.common.locking import exclusive
from fewsound.common.resuming import growing
from fewsound.encoders.base import Encoder
from fewsound.encoders.catalogue import EncoderLike, load_encoder
from fewsound.encoders.projected import DEFAULT_ENCODER


@dataclass(frozen=True)
class Embeddings:
    paths: list[str]
    vectors: Floats


def embed(
    audio: AudioLike,
    encoder: EncoderLike = DEFAULT_ENCODER,
    kind: str | None = None,
    *,
    channel: int | None = None,
    workers: int | None = None,
) -> Embeddings:
    """Each file's path and vector. See `load_encoder` and `Encoder.embed`."""
    sources = require_sources(audio)
    vectors = load_encoder(encoder, kind).embed(sources, channel=channel, workers=workers)
    return Embeddings([source_name(source) for source in sources], vectors)


def embed_to_file(
    sources: Sequence[Path],
    path: Path,
    encoder: Encoder,
    channel: int | None,
    each: Callable[[Sequence[Source]], Iterable[tuple[Source, Floats | FewsoundError]]],
    overwrite: bool,
) -> tuple[int, int]:
    """Write `paths` and `vectors`, by way of a file of rows that can be resumed.

    `each` gives the vectors. Returns how many files were done, and how many failed.
    """
    check_channel(channel)
    partial = path.with_name(f"{path.name}.partial")
    with growing(partial, {"encoder": encoder.fingerprint, "channel": channel}, sources, overwrite) as rows:
        for source, vector in each(rows.remaining):
            if isinstance(vector, FewsoundError):
                warn(f"{vector}; left out")
            else:
                rows.write(vector.astype("<f4").tobytes())
                if not vector.any():
                    warn(f"{source_name(source)}: is silent; its vector is all zeros")
            rows.commit(source, failed=isinstance(vector, FewsoundError))
        if paths := [entry["name"] for entry in rows.done if not entry["failed"]]:
            _write_npz(path, paths, partial, encoder.dimensions)
    partial.unlink()
    if not paths:
        raise FewsoundError(f"{path}: not written, since no file could be read")
    return len(paths), len(rows.done) - len(paths)


def _write_npz(path: Path, paths: list[str], rows: Path, dimensions: int) -> None:
    with exclusive(path), atomic_write(path) as file, zipfile.ZipFile(file, "w") as zipped:
        with zipped.open("paths.npy", "w", force_zip64=True) as entry:
            npy.write_array(entry, np.array(paths))
        with zipped.open("vectors.npy", "w", force_zip64=True) as entry, rows.open("rb") as stored:
            npy.write_array_header_1_0(
                entry, {"descr": "<f4", "fortran_order": False, "shape": (len(paths), dimensions)}
            )
            shutil.copyfileobj(stored, entry)
