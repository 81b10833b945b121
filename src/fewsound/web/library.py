"""The folder under review, embedded once in the background."""

import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fewsound.audio import Audio, stream_audio
from fewsound.audio.probing import seconds_of
from fewsound.audio.scan import scan_folder
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.trained import digest
from fewsound.scoring import Describer
from fewsound.scoring.views import row_size

MOST_FILES = 100_000
LONGEST_CLIP_SECONDS = 30.0


def name_id(*parts: object) -> str:
    return digest(repr(parts).encode())[:16]


@dataclass
class File:
    """`seconds` is None until it has been read. One longer than a clip is a recording, to search."""

    id: str
    path: Path
    name: str
    seconds: float | None = None
    error: str | None = None

    @property
    def is_long(self) -> bool:
        return (self.seconds or 0) > LONGEST_CLIP_SECONDS


class Library:
    def __init__(self, folder: Path | None, channel: int | None) -> None:
        if folder is not None and not folder.is_dir():
            raise FewsoundError(f"{folder}: is not a folder")
        self._root, self.channel = folder and folder.resolve(), channel
        self.files: list[File] = []
        for path in scan_folder(self._root) if self._root else ():
            if self._root and path.resolve().is_relative_to(self._root):  # links that lead out are not served
                name = path.relative_to(self._root).as_posix()
                self.files.append(File(name_id(name), path, name.encode(errors="replace").decode()))
            if len(self.files) > MOST_FILES:
                raise FewsoundError(f"{folder}: holds over {MOST_FILES:,} files; review a part of it")
        self.rows = {file.id: row for row, file in enumerate(self.files)}
        self._work: Embedding | None = None

    def file(self, id: str) -> File:
        file = self.files[self.rows[id]] if id in self.rows else None
        if file is None or self._root is None or not file.path.resolve().is_relative_to(self._root):
            raise LookupError("there is no such file")
        return file

    def embedding(self, describer: Describer) -> "Embedding":
        """Starts the work, unless it is done or under way for this describer."""
        if self._work is None or self._work.describer.fingerprint != describer.fingerprint:
            self.close()
            self._work = Embedding(self, describer, self._work)
        return self._work

    def close(self) -> None:
        if self._work:
            self._work.stop()


class Embedding:
    """The first `done` rows of `vectors` are final. Those of recordings, silence and bad files are zero."""

    def __init__(self, library: Library, describer: Describer, earlier: "Embedding | None" = None) -> None:
        """What `earlier`, which has stopped, heard in the same tunings is not heard again."""
        self.describer, self._library = describer, library
        self.vectors = np.zeros((len(library.files), describer.dimensions), np.float32)
        self._by_tuning = self.vectors.reshape(len(library.files), len(describer.tunings), row_size(describer.encoder))
        self._heard = np.zeros(len(describer.tunings), int)  # files, in each tuning
        if earlier and earlier.describer.encoder.fingerprint == describer.encoder.fingerprint:
            for before, tuning in enumerate(earlier.describer.tunings):
                if tuning in describer.tunings:
                    now = describer.tunings.index(tuning)
                    self._by_tuning[:, now], self._heard[now] = earlier._by_tuning[:, before], earlier._heard[before]
        self.done = int(self._heard.min())
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        files = self._library.files
        missing = np.flatnonzero(self._heard < len(files))
        describer = Describer(self.describer.encoder, [self.describer.tunings[number] for number in missing])
        vectors = ordered_map(partial(self._embed, describer), files[self.done :], worker_count(None))
        for row, vector in enumerate(vectors, self.done):
            if self._stopping.is_set():
                return
            self._by_tuning[row, missing] = np.reshape(vector, (len(missing), -1)) if np.ndim(vector) else vector
            self._heard, self.done = np.maximum(self._heard, row + 1), row + 1

    def _embed(self, describer: Describer, file: File) -> Floats | float:
        try:
            blocks, seconds = list[Audio](), 0.0
            for block in stream_audio(file.path, None, self._library.channel):
                blocks.append(block)
                if (seconds := seconds + block.seconds) > LONGEST_CLIP_SECONDS:
                    file.seconds = max(seconds, seconds_of(file.path))
                    return 0.0
            file.seconds = seconds
            return describer.embed_stream(blocks)
        except FewsoundError as error:
            file.error = str(error).encode(errors="replace").decode()
            return 0.0

    def wait(self) -> None:
        self._thread.join()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
