"""What the examples say about themselves: accuracy, confusions, and examples worth a second listen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.common.arrays import Floats, Ints
from fewsound.heads import Bank
from fewsound.model.classifier import Classifier
from fewsound.model.examples import Example

_ROWS_AT_ONCE = 512
_MOST_ONE_BY_ONE, _FOLDS = 200, 10
_DUPLICATE_DISTANCE = 0.025  # as a share of the usual distance within a class
_SUSPECT_ODDS = 9.0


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
    It is None where there are none, or only one class.
    """

    accuracy: float | None
    judged: int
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


def held_out_probabilities(classifier: Classifier, bank: Bank, examples: Sequence[Example]) -> Floats:
    """(S, C) each support judged without itself and its group; zeros for the only support of a class.

    Past a few hundred groups, many are held out at once, spread over the classes.
    """
    supports = classifier.supports
    labels, judged = supports.labels, np.flatnonzero(supports.counts[supports.labels] > 1)
    probabilities = np.zeros((len(labels), len(supports.counts)), np.float32)
    groups = _held_out_together(labels[judged], [examples[row].group for row in classifier.rows[judged]])
    count = len(set(groups.tolist()))
    folds = count if count <= _MOST_ONE_BY_ONE else _FOLDS
    for fold in range(folds):
        asked = judged[groups % folds == fold]
        kept = np.delete(np.arange(len(labels)), asked)
        probabilities[asked] = classifier.head.judge(bank.task(kept[None], labels[kept], asked[None])).probabilities[0]
    return probabilities


def _duplicates(bank: Bank, names: Sequence[str], labels: Sequence[str]) -> Iterator[Duplicate]:
    alike = 1 - _DUPLICATE_DISTANCE * (1 - bank.scale.within)
    for first in range(0, len(names), _ROWS_AT_ONCE):
        rows = np.arange(first, min(first + _ROWS_AT_ONCE, len(names)))
        earlier = np.tril(bank.similarity(rows[None], np.arange(rows[-1] + 1)[None])[0], first - 1)
        for row, twin, cosine in zip(rows.tolist(), earlier.argmax(axis=1).tolist(), earlier.max(axis=1), strict=True):
            if cosine >= alike:
                yield Duplicate(names[row], labels[row], names[twin], labels[twin])


def review_examples(classifier: Classifier, examples: Sequence[Example]) -> Review:
    supports, classes, names = classifier.supports, classifier.classes, classifier.names
    bank, labels = Bank(supports.vectors()[0], supports.scale), [classes[number] for number in supports.labels]
    answers: list[tuple[str, str]] = []
    suspects = []
    for row, probabilities in enumerate(held_out_probabilities(classifier, bank, examples) if len(classes) > 1 else []):
        if probabilities.any():
            best, own = classes[probabilities.argmax()], supports.labels[row]
            answers.append((labels[row], best))
            # In a class of two there is no telling which is the odd one.
            if supports.counts[own] > 2 and probabilities.max() > _SUSPECT_ODDS * probabilities[own]:
                suspects.append(Suspect(names[row], labels[row], best))
    judged = Counter(label for label, _ in answers)
    right = Counter(label for label, best in answers if label == best)
    mistakes = Counter(answer for answer in answers if answer[0] != answer[1])
    return Review(
        accuracy=100 * right.total() / len(answers) if answers else None,
        judged=len(answers),
        class_accuracy={label: 100 * right[label] / count for label, count in judged.items()},
        confusions=[Confusion(*pair, count) for pair, count in mistakes.most_common()],
        suspects=suspects,
        duplicates=list(_duplicates(bank, names, labels)),
    )
