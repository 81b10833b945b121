"""Examples to a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from fewsound.audio import AudioLike
from fewsound.audio.sources import check_channel, require_sources
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.corpus import OTHER, Examples, read_corpus, select_split
from fewsound.encoders import AllKinds, Encoder, EncoderLike
from fewsound.heads import Head, HeadLike, open_pair
from fewsound.model.examples import MOST_EXAMPLES, Example, gather_examples
from fewsound.model.learning import Learnt, learn, members_by_label
from fewsound.model.model import Model
from fewsound.model.pool import Pool
from fewsound.scoring import Mark, Threshold, threshold_map
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.scoring.extent import measure_extent
from fewsound.scoring.kinds import KindChoice, choose_kind, telling_examples
from fewsound.scoring.scale import check_slowdown


def enroll(
    examples: Examples,
    encoder: EncoderLike | None = None,
    kind: str = "auto",
    head: HeadLike | None = None,
    unlabeled: AudioLike | None = None,
    *,
    threshold: Threshold | None = None,
    slowdown: float | None = None,
    split: str = "all",
    channel: int | None = None,
    workers: int | None = None,
) -> Model:
    """Make a model from a few examples of each class. Nothing is trained.

    In a folder or a table, a file that cannot be used is left out with a warning. In a mapping it is an error.

    Args:
        examples: A folder of class folders, a `{label: [audio, ...]}` mapping, a table with `path,label`,
            annotation files, or a `Table` that names its columns.
        encoder: Anything that `load_encoder` takes. By default `builtin` for sounds, and Whisper for speech.
        kind: What tells the classes apart: `sounds`, `voices` or `words`. `auto` decides; see `Model.kind`.
        head: `prototype` (the default), `neighbours`, `gnn`, or a trained folder. A trained encoder brings its own.
        unlabeled: Recordings from the same place, of any sounds, from which the classes are sharpened.
        threshold: Kept with the model; see `Model.predict`.
        slowdown: Hear every class this many times slower, from 1/16 to 32. By default each gets its own speed.
        split: Use only a table's rows of this split.
        channel: One channel to use, counting from 1, in place of the mix of all.
        workers: How many threads to use; by default, one per core.
    """
    check_channel(channel)
    check_slowdown(slowdown)
    clips, _ = select_split(read_corpus(examples, most=MOST_EXAMPLES if split == "all" else None), split)
    thresholds = threshold_map(threshold, sorted({clip.label for clip in clips}))
    sources = [] if unlabeled is None else require_sources(unlabeled)
    opened, chosen = open_pair(encoder, kind, head)
    gathered = gather_examples(clips, channel, workers, strict=isinstance(examples, Mapping))
    model = assemble(opened, chosen, gathered.examples, {EVERY_CLASS: slowdown} if slowdown else {}, workers)
    if sources:
        seconds = float(np.median([example.seconds for example in model.examples]))
        model = model.with_pool(Pool.of(sources, model.scorer.describer, seconds, channel, workers))
    model.skipped, model.thresholds = gathered.skipped, thresholds
    return model


def assemble(
    encoder: Encoder,
    head: Head,
    examples: Sequence[Example],
    slowdowns: Mapping[str, float],
    workers: int | None = None,
) -> Model:
    """Make the model, first settling the kind if it is still open."""
    doubt = 0.0
    if isinstance(encoder, AllKinds):
        choice = kind_of(examples, encoder, slowdowns, workers)
        encoder, doubt = encoder.only(choice.kind), choice.doubt
    return Model(encoder, head, learn(examples, slowdowns, encoder, Learnt(), workers), kind_doubt=doubt)


def kind_of(
    examples: Sequence[Example], encoder: AllKinds, slowdowns: Mapping[str, float], workers: int | None = None
) -> KindChoice:
    enrolled = [example for example in examples if example.label != OTHER]
    if not enrolled or any(slowdown != 1 for slowdown in slowdowns.values()):
        return KindChoice("sounds")
    labels = np.unique([example.label for example in enrolled], return_inverse=True)[1]
    rows = telling_examples(labels)
    telling = [enrolled[row] for row in rows]
    vectors = ordered_map(lambda example: encoder.embed_stream(example.blocks()), telling, worker_count(workers))
    choice = choose_kind(encoder, np.stack(list(vectors)), labels[rows])
    # What seems to be speech at a speed that does not suit it is not.
    marks = ([telling[row].mark() for row in members] for members in members_by_label(telling).values())
    if choice.kind != "sounds" and any(_lies_outside_speech(part, encoder.sample_rate) for part in marks):
        return KindChoice("sounds")
    return choice


def _lies_outside_speech(marks: Sequence[Mark], sample_rate: int) -> bool:
    return not 1 / 2 <= measure_extent(marks, sample_rate).slowdown <= 2
