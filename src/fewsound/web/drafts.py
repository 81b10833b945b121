"""A model as plain parts, and the difference between two such drafts, which can be applied in either direction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fewsound.common.trained import digest
from fewsound.corpus import OTHER
from fewsound.encoders import Encoder
from fewsound.heads import Head
from fewsound.model.examples import Example
from fewsound.model.pool import Pool

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Listener:
    """`choosing` names the shipped encoder from which the kind is chosen anew as examples come."""

    encoder: Encoder
    head: Head
    pool: Pool = field(default_factory=Pool)
    doubt: float = 0.0
    choosing: str | None = None


@dataclass(frozen=True)
class Draft:
    """`classes` includes those that have no example yet."""

    listener: Listener
    examples: Sequence[Example] = ()
    classes: frozenset[str] = frozenset()
    slowdowns: Mapping[str, float] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)

    def with_examples(self, added: Sequence[Example] = (), removed: Sequence[Example] = ()) -> "Draft":
        gone = set(map(id, removed))
        examples = [*(example for example in self.examples if id(example) not in gone), *added]
        return replace(self, examples=examples, classes=self.classes | {example.label for example in added} - {OTHER})

    def renamed(self, old: str, new: str) -> "Draft":
        def moved(values: Mapping[str, float]) -> dict[str, float]:
            return {new if label == old else label: value for label, value in values.items()}

        examples = [replace(example, label=new) if example.label == old else example for example in self.examples]
        classes = self.classes - {old} | {new}
        return Draft(self.listener, examples, classes, moved(self.slowdowns), moved(self.thresholds))

    def without_class(self, label: str) -> "Draft":
        examples = [example for example in self.examples if example.label != label]
        slowdowns, thresholds = (patched(values, {label: None}) for values in (self.slowdowns, self.thresholds))
        return Draft(self.listener, examples, self.classes - {label}, slowdowns, thresholds)


def patched(values: Mapping[str, T], patch: Mapping[str, T | None]) -> dict[str, T]:
    return {name: value for name, value in {**values, **patch}.items() if value is not None}


def is_same_sound(first: Example, second: Example) -> bool:
    """Names say nothing: many uploads are called `0.wav`."""
    forms = [(each.start, each.end, each.recording.samples) for each in (first, second)]
    return forms[0] == forms[1] and first.recording.digest == second.recording.digest


def example_id(example: Example) -> str:
    return digest(repr((example.label, example.path, example.start, example.end, example.recording.digest)).encode())[
        :24
    ]


@dataclass(frozen=True)
class _Side:
    """What one draft has and the other lacks. Examples are given by their places."""

    examples: dict[int, Example]
    classes: frozenset[str]
    slowdowns: dict[str, float | None]
    thresholds: dict[str, float | None]
    listener: Listener | None

    @classmethod
    def of(cls, draft: Draft, other: Draft) -> "_Side":
        def differing(here: Mapping[str, float], there: Mapping[str, float]) -> dict[str, float | None]:
            return {name: here.get(name) for name in {*here, *there} if here.get(name) != there.get(name)}

        shared = set(map(id, other.examples))
        return cls(
            {place: example for place, example in enumerate(draft.examples) if id(example) not in shared},
            draft.classes - other.classes,
            differing(draft.slowdowns, other.slowdowns),
            differing(draft.thresholds, other.thresholds),
            None if draft.listener is other.listener else draft.listener,
        )


@dataclass(frozen=True)
class Difference:
    before: _Side
    after: _Side

    @classmethod
    def between(cls, before: Draft, after: Draft) -> "Difference":
        return cls(_Side.of(before, after), _Side.of(after, before))

    def reversed(self) -> "Difference":
        return Difference(self.after, self.before)

    def applied(self, draft: Draft) -> Draft:
        """Whatever else has changed since, by the command line for one, stays."""
        labels = {example.label for example in self.before.examples.values()}
        places: dict[str, list[int]] = {}
        for place, example in enumerate(draft.examples):
            if example.label in labels:
                places.setdefault(example_id(example), []).append(place)
        gone = {found.pop() for each in self.before.examples.values() if (found := places.get(example_id(each)))}
        examples = [example for place, example in enumerate(draft.examples) if place not in gone]
        for place, example in self.after.examples.items():
            examples.insert(place, example)
        classes = draft.classes - self.before.classes | self.after.classes | {each.label for each in examples}
        return Draft(
            self.after.listener or draft.listener,
            examples,
            classes - {OTHER},
            patched(draft.slowdowns, self.after.slowdowns),
            patched(draft.thresholds, self.after.thresholds),
        )
