"""Examples, an encoder and a head: the thing that labels audio."""

import io
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from fewsound import __version__
from fewsound.audio import Audio, AudioLike, Clock, NameTimes, Source, stream_audio
from fewsound.audio.sources import bursts, check_channel
from fewsound.common.errors import FewsoundError, warn
from fewsound.common.files import PathLike, as_path, atomic_write, check_writable
from fewsound.common.locking import exclusive
from fewsound.common.parallel import worker_count
from fewsound.common.trained import digest
from fewsound.corpus import Examples, read_corpus
from fewsound.corpus.clip import clean_label
from fewsound.encoders import Encoder
from fewsound.heads import Head
from fewsound.heads.confidence import HYBRID_WEIGHT, check_hybrid_weight
from fewsound.indexing import Index, sources_of
from fewsound.model import archive
from fewsound.model.channels import common_channel
from fewsound.model.events import Event, Searched, search_sources, warning_of_reach
from fewsound.model.examples import Example, check_room, gather_examples
from fewsound.model.labelling import Labeller
from fewsound.model.learning import Learnt, learn, scorer_of
from fewsound.model.pool import Pool
from fewsound.model.prediction import Prediction
from fewsound.model.review import Review, review_examples
from fewsound.model.spreading import spread_model
from fewsound.scoring import Acceptance, Describer, Scale, Threshold, threshold_map
from fewsound.scoring.anomaly import ANOMALY
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.scoring.scale import check_slowdown
from fewsound.scoring.search import Found, Search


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
    anomalies: bool
    time_pattern: str | None
    time_zone: str | tzinfo | None
    channel: int | None
    workers: int | None
    ray: str | None


def _parts(sources: Sequence[Source | Index]) -> list[Index | list[Source]]:
    """Each index, and each run of other audio. With no sources there is one empty run, which checks the settings."""
    parts: list[Index | list[Source]] = []
    for source in sources:
        if isinstance(source, Index):
            parts.append(source)
        elif parts and isinstance(parts[-1], list):
            parts[-1].append(source)
        else:
            parts.append([source])
    return parts or [[]]


