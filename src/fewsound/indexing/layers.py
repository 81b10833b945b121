"""The folder of frames. Each file is named after its recording's content and written whole, so writers need no lock."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from fewsound.common.cluster import cluster_map
from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import atomic_write
from fewsound.common.parallel import batched, ordered_map
from fewsound.common.progress import track
from fewsound.common.runtime import current_device, use_device
from fewsound.common.trained import Trained
from fewsound.encoders import Encoder, load_encoder
from fewsound.indexing.frames import Frames, Layer, frame_bytes, read_frames

FRAMES, _DESCRIPTION = "frames", "layer.json"
_FILES_A_TASK, _MOST_THREADS_A_FILE = 4, 4


class Layers:
    def __init__(self, index_folder: Path) -> None:
        self._folder = index_folder / FRAMES

    def stored(self) -> list[Layer]:
        layers = []
        for description in sorted(self._folder.glob(f"*/{_DESCRIPTION}")):
            with suppress(OSError, ValueError, TypeError):  # it is written again when a model needs it
                layers.append(Layer(**json.loads(description.read_bytes())))
        return layers

    def fingerprints(self, layer: Layer) -> set[str]:
        """Of the recordings that have frames."""
        with naming_os_errors(self._folder), suppress(FileNotFoundError):
            return set(os.listdir(self._folder / layer.key))  # noqa: PTH208 (no object for each name)
        return set()

    def read(self, layer: Layer, fingerprint: str) -> Frames | None:
        with naming_os_errors(self._folder):
            return read_frames(self._folder / layer.key / fingerprint, layer)

    def add(
        self, layer: Layer, encoder: Encoder, files: Mapping[str, Path], workers: int, ray: str | None = None
    ) -> dict[str, str]:
        """Make the frames of files, given by fingerprint. Returns why each one that could not be read failed."""
        if layer not in self.stored():
            with atomic_write(self._folder / layer.key / _DESCRIPTION) as file:
                file.write(json.dumps(asdict(layer)).encode())
        if ray:
            worker = _RayWorker(layer, encoder.trained or encoder.name, current_device())
            tasks = cluster_map(worker, list(batched(files.values(), _FILES_A_TASK)), ray, "Batches")
            made = zip(files, (result for task in tasks for result in task), strict=True)
            errors = [self._write(layer, key, [data]) if isinstance(data, bytes) else data for key, data in made]
        else:
            threads = min(max(1, workers // max(1, len(files))), _MOST_THREADS_A_FILE)

            def make(key: str) -> str | None:
                return self._write(layer, key, frame_bytes(files[key], layer, encoder, threads))

            errors = list(track(ordered_map(make, files, workers), "Indexing", len(files)))
        return {key: error for key, error in zip(files, errors, strict=True) if error}

    def _write(self, layer: Layer, fingerprint: str, parts: Iterable[bytes]) -> str | None:
        """An error in reading the audio is returned. One in writing is raised, since every file would meet it."""

        def read() -> Iterator[bytes]:
            try:
                yield from parts
            except FewsoundError as error:
                raise _UnreadableError(str(error)) from error

        try:
            with atomic_write(self._folder / layer.key / fingerprint, durable=False) as file:
                file.writelines(read())
        except _UnreadableError as error:
            return str(error)
        return None

    def keep_only(self, layers: Collection[Layer], fingerprints: Collection[str]) -> None:
        keys = {layer.key for layer in layers}
        with naming_os_errors(self._folder, "write"):
            for folder in self._folder.glob("*/"):
                if folder.name not in keys:
                    shutil.rmtree(folder)
                    continue
                for name in set(os.listdir(folder)).difference(fingerprints, [_DESCRIPTION]):  # noqa: PTH208
                    (folder / name).unlink()


class _UnreadableError(Exception):
    pass


@dataclass(frozen=True)
class _RayWorker:
    """Sends the frames back, so that only the audio need be on every computer."""

    layer: Layer
    encoder: str | Trained
    device: str

    def __call__(self) -> Callable[[Sequence[Path]], list[bytes | str]]:
        with use_device(self.device):
            encoder = load_encoder(self.encoder, self.layer.kind)
        if encoder.fingerprint != self.layer.fingerprint:
            raise FewsoundError(f"{encoder.title} is not the same encoder there; leave out --ray")

        def made(path: Path) -> bytes | str:
            try:
                return b"".join(frame_bytes(path, self.layer, encoder, 1))
            except FewsoundError as error:
                return str(error)

        return lambda paths: [made(path) for path in paths]
