"""Examples to a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from fewsound.audio.sources import check_channel
from fewsound.common.arrays import Floats
from fewsound.corpus import OTHER, Examples, read_corpus, select_split
from fewsound.encoders import DEFAULT_ENCODER, AllKinds, Encoder, open_encoder
from fewsound.heads import DEFAULT_HEAD, Head, load_head
from fewsound.heads.kinds import choose_kind
from fewsound.model.examples import Example, gather_examples
from fewsound.model.model import Model


def enroll(
    examples: Examples,
    encoder: str | Encoder = DEFAULT_ENCODER,
    kind: str = "auto",
    head: str | Head = DEFAULT_HEAD,
    *,
    split: str = "all",
    channel: int | None = None,
    workers: int | None = None,
) -> Model:
    """Make a model from a few examples of each class. Nothing is trained.

    In a folder or a table, a file that cannot be used is left out with a warning. In a mapping it is an error.

    Args:
        examples: A folder of class folders, a `{label: [audio, ...]}` mapping, or a table with `path,label`.
        encoder: `whisper-tiny`, `whisper-base`, `whisper-small` or `builtin`.
        kind: What tells the classes apart: `sounds`, `voices` or `words`. `auto` decides; see `Model.kind`.
        head: `prototype` or `neighbours`.
        split: Use only a table's rows of this split.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    check_channel(channel)
    clips, _ = select_split(read_corpus(examples), split)
    chosen_head = load_head(head)
    opened = open_encoder(encoder, kind)
    gathered = gather_examples(clips, opened, channel, workers, strict=isinstance(examples, Mapping))
    model = assemble(opened, chosen_head, gathered.examples, gathered.vectors)
    model.skipped = gathered.skipped
    return model


def assemble(encoder: Encoder, head: Head, examples: Sequence[Example], vectors: Floats) -> Model:
    """Make the model, first settling the kind if it is still open."""
    labels = np.array([example.label for example in examples], object)
    if isinstance(encoder, AllKinds) and (enrolled := labels != OTHER).any():
        kind = choose_kind(encoder, vectors[enrolled], np.unique(labels[enrolled], return_inverse=True)[1])
        return Model(encoder.only(kind), head, examples, encoder.part(vectors, kind))
    return Model(encoder, head, examples, vectors)
