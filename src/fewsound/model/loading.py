"""Opening a saved model, and changing one in place."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager

import av

from fewsound.common.errors import FewsoundError, naming_os_errors, warn
from fewsound.common.files import PathLike, as_path, cache_folder
from fewsound.encoders import Encoder, load_encoder, open_encoder
from fewsound.heads import Head, load_head
from fewsound.model import archive
from fewsound.model.enrolment import assemble
from fewsound.model.examples import embed_examples
from fewsound.model.model import Model


def load(
    path: PathLike,
    *,
    encoder: str | Encoder | None = None,
    kind: str | None = None,
    head: str | Head | None = None,
) -> Model:
    """Open a saved model. Given another `encoder`, `kind` or `head`, rebuild it with that, in memory."""
    file = as_path(path)
    saved = archive.read(file)
    rebuilding = encoder is not None or kind is not None
    try:
        chosen_head = load_head(head or saved.head)
        if rebuilding:
            chosen = open_encoder(encoder or saved.encoder, kind or saved.kind or "auto")
        else:
            chosen = load_encoder(saved.encoder, saved.kind)
        if chosen.fingerprint == saved.fingerprint and chosen.dimensions == saved.vectors.shape[1]:
            return Model(chosen, chosen_head, saved.examples, saved.vectors)
        model = assemble(chosen, chosen_head, saved.examples, embed_examples(saved.examples, chosen))
    except av.FFmpegError as error:
        raise FewsoundError(f"{file}: the model file is damaged (its audio cannot be decoded)") from error
    except FewsoundError as error:
        raise FewsoundError(f"{file}: {error}") from error
    if not rebuilding:
        warn(
            f"{file}: was made with another version of the {saved.encoder} encoder, so it was rebuilt in memory "
            "from its examples, and answers may differ a little; save it again to keep the rebuilt form"
        )
    return model


@contextmanager
def editing(path: PathLike) -> Iterator[Model]:
    """Load a model and save it afterwards, making other editors of that file wait their turn."""
    from filelock import FileLock

    file = as_path(path)
    lock = cache_folder() / "locks" / hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:32]
    with naming_os_errors(lock, "write"), FileLock(lock):
        model = load(file)
        yield model
        model.save(file, overwrite=True)
