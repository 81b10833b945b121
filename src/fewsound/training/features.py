"""Clips to network inputs, computed once and memory-mapped."""

import json
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewsound.audio import SAMPLE_RATE, Audio, load_audio
from fewsound.audio.augment import rerecord
from fewsound.audio.resample import resample
from fewsound.audio.samples import join
from fewsound.audio.sound import FRAME_RATE, Sound
from fewsound.audio.sounding import sounding_pieces
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, warn
from fewsound.common.files import atomic_write
from fewsound.common.trained import digest
from fewsound.corpus import Clip
from fewsound.corpus.clip_audio import map_files, read_clips, segments
from fewsound.encoders import Encoder
from fewsound.encoders.windows import Windows


@dataclass(frozen=True)
class Extractor:
    """Audio to one input, or to None for silence."""

    identity: str
    sample_rate: int
    dtype: str
    extract: Callable[[Audio], Floats | None]

    @classmethod
    def of_windows(cls, windows: Windows) -> "Extractor":
        def extract(audio: Audio) -> Floats | None:
            return next((windows(piece)[0][0] for piece in sounding_pieces([audio])), None)

        return cls(repr(windows), windows.sample_rate, "float16", extract)

    @classmethod
    def of_magnitudes(cls, seconds: float) -> "Extractor":
        """What `builtin` hears. A shorter sound is repeated."""

        def extract(audio: Audio) -> Floats | None:
            for piece in sounding_pieces([audio]):
                magnitudes = Sound.of(piece / np.abs(piece).max()).magnitudes
                return magnitudes.take(np.arange(round(seconds * FRAME_RATE)), axis=0, mode="wrap")
            return None

        return cls(f"magnitudes {seconds}", SAMPLE_RATE, "float16", extract)

    @classmethod
    def of_encoder(cls, encoder: Encoder) -> "Extractor":
        def extract(audio: Audio) -> Floats | None:
            vector = encoder.embed_stream([audio])
            return vector if vector.any() else None

        return cls(encoder.fingerprint, encoder.sample_rate, "float32", extract)


@dataclass(frozen=True)
class Features:
    """`inputs[rows[n, 0]]` is the input of `clips[n]`; its further columns are augmented copies."""

    clips: list[Clip]
    rows: np.ndarray
    inputs: np.ndarray
    folds: np.ndarray | None = None  # where set, only clips of one fold may meet in an episode

    def subset(self, indices: Sequence[int] | np.ndarray) -> "Features":
        folds = None if self.folds is None else self.folds[indices]
        return Features([self.clips[index] for index in indices], self.rows[indices], self.inputs, folds)

    def by_fold(self) -> list["Features"]:
        return (
            [self]
            if self.folds is None
            else [self.subset(np.flatnonzero(self.folds == n)) for n in np.unique(self.folds)]
        )

    def clean(self) -> np.ndarray:
        return self.inputs[self.rows[:, 0]]


def identify(clips: Sequence[Clip]) -> str:
    """Changes when the clips, their labels or their files do."""

    def stamp(source: Path | Audio) -> object:
        if isinstance(source, Audio):
            return zlib.crc32(source.samples.tobytes())
        return source.name, source.stat().st_size if source.is_file() else None

    return digest(repr([(stamp(c.source), c.label, c.start, c.end, c.group, c.split) for c in clips]).encode())


def compute_features(
    clips: Sequence[Clip],
    extractor: Extractor,
    folder: Path,
    *,
    segment: float | None,
    channel: int | None,
    copies: int = 0,
    speeds: Sequence[float] = (),
) -> Features:
    """Silent segments are dropped. A clip at another speed has that speed added to its label, after `×`."""
    key = digest(repr((identify(clips), extractor.identity, segment, channel, copies, tuple(speeds))).encode())
    data, index = folder / f"{key}.inputs", folder / f"{key}.json"
    if not index.exists() or not data.exists():
        with atomic_write(data) as file:
            writer = _Writer(file, extractor, segment, copies, speeds)
            results = map_files(lambda of_file: read_clips(writer.add, of_file, channel), clips, "Features", None)
        for failure in dict.fromkeys(str(result) for result in results if isinstance(result, FewsoundError)):
            warn(f"{failure}; left out")
        items = [[owner, *item] for owner, done in enumerate(results) if isinstance(done, list) for item in done]
        if not items:
            raise FewsoundError(f"{clips[0].name} and the clips with it hold no sound that can be read")
        with atomic_write(index) as file:
            file.write(json.dumps({"shape": [writer.count, *writer.shape], "items": items}).encode())
    stored = json.loads(index.read_bytes())
    parts = [replace(clips[n], label=clips[n].label + tag, start=s, end=e) for n, tag, s, e, _ in stored["items"]]
    inputs = np.memmap(data, extractor.dtype, "r", shape=tuple(stored["shape"]))
    return Features(parts, np.array([item[-1] for item in stored["items"]]), inputs)


_Item = tuple[str, float | None, float | None, list[int]]
SPEED_MARK = " ×"


class _Writer:
    """Appends inputs from many threads. Their order in the file varies; what each row holds does not."""

    def __init__(
        self, file: BinaryIO, extractor: Extractor, segment: float | None, copies: int, speeds: Sequence[float]
    ) -> None:
        self._file, self._extractor, self._lock = file, extractor, threading.Lock()
        self._segment, self._copies, self._speeds = segment, copies, speeds
        self.count = 0
        self.shape: tuple[int, ...] = ()

    def add(self, clip: Clip, blocks: Iterator[Audio]) -> list[_Item]:
        rate, items = self._extractor.sample_rate, []
        for part, part_blocks in segments(clip, blocks, self._segment):
            audio = join(resample(part_blocks, rate))
            for speed in (1, *self._speeds):
                played = load_audio(Audio(audio.samples, round(rate * speed)), rate)
                if rows := self._append(played):
                    items.append((f"{SPEED_MARK}{speed:g}" * (speed != 1), part.start, part.end, rows))
        return items

    def _append(self, audio: Audio) -> list[int]:
        if (clean := self._extractor.extract(audio)) is None:
            return []
        inputs, rng = [clean], np.random.default_rng(zlib.crc32(audio.samples.tobytes()))
        for _ in range(self._copies):
            changed = self._extractor.extract(Audio(rerecord(audio.samples, rng, audio.sample_rate), audio.sample_rate))
            inputs.append(clean if changed is None else changed)
        with self._lock:
            self._file.write(np.array(inputs, self._extractor.dtype).tobytes())
            self.count, self.shape = self.count + len(inputs), clean.shape
            return list(range(self.count - len(inputs), self.count))
