"""`predict`, `detect` and `embed` on a Ray cluster, through the same code for each file."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewsound.audio import Source
from fewsound.audio.sources import bursts
from fewsound.common.arrays import Floats
from fewsound.common.cluster import cluster_map
from fewsound.common.errors import FewsoundError
from fewsound.common.runtime import current_device, use_device
from fewsound.common.trained import Trained
from fewsound.encoders import Encoder, load_encoder

if TYPE_CHECKING:
    from fewsound.model.model import Model


def _in_folder(folder: str, work: Callable[[list[Source]], Any]) -> Callable[[list[Source]], list[Any]]:
    """Workers read relative paths from the caller's folder, so that names and messages come back as given."""

    def run(sources: list[Source]) -> list[Any]:
        if any(isinstance(source, Path) and not source.is_absolute() for source in sources):
            if not Path(folder).is_dir():
                raise FewsoundError(f"{folder}: is not on this computer; every worker needs the audio at the same path")
            os.chdir(folder)
        return list(work(sources))

    return run


@dataclass(frozen=True)
class _ModelWorker:
    pickled: bytes
    method: str
    options: dict[str, Any]
    folder: str
    device: str

    def __call__(self) -> Callable[[list[Source]], list[Any]]:
        with use_device(self.device):
            method = getattr(pickle.loads(self.pickled), self.method)
        return _in_folder(self.folder, lambda sources: method(sources, **self.options, workers=1))


@dataclass(frozen=True)
class _EncoderWorker:
    encoder: str | Trained
    kind: str | None
    channel: int | None
    folder: str
    device: str

    def __call__(self) -> Callable[[list[Source]], list[Any]]:
        with use_device(self.device):
            encoder = load_encoder(self.encoder, self.kind)
        return _in_folder(self.folder, lambda sources: (own for _, own in encoder.embed_each(sources, self.channel, 1)))


def spread_model(model: "Model", method: str, sources: Sequence[Source], address: str, **options: Any) -> Iterator[Any]:
    """What `method` would yield. The model is unpickled only once the worker has chosen its device."""
    worker = _ModelWorker(pickle.dumps(model), method, options, str(Path.cwd()), current_device())
    for results in cluster_map(worker, list(bursts(sources)), address, "Batches"):
        yield from results


def spread_encoder(
    encoder: Encoder, sources: Sequence[Source], channel: int | None, address: str
) -> Iterator[tuple[Source, Floats | FewsoundError]]:
    worker = _EncoderWorker(encoder.trained or encoder.name, encoder.kind, channel, str(Path.cwd()), current_device())
    results = (own for part in cluster_map(worker, list(bursts(sources)), address, "Batches") for own in part)
    return zip(sources, results, strict=True)
