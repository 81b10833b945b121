"""Examples, an encoder and a head: the thing that labels audio."""

import io
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from fewsound import __version__
from fewsound.audio import Audio, AudioLike, Clock, NameTimes, Source, stream_audio
from fewsound.audio.sources import bursts, check_channel, require_sources
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError, warn
from fewsound.common.files import PathLike, as_path, atomic_write, check_writable
from fewsound.common.locking import exclusive
from fewsound.common.parallel import worker_count
from fewsound.common.trained import digest
from fewsound.corpus import OTHER, Examples, read_corpus
from fewsound.corpus.clip import clean_label
from fewsound.detection import FOR_FILES, FOR_LIVE, Chunking, Detector
from fewsound.detection.learning import widest
from fewsound.encoders import Encoder
from fewsound.heads import Head
from fewsound.heads.confidence import HYBRID_WEIGHT, check_hybrid_weight
from fewsound.heads.rejection import EVERY_CLASS, Threshold, threshold_map, threshold_of
from fewsound.model import archive
from fewsound.model.channels import common_channel
from fewsound.model.classifier import Asking, Classifier
from fewsound.model.events import Event, Searched, search_sources
from fewsound.model.examples import Example, check_room, gather_examples
from fewsound.model.prediction import Prediction
from fewsound.model.review import Review, review_examples
from fewsound.model.spreading import spread_model


class PredictOptions(TypedDict, total=False):
    closed_set: bool
    threshold: Threshold | None
    explain: bool
    hybrid_weight: float
    channel: int | None
    workers: int | None
    ray: str | None


class DetectOptions(TypedDict, total=False):
    threshold: Threshold | None
    time_pattern: str | None
    time_zone: str | tzinfo | None
    channel: int | None
    workers: int | None
    ray: str | None


