"""What the examples say about themselves: accuracy, confusions, and examples worth a second listen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.audio import load_audio
from fewsound.common.arrays import Floats, Ints, unit
from fewsound.heads import Bank
from fewsound.model.examples import Example
from fewsound.scoring import Scorer
from fewsound.scoring.bank import ViewBank
from fewsound.scoring.space import Space, noise_vectors

_ROWS_AT_ONCE = 512
_MOST_ONE_BY_ONE, _FOLDS = 200, 10
_DUPLICATE_DISTANCE = 0.025  # as a share of the usual distance within a class
_COMPARED_SECONDS, _COPY_CORRELATION = 10.0, 0.85
_SUSPECT_ODDS = 9.0
_LEAST_SKILL = 0.4  # of the way from chance to always right, under which the examples do not tell their classes apart


@dataclass(frozen=True)
class Confusion:
    label: str
    taken_for: str
    count: int


@dataclass(frozen=True)
class Suspect:
    """An example that sounds much more like another class."""

    example: str
    label: str
    sounds_like: str


@dataclass(frozen=True)
class Duplicate:
    example: str
    label: str
    copy_of: str
    label_of_copy: str


@dataclass(frozen=True)
class Review:
    """Each example is labelled by all the others, except those of its class that share its `group`.

    `accuracy` is in percent, over the `judged` examples: those with another in their class.
    It is None where there are none, or only one class. `certainty` is the mean probability given to the right class.
    """

    accuracy: float | None
    judged: int
    certainty: float | None
    tells_classes_apart: bool | None
    class_accuracy: dict[str, float]
    confusions: list[Confusion]
    suspects: list[Suspect]
    duplicates: list[Duplicate]


def _held_out_together(labels: Ints, groups: Sequence[str | None]) -> Ints:
    """A number for each support, shared within a class's group. A class of one group has its supports apart."""
    keys = [(label, group or row) for row, (label, group) in enumerate(zip(labels.tolist(), groups, strict=True))]
    groups_of_class = Counter(label for label, _ in set(keys))
    numbers: dict[object, int] = {}
    apart = (key if groups_of_class[key[0]] > 1 else row for row, key in enumerate(keys))
    return np.array([numbers.setdefault(key, len(numbers)) for key in apart])


def _held_out_probabilities(space: Space, bank: ViewBank, examples: Sequence[Example]) -> Floats:
    """(S, C) each support judged without itself and its group; zeros for a guest, and a class's only support.

    Past a few hundred groups, many are held out at once, spread over the classes.
    """
    supports = space.references.supports
    labels = supports.labels
    judged = np.flatnonzero((supports.counts[labels] > 1) & np.isin(labels, space.home_columns))
    probabilities = np.zeros((len(labels), len(supports.counts)), np.float32)
    groups = _held_out_together(labels[judged], [examples[row].group for row in space.members[judged]])
    count = len(set(groups.tolist()))
    folds = count if count <= _MOST_ONE_BY_ONE else _FOLDS
    for fold in range(folds if len(supports.counts) > 1 else 0):
        asked = judged[groups % folds == fold]
        kept = np.delete(np.arange(len(labels)), asked)
        probabilities[asked] = bank.compare(space.head, kept[None], labels[kept], asked[None]).probabilities[0]
    return probabilities


def _duplicates(bank: Bank, examples: Sequence[Example]) -> Iterator[Duplicate]:
    alike = 1 - _DUPLICATE_DISTANCE * (1 - bank.scale.within)
    for first in range(0, len(examples), _ROWS_AT_ONCE):
        rows = np.arange(first, min(first + _ROWS_AT_ONCE, len(examples)))
        earlier = np.tril(bank.similarity(rows[None], np.arange(rows[-1] + 1)[None])[0], first - 1)
        twins, cosines = earlier.argmax(axis=1).tolist(), earlier.max(axis=1)
        for row, column, cosine in zip(rows.tolist(), twins, cosines, strict=True):
            example, twin = examples[row], examples[column]
            if cosine >= alike and _share_a_waveform(example, twin):
                yield Duplicate(example.name, example.label, twin.name, twin.label)


def _share_a_waveform(example: Example, twin: Example) -> bool:
    """At any level and offset. Two takes of a steady sound have all but the same vector, yet are no copies."""
    rate = min(example.recording.sample_rate, twin.recording.sample_rate)
    excerpts = (part.mark().excerpt(0, _COMPARED_SECONDS)[0] for part in (example, twin))
    # Differences, since hum and rumble are much the same in every take.
    waves = [unit(np.diff(load_audio(excerpt, rate).samples, prepend=0)) for excerpt in excerpts]
    size = 1 << sum(map(len, waves)).bit_length()
    first, second = (np.fft.rfft(wave, size) for wave in waves)
    return bool(np.abs(np.fft.irfft(first * second.conj())).max() >= _COPY_CORRELATION)


def review_examples(scorer: Scorer, examples: Sequence[Example], *, seek_duplicates: bool = True) -> Review:
    """Seeking duplicates reads the audio of the examples that are alike, which may take far longer than the rest."""
    answers: list[tuple[str, str]] = []
    suspects, certainties, duplicates = [], [], list[Duplicate]()
    for space in scorer.spaces:
        supports, classes = space.references.supports, [scorer.classes[number] for number in space.classes]
        members = [examples[row] for row in space.members]
        noises = noise_vectors(scorer.encoder, space.tuning.band)
        bank = ViewBank(space.examples, space.examples, supports.scale, scorer.encoder.kind, noises)
        for row, probabilities in enumerate(_held_out_probabilities(space, bank, examples)):
            if probabilities.any():
                best, truth = classes[probabilities.argmax()], supports.labels[row]
                answers.append((members[row].label, best))
                certainties.append(probabilities[truth])
                # In a class of two there is no telling which is the odd one.
                if supports.counts[truth] > 2 and probabilities.max() > _SUSPECT_ODDS * probabilities[truth]:
                    suspects.append(Suspect(members[row].name, members[row].label, best))
        home = {scorer.classes[number] for number in space.home}
        if seek_duplicates:
            duplicates += [found for found in _duplicates(bank.vectors, members) if found.label in home]
    chance = 1 / len(scorer.classes)
    judged = Counter(label for label, _ in answers)
    right = Counter(label for label, best in answers if label == best)
    mistakes = Counter(answer for answer in answers if answer[0] != answer[1])
    return Review(
        accuracy=100 * right.total() / len(answers) if answers else None,
        judged=len(answers),
        certainty=float(np.mean(certainties)) if answers else None,
        tells_classes_apart=right.total() / len(answers) >= chance + _LEAST_SKILL * (1 - chance) if answers else None,
        class_accuracy={label: 100 * right[label] / count for label, count in judged.items()},
        confusions=[Confusion(*pair, count) for pair, count in mistakes.most_common()],
        suspects=suspects,
        duplicates=duplicates,
    )
