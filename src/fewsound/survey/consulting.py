"""Opening the model and the index that a question is about."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from fewsound.audio.sources import check_channel
from fewsound.common.files import PathLike, as_path
from fewsound.common.parallel import worker_count
from fewsound.corpus import Examples
from fewsound.indexing import Index
from fewsound.model import Model, enroll, load
from fewsound.model.archive import SUFFIX, is_model_file
from fewsound.model.indexed import Consultation

ModelLike = Model | Examples


def is_model(given: object) -> bool:
    if not isinstance(given, str | os.PathLike):
        return isinstance(given, Model)
    path = as_path(given)
    return is_model_file(path) or (path.suffix.lower() == SUFFIX and not path.is_dir())


def model_of(given: ModelLike) -> Model:
    """A model, its file, or examples to enrol."""
    if isinstance(given, Model):
        return given
    return load(given) if isinstance(given, str | os.PathLike) and is_model(given) else enroll(given)


@contextmanager
def consulting(model: ModelLike, index: PathLike, channel: int | None, workers: int | None) -> Iterator[Consultation]:
    check_channel(channel)
    opened = Index.of(index)
    with opened.reading() as catalogue:
        yield Consultation(model_of(model), opened, catalogue, channel, worker_count(workers))
