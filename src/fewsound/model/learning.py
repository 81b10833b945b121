"""What a model learns from its examples. After a change, only the classes and rows that it touches are learnt again."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.common.errors import FewsoundError
from fewsound.common.parallel import ordered_map, worker_count
from fewsound.common.progress import track
from fewsound.corpus import OTHER
from fewsound.encoders import Encoder
from fewsound.heads import Head
from fewsound.model.examples import Example
from fewsound.model.pool import Pool
from fewsound.scoring import ClassModel, Describer, Scorer, Tuning
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.scoring.learning import learn_class
from fewsound.scoring.scale import tuning_of
from fewsound.scoring.space import Space
from fewsound.scoring.views import Views, row_size

T = TypeVar("T")

# Classes of other tunings are heard in a space too, so that their sounds are not taken for its own. These limits
# keep what is learnt in proportion to the classes.
_MOST_GUEST_CLASSES, _MOST_OF_A_GUEST, _MOST_OTHERS = 12, 5, 200


@dataclass(frozen=True)
class Heard:
    """Which examples were heard in a tuning, and a row of views for each."""

    members: Ints
    rows: Floats


@dataclass(frozen=True)
class Learnt:
    """`slowdowns` are those that the user set, by class; `*` stands for the classes not named."""

    examples: Sequence[Example] = ()
    slowdowns: Mapping[str, float] = field(default_factory=dict)
    classes: Mapping[str, ClassModel] = field(default_factory=dict)
    heard: Mapping[Tuning, Heard] = field(default_factory=dict)

    def class_key(self, label: str, members: Sequence[int]) -> Hashable:
        """All that a class's model depends on. Its name is no part of that."""
        slowdown = self.slowdowns.get(label, self.slowdowns.get(EVERY_CLASS))
        return slowdown, tuple((_sound_key(self.examples[row]), self.examples[row].band) for row in members)


def _sound_key(example: Example) -> Hashable:
    return id(example.recording), example.start, example.end


def members_by_label(examples: Sequence[Example]) -> dict[str, list[int]]:
    members: dict[str, list[int]] = {}
    for row, example in enumerate(examples):
        members.setdefault(example.label, []).append(row)
    return dict(sorted(members.items()))


def learn(
    examples: Sequence[Example], slowdowns: Mapping[str, float], encoder: Encoder, earlier: Learnt, workers: int | None
) -> Learnt:
    """`earlier` must have been learnt with the same encoder."""
    members, threads = members_by_label(examples), worker_count(workers)
    others = members.pop(OTHER, [])
    if not members:
        raise FewsoundError(f"a model needs at least one class besides {OTHER!r}")
    wanted = Learnt(examples, slowdowns)
    before = members_by_label(earlier.examples)
    known = {earlier.class_key(label, before[label]): model for label, model in earlier.classes.items()}

    def class_model(label: str) -> ClassModel:
        if model := known.get(wanted.class_key(label, members[label])):
            return model
        marks = [examples[row].mark() for row in members[label]]
        return learn_class(marks, encoder, slowdowns.get(label, slowdowns.get(EVERY_CLASS)))

    models = track(ordered_map(class_model, members, threads), "Learning", len(members))
    classes = dict(zip(members, models, strict=True))
    tunings, heard = _tunings(classes, encoder), {}
    for tuning in dict.fromkeys(tunings.values()):
        home = [label for label in members if tunings[label] == tuning]
        guests = _spread([label for label in members if tunings[label] != tuning], _MOST_GUEST_CLASSES)
        rows = [row for label in home for row in members[label]]
        rows += [row for label in guests for row in _spread(members[label], _MOST_OF_A_GUEST)]
        rows += _spread(others, _MOST_OTHERS) if guests else others
        heard[tuning] = _hear(examples, np.sort(rows), Describer(encoder, [tuning], augmented=True), earlier, threads)
        sounding = set(heard[tuning].members[heard[tuning].rows.any(axis=1)].tolist())
        for label in (label for label in home if not sounding.intersection(members[label])):
            raise FewsoundError(
                f"{examples[members[label][0]].name}: is too short, or holds no sound, at the scale of {label!r} "
                f"({classes[label].scale}); check its box, and leave out --slowdown"
            )
    return Learnt(tuple(examples), slowdowns, classes, heard)


def _tunings(classes: Mapping[str, ClassModel], encoder: Encoder) -> dict[str, Tuning]:
    scales = {label: model.scale for label, model in classes.items()}
    return {label: tuning_of(float(scale.slowdown), scale.band, encoder.sample_rate) for label, scale in scales.items()}


def _spread(items: list[T], most: int) -> list[T]:
    return items[:: max(1, -(-len(items) // most))]


def _hear(examples: Sequence[Example], members: Ints, describer: Describer, earlier: Learnt, threads: int) -> Heard:
    known: dict[Hashable, Floats] = {}
    if before := earlier.heard.get(describer.tunings[0]):
        known = {
            _sound_key(earlier.examples[row]): views for row, views in zip(before.members, before.rows, strict=True)
        }
    new = [examples[row] for row in members if _sound_key(examples[row]) not in known]
    described = ordered_map(lambda example: describer.embed_stream(example.blocks()), new, threads)
    known.update(zip(map(_sound_key, new), track(described, "Embedding", len(new)), strict=True))
    return Heard(members, np.stack([known[_sound_key(examples[row])] for row in members]))


def fits(learnt: Learnt, encoder: Encoder) -> bool:
    """Whether what was read from a file has the shapes that this encoder gives."""
    labels = {example.label for example in learnt.examples} - {OTHER}
    return (
        set(learnt.classes) == labels
        and set(_tunings(learnt.classes, encoder).values()) == set(learnt.heard)
        and all(heard.rows.shape == (len(heard.members), row_size(encoder)) for heard in learnt.heard.values())
    )


def scorer_of(learnt: Learnt, encoder: Encoder, head: Head, pool: Pool, doubt: float) -> Scorer:
    classes, tunings = sorted(learnt.classes), _tunings(learnt.classes, encoder)
    numbers = {label: number for number, label in enumerate(classes)}
    labels = np.array([numbers.get(example.label, -1) for example in learnt.examples])
    spaces = [
        Space(
            encoder,
            head,
            tuning,
            Views(heard.rows, encoder.dimensions),
            heard.members,
            labels[heard.members],
            home=[numbers[label] for label in classes if tunings[label] == tuning],
            pool=pool.in_tuning(tuning),
            doubt=doubt,
        )
        for tuning, heard in learnt.heard.items()
    ]
    return Scorer(classes, [learnt.classes[label] for label in classes], spaces)
