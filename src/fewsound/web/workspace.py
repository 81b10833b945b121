"""A model and a folder, and what the page shows of them."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fewsound.audio.sources import check_channel
from fewsound.common.errors import FewsoundError
from fewsound.corpus import OTHER, Clip
from fewsound.encoders import SHIPPED
from fewsound.model import Event, Model, Prediction, Review
from fewsound.model.examples import Example
from fewsound.scoring.scale import check_slowdown
from fewsound.web.example_ids import example_id
from fewsound.web.labels import Labeller, Labels
from fewsound.web.library import File, Library
from fewsound.web.store import Store

_REFRESH_GROWTH = 1.3  # while embedding, the queue is worked out again each time it has this many times the clips


class View:
    """One model's answers for the clips embedded so far."""

    def __init__(self, model: Model, labeller: Labeller, library: Library) -> None:
        self.model, self.labeller, self._library = model, labeller, library
        self.events: dict[str, list[Event]] = {}

    @cached_property
    def labels(self) -> Labels:
        if not self.labeller.done:
            return Labels(np.zeros(0, int), np.zeros(0), np.zeros(0, bool), np.zeros(0))
        return self.labeller.labels(self.model)

    @cached_property
    def review(self) -> Review:
        return self.model.review()

    @cached_property
    def answers(self) -> dict[str, str]:
        """The label given to each file that is, whole, an example."""
        return {example.path: example.label for example in self.model.examples if example.end is None}

    def label_of(self, row: int) -> str | None:
        """A person's answer, or else the model's."""
        labelled = row < self.labeller.done and self.labels.accepted[row]
        return self.answers.get(str(self._library.files[row].path)) or (
            self.model.classes[self.labels.best[row]] if labelled else None
        )

    def prediction(self, row: int, explain: bool = False) -> Prediction:
        file = self._library.files[row]
        if file.error:
            return Prediction(str(file.path), "error", error=file.error)
        rows = self.labeller.embedding.vectors[row : row + 1]
        return self.model.labeller(explain=explain).predict([str(file.path)], rows)[0]


class Workspace:
    def __init__(
        self,
        model: Path,
        audio: Path | None = None,
        *,
        encoder: str | None = None,
        kind: str | None = None,
        head: str | None = None,
        slowdown: float | None = None,
        channel: int | None = None,
    ) -> None:
        check_channel(channel)
        check_slowdown(slowdown)
        self.library, self.store = Library(audio, channel), Store(model, encoder, kind, head, channel, slowdown)
        self._lock = threading.RLock()
        self._view: View | None = None

    def __enter__(self) -> "Workspace":
        self.library.embedding(self.store.describer)
        return self

    def __exit__(self, *_: object) -> None:
        self.library.close()

    def view(self) -> View | None:
        with self._lock:
            model, view = self.store.model, self._view
            embedding = self.library.embedding(model.scorer.describer if model else self.store.describer)
            if model is None:
                return None
            labeller = view.labeller if view and view.labeller.embedding is embedding else None
            if labeller is None or labeller.done < embedding.done >= min(
                len(self.library.files), _REFRESH_GROWTH * labeller.done
            ):
                labeller = Labeller(embedding)
            if view is None or view.model is not model or view.labeller is not labeller:
                self._view = View(model, labeller, self.library)
                self._view.labels  # noqa: B018 (worked out under the lock, since the labeller keeps state)
            return self._view

    def require_view(self) -> View:
        if (view := self.view()) is None:
            raise FewsoundError("there is no model yet; add an example first")
        return view

    def state(self) -> dict[str, Any]:
        view, store, encoder = self.view(), self.store, self.store.encoder
        counts = (view.model.counts if view else {}) | dict.fromkeys(store.empty_classes, 0)
        found = Counter(view.labels.best[view.labels.accepted].tolist()) if view else Counter[int]()
        numbers = {label: number for number, label in enumerate(view.model.classes)} if view else {}
        with self._lock:
            done = self.library.embedding(store.describer).done
        return {
            "name": store.path.name.encode(errors="replace").decode(),
            "version": f"{store.version}-{view.labeller.done if view else done}",
            "encoder": encoder.name,
            "kind": encoder.kind if encoder.name in SHIPPED else None,
            "accuracy": view and view.review.accuracy,
            "classes": [
                {"label": label, "examples": counts[label], "found": found[numbers.get(label, -1)]}
                for label in sorted(counts.keys() - {OTHER})
            ],
            "other_examples": counts.get(OTHER, 0),
            "files": len(self.library.files),
            "embedded": done,
        }

    def describe(self, file: File, view: View | None) -> dict[str, Any]:
        row = self.library.rows[file.id]
        judged = view is not None and row < view.labeller.done and view.labels.best[row] >= 0
        return {
            "id": file.id,
            "name": file.name,
            "seconds": file.seconds,
            "is_long": file.is_long,
            "error": file.error,
            "label": view and view.label_of(row),
            "answered": view is not None and str(file.path) in view.answers,
            "confidence": float(view.labels.confidence[row]) if view and judged else None,
        }

    def detail(self, file: File) -> dict[str, Any]:
        """With the nearest class, and the examples behind it."""
        view, row = self.view(), self.library.rows[file.id]
        if view is None or row >= view.labeller.done or view.labels.best[row] < 0:
            return self.describe(file, view) | {"best": None, "scores": {}, "because": []}
        prediction, by_name = (
            view.prediction(row, explain=True),
            {(example.name, example.label): example for example in view.model.examples},
        )
        because = [
            describe_example(by_name[reason.example, reason.label]) | {"weight": reason.weight}
            for reason in prediction.explanation or ()
        ]
        return self.describe(file, view) | {"best": prediction.best, "scores": prediction.scores, "because": because}

    def queue(self) -> Iterator[File]:
        """The clips whose labels would teach most, first; before there is a model, all in their order."""
        if (view := self.view()) is None:
            return (file for file in self.library.files if file.seconds and not file.is_long and not file.error)
        files = (
            self.library.files[row]
            for row in np.argsort(-view.labels.worth, kind="stable")
            if view.labels.best[row] >= 0
        )
        return (file for file in files if str(file.path) not in view.answers)

    def answer(self, file: File, label: str, start: float | None, end: float | None) -> str:
        return self.store.add([Clip(file.path, label, start, end)], settles_kind=False)

    def events(self, file: File) -> list[Event]:
        view = self.require_view()
        if file.id not in view.events:
            view.events[file.id] = view.model.detect(file.path, channel=self.library.channel)
        return view.events[file.id]

    def predictions(self) -> Iterator[Prediction]:
        """Of every clip, once all are embedded. A person's answer stands in place of the model's."""
        with self._lock:
            embedding = self.library.embedding(self.require_view().model.scorer.describer)
        embedding.wait()
        view = self.require_view()
        for row, file in enumerate(self.library.files):
            if not file.is_long:
                prediction, answer = view.prediction(row), view.answers.get(str(file.path))
                if answer == OTHER:
                    yield replace(prediction, status="unknown", label=None, confidence=0.0)
                else:
                    yield (
                        replace(prediction, status="ok", label=answer, best=answer, confidence=1.0)
                        if answer
                        else prediction
                    )


def describe_example(example: Example) -> dict[str, Any]:
    name = Path(example.name).name.encode(errors="replace").decode()
    return {"id": example_id(example), "label": example.label, "name": name, "seconds": example.seconds}
