"""Opening a saved model, and changing one in place."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from fewsound.common.errors import FewsoundError, naming_os_errors, warn
from fewsound.common.files import PathLike, as_path
from fewsound.common.locking import exclusive
from fewsound.common.trained import Trained
from fewsound.encoders import SHIPPED, EncoderLike
from fewsound.encoders.foreign import as_stored
from fewsound.heads import HeadLike, open_pair
from fewsound.model import archive
from fewsound.model.enrolment import assemble
from fewsound.model.examples import embed_examples
from fewsound.model.model import Model


def load(
    path: PathLike, *, encoder: EncoderLike | None = None, kind: str | None = None, head: HeadLike | None = None
) -> Model:
    """Open a saved model. Given another `encoder`, `kind` or `head`, rebuild it with that, in memory."""
    file = as_path(path)
    return _rebuilt(archive.read(file), str(file), encoder, kind, head)


def unpickle(stored: bytes) -> Model:
    name = "the pickled model"
    return _rebuilt(archive.unpack(io.BytesIO(stored), name), name, None, None, None)


def _rebuilt(
    saved: archive.Contents, file: str, encoder: EncoderLike | None, kind: str | None, head: HeadLike | None
) -> Model:
    try:
        saved_kind = saved.kind if encoder is None or encoder in SHIPPED else None
        opened, chosen = open_pair(
            encoder or _stored(saved.encoder), kind or saved_kind or "auto", head or _stored(saved.head)
        )
        opened = opened.slowed(saved.slowdown)
        if saved.unlabelled is not None and encoder is None:  # that audio is not stored, so it cannot be heard anew
            opened = as_stored(opened, saved.fingerprint)
        if opened.fingerprint == saved.fingerprint and opened.dimensions == saved.vectors.shape[1]:
            model = Model(opened, chosen, saved.examples, saved.vectors, saved.unlabelled)
        else:
            model = assemble(opened, chosen, saved.examples, embed_examples(saved.examples, opened))
            _tell_of_rebuilding(file, saved, asked=encoder is not None or kind is not None)
        model.set_threshold(saved.thresholds)
    except FewsoundError as error:
        raise FewsoundError(f"{file}: {error}") from error
    return model


def _stored(part: archive.Part) -> str | Trained:
    return Trained.of(part.name, part.files) if part.files else part.name


def _tell_of_rebuilding(file: str, saved: archive.Contents, asked: bool) -> None:
    if not asked:
        warn(
            f"{file}: was made with another version of the {saved.encoder.name} encoder, so it was rebuilt in memory "
            "from its examples, and answers may differ a little; save it again to keep the rebuilt form"
        )
    if saved.unlabelled is not None:
        warn(f"{file}: what it learned from unlabelled audio holds only for its own encoder; enrol again to use that")


@contextmanager
def editing(path: PathLike) -> Iterator[Model]:
    """Load a model and save it afterwards, making other editors of that file wait their turn."""
    file = as_path(path)
    with naming_os_errors(file):
        file.stat()  # a mistyped name must not leave folders behind
    with exclusive(file):
        model = load(file)
        yield model
        model.save(file, overwrite=True)