class Model:
    """Made by `fewsound.enroll` or `fewsound.load`. Threads may share it, and it can be pickled.

    Attributes:
        learnt: What was worked out from the examples.
        pool: The unlabelled audio given at enrolment, if any.
        kind_doubt: Where the kind was chosen from the examples, the probability that another is meant.
        thresholds: The thresholds set for this model, by class; `*` stands for the classes not named.
        skipped: Why each example file that could not be used was left out.
    """

    def __init__(
        self, encoder: Encoder, head: Head, learnt: Learnt, pool: Pool | None = None, kind_doubt: float = 0.0
    ) -> None:
        self.encoder, self.head, self.pool, self.kind_doubt = encoder, head, pool or Pool(), kind_doubt
        self.thresholds: dict[str, float] = {}
        self.skipped: list[str] = []
        self._editing = threading.RLock()  # held by whatever changes the model, or needs all of it at one moment
        self._adopt(learnt)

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

    def set_examples(self, examples: Sequence[Example], slowdowns: Mapping[str, float] | None = None) -> None:
        kept = {EVERY_CLASS, *(example.label for example in examples)}
        slowdowns = {
            label: value for label, value in {**self.learnt.slowdowns, **(slowdowns or {})}.items() if label in kept
        }
        self._adopt(learn(examples, slowdowns, self.encoder, self.learnt, None))
        self.thresholds = {label: value for label, value in self.thresholds.items() if label in kept}

    def _adopt(self, learnt: Learnt) -> None:
        pool = self.pool.heard_by(Describer(self.encoder, list(learnt.heard)))
        self.scorer = scorer_of(learnt, self.encoder, self.head, pool, self.kind_doubt)
        self.learnt, self.pool = learnt, pool

    def with_pool(self, pool: Pool) -> "Model":
        return Model(self.encoder, self.head, self.learnt, pool, self.kind_doubt)

    @property
    def examples(self) -> Sequence[Example]:
        """In the order enrolled."""
        return self.learnt.examples

    @property
    def scales(self) -> dict[str, Scale]:
        """How each class is heard."""
        return {label: model.scale for label, model in self.learnt.classes.items()}

    def set_threshold(self, threshold: Threshold) -> None:
        """Keep a threshold with the model: one number, or `{label: number}`. See `predict`."""
        with self._editing:
            self.thresholds = self.thresholds | threshold_map(threshold, self.classes)

    @property
    def classes(self) -> list[str]:
        return list(self.scorer.classes)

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
            audio: A path, a folder, an index, an `Audio`, or a list of them.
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
        labeller = self.labeller(threshold, closed_set=closed_set, explain=explain, hybrid_weight=hybrid_weight)
        options: dict[str, Any] = {
            "closed_set": closed_set,
            "threshold": threshold,
            "explain": explain,
            "hybrid_weight": hybrid_weight,
        }
        for part in _parts(sources_of(audio)):
            if isinstance(part, Index):
                from fewsound.model.indexed import predict_index

                yield from predict_index(self, part, channel, worker_count(workers), ray, **options)
            elif ray:
                yield from spread_model(self, "iter_predict", part, ray, **options, channel=channel)
            else:
                with closing(labeller.scorer.describer.embed_each(part, channel, workers, "Labelling")) as described:
                    for burst in bursts(part):
                        yield from labeller.predict_described(list(islice(described, len(burst))))

    def labeller(
        self,
        threshold: Threshold | None = None,
        *,
        closed_set: bool = False,
        explain: bool = False,
        hybrid_weight: float = HYBRID_WEIGHT,
    ) -> Labeller:
        """Labels described clips as the model does now, whatever is changed later."""
        with self._editing:
            given = threshold_map(threshold, self.classes)
            acceptance = Acceptance.of(self.classes, given, self.thresholds, closed_set=closed_set)
            return Labeller(self.scorer, self.examples, acceptance, closed_set, explain, hybrid_weight)

    def detect(self, audio: AudioLike, **options: Unpack[DetectOptions]) -> list[Event]:
        """Find the classes in recordings of any length. A bad file among good ones gives a warning.

        Args:
            audio: A path, a folder, an index, an `Audio`, or a list of them.
            threshold: The least confidence of an event, from 0 to 1, or `{label: threshold}`.
            anomalies: Also report the stretches that are none of the classes, with the label `anomaly`.
            time_pattern: How files' names give their start, such as `%d%m%y_%H%M`, if not year first.
            time_zone: Of times that state none: `UTC`, an offset such as `-05:00`, or a place such as `Europe/Oslo`.
            channel: One channel to use, counting from 1, in place of the mix of all.
            workers: How many threads to use; by default, one per core.
            ray: Spread the files over the Ray cluster at this address, or over a new `local` one.
        """
        return list(self.iter_detect(audio, **options))

    def iter_detect(self, audio: AudioLike, **options: Unpack[DetectOptions]) -> Iterator[Event]:
        """As `detect`, yielding events as they are found."""
        sources = sources_of(audio)
        for item in self.search(sources, **options):
            if isinstance(item, Event):
                yield item
            elif item.error and len(sources) == 1 and not isinstance(sources[0], Index):
                raise FewsoundError(item.error)
            elif item.error:
                warn(f"{item.error}; left out")

    def search(
        self,
        sources: Sequence[Source | Index],
        *,
        threshold: Threshold | None = None,
        anomalies: bool = False,
        time_pattern: str | None = None,
        time_zone: str | tzinfo | None = None,
        channel: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
    ) -> Iterator[Event | Searched]:
        """Each file's events, and then its length or its error."""
        check_channel(channel)
        name_times = NameTimes(time_pattern, time_zone)
        search, threads = self.searcher(threshold, anomalies=anomalies), worker_count(workers)

        def searched(part: Index | list[Source]) -> Iterator[Event | Searched]:
            if isinstance(part, Index):
                from fewsound.model.indexed import refuse_name_times, search_index

                refuse_name_times(part, time_pattern, time_zone)
                return search_index(self, part, threshold, anomalies, channel, threads, ray)
            if ray:
                options = {"threshold": threshold, "anomalies": anomalies, "channel": channel}
                return spread_model(
                    self, "search", part, ray, **options, time_pattern=time_pattern, time_zone=time_zone
                )
            return search_sources(search, part, channel, threads, name_times, self.marked_channel)

        return (item for part in _parts(sources) for item in searched(part))

    def searcher(self, threshold: Threshold | None = None, *, anomalies: bool = False, live: bool = False) -> Search:
        """Searches streams as the model does now, whatever is changed later."""
        with self._editing:
            if anomalies and ANOMALY in self.classes:
                raise FewsoundError(f"a class is named {ANOMALY!r}, which is the label of anomalies; rename it")
            labels = [*self.classes, *[ANOMALY] * anomalies]
            acceptance = Acceptance.of(labels, threshold_map(threshold, labels), self.thresholds)
            return Search(self.scorer, acceptance, anomalies=anomalies, live=live)

    def listen(
        self,
        blocks: Iterable[Audio] | None = None,
        *,
        threshold: Threshold | None = None,
        anomalies: bool = False,
        on_start: Callable[[Event], None] | None = None,
        began: Callable[[], datetime] | None = None,
    ) -> Iterator[Event]:
        """Yield each event soon after its end, from blocks of any size or, by default, the microphone.

        Args:
            blocks: The stream.
            threshold: As in `detect`.
            anomalies: Likewise.
            on_start: Called as soon as an event is known to have begun, with what is known of it so far.
            began: Gives the clock time as the stream starts, from which events get their `time`.
        """
        if blocks is None:
            from fewsound.audio.live import microphone

            blocks, began = microphone(), began or datetime.now
        checked = (part for block in blocks if len(block.samples) for part in stream_audio(block, None))
        search = self.searcher(threshold, anomalies=anomalies, live=True)
        clock = Clock(began()) if began else None

        def announce(found: Found) -> None:
            if on_start:
                on_start(Event.of(found, None, clock))

        events = search(warning_of_reach(search, checked, "the stream"), on_start=announce)
        return (Event.of(found, None, clock) for found in events)

    def bands(self) -> dict[str, tuple[float, float]]:
        """Each class's range of Hz: its own band, or all that the encoder hears at its speed."""
        top = self.encoder.sample_rate / 2
        return {label: scale.band or (0.0, top * scale.slowdown) for label, scale in self.scales.items()}

    def digest(self) -> str:
        """Changes with anything that could change an answer."""
        head = self.head.trained.record["files"] if self.head.trained else self.head.name
        examples = [
            (example.label, example.start, example.end, example.band, example.channel, example.recording.digest)
            for example in self.examples
        ]
        settings = (
            __version__,
            self.scorer.describer.fingerprint,
            head,
            self.kind_doubt,
            sorted(self.thresholds.items()),
        )
        pools = (vectors.tobytes() for vectors in self.pool.vectors.values())
        return digest(b"".join([repr((settings, examples)).encode(), *pools]))

    def review(self) -> Review:
        """Leave-one-out accuracy, confused classes, and examples that look mislabelled or duplicated."""
        with self._editing:
            scorer, examples = self.scorer, self.examples
        return review_examples(scorer, examples)

    def add(self, label: str, audio: AudioLike, *, slowdown: float | None = None, channel: int | None = None) -> None:
        """Add examples to a class, new or not. If any cannot be used, none is added."""
        self.extend({label: audio}, slowdown=slowdown, channel=channel)

    def extend(self, examples: Examples, *, slowdown: float | None = None, channel: int | None = None) -> None:
        """Add a folder of class folders, a table or a mapping. If any cannot be used, none is added.

        A `slowdown` is kept for the classes that these examples are of.
        """
        check_channel(channel)
        check_slowdown(slowdown)
        clips = read_corpus(examples)
        check_room(len(self.examples) + len(clips))
        new = gather_examples(clips, channel, None, strict=True).examples
        with self._editing:
            check_room(len(self.examples) + len(clips))  # another thread may have added some meanwhile
            self.set_examples([*self.examples, *new], {example.label: slowdown for example in new} if slowdown else {})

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
        self.set_examples([self.examples[index] for index in kept])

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
        labeller = self.labeller()
        data = exported(labeller.scorer, labeller.acceptance)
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
                self.kind_doubt,
                self.encoder.fingerprint,
                archive.Part(self.head.name, self.head.trained.files if self.head.trained else {}),
                self.learnt,
                self.pool,
                self.thresholds,
            )
