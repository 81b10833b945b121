"""A model's answers about an index, overridden by people's decisions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Literal

from fewsound.common.errors import FewsoundError, warn
from fewsound.common.parallel import batched
from fewsound.common.progress import track
from fewsound.indexing import Decision, Index, Recording
from fewsound.indexing.answers import store_answers, stored_answers
from fewsound.indexing.catalogue import Catalogue
from fewsound.indexing.decisions import affirmations, deciding
from fewsound.indexing.inquiry import Answer, Asker, Inquiry
from fewsound.model.events import Event, Searched
from fewsound.model.learning import members_by_label
from fewsound.model.prediction import Influence, Prediction
from fewsound.scoring.calibrator import DEFAULT_THRESHOLD, Threshold
from fewsound.scoring.search import Found

if TYPE_CHECKING:
    from fewsound.model.model import Model

By = Literal["model", "person", "estimate"]
_CLIPS_AT_ONCE = 2_000


@dataclass(frozen=True, slots=True)
class IndexedEvent(Event):
    """
    Attributes:
        site: Of its recording.
        by: `model`; `person`, with a confidence of 1; or `estimate`, from the index alone, without the audio.
    """

    site: str = ""
    by: By = "model"

    @classmethod
    def at(cls, catalogue: Catalogue, recording: Recording, found: Found, by: By) -> "IndexedEvent":
        event = Event.of(found, str(catalogue.file_of(recording)), recording.clock)
        return cls(event.path, event.start, event.end, event.label, event.confidence, event.time, recording.site, by)


@dataclass(frozen=True, slots=True)
class IndexedPrediction(Prediction):
    """`site` and `by` are as in `IndexedEvent`. A person's changes `status`, `label` and `confidence`, and no more."""

    site: str = ""
    by: By = "model"


