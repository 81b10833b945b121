"""What the model makes of the index. Decisions are laid over it afterwards, so that none of them starts a search."""

import heapq
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from fewsound import survey
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import batched
from fewsound.corpus import Clip
from fewsound.indexing import Decision, Recording
from fewsound.indexing.decisions import affirmations, deciding
from fewsound.indexing.inquiry import batches
from fewsound.model import Model
from fewsound.model.review import review_examples
from fewsound.survey import Detection, Presence
from fewsound.survey.searching import query_model
from fewsound.web.asking import MOST_RANKED, Ranker
from fewsound.web.background import Job, Outcome, Steps
from fewsound.web.folder import Folder, key_of
from fewsound.web.model_file import ModelFile

T = TypeVar("T")
Decisions = Mapping[tuple[str, str], Sequence[Decision]]

_MOST_JOBS, _LABELLED_AT_ONCE = 24, 1000


class Label(NamedTuple):
    label: str | None = None
    confidence: float | None = None
    is_answer: bool = False


class Findings:
    def __init__(self, models: ModelFile, folder: Folder, channel: int | None) -> None:
        self._models, self._folder, self._channel = models, folder, channel
        self._jobs: dict[object, Job[Any]] = {}
        self._lock, self._ranker, self.version = threading.Lock(), Ranker(channel), 0

    def _ask(self, topic: object, question: object, steps: Steps[T], **options: float) -> Outcome[T]:
        with self._lock:
            self._jobs[topic] = job = self._jobs.pop(topic, None) or Job(self._note_change)
            if len(self._jobs) > _MOST_JOBS:  # those of single recordings and searches make way
                self._jobs.pop(next(other for other in self._jobs if isinstance(other, tuple))).stop()
        return job.ask(question, steps, **options)

    def _note_change(self) -> None:
        self.version += 1

    def stop(self) -> None:
        with self._lock:
            for job in self._jobs.values():
                job.stop()

    def accuracy(self) -> float | None:
        model = self._models.model

        def steps() -> Iterator[float | None]:
            if model:
                yield review_examples(model.scorer, model.examples, seek_duplicates=False).accuracy

        return self._ask("accuracy", model, steps, patience=0).value

    def queue(self) -> Iterator[Recording]:
        """The clips that have no answer. Of a large folder, a sample is ranked, and topped up as it is answered."""
        model, listing, decisions = self._models.model, self._folder.listing, self._folder.decisions()

        def steps() -> Iterator[list[Recording]]:
            waiting = (clip for clip in listing.clips if key_of(clip) not in decisions)
            sample = heapq.nsmallest(MOST_RANKED, waiting, key=lambda clip: clip.fingerprint)
            yield from self._ranker.rankings(model, listing, sample) if model else ()

        ranked = self._ask("queue", (model, listing), steps).value or []
        offered = set[str]()
        for clip in (*ranked, *listing.clips):
            now = listing.catalogue.by_path.get(clip.path)
            if now and key_of(now) == key_of(clip) and key_of(clip) not in decisions and clip.path not in offered:
                offered.add(clip.path)
                yield clip

    def labels(self) -> Outcome[dict[str, Label]]:
        """The model's, by the clips' fingerprints."""
        model, listing = self._models.model, self._folder.listing

        def steps() -> Iterator[dict[str, Label]]:
            labels: dict[str, Label] = {}
            for batch in batched(listing.clips, _LABELLED_AT_ONCE) if model else ():
                assert model is not None
                predictions = model.predict(self._folder.undecided(listing, batch), channel=self._channel)
                for clip, prediction in zip(batch, predictions, strict=True):
                    labels[clip.fingerprint] = Label(prediction.label, prediction.confidence)
                yield labels

        return self._ask("labels", (model, listing), steps)

    def detections(self, recording: Recording | None = None) -> Outcome[list[Detection]]:
        """Of one recording, down to the thresholds; or of all, well below them."""
        model, listing = self._models.model, self._folder.listing

        def steps() -> Iterator[list[Detection]]:
            found: list[Detection] = []
            options: dict[str, Any] = {"channel": self._channel} | ({"floor": 1} if recording else {})
            for batch in batches([recording] if recording else listing.recordings) if model else ():
                assert model is not None
                found = found + survey.detections(model, self._folder.undecided(listing, batch), **options)
                yield found

        if recording:
            return self._ask(("events", key_of(recording)), model, steps)
        return self._ask("detections", (model, listing), steps)

    def presence(self) -> Outcome[list[Presence]]:
        model, folder = self._models.model, self._folder

        def steps() -> Iterator[list[Presence]]:
            if model and folder.listing.recordings:
                yield survey.presence(model, folder.index, channel=self._channel)

        return self._ask("presence", (model, folder.listing, folder.decisions_stamp), steps)

    def similar(self, name: object, clip: Clip, count: int) -> Outcome[list[Detection]]:
        """`name` tells this clip from others."""
        listing = self._folder.listing

        def steps() -> Iterator[list[Detection]]:
            if not listing.recordings:
                raise FewsoundError("there is no audio to search yet")
            index = self._folder.undecided(listing, listing.recordings)
            query: Model = query_model([clip], index, channel=self._channel)
            yield [
                Detection(index.recording(event.path or ""), event.start, event.end, event.label, event.confidence)
                for event in survey.search(query, index, count, channel=self._channel)
            ]

        return self._ask(("similar", name), (listing, count), steps)


def answer_on(recording: Recording, decisions: Decisions, label: Label) -> Label:
    """A person's label for a whole clip, or else the one given."""
    for decision in decisions.get(key_of(recording), ()):
        if decision.covers(0, recording.seconds) and (decision.affirmed or decision.label in (None, label.label)):
            label = Label(decision.affirmed, None, True)
    return label


def decided(detections: Sequence[Detection], decisions: Decisions) -> list[Detection]:
    return [
        replace(each, decision=deciding(said, each.label, each.start, each.end))
        if (said := decisions.get(key_of(each.recording)))
        else each
        for each in detections
    ]


def counted(detections: Sequence[Detection], recordings: Sequence[Recording], decisions: Decisions) -> list[Detection]:
    """The events that a download holds: those that the model accepts and nobody has decided on, and people's own."""
    events = [each for each in decided(detections, decisions) if each.is_accepted and each.decision is None]
    for recording in recordings:
        for mark in affirmations(decisions.get(key_of(recording), ())):
            events.append(Detection(recording, mark.start or 0, mark.end or 0, mark.label or "", 1.0, decision=mark))
    return sorted(events, key=lambda event: (event.recording.path, event.start, event.end, event.label))
