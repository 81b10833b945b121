"""The model on disk, which the command line and other servers may change too."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.locking import exclusive
from fewsound.corpus import OTHER
from fewsound.encoders import DEFAULT_ENCODER, SHIPPED, AllKinds, open_encoder
from fewsound.heads import open_pair
from fewsound.model import Model, load
from fewsound.model.enrolment import kind_of
from fewsound.model.examples import check_room
from fewsound.model.learning import Learnt, learn
from fewsound.model.pool import Pool
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.web.drafts import Draft, Listener
from fewsound.web.notes import Notes

_MOST_FOR_CHOOSING_KIND = 100  # examples; more would not change the choice


def file_stamp(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


class ModelFile:
    """`model` is None until a class has an example. It is replaced, never changed, so readers need no lock."""

    def __init__(self, path: Path, encoder: str | None, kind: str | None, head: str | None) -> None:
        """The settings are those of a model that is yet to be made."""
        self.path, self.notes, self.version = path, Notes(path), 0
        self._lock = threading.RLock()
        self._stamp: object = None
        self._model: Model | None = None
        if self.model is None:
            opened, chosen = open_pair(encoder, kind or "auto", head)
            listener = Listener(opened, chosen)
            if isinstance(opened, AllKinds):
                listener = Listener(opened.only("sounds"), chosen, choosing=encoder or DEFAULT_ENCODER)
            self._draft = Draft(listener, classes=frozenset(self.notes.read().get("empty_classes", ())))

    @property
    def model(self) -> Model | None:
        self._follow()
        return self._model

    @property
    def draft(self) -> Draft:
        self._follow()
        return self._draft

    def _follow(self) -> None:
        """No reader waits for an edit to end."""
        if file_stamp(self.path) == self._stamp or not self._lock.acquire(blocking=False):
            return
        try:
            if stamp := file_stamp(self.path):
                model, notes = load(self.path), self.notes.read()
                choosing = notes.get("choosing", {}).get(model.kind)
                listener = Listener(model.encoder, model.head, model.pool, model.kind_doubt, choosing)
                classes = frozenset([*model.classes, *notes.get("empty_classes", ())])
                self._draft = Draft(listener, model.examples, classes, model.learnt.slowdowns, model.thresholds)
                self._model = model
            self._stamp, self.version = stamp, self.version + 1
        finally:
            self._lock.release()

    @contextmanager
    def editing(self) -> Iterator[None]:
        with self._lock, exclusive(self.path):
            yield

    def save(self, draft: Draft) -> None:
        """Call it inside `editing`."""
        check_room(len(draft.examples))
        labels, listener = {example.label for example in draft.examples}, draft.listener
        model = self._model
        if not labels - {OTHER}:
            model = None
            if self.path.exists():  # a model needs a class, so the last one that had any is set aside
                with naming_os_errors(self.path, "write"):
                    self.path.replace(self.path.with_stem(f"{self.path.stem}.emptied"))
        elif replace(draft, classes=self._draft.classes) != self._draft or not self.path.exists():
            model = self._built(draft, {EVERY_CLASS, *labels})
            model.save(self.path, overwrite=True)
        self._model, self._draft, self._stamp = model, draft, file_stamp(self.path)
        self.version += 1
        choosing = listener.choosing and model and {model.kind: listener.choosing}
        self.notes.update(empty_classes=sorted(draft.classes - labels), choosing=choosing)

    def _built(self, draft: Draft, labels: set[str]) -> Model:
        listener, earlier = draft.listener, self._model
        if earlier and earlier.encoder.fingerprint != listener.encoder.fingerprint:
            earlier = None
        slowdowns = {label: value for label, value in draft.slowdowns.items() if label in labels}
        learnt = learn(draft.examples, slowdowns, listener.encoder, earlier.learnt if earlier else Learnt(), None)
        model = Model(
            listener.encoder, listener.head, learnt, earlier.pool if earlier else listener.pool, listener.doubt
        )
        model.thresholds = {label: value for label, value in draft.thresholds.items() if label in labels}
        return model


def with_kind(draft: Draft, kind: str) -> Draft:
    """`auto` chooses from the examples, now and as more come."""
    listener = draft.listener
    name = listener.choosing or listener.encoder.name
    if name not in SHIPPED:
        raise FewsoundError("this model's encoder has no kinds")
    encoder, doubt = open_encoder(name, kind), 0.0
    if isinstance(encoder, AllKinds):
        choice = kind_of(draft.examples, encoder, draft.slowdowns)
        encoder, doubt = encoder.only(choice.kind), choice.doubt
    open_pair(encoder, "auto", listener.head)  # a learned head refuses another kind
    pool = listener.pool if encoder.fingerprint == listener.encoder.fingerprint else Pool(listener.pool.clips)
    return replace(draft, listener=Listener(encoder, listener.head, pool, doubt, name if kind == "auto" else None))


def with_kind_chosen_again(draft: Draft) -> Draft:
    """Only where the kind is still open."""
    is_open = draft.listener.choosing and len(draft.examples) <= _MOST_FOR_CHOOSING_KIND
    return with_kind(draft, "auto") if is_open else draft
