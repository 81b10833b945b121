"""Answers as examples, and examples as answers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath

import numpy as np

from fewsound.audio.probing import read_span
from fewsound.common.errors import FewsoundError
from fewsound.corpus import OTHER, Clip
from fewsound.indexing import Decision, Recording
from fewsound.model.examples import Example, gather_examples
from fewsound.web.drafts import Draft, is_same_sound
from fewsound.web.folder import Listing, key_of

_COMPARED_SECONDS, _MOST_DIFFERENCE, _MOST_NAMESAKES = 2.0, 0.05, 5


def example_of(clip: Clip, channel: int | None) -> Example:
    try:
        return gather_examples([clip], channel, 1, strict=True).examples[0]
    except FewsoundError as error:
        raise FewsoundError(str(error).removesuffix(f"; class {clip.label!r} has no usable example")) from error


def taught(draft: Draft, decision: Decision, listing: Listing, channel: int | None) -> Draft:
    """With the decision as an example, in place of any that it repeats or denies."""
    decision = decision.followed(listing.catalogue)
    recording = listing.catalogue.by_path.get(decision.path)
    if recording is None or recording.fingerprint != decision.fingerprint:
        raise LookupError(f"{decision.path}: is missing, or has changed since it was answered")
    clip = Clip(listing.file_of(recording), decision.affirmed or OTHER, decision.start, decision.end)
    new = example_of(clip, channel)

    def is_outdated(example: Example) -> bool:
        if example.path != new.path or example.end is None or decision.end is None:
            return is_same_sound(example, new)
        span = example.start or 0, example.end
        return decision.covers(*span) if example.label == OTHER else decision.says(example.label, *span) is not None

    return draft.with_examples([new], list(filter(is_outdated, draft.examples)))


def decision_of(example: Example, recording: Recording) -> Decision:
    start, end = (None, None) if example.end is None else (example.start or 0, example.end)
    if example.label == OTHER:
        return Decision.on(recording, start, end, "rejected", None)
    return Decision.on(recording, start, end, "marked", example.label)


def answers_among(
    examples: Sequence[Example],
    listing: Listing,
    decisions: Mapping[tuple[str, str], Sequence[Decision]],
    channel: int | None,
) -> Iterator[Decision]:
    """For the examples that are cut from the folder's files, where nothing is decided yet."""
    by_name: dict[str, list[Recording]] = {_name(example.path): [] for example in examples}
    for recording in listing.recordings:
        by_name.get(_name(recording.path), []).append(recording)
    for example in examples:
        for recording in _likeliest(example, by_name[_name(example.path)]):
            span = example.start or 0, example.end or recording.seconds
            if any(decision.covers(*span) for decision in decisions.get(key_of(recording), ())):
                if example.path.replace("\\", "/").endswith(recording.path):
                    break
            elif _holds(listing.catalogue.file_of(recording), example, channel):
                yield decision_of(example, recording)
                break


def _name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _likeliest(example: Example, namesakes: Sequence[Recording]) -> list[Recording]:
    """The folder may have moved since, so the paths that end most alike come first."""
    parts = PurePath(example.path).parts[::-1]

    def unlikeness(recording: Recording) -> list[bool]:
        return [*(a != b for a, b in zip(parts, reversed(recording.path.split("/")), strict=False)), True]

    def fits(recording: Recording) -> bool:
        if example.end is None:
            return abs(recording.seconds - example.recording.seconds) < 0.05
        return (example.start or 0) < recording.seconds

    return sorted(filter(fits, namesakes), key=unlikeness)[:_MOST_NAMESAKES]


def _holds(file: Path, example: Example, channel: int | None) -> bool:
    start = example.start or 0
    try:
        stored = next(example.blocks())
        found = read_span(file, start, start + min(stored.seconds, _COMPARED_SECONDS), example.channel or channel)
    except FewsoundError:
        return False
    count = min(len(stored.samples), len(found.samples))
    difference = np.linalg.norm(stored.samples[:count] - found.samples[:count])
    return bool(difference <= _MOST_DIFFERENCE * np.linalg.norm(stored.samples[:count]))