class Consultation:
    """A model and an index, each as it is at one moment. Use it inside `Index.reading`."""

    def __init__(
        self,
        model: "Model",
        index: Index,
        catalogue: Catalogue,
        channel: int | None = None,
        workers: int = 1,
        ray: str | None = None,
    ) -> None:
        self.model, self.index, self.catalogue = copy(model), index, catalogue
        self._channel, self._workers, self._ray = channel, workers, ray
        unthresholded = copy(self.model)
        unthresholded.thresholds = {}
        self._digest = unthresholded.digest()
        self._decisions: dict[tuple[str, str], list[Decision]] = {}
        for decision in (decision.followed(catalogue) for decision in index.log.standing()):
            self._decisions.setdefault((decision.path, decision.fingerprint), []).append(decision)

    def decisions_on(self, recording: Recording) -> Sequence[Decision]:
        return self._decisions.get((recording.path, recording.fingerprint), ())

    def inquiry(self) -> Inquiry:
        model, members = self.model, members_by_label(self.model.examples)
        marks = [[model.examples[row].mark() for row in members[label]] for label in model.classes]
        asker = Asker(model.scorer, marks, self._digest, self._channel or model.marked_channel)
        return Inquiry(self.index, self.catalogue, asker, self._workers, self._ray)

    def thresholds(self, threshold: Threshold | None) -> list[float]:
        """For each class."""
        return [float(value) for value in self.model.labeller(threshold).acceptance.thresholds]

    def answers(self, threshold: Threshold | None) -> Iterator[Answer]:
        """For each recording, in order. A higher threshold than the default finds only what that would."""
        depths = [min(value, DEFAULT_THRESHOLD) for value in self.thresholds(threshold)]
        recordings, estimates = self.catalogue.recordings, 0
        self.warn_of_low_rates()
        for answer in track(self.inquiry().everything(recordings, depths), "Searching", len(recordings)):
            estimates += answer.is_estimate and not answer.error
            yield answer
        self.warn_of_estimates(estimates)

    def warn_of_low_rates(self) -> None:
        search, rates = self.model.searcher(), Counter(each.sample_rate for each in self.catalogue.recordings)
        for rate, count in sorted(rates.items()):
            if beyond := search.beyond_reach(rate):
                warn(f"{self.index.path}: {count:,} recordings at {rate:,} Hz cannot hold {', '.join(beyond)}")

    def warn_of_estimates(self, count: int) -> None:
        if count:
            warn(
                f"{self.index.path}: the audio of {count:,} of its {len(self.catalogue.recordings):,} recordings is "
                f"missing from {self.catalogue.root}, or has changed, so their rows are rough estimates from the "
                "stored frames; plug the disk in, or run `fewsound index` again"
            )

    def overridden(self, recording: Recording, found: Sequence[Found], by: By) -> list[IndexedEvent]:
        """Without what people have decided about, and with the events that they have placed."""
        decisions, classes = self.decisions_on(recording), self.model.classes
        events = [
            IndexedEvent.at(self.catalogue, recording, each, by)
            for each in found
            if not deciding(decisions, each.label, each.start, each.end)
        ]
        for decision in affirmations(decisions):
            if decision.label in classes or decision.was in classes:
                placed = Found(decision.start or 0.0, decision.end or 0.0, decision.label or "", 1.0)
                events.append(IndexedEvent.at(self.catalogue, recording, placed, "person"))
        return sorted(events, key=lambda event: (event.start, event.end, event.label))

    def search(self, threshold: Threshold | None, anomalies: bool) -> Iterator[Event | Searched]:
        """As `Model.search`."""
        if anomalies:
            yield from self._with_anomalies(threshold)
            return
        search = self.model.searcher(threshold)
        for answer in self.answers(threshold):
            recording, by = answer.recording, by_whom(answer)
            yield from self.overridden(recording, [] if answer.error else search.events(answer.candidates), by)
            yield Searched(self.catalogue.file_of(recording), recording.seconds, answer.error)

    def _with_anomalies(self, threshold: Threshold | None) -> Iterator[Event | Searched]:
        """Anything may be an anomaly, so all of the audio is heard."""
        recordings, found = iter(self.catalogue.recordings), list[Found]()
        files = [self.catalogue.file_of(recording) for recording in self.catalogue.recordings]
        options: dict[str, Any] = {"channel": self._channel, "workers": self._workers, "ray": self._ray}
        for item in self.model.search(files, threshold=threshold, anomalies=True, **options):
            if isinstance(item, Event):
                found.append(Found(item.start, item.end, item.label, item.confidence))
                continue
            yield from self.overridden(next(recordings), found, "model")
            yield item
            found = []

    def predict(self, **options: Any) -> Iterator[IndexedPrediction]:
        """A label for each whole recording. That needs all of its audio, so labels are kept for the next time."""
        question = f"labels {self.model.digest()} {self._channel} {sorted(options.items())}"
        estimates = 0
        for batch in batched(self.catalogue.recordings, _CLIPS_AT_ONCE if not self._ray else 1 << 30):
            known = stored_answers(self.index.path, question, [recording.fingerprint for recording in batch])
            new = [recording for recording in batch if recording.fingerprint not in known]
            heard = [recording for recording in new if self.catalogue.has_audio(recording)]
            files = [self.catalogue.file_of(recording) for recording in heard]
            labelled = self.model.predict(files, **options, channel=self._channel, workers=self._workers, ray=self._ray)
            fresh = {recording.path: prediction for recording, prediction in zip(heard, labelled, strict=True)}
            sound = {each.fingerprint: asdict(fresh[each.path]) for each in heard if not fresh[each.path].error}
            store_answers(self.index.path, question, sound)
            guessed = self._estimates([recording for recording in new if recording.path not in fresh], options)
            estimates += len(guessed)
            for recording in batch:
                stored = known.get(recording.fingerprint)
                prediction = _restored(stored) if stored else fresh.get(recording.path) or guessed[recording.path]
                yield self._decided(recording, prediction, "estimate" if recording.path in guessed else "model")
        self.warn_of_estimates(estimates)

    def _estimates(self, recordings: Sequence[Recording], options: dict[str, Any]) -> dict[str, Prediction]:
        if not recordings:
            return {}
        classes, predictions = self.model.classes, {}
        thresholds = self.model.labeller(options["threshold"], closed_set=options["closed_set"]).acceptance.thresholds
        for answer in self.inquiry().best(recordings, 1):
            best = {number: max(each.confidence for each in found) for number, found in answer.candidates.items()}
            if answer.error or not best:
                predictions[answer.recording.path] = Prediction(None, "error", error=answer.error)
                continue
            number = max(best, key=best.__getitem__)
            scores = {label: best.get(each, 0) / sum(best.values()) for each, label in enumerate(classes)}
            label, known = classes[number], best[number]
            unknown = Prediction(None, "unknown", None, label, known * scores[label], scores, known=known)
            is_accepted = known >= thresholds[number]
            predictions[answer.recording.path] = replace(unknown, status="ok", label=label) if is_accepted else unknown
        return predictions

    def _decided(self, recording: Recording, prediction: Prediction, by: By) -> IndexedPrediction:
        values = {item.name: getattr(prediction, item.name) for item in fields(Prediction)}
        values["path"] = str(self.catalogue.file_of(recording))
        result = IndexedPrediction(**values, site=recording.site, by=by)
        for decision in self.decisions_on(recording):
            if not decision.covers(0, recording.seconds):
                continue
            if decision.affirmed:
                result = replace(result, status="ok", label=decision.affirmed, confidence=1.0, error=None, by="person")
            elif decision.label in (None, result.label or result.best):
                result = replace(result, status="unknown", label=None, confidence=0.0, error=None, by="person")
        return result


def by_whom(answer: Answer) -> By:
    return "estimate" if answer.is_estimate else "model"


def _restored(stored: dict[str, Any]) -> Prediction:
    explanation = stored["explanation"] and [Influence(**part) for part in stored["explanation"]]
    return replace(Prediction(**stored), explanation=explanation)


def search_index(
    model: "Model",
    index: Index,
    threshold: Threshold | None,
    anomalies: bool,
    channel: int | None,
    workers: int,
    ray: str | None,
) -> Iterator[Event | Searched]:
    with index.reading() as catalogue:
        yield from Consultation(model, index, catalogue, channel, workers, ray).search(threshold, anomalies)


def predict_index(
    model: "Model", index: Index, channel: int | None, workers: int, ray: str | None, **options: Any
) -> Iterator[Prediction]:
    with index.reading() as catalogue:
        yield from Consultation(model, index, catalogue, channel, workers, ray).predict(**options)


def refuse_name_times(index: Index, time_pattern: object, time_zone: object) -> None:
    if time_pattern or time_zone:
        raise FewsoundError(f"{index.path}: has its own times; give the pattern and the zone to `fewsound index`")
