"""The model behind the page. Each change is on disk before it is acknowledged, and can be undone by itself."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median_low

from fewsound.common.errors import FewsoundError
from fewsound.common.locking import exclusive
from fewsound.corpus import OTHER, Clip
from fewsound.encoders import DEFAULT_ENCODER, SHIPPED, Encoder, load_encoder, open_encoder
from fewsound.heads import open_pair
from fewsound.model import Model, load
from fewsound.model.enrolment import assemble
from fewsound.model.examples import Example, check_room, gather_examples
from fewsound.model.pool import Pool
from fewsound.scoring import Describer
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.web.example_ids import Identity, examples_with_id, identity

_MOST_UNDONE = 200
_MOST_FOR_CHOOSING_KIND = 15


def _labels_by_clip(examples: Iterable[Example]) -> defaultdict[Identity, set[str]]:
    labels = defaultdict[Identity, set[str]](set)
    for example in examples:
        labels[identity(example)].add(example.label)
    return labels


@dataclass(frozen=True)
class _Change:
    """`expected` gives the labels that each added clip had when this change was worked out as another's undoing."""

    added: Sequence[Example] = ()
    removed: Sequence[Example] = ()
    renamed: tuple[str, str] | None = None
    thresholds: dict[str, float] = field(default_factory=dict)
    expected: dict[Identity, set[str]] = field(default_factory=dict)


