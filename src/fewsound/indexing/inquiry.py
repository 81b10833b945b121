"""One model's way through an index, batch by batch, so that memory does not grow with the archive."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property

import numpy as np

from fewsound.audio.sound import FRAME_RATE
from fewsound.common.arrays import Floats, Ints
from fewsound.common.errors import FewsoundError, warn
from fewsound.common.parallel import ordered_map
from fewsound.common.progress import note
from fewsound.indexing.answers import store_answers, stored_answers
from fewsound.indexing.catalogue import Catalogue, Recording
from fewsound.indexing.estimating import estimate
from fewsound.indexing.frames import Frames, Layer
from fewsound.indexing.index import Index
from fewsound.indexing.ranking import Goal
from fewsound.indexing.screening import Batch
from fewsound.indexing.sifting import Sifter
from fewsound.indexing.stretches import Visit
from fewsound.scoring import Acceptance, Mark, Scorer
from fewsound.scoring.search import Search
from fewsound.scoring.tracking import Candidate

_BATCH_SECONDS, _BATCH_RECORDINGS = 12 * 3600, 20_000


@dataclass
class Answer:
    """A recording's candidates by class. They are an `estimate` where its audio is not at hand."""

    recording: Recording
    candidates: dict[int, list[Candidate]] = field(default_factory=dict)
    is_estimate: bool = False
    error: str | None = None


def batches(recordings: Iterable[Recording]) -> Iterator[list[Recording]]:
    batch, seconds = list[Recording](), 0.0
    for recording in recordings:
        if batch and (seconds + recording.seconds > _BATCH_SECONDS or len(batch) == _BATCH_RECORDINGS):
            yield batch
            batch, seconds = [], 0.0
        batch.append(recording)
        seconds += recording.seconds
    if batch:
        yield batch


@dataclass(frozen=True)
class Asker:
    """What an index needs of a model: its scorer, each class's examples, and a digest that tells it from others."""

    scorer: Scorer
    marks: Sequence[Sequence[Mark]]
    digest: str
    channel: int | None