class Model:
    """Made by `fewsound.enroll` or `fewsound.load`. Threads may share it, and it can be pickled.

    Attributes:
        examples: Every example, in the order enrolled.
        vectors: One row per example.
        unlabelled: Vectors of the unlabelled audio given at enrolment, if any.
        thresholds: The thresholds set for this model, by class; `*` stands for the classes not named.
        skipped: Why each example file that could not be used was left out.
    """

    def __init__(
        self,
        encoder: Encoder,
        head: Head,
        examples: Sequence[Example],
        vectors: Floats,
        unlabelled: Floats | None = None,
    ) -> None:
        self.encoder, self.head, self.unlabelled = encoder, head, unlabelled
        self.thresholds: dict[str, float] = {}
        self.skipped: list[str] = []
        self._editing = threading.RLock()  # held by whatever changes the model, or needs all of it at one moment
        self.set_examples(examples, vectors)

    def __reduce__(self) -> tuple[Any, ...]:
        """A model travels as its file, and so without its networks or anything worked out from its examples."""
        from fewsound.model.loading import unpickle

        stored = io.BytesIO()
        archive.pack(stored, self._contents())
        return unpickle, (stored.getvalue(),), {"skipped": self.skipped}

    def __copy__(self) -> Self:
        """Cheap, since an edit replaces a model's parts and never changes them."""
        other = object.__new__(type(self))
        with self._editing:
            vars(other).update(vars(self), _editing=threading.RLock())
        return other

    def set_examples(self, examples: Sequence[Example], vectors: Floats) -> None:
        labels, names = [example.label for example in examples], [example.name for example in examples]
        if set(labels) <= {OTHER}:
            raise FewsoundError(f"a model needs at least one class besides {OTHER!r}")
        self.classifier = Classifier(self.encoder, self.head, vectors, labels, names, self.unlabelled)
        self.examples, self.vectors = tuple(examples), vectors
        self._detectors: dict[Chunking, Detector] = {}
        self.thresholds = {label: value for label, value in self.thresholds.items() if label in (EVERY_CLASS, *labels)}

    def set_threshold(self, threshold: Threshold) -> None:
        """Keep a threshold with the model: one number, or `{label: number}`. See `predict`."""
        with self._editing:
            self.thresholds = self.thresholds | threshold_map(threshold, self.classes)

    @property
    def classes(self) -> list[str]:
        return list(self.classifier.classes)

    @property
    def kind(self) -> str | None:
        return self.encoder.kind

    @property
    def marked_channel(self) -> int | None:
        """The channel that all the examples were marked on, if any. `detect` searches it unless given another."""
        return common_channel(self.examples)

    @property
    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(example.label for example in self.examples).items()))

    def __repr__(self) -> str:
        return (
            f"Model({len(self.classes)} classes, {len(self.examples)} examples, "
            f"encoder={self.encoder.name!r}, kind={self.kind!r}, head={self.head.name!r})"
        )

    def predict(self, audio: AudioLike, **options: Unpack[PredictOptions]) -> list[Prediction]:
        """Label audio, one prediction per file, in the order given. A bad file fills its own `error`.

        Args:
            audio: A path, a folder, an `Audio`, or a list of them.
            closed_set: Take every sound for one of the classes, and never answer `unknown`.
            threshold: The least `known` that earns a label, from 0 to 1, or `{label: threshold}`. Raise it for
                fewer false alarms, lower it for fewer misses.
            explain: Fill each prediction's `explanation`.
            hybrid_weight: The posterior's share in `hybrid`.
            channel: One channel to use, counting from 1, in place of the mix of all.
            workers: How many threads to use; by default, one per core.
            ray: Spread the files over the Ray cluster at this address, or over a new `local` one.
        """
        return list(self.iter_predict(audio, **options))

    def iter_predict(
        self,
        audio: AudioLike,
        *,
        closed_set: bool = False,
        threshold: Threshold | None = None,
        explain: bool = False,
        hybrid_weight: float = HYBRID_WEIGHT,
        channel: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
    ) -> Iterator[Prediction]:
        """As `predict`, yielding each prediction as soon as it and those before it are ready."""
        check_hybrid_weight(hybrid_weight)
        asking = Asking(closed_set, explain, hybrid_weight, (threshold_map(threshold, self.classes), self.thresholds))
        classifier, sources = self.classifier, require_sources(audio)
        if ray:
            options = {
                "closed_set": closed_set,
                "threshold": threshold,
                "explain": explain,
                "hybrid_weight": hybrid_weight,
            }
            yield from spread_model(self, "iter_predict", sources, ray, **options, channel=channel)
            return
        with closing(self.encoder.embed_each(sources, channel, workers, "Labelling")) as embedded:
            for burst in bursts(sources):
                yield from classifier.predict_embedded(list(islice(embedded, len(burst))), asking)

    def detect(self, audio: AudioLike, **options: Unpack[DetectOptions]) -> list[Event]:
        """Find the classes in recordings of any length. A bad file among good ones gives a warning.

        Args:
            audio: A path, a folder, an `Audio`, or a list of them.
            threshold: The least confidence of an event, from 0 to 1, or `{label: threshold}`.
            time_pattern: How files' names give their start, such as `%d%m%y_%H%M`, if not year first.
            time_zone: Of times that state none: `UTC`, an offset such as `-05:00`, or a place such as `Europe/Oslo`.
            channel: One channel to use, counting from 1, in place of the mix of all.
            workers: How many threads to use; by default, one per core.
            ray: Spread the files over the Ray cluster at this address, or over a new `local` one.
        """
        return list(self.iter_detect(audio, **options))

    def iter_detect(self, audio: AudioLike, **options: Unpack[DetectOptions]) -> Iterator[Event]:
        """As `detect`, yielding events as they are found."""
        sources = require_sources(audio)
        for item in self.search(sources, **options):
            if isinstance(item, Event):
                yield item
            elif item.error and len(sources) == 1:
                raise FewsoundError(item.error)
            elif item.error:
                warn(f"{item.error}; left out")

    def search(
        self,
        sources: Sequence[Source],
        *,
        threshold: Threshold | None = None,
        time_pattern: str | None = None,
        time_zone: str | tzinfo | None = None,
        channel: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
    ) -> Iterator[Event | Searched]:
        """Each file's events, and then its length or its error."""
        check_channel(channel)
        name_times = NameTimes(time_pattern, time_zone)
        if ray:
            self._threshold_of(threshold)
            times = {"time_pattern": time_pattern, "time_zone": time_zone}
            return spread_model(self, "search", sources, ray, threshold=threshold, channel=channel, **times)
        return search_sources(
            self.detector(),
            sources,
            self._threshold_of(threshold),
            channel,
            worker_count(workers),
            name_times,
            self.marked_channel,
        )

    def listen(
        self,
        blocks: Iterable[Audio] | None = None,
        *,
        threshold: Threshold | None = None,
        began: Callable[[], datetime] | None = None,
    ) -> Iterator[Event]:
        """Yield each event within a second of its end, from blocks of any size or, by default, the microphone.

        Args:
            blocks: The stream.
            threshold: As in `detect`.
            began: Gives the clock time as the stream starts, from which events get their `time`.
        """
        if blocks is None:
            from fewsound.audio.live import microphone

            blocks, began = microphone(), began or datetime.now
        checked = (part for block in blocks if len(block.samples) for part in stream_audio(block, None))
        found = self.detector(FOR_LIVE).search(checked, self._threshold_of(threshold))
        clock = Clock(began()) if began else None
        return (Event.of(own, None, clock) for own in found)

    def detector(self, chunking: Chunking = FOR_FILES) -> Detector:
        detectors, examples = self._detectors, self.examples
        if chunking not in detectors:
            detectors[chunking] = Detector.learn(
                [own.mark() for own in examples], self.encoder, chunking, worker_count(None)
            )
        return detectors[chunking]

    def _threshold_of(self, threshold: Threshold | None) -> Callable[[str], float]:
        given = threshold_map(threshold, self.classes)
        return lambda label: threshold_of(label, given, self.thresholds)

    def bands(self) -> dict[str, tuple[float, float]]:
        """Each class's range of Hz: that of its examples' boxes, or all that the encoder hears."""
        heard = 0.0, self.encoder.sample_rate * self.encoder.slowdown / 2
        return {
            label: widest([own.band for own in self.examples if own.label == label]) or heard for label in self.classes
        }

    def digest(self) -> str:
        """Changes with anything that could change an answer."""
        head = self.head.trained.record["files"] if self.head.trained else self.head.name
        examples = [
            (own.label, own.start, own.end, own.band, own.offset, own.channel, own.recording.samples)
            for own in self.examples
        ]
        settings = repr((__version__, self.encoder.fingerprint, head, examples, sorted(self.thresholds.items())))
        arrays = (own.tobytes() for own in (self.vectors, self.unlabelled) if own is not None)
        return digest(b"".join([settings.encode(), *arrays]))

    def review(self) -> Review:
        """Leave-one-out accuracy, confused classes, and examples that look mislabelled or duplicated."""
        with self._editing:
            classifier, examples = self.classifier, self.examples
        return review_examples(classifier, examples)

    def add(self, label: str, audio: AudioLike, *, channel: int | None = None) -> None:
        """Add examples to a class, new or not. If any cannot be used, none is added."""
        self.extend({label: audio}, channel=channel)

    def extend(self, examples: Examples, *, channel: int | None = None) -> None:
        """Add a folder of class folders, a table or a mapping. If any cannot be used, none is added."""
        check_channel(channel)
        clips = read_corpus(examples)
        check_room(len(self.examples) + len(clips))
        new = gather_examples(clips, self.encoder, channel, None, strict=True)
        with self._editing:
            check_room(len(self.examples) + len(clips))  # another thread may have added some meanwhile
            self.set_examples([*self.examples, *new.examples], np.concatenate([self.vectors, new.vectors]))

    def remove(self, label: str, paths: PathLike | Sequence[PathLike] | None = None) -> None:
        """Remove a class, or only its examples from the files given. The files need not exist any more."""
        with self._editing:
            self._remove(clean_label(label), paths)

    def _remove(self, label: str, paths: PathLike | Sequence[PathLike] | None) -> None:
        doomed = {index for index, example in enumerate(self.examples) if example.label == label}
        if not doomed:
            raise FewsoundError(f"the model has no class {label!r}; it has {', '.join(self.counts)}")
        if paths is not None:
            listed = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
            doomed = {index for path in listed for index in self._examples_from(as_path(path), doomed)}
        kept = [index for index in range(len(self.examples)) if index not in doomed]
        self.set_examples([self.examples[index] for index in kept], self.vectors[kept])

    def _examples_from(self, path: Path, among: set[int]) -> list[int]:
        found = [index for index in among if self.examples[index].is_from(path)]
        exact = [index for index in found if Path(self.examples[index].path) == path]
        files = sorted({self.examples[index].path for index in exact or found})
        if not files:
            raise FewsoundError(f"{path}: is not an example of {self.examples[min(among)].label!r}")
        if len(files) > 1:
            raise FewsoundError(f"{path}: could be any of {', '.join(files)}; give more of the path")
        return exact or found

    def export(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one ONNX file, from waveform to answer, that holds no audio. `docs/export.md` shows how to run it."""
        from fewsound.model.exporting import exported

        check_writable(as_path(path), overwrite)
        data = exported(self)
        with atomic_write(as_path(path)) as file:
            file.write(data)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model, with its examples' audio, to one file.

        An earlier model at `path` is replaced. Any other file is replaced only with `overwrite`.
        """
        file = as_path(path)
        with exclusive(file):  # first, so that of two threads' saves the later one holds the later examples
            archive.write(file, self._contents(), overwrite)

    def _contents(self) -> archive.Contents:
        with self._editing:
            return archive.Contents(
                archive.Part(self.encoder.name, self.encoder.files),
                self.kind,
                self.encoder.slowdown,
                self.encoder.fingerprint,
                archive.Part(self.head.name, self.head.trained.files if self.head.trained else {}),
                self.examples,
                self.vectors,
                self.unlabelled,
                self.thresholds,
            )
