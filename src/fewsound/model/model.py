"""Examples, an encoder and a head: the thing that labels audio."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fewsound.audio import AudioLike
from fewsound.audio.sources import check_channel, require_sources
from fewsound.common.arrays import Floats
from fewsound.common.errors import FewsoundError
from fewsound.common.files import PathLike, as_path
from fewsound.corpus import OTHER, Examples, read_corpus
from fewsound.corpus.clip import clean_label
from fewsound.encoders import Encoder
from fewsound.heads import Head
from fewsound.model import archive
from fewsound.model.classifier import Classifier
from fewsound.model.examples import Example, gather_examples
from fewsound.model.prediction import Prediction
from fewsound.model.review import Review, review_examples


class Model:
    """Made by `fewsound.enroll` or `fewsound.load`.

    Attributes:
        examples: Every example, in the order enrolled.
        vectors: One row per example.
        skipped: Why each example file that could not be used was left out.
    """

    def __init__(self, encoder: Encoder, head: Head, examples: Sequence[Example], vectors: Floats) -> None:
        self.encoder, self.head = encoder, head
        self.skipped: list[str] = []
        self._set_examples(examples, vectors)

    def _set_examples(self, examples: Sequence[Example], vectors: Floats) -> None:
        labels = [example.label for example in examples]
        if set(labels) <= {OTHER}:
            raise FewsoundError(f"a model needs at least one class besides {OTHER!r}")
        self.classifier = Classifier(vectors, labels, self.head, self.encoder.sharpness)
        self.examples, self.vectors = tuple(examples), vectors

    @property
    def classes(self) -> list[str]:
        return list(self.classifier.classes)

    @property
    def kind(self) -> str | None:
        return self.encoder.kind

    @property
    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(example.label for example in self.examples).items()))

    def __repr__(self) -> str:
        return (
            f"Model({len(self.classes)} classes, {len(self.examples)} examples, "
            f"encoder={self.encoder.name!r}, kind={self.kind!r}, head={self.head.name!r})"
        )

    def predict(
        self,
        audio: AudioLike,
        *,
        closed_set: bool = False,
        channel: int | None = None,
        workers: int | None = None,
    ) -> list[Prediction]:
        """Label audio, one prediction per file, in the order given. A bad file fills its own `error`.

        Args:
            audio: A path, a folder, an `Audio`, or a list of them.
            closed_set: Take every sound for one of the classes, and never answer `unknown`.
            channel: One channel to use, counting from 1, in place of the mix of all.
            workers: How many threads to use; by default, one per core.
        """
        return list(self.iter_predict(audio, closed_set=closed_set, channel=channel, workers=workers))

    def iter_predict(
        self,
        audio: AudioLike,
        *,
        closed_set: bool = False,
        channel: int | None = None,
        workers: int | None = None,
    ) -> Iterator[Prediction]:
        """As `predict`, yielding each prediction as soon as it and those before it are ready."""
        classifier = self.classifier
        for source, vector in self.encoder.embed_each(require_sources(audio), channel, workers, "Labelling"):
            path = str(source) if isinstance(source, Path) else None
            if isinstance(vector, FewsoundError):
                yield Prediction(path, "error", error=str(vector))
            else:
                yield classifier.predict(path, vector, closed_set)

    def review(self) -> Review:
        """Leave-one-out accuracy, confused classes, and examples that look mislabelled or duplicated."""
        return review_examples(self.classifier, [example.name for example in self.examples])

    def add(self, label: str, audio: AudioLike, *, channel: int | None = None) -> None:
        """Add examples to a class, new or not. If any cannot be used, none is added."""
        self.extend({label: audio}, channel=channel)

    def extend(self, examples: Examples, *, channel: int | None = None) -> None:
        """Add a folder of class folders, a table or a mapping. If any cannot be used, none is added."""
        check_channel(channel)
        new = gather_examples(read_corpus(examples), self.encoder, channel, None, strict=True)
        self._set_examples([*self.examples, *new.examples], np.concatenate([self.vectors, new.vectors]))

    def remove(self, label: str, paths: PathLike | Sequence[PathLike] | None = None) -> None:
        """Remove a class, or only its examples from the files given. The files need not exist any more."""
        label = clean_label(label)
        doomed = {index for index, example in enumerate(self.examples) if example.label == label}
        if not doomed:
            raise FewsoundError(f"the model has no class {label!r}; it has {', '.join(self.counts)}")
        if paths is not None:
            listed = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
            doomed = {index for path in listed for index in self._examples_from(as_path(path), doomed)}
        kept = [index for index in range(len(self.examples)) if index not in doomed]
        self._set_examples([self.examples[index] for index in kept], self.vectors[kept])

    def _examples_from(self, path: Path, among: set[int]) -> list[int]:
        found = [index for index in among if self.examples[index].is_from(path)]
        exact = [index for index in found if Path(self.examples[index].path) == path]
        files = sorted({self.examples[index].path for index in exact or found})
        if not files:
            raise FewsoundError(f"{path}: is not an example of {self.examples[min(among)].label!r}")
        if len(files) > 1:
            raise FewsoundError(f"{path}: could be any of {', '.join(files)}; give more of the path")
        return exact or found

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model, with its examples' audio, to one file.

        An earlier model at `path` is replaced. Any other file is replaced only with `overwrite`.
        """
        contents = archive.Contents(
            self.encoder.name,
            self.kind,
            self.encoder.fingerprint,
            self.head.name,
            self.examples,
            self.vectors,
        )
        archive.write(as_path(path), contents, overwrite)