class Store:
    """`model` is None until there is an example. It is replaced, never changed, so readers need no lock."""

    def __init__(
        self,
        path: Path,
        encoder: str | None,
        kind: str | None,
        head: str | None,
        channel: int | None,
        slowdown: float | None = None,
    ) -> None:
        self.path, self._channel = path, channel
        self._slowdowns = {EVERY_CLASS: slowdown} if slowdown else {}
        self._encoder_name = None if path.exists() else encoder or DEFAULT_ENCODER
        self._lock = threading.RLock()
        self._changes: dict[str, _Change] = {}
        self._stamp: object = None
        self._model: Model | None = None
        self.empty_classes: list[str] = []
        self.version = 0
        if path.exists() and (encoder or kind or head or slowdown):
            raise FewsoundError(
                f"{path}: already has its encoder, kind, head and scales; they can be given only for a new model"
            )
        self._choosing_kind = (
            not path.exists() and kind in (None, "auto") and (encoder is None or encoder in SHIPPED) and not head
        )
        if self.model is None:
            self._first = open_pair(encoder, "sounds" if self._choosing_kind else kind or "auto", head)
            self._first = (
                load_encoder(self._first[0].name) if self._first[0].kind == "auto" else self._first[0],
                self._first[1],
            )

    @property
    def model(self) -> Model | None:
        """As it is on disk: the command line, or another server, may have changed it."""
        if self._file_stamp() != self._stamp:
            with self._lock:
                if (stamp := self._file_stamp()) != self._stamp:
                    self._model = load(self.path) if stamp else self._model
                    self._stamp, self.version = stamp, self.version + 1
        return self._model

    @property
    def examples(self) -> Sequence[Example]:
        return model.examples if (model := self.model) else ()

    @property
    def encoder(self) -> Encoder:
        return model.encoder if (model := self.model) else self._first[0]

    @property
    def describer(self) -> Describer:
        return model.scorer.describer if (model := self.model) else Describer(self._first[0])

    @property
    def slowdown(self) -> float:
        """At which the page plays sounds: that of most classes."""
        return median_low(scale.slowdown for scale in model.scales.values()) if (model := self.model) else 1

    def _file_stamp(self) -> object:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    @contextmanager
    def _editing(self) -> Iterator[Sequence[Example]]:
        with self._lock, exclusive(self.path):
            yield self.examples

    def _save(self, model: Model) -> None:
        model.save(self.path, overwrite=True)
        self._model, self._stamp, self.version = model, self._file_stamp(), self.version + 1
        self.empty_classes = [label for label in self.empty_classes if label not in model.classes]

    def _apply(self, change: _Change) -> str:
        """Returns the key that undoes it."""
        model = self._model
        examples = list(model.examples) if model else []
        gone = {(identity(example), example.label) for example in change.removed}
        kept = [row for row, example in enumerate(examples) if (identity(example), example.label) not in gone]
        examples = [examples[row] for row in kept] + list(change.added)
        if change.added:
            check_room(len(examples))
        if {example.label for example in examples} <= {OTHER}:
            raise FewsoundError("a model needs at least one example of a class")
        if change.renamed:
            examples = [
                replace(example, label=change.renamed[1]) if example.label == change.renamed[0] else example
                for example in examples
            ]
        changed = copy(model) if model else assemble(*self._first, examples, self._slowdowns)
        changed.thresholds = changed.thresholds | change.thresholds
        if change.renamed and change.renamed[0] in changed.thresholds:
            changed.thresholds[change.renamed[1]] = changed.thresholds[change.renamed[0]]
        slowdowns = changed.learnt.slowdowns
        renamed = (
            {change.renamed[1]: slowdowns[change.renamed[0]]}
            if change.renamed and change.renamed[0] in slowdowns
            else {}
        )
        changed.set_examples(examples, renamed)
        self._save(changed)
        labels = _labels_by_clip(examples if change.removed else ())
        undoing = _Change(
            added=change.removed,
            removed=change.added,
            renamed=change.renamed and change.renamed[::-1],
            thresholds=model.thresholds if model else {},
            expected={clip: labels[clip] for clip, _ in gone},
        )
        self._changes = dict([*self._changes.items(), (key := secrets.token_hex(8), undoing)][-_MOST_UNDONE:])
        return key

    def add(
        self,
        clips: Sequence[Clip],
        names: Sequence[str] | None = None,
        settles_kind: bool = True,
    ) -> str:
        """A clip that is already an example takes the new label."""
        with self._editing() as examples:
            new = gather_examples(clips, self._channel, 1, strict=True)
            added = (
                [replace(example, path=name) for example, name in zip(new.examples, names, strict=True)]
                if names
                else new.examples
            )
            clips_added = set(map(identity, added))
            key = self._apply(_Change(added, [example for example in examples if identity(example) in clips_added]))
            if self._choosing_kind and settles_kind and len(examples) < _MOST_FOR_CHOOSING_KIND:
                self._rebuild("auto")
            return key

    def remove_class(self, label: str) -> str:
        with self._editing() as examples:
            if not (removed := [example for example in examples if example.label == label]):
                raise LookupError("there is no such class; another window may have removed it")
            return self._apply(_Change(removed=removed))

    def remove_example(self, id: str, label: str | None) -> str:
        with self._editing() as examples:
            removed = examples_with_id([example for example in examples if label in (None, example.label)], id)
            if len(labels := sorted({example.label for example in removed})) > 1:
                raise FewsoundError(f"that clip is an example of {', '.join(labels)}; give the label too")
            return self._apply(_Change(removed=removed))

    def rename(self, old: str, new: str) -> str | None:
        with self._editing() as examples:
            labels = {example.label for example in examples}
            if new in (*labels, *self.empty_classes, OTHER) or old == OTHER:
                raise FewsoundError(f"there is already a class {new!r}")
            if old not in (*labels, *self.empty_classes):
                raise LookupError(f"there is no class {old!r}; another window may have changed it")
            self.empty_classes = [new if label == old else label for label in self.empty_classes]
            self.version += 1
            return self._apply(_Change(renamed=(old, new))) if old in labels else None

    def set_empty_class(self, label: str, wanted: bool) -> None:
        """A class without examples lives only as long as the server."""
        with self._editing() as examples:
            others = [other for other in self.empty_classes if other != label]
            self.empty_classes = others + [label] * (
                wanted and label not in (OTHER, *(example.label for example in examples))
            )
            self.version += 1

    def undo(self, key: str) -> None:
        with self._editing() as examples:
            if key not in self._changes:
                raise LookupError("that change can no longer be undone")
            change, labels = self._changes[key], _labels_by_clip(examples)
            if change.renamed and any(example.label == change.renamed[1] for example in examples):
                raise FewsoundError(f"there is now another class {change.renamed[1]!r}")
            # Where a later change relabelled one of its examples, that later answer stands.
            back = [
                example for example in change.added if labels[identity(example)] <= change.expected[identity(example)]
            ]
            self._apply(replace(change, added=back))
            del self._changes[key]

    def set_kind(self, kind: str) -> None:
        with self._editing() as examples:
            if self.encoder.name not in SHIPPED:
                raise FewsoundError("this model's encoder has no kinds")
            self._choosing_kind = False
            if examples:
                self._rebuild(kind)
            else:
                self._first, self.version = (load_encoder(self.encoder.name, kind), self._first[1]), self.version + 1

    def _rebuild(self, kind: str) -> None:
        assert self._model is not None
        model = self._model
        encoder = open_encoder(self._encoder_name or model.encoder.name, kind)
        open_pair(encoder, "auto", model.head)  # a learned head refuses another kind
        rebuilt = assemble(encoder, model.head, model.examples, model.learnt.slowdowns)
        if rebuilt.kind != model.kind:
            rebuilt = rebuilt.with_pool(Pool(model.pool.clips))
            rebuilt.thresholds = model.thresholds
            self._save(rebuilt)
