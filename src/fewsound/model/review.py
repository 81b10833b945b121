"""What the examples say about themselves: accuracy, confusions, and examples worth a second listen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewsound.model.classifier import Classifier

_ROWS_AT_ONCE = 512
_DUPLICATE_COSINE = 0.985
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
    """Each example is labelled by all the others.

    `accuracy` is in percent, over the `judged` examples: those with another in their class.
    It is None where there are none, or only one class.
    """

    accuracy: float | None
    judged: int
    class_accuracy: dict[str, float]
    confusions: list[Confusion]
    suspects: list[Suspect]
    duplicates: list[Duplicate]


def review_examples(classifier: Classifier, names: Sequence[str]) -> Review:
    """`names` holds one name per example given to the classifier."""
    supports, classes = classifier.supports, classifier.classes
    names = [names[row] for row in classifier.rows]
    labels = [classes[number] for number in supports.labels]
    sizes = Counter(labels)
    answers: list[tuple[str, str]] = []
    suspects, duplicates = [], []
    for first in range(0, len(labels), _ROWS_AT_ONCE):
        rows = np.arange(first, min(first + _ROWS_AT_ONCE, len(labels)))
        task = supports.held_out_task(rows)
        all_probabilities = classifier.head.probabilities(task, classifier.sharpness)[0]
        for row, probabilities, similarity in zip(rows, all_probabilities, task.similarity[0], strict=True):
            if row and similarity[twin := similarity[:row].argmax()] >= _DUPLICATE_COSINE:
                duplicates.append(Duplicate(names[row], labels[row], names[twin], labels[twin]))
            if sizes[labels[row]] < 2 or len(classes) < 2:
                continue
            best = classes[probabilities.argmax()]
            answers.append((labels[row], best))
            # In a class of two there is no telling which is the odd one.
            if sizes[labels[row]] > 2 and probabilities.max() > _SUSPECT_ODDS * probabilities[supports.labels[row]]:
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
        duplicates=duplicates,
    )
