"""A corpus to vectors, through the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewsound.audio import Audio
from fewsound.audio.sources import check_channel
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, check_segment, noting_warnings, warn
from fewsound.corpus import Clip
from fewsound.corpus.clip_audio import map_files, read_clips, segments
from fewsound.encoders.cache import VectorCache
from fewsound.encoders.embedder import Embedder

_Embedded = list[tuple[Clip, Floats]] | FewsoundError


@dataclass(frozen=True)
class EmbeddedCorpus:
    """`clips` are the segments, where clips were cut. Unreadable and silent ones are counted and left out."""

    clips: list[Clip]
    vectors: Floats
    failed: int
    silent: list[Clip]


def embed_corpus(
    clips: Sequence[Clip],
    encoder: Embedder[Any, Any],
    segment: float | None = None,
    channel: int | None = None,
    workers: int | None = None,
    *,
    cached: bool = True,
) -> EmbeddedCorpus:
    check_segment(segment)
    check_channel(channel)
    cache = VectorCache()

    def embed_clip(clip: Clip, blocks: Iterator[Audio]) -> list[tuple[Clip, Floats]]:
        return [(part, encoder.embed_stream(audio)) for part, audio in segments(clip, blocks, segment)]

    def embed_file(own: list[Clip]) -> Sequence[_Embedded]:
        settings = encoder.fingerprint, segment, channel or own[0].channel, [(clip.start, clip.end) for clip in own]
        entry = cache.entry(own[0].source, settings) if cached and isinstance(own[0].source, Path) else None
        if entry and (arrays := cache.get(entry)):
            return _unpack(own, arrays)
        with noting_warnings() as warned:
            results = read_clips(embed_clip, own, channel)
        whole = [result for result in results if not isinstance(result, FewsoundError)]
        if entry and len(whole) == len(own) and not warned:  # a damaged file warns on every run
            cache.put(entry, _pack(whole))
        return results

    results = map_files(embed_file, clips, "Embedding", workers)
    cache.trim()
    failures = [str(result) for result in results if isinstance(result, FewsoundError)]
    for failure in dict.fromkeys(failures):
        warn(f"{failure}; left out")
    parts = [part for result in results if not isinstance(result, FewsoundError) for part in result]
    sounding = [(clip, vector) for clip, vector in parts if vector.any()]
    if not sounding:
        raise FewsoundError(f"{clips[0].name} and the rest of the corpus hold no sound that can be read")
    return EmbeddedCorpus(
        [clip for clip, _ in sounding],
        np.stack([vector for _, vector in sounding]),
        len(failures),
        [clip for clip, vector in parts if not vector.any()],
    )


def _pack(results: Sequence[list[tuple[Clip, Floats]]]) -> dict[str, np.ndarray]:
    spans = [(owner, part.start, part.end) for owner, parts in enumerate(results) for part, _ in parts]
    return {
        "spans": np.array(spans, float),
        "vectors": np.stack([row for parts in results for _, row in parts]),
    }


def _unpack(clips: Sequence[Clip], arrays: dict[str, np.ndarray]) -> Sequence[_Embedded]:
    results: list[list[tuple[Clip, Floats]]] = [[] for _ in clips]
    for (owner, *span), vector in zip(arrays["spans"].tolist(), arrays["vectors"], strict=True):
        start, end = (None if np.isnan(time) else time for time in span)
        results[int(owner)].append((replace(clips[int(owner)], start=start, end=end), vector))
    return results
