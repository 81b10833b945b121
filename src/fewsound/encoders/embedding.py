"""Vectors of many files, in memory or straight to an `.npz` file."""

import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from fewsound.audio import AudioLike, source_name
from fewsound.audio.sources import require_sources
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, warn
from fewsound.common.files import atomic_write
from fewsound.encoders.base import Encoder
from fewsound.encoders.catalogue import DEFAULT_ENCODER, load_encoder


@dataclass(frozen=True)
class Embeddings:
    paths: list[str]
    vectors: Floats


def embed(
    audio: AudioLike,
    encoder: str | Encoder = DEFAULT_ENCODER,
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
    audio: AudioLike, path: Path, encoder: Encoder, channel: int | None, workers: int | None
) -> tuple[int, int]:
    """Write `paths` and `vectors` without holding the vectors in memory. Returns how many succeeded and failed."""
    sources = require_sources(audio)
    paths = []
    with atomic_write(path) as file, tempfile.TemporaryFile(dir=path.parent) as rows:
        for source, vector in encoder.embed_each(sources, channel, workers):
            if isinstance(vector, FewsoundError):
                warn(f"{vector}; left out")
                continue
            if not vector.any():
                warn(f"{source_name(source)}: is silent; its vector is all zeros")
            paths.append(source_name(source))
            rows.write(vector.astype("<f4").tobytes())
        if not paths:
            raise FewsoundError(f"{path}: not written, since no file could be read")
        with zipfile.ZipFile(file, "w") as zipped:
            with zipped.open("paths.npy", "w", force_zip64=True) as entry:
                npy.write_array(entry, np.array(paths))
            with zipped.open("vectors.npy", "w", force_zip64=True) as entry:
                header = {"descr": "<f4", "fortran_order": False, "shape": (len(paths), encoder.dimensions)}
                npy.write_array_header_1_0(entry, header)
                rows.seek(0)
                shutil.copyfileobj(rows, entry)
    return len(paths), len(sources) - len(paths)
