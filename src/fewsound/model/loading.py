"""Opening a saved model, and changing one in place."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from fewsound.common.errors import FewsoundError, naming_os_errors, warn
from fewsound.common.files import PathLike, as_path
from fewsound.common.locking import exclusive
from fewsound.common.trained import Trained
from fewsound.encoders import SHIPPED, EncoderLike
from fewsound.encoders.first_release import carried_over
from fewsound.encoders.foreign import as_stored
from fewsound.heads import HeadLike, open_pair
from fewsound.model import archive
from fewsound.model.enrolment import assemble
from fewsound.model.learning import fits
from fewsound.model.model import Model
from fewsound.model.pool import Pool
from fewsound.scoring.views import Views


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
        if saved.pool.vectors and not saved.pool.clips and encoder is None:  # that audio cannot be heard anew
            opened = as_stored(opened, saved.fingerprint)
        doubt = 0.0 if kind else saved.kind_doubt
        if opened.fingerprint == saved.fingerprint and fits(saved.learnt, opened):
            model = Model(opened, chosen, saved.learnt, saved.pool, doubt)
        else:
            model = assemble(opened, chosen, saved.learnt.examples, saved.learnt.slowdowns)
            pool = _pool_for(model, saved)
            model = Model(model.encoder, chosen, model.learnt, pool, model.kind_doubt or doubt)
            is_used = any(pool.in_tuning(tuning) is not None for tuning in model.learnt.heard)
            _tell_of_rebuilding(file, asked=bool(encoder or kind), lost=bool(saved.pool) and not is_used)
        model.set_threshold(saved.thresholds)
    except FewsoundError as error:
        raise FewsoundError(f"{file}: {error}") from error
    return model


def _stored(part: archive.Part) -> str | Trained:
    return Trained.of(part.name, part.files) if part.files else part.name


def _pool_for(model: Model, saved: archive.Contents) -> Pool:
    """Heard again where the files are still there, and otherwise carried over from the stored vectors."""
    if model.encoder.fingerprint == saved.fingerprint:
        return saved.pool
    vectors = {}
    for tuning, stored in saved.pool.vectors.items():
        heard, anchors = model.learnt.heard.get(tuning), None
        if heard and saved.pool.anchors is not None:
            anchors = saved.pool.anchors[heard.members], Views(heard.rows, model.encoder.dimensions).direction
        if (carried := carried_over(stored, saved.fingerprint, model.encoder, anchors)) is not None:
            vectors[tuning] = carried
    again = Pool(saved.pool.clips).heard_by(model.scorer.describer)
    return Pool(again.clips, {**vectors, **again.vectors})


def _tell_of_rebuilding(file: str, asked: bool, lost: bool) -> None:
    if not asked:
        warn(
            f"{file}: was made with another version of fewsound or of its encoder, so it was rebuilt in memory "
            "from its examples, and answers may differ a little; save it again to keep the rebuilt form"
        )
    if lost:
        warn(f"{file}: its unlabelled audio is gone, and this encoder has not heard it; enrol again to use that")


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
