"""Examples to a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from fewsound.audio import AudioLike, Source
from fewsound.audio.sources import check_channel, require_sources, source_bytes
from fewsound.common.arrays import Floats
from fewsound.common.errors import check_count
from fewsound.corpus import OTHER, Clip, Examples, read_corpus, select_split
from fewsound.encoders import AllKinds, Encoder, EncoderLike
from fewsound.encoders.corpus import embed_corpus
from fewsound.encoders.slowdown import MOST_SLOWDOWN, choose_slowdown
from fewsound.heads import Head, HeadLike, open_pair
from fewsound.heads.kinds import choose_kind
from fewsound.heads.rejection import Threshold, threshold_map
from fewsound.model.examples import MOST_EXAMPLES, Example, embed_examples, gather_examples
from fewsound.model.model import Model

_MOST_UNLABELLED = 1_000
_LONG_FILE_BYTES = 4 << 20


def enroll(
    examples: Examples,
    encoder: EncoderLike | None = None,
    kind: str = "auto",
    head: HeadLike | None = None,
    unlabeled: AudioLike | None = None,
    *,
    threshold: Threshold | None = None,
    slowdown: int | None = None,
    split: str = "all",
    channel: int | None = None,
    workers: int | None = None,
) -> Model:
    """Make a model from a few examples of each class. Nothing is trained.

    In a folder or a table, a file that cannot be used is left out with a warning. In a mapping it is an error.

    Args:
        examples: A folder of class folders, a `{label: [audio, ...]}` mapping, a table with `path,label`,
            annotation files, or a `Table` that names its columns.
        encoder: `whisper-tiny` (the default), `builtin`, or anything else that `load_encoder` takes.
        kind: What tells the classes apart: `sounds`, `voices` or `words`. `auto` decides; see `Model.kind`.
        head: `prototype` (the default), `neighbours`, `gnn`, or a trained folder. A trained encoder brings its own.
        unlabeled: Recordings from the same place, of any sounds, from which the classes are sharpened.
        threshold: Kept with the model; see `Model.predict`.
        slowdown: Hear audio this many times slower. By default it is set where examples lie above the encoder's band.
        split: Use only a table's rows of this split.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    check_channel(channel)
    clips, _ = select_split(read_corpus(examples, most=MOST_EXAMPLES if split == "all" else None), split)
    thresholds = threshold_map(threshold, sorted({clip.label for clip in clips}))
    sources = [] if unlabeled is None else require_sources(unlabeled)
    opened, chosen = open_pair(encoder, kind, head)
    if slowdown is not None:
        check_count("slowdown", slowdown, 1, MOST_SLOWDOWN)
    opened = opened.slowed(slowdown) if slowdown else slowed_for(opened, clips, channel)
    gathered = gather_examples(clips, opened, channel, workers, strict=isinstance(examples, Mapping))
    model = assemble(opened, chosen, gathered.examples, gathered.vectors)
    model.skipped, model.thresholds = gathered.skipped, thresholds
    if sources:
        model.unlabelled = _unlabelled_vectors(sources, model, channel, workers)
        model.set_examples(model.examples, model.vectors)
    return model


def slowed_for(encoder: Encoder, clips: Sequence[Clip], channel: int | None) -> Encoder:
    return encoder.slowed(choose_slowdown(clips, encoder.sample_rate, channel))


def _unlabelled_vectors(sources: Sequence[Source], model: Model, channel: int | None, workers: int | None) -> Floats:
    """Of an even sample of the files. Long ones are cut into pieces about as long as the examples."""
    chosen = sources[:: -(-len(sources) // _MOST_UNLABELLED)]
    seconds = float(np.median([example.seconds for example in model.examples]))
    is_long = [source_bytes(source) > _LONG_FILE_BYTES for source in chosen]
    parts = [
        embed_corpus(clips, model.encoder, segment, channel, workers, cached=False).vectors
        for long, segment in ((False, None), (True, min(max(seconds, 1.0), 30.0)))
        if (clips := [Clip(source, OTHER) for source, own in zip(chosen, is_long, strict=True) if own == long])
    ]
    vectors = np.concatenate(parts)
    return vectors[:: -(-len(vectors) // _MOST_UNLABELLED)]


def assemble(encoder: Encoder, head: Head, examples: Sequence[Example], vectors: Floats) -> Model:
    """Make the model, first settling the kind if it is still open."""
    labels = np.array([example.label for example in examples], object)
    if isinstance(encoder, AllKinds):
        enrolled = labels != OTHER if (labels != OTHER).any() else labels == OTHER
        numbers = np.unique(labels[enrolled], return_inverse=True)[1]
        kind = choose_kind(encoder, vectors[enrolled], numbers) if encoder.slowdown == 1 else "sounds"
        settled = encoder.only(kind)
        vectors = encoder.part(vectors, kind) if encoder.gives_vectors_of(kind) else embed_examples(examples, settled)
        return Model(settled, head, examples, vectors)
    return Model(encoder, head, examples, vectors)