class Inquiry:
    """Use it inside `Index.reading`."""

    def __init__(self, index: Index, catalogue: Catalogue, asker: Asker, workers: int, ray: str | None = None) -> None:
        self._index, self._catalogue, self._asker, self._workers, self._ray = index, catalogue, asker, workers, ray
        self._question, self._encoder = f"events {asker.digest} {asker.channel}", asker.scorer.encoder
        self._search = Search(asker.scorer, Acceptance.of(asker.scorer.classes))

    @cached_property
    def _sifters(self) -> list[Sifter]:
        """One for each speed, whose frames are added if the index lacks them."""
        scorer = self._asker.scorer
        slowdowns = sorted({model.scale.slowdown for model in scorer.models})
        layers = [Layer.of(self._encoder, slowdown, self._asker.channel) for slowdown in slowdowns]
        for layer in layers:
            self._add_frames(layer)
        return [Sifter(scorer, self._asker.marks, layer, self._workers) for layer in layers]

    def everything(self, recordings: Sequence[Recording], thresholds: Sequence[float]) -> Iterator[Answer]:
        """In order. What was found at these thresholds or lower ones is not sought again."""
        for batch in batches(recordings):
            known = self._known(batch, thresholds)
            fresh = self._answers([each for each in batch if each.fingerprint not in known], Goal(thresholds))
            sure = [answer for answer in fresh.values() if not answer.error and not answer.is_estimate]
            stored = {answer.recording.fingerprint: _stored(answer, thresholds) for answer in sure}
            store_answers(self._index.path, self._question, stored)
            for recording in batch:
                found = known.get(recording.fingerprint)
                yield fresh[recording.path] if found is None else Answer(recording, found)

    def best(self, recordings: Sequence[Recording], most: int) -> Iterator[Answer]:
        """Candidates among which are the best so many events."""
        goal = Goal(most=most)
        for batch in batches(recordings):
            yield from self._answers(batch, goal).values()

    def _known(self, batch: Sequence[Recording], thresholds: Sequence[float]) -> dict[str, dict[int, list[Candidate]]]:
        keys = [recording.fingerprint for recording in batch]
        stored = stored_answers(self._index.path, self._question, keys)
        return {
            key: {number: [Candidate(*values) for values in found] for number, found in answer["candidates"]}
            for key, answer in stored.items()
            if all(then <= now for then, now in zip(answer["thresholds"], thresholds, strict=True))
        }

    def _answers(self, recordings: Sequence[Recording], goal: Goal) -> dict[str, Answer]:
        answers = {each.path: Answer(each, is_estimate=not self._catalogue.has_audio(each)) for each in recordings}
        for sifter in self._sifters if answers else ():
            batch, heard = self._batch(sifter, [answer for answer in answers.values() if not answer.is_estimate])
            if heard:
                visits = [self._visit(answer.recording, sifter.layer) for answer in heard]
                for place, error in sifter.sift(batch, visits, goal).items():
                    heard[place].error = error
                for answer, visit in zip(heard, visits, strict=True):
                    answer.candidates |= visit.candidates
            batch, unheard = self._batch(sifter, [answer for answer in answers.values() if answer.is_estimate])
            for answer, found in zip(unheard, estimate(batch, goal) if unheard else (), strict=True):
                for number, candidates in found.items():
                    seconds = answer.recording.seconds
                    within = (each for each in candidates if each.start < seconds)
                    answer.candidates[number] = [replace(each, end=min(each.end, seconds)) for each in within]
        for answer in answers.values():
            beyond = self._search.beyond_reach(answer.recording.sample_rate)
            labels = self._asker.scorer.classes
            answer.candidates = {n: found for n, found in answer.candidates.items() if labels[n] not in beyond}
        return answers

    def _visit(self, recording: Recording, layer: Layer) -> Visit:
        frames = max(1, math.ceil(recording.seconds * FRAME_RATE * layer.slowdown))
        return Visit(self._catalogue.file_of(recording), layer.channel_in(recording.channels), frames)

    def _add_frames(self, layer: Layer) -> None:
        stored, catalogue = self._index.layers.fingerprints(layer), self._catalogue
        lacking = (each for each in catalogue.recordings if each.fingerprint not in stored)
        if files := {each.fingerprint: catalogue.file_of(each) for each in lacking if catalogue.has_audio(each)}:
            warn(f"{self._index.path}: adding the frames of {layer}, which this model needs; this is done once")
            self._index.layers.add(layer, self._encoder, files, self._workers, self._ray)

    def _batch(self, sifter: Sifter, answers: Sequence[Answer]) -> tuple[Batch, list[Answer]]:
        """With the answers that are in it. The others get their error."""

        def screened(answer: Answer) -> tuple[np.ndarray, list[tuple[Floats, Ints]]] | None:
            try:
                cells = self._frames(answer, sifter.layer).cells
            except FewsoundError as error:
                answer.error = str(error)
                return None
            return cells["vector"].copy(), [screen.shape_cues(cells["levels"]) for screen in sifter.screens.values()]

        batch, members = Batch(sifter.screens), []
        for answer, seen in zip(answers, ordered_map(screened, answers, self._workers), strict=True):
            if seen:
                batch.add(*seen)
                members.append(answer)
        return batch, members

    def _frames(self, answer: Answer, layer: Layer) -> Frames:
        layers, key = self._index.layers, answer.recording.fingerprint
        file = self._catalogue.file_of(answer.recording)
        if frames := layers.read(layer, key):
            return frames
        if answer.is_estimate:
            raise FewsoundError(f"{file}: is missing or has changed, and the index has no usable frames of {layer}")
        note(f"{self._index.path}: the frames of {file} are damaged, so they are made again.")
        errors = layers.add(layer, self._encoder, {key: file}, 1)
        if frames := layers.read(layer, key):
            return frames
        raise FewsoundError(errors.get(key, f"{file}: its frames cannot be stored"))


def _stored(answer: Answer, thresholds: Sequence[float]) -> dict[str, object]:
    candidates = [
        (number, [astuple(each) for each in found if each.confidence >= thresholds[number] - 1e-6])
        for number, found in answer.candidates.items()
    ]
    return {"thresholds": list(thresholds), "candidates": candidates}
