"""Simulated searches: classes are enrolled as a user would, and sought in a recording whose events are known."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

import fewsound
from fewsound import Audio
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import add_noise, band_limit, microphone
from fewsound.audio.samples import join
from fewsound.audio.sound import FRAME_RATE, Sound, front_end
from fewsound.common.arrays import Floats
from fewsound.corpus import OTHER, Clip, read_corpus
from fewsound.corpus.tables import read_spans
from fewsound.scoring.scene import Scene
from fewsound.scoring.views import mel_power
from simulation.families import (
    Family,
    Material,
    Rng,
    Species,
    between,
    faded,
    far_off,
    looped,
    one_of,
    pitch_of,
    transposed,
    trimmed,
)

SORTS = {"calls": 0.52, "everyday": 0.14, "steady": 0.11, "finch": 0.05, "words": 0.15, "voices": 0.03}
_LEAST_OVERLAP = 0.3
Event = tuple[float, float, str]


@dataclass(frozen=True)
class Search:
    """`rarity` is how much rarer the events of such a class are in life than in this short recording."""

    examples: list[Clip]
    samples: Floats
    events: list[Event]
    kind: str = "sounds"
    rarity: float = 1.0


@dataclass(frozen=True)
class Place:
    """Its background, and how far above that its sounds stand, in their own bands."""

    background: Floats | None
    hiss: float
    decibels: float
    spread: float
    echoes: float

    @classmethod
    def random(cls, material: Material, rng: Rng, lowest: float = 9) -> "Place":
        background = one_of(rng, material.backgrounds) if rng.random() < 0.8 else None
        decibels = rng.uniform(lowest, 28) if rng.random() < 0.7 else rng.uniform(28, 55)
        return cls(background, rng.uniform(0, 25), decibels, rng.uniform(1, 9), rng.choice([0, 0.3, 1]))


@dataclass
class Recording:
    place: Place
    rng: Rng
    seconds: float
    events: list[Event] = field(default_factory=list)

    def __post_init__(self) -> None:
        count, rng = int(self.seconds * SAMPLE_RATE), self.rng
        if self.place.background is None:
            # Noise is made a few seconds at a time, since its filter is the slow part.
            tone = np.tile(np.float32([1e-3, -1e-3]), 4 * SAMPLE_RATE)
            bed = add_noise(tone, rng, -40) if rng.random() < 0.7 else rng.standard_normal(len(tone), np.float32)
        else:
            bed = add_noise(self.place.background, rng, self.place.hiss)
        self.samples = looped(bed / bed.std(), count, rng) * np.float32(0.003)
        self._floor = np.median(mel_power(Sound.of(self.samples[: 4 * SAMPLE_RATE])), axis=0)

    def add(self, samples: Floats, start: float, label: str | None, least: float = 5) -> float:
        """Returns where it ends."""
        rng, end = self.rng, start + len(samples) / SAMPLE_RATE
        power = mel_power(Sound.of(samples[: 3 * SAMPLE_RATE])).mean(axis=0)
        strong = power > power.max() / 20
        ratio = (power / (self._floor + 1e-15))[strong].mean() * min(1, strong.sum() / 8)
        decibels = max(least, rng.normal(self.place.decibels, self.place.spread))
        samples = far_off(samples, rng) if rng.random() < self.place.echoes else samples
        part = self.samples[int(start * SAMPLE_RATE) :][: len(samples)]
        part += samples[: len(part)] * np.float32(np.sqrt(10 ** (decibels / 10) / (ratio + 1e-20)))
        if label and start < self.seconds - 0.02:
            self.events.append((start, min(end, self.seconds), label))
        return end

    def fill(self, families: dict[str, Family], gap: float, most: int, least: float = 5, at_once: float = 0) -> float:
        """The families' takes in turn, until each has given `most`, of which a share start `at_once` with the last.

        Returns where they end.
        """
        time = self.rng.uniform(0, min(gap, 2))
        for _ in range(most):
            start = None
            for label in self.rng.permutation(list(families)).tolist():
                start = time if start is None or self.rng.random() >= at_once else start
                if start < self.seconds - 0.3:
                    end = self.add(families[label](self.rng), start, label, least)
                    time = max(time, end + 0.03 + gap * self.rng.uniform(0.4, 1.6) / len(families))
        return time

    def clutter(self, families: list[Family], count: int) -> None:
        """Other sounds, which mostly keep clear of the events."""
        for _ in range(count):
            samples = one_of(self.rng, families)(self.rng)
            for start in self.rng.uniform(0, self.seconds, 3):
                end = start + len(samples) / SAMPLE_RATE
                if self.rng.random() < 0.1 or not any(start < last and first < end for first, last, _ in self.events):
                    self.add(samples, start, None)
                    break

    def audio(self, until: float | None = None) -> Audio:
        samples = self.samples[: None if until is None else int(until * SAMPLE_RATE)]
        return Audio(samples / np.float32(max(1, np.abs(samples).max())))


def _box(samples: Floats, rng: Rng) -> tuple[float, float]:
    power = np.square(Sound.of(samples).magnitudes).mean(axis=0)
    loud = (
        np.flatnonzero(power > power.max() * 10 ** -rng.uniform(1, 2.5)) * SAMPLE_RATE / front_end(SAMPLE_RATE).fft_size
    )
    return loud[0] * rng.uniform(0.8, 1), (loud[-1] + 80) * rng.uniform(1, 1.2)


def _clips(families: dict[str, Family], place: Place, shots: int, rng: Rng) -> list[Clip]:
    """Cut tight, or with some background around them."""
    padding, clips = rng.choice([0, 0.3, 1.2]), []
    for label, family in families.items():
        for _ in range(shots):
            samples, before, after = family(rng), *(padding * rng.uniform(0.3, 1.5, 2))
            recording = Recording(place, rng, before + len(samples) / SAMPLE_RATE + after + 0.02)
            recording.add(samples, before, None, least=12)
            clips.append(Clip(recording.audio(), label))
    return clips


def _loosely(events: list[Event], margin: float, rng: Rng | None = None) -> list[Event]:
    """As people mark them: with room around, and a little off."""

    def loose(start: float, end: float, label: str) -> Event:
        errors = rng.normal(0, 0.03 + margin / 3, 2) if rng else (0, 0)
        before, after = (end - start) * np.maximum(margin + np.array(errors), -0.2)
        return max(0, start - before), end + after, label

    return [loose(*event) for event in events]


def _search_of(
    material: Material, rng: Rng, families: dict[str, Family], strangers: list[Family], marked_share: float
) -> Search:
    seconds = float(np.mean([len(family(rng)) for family in families.values() for _ in range(2)])) / SAMPLE_RATE
    gap = float(np.clip(seconds * between(rng, 0.7, 60), 0.08, 9))
    shots, place = int(rng.choice([1, 2, 3, 5, 5, 5, 5, 5, 5, 8])), Place.random(material, rng)
    crowding, margin = rng.choice([0.1, 0.4, 0.8, 1.6]) / max(0.7, seconds), 0.0
    at_once = rng.choice([0, 0, 0.4])  # as drums are struck, or a chorus sings
    if is_marked := rng.random() < marked_share:
        margin = rng.choice([0, 0, 0.1, 0.25])
        first = Recording(place, rng, min(70, 4 + shots * (gap + 1.3 * seconds * len(families))))
        until = first.fill(families, gap, shots, least=8, at_once=at_once) + 2
        first.events = [event for event in first.events if event[1] < first.seconds]
        first.clutter(strangers[: 1 + rng.integers(len(strangers) + 1)], int(crowding * first.seconds))
        audio, is_boxed = first.audio(until), rng.random() < 0.3
        examples = [
            Clip(audio, label, start, end, band=_box(families[label](rng), rng) if is_boxed else None)
            for start, end, label in _loosely(first.events, margin, rng)
        ]
    else:
        examples = _clips(families, place, shots, rng)
    if rng.random() < 0.15:
        others = {OTHER: lambda rng: one_of(rng, strangers)(rng)}
        examples += _clips(others, place, int(rng.integers(1, 12)), rng)
    if rng.random() < (0.5 if is_marked else 0.7):
        place = Place.random(material, rng)
        octaves = rng.normal(0, 0.08)  # other individuals call there
        families = {label: transposed(family, octaves) for label, family in families.items()}
    recording = Recording(place, rng, float(np.clip(14 * (gap + seconds), 12, 45)))
    recording.fill(families, gap, 16, at_once=at_once)
    recording.clutter(strangers, int(crowding * recording.seconds))
    samples = recording.audio().samples
    if (fault := rng.random()) < 0.06:
        samples = samples.clip(-(level := np.abs(samples).max() * rng.uniform(0.1, 0.5)), level)
    elif fault < 0.1:
        samples[rng.integers(len(samples), size=len(samples) // 400)] += np.abs(samples).max() * rng.uniform(0.1, 1)
    return Search(examples, samples, _loosely(recording.events, margin), rarity=1.0 if is_marked else 1.5)


def _calls(material: Material, rng: Rng) -> Search:
    first = material.call(rng)

    def another(rng: Rng) -> Family:
        """Most share its band, as the birds of one wood do."""
        if isinstance(first, Species) and rng.random() < 0.5:
            return first.neighbour(rng)
        other = material.call(rng)
        octaves = np.log2(pitch_of(first(rng)) / pitch_of(other(rng))) + rng.normal(0, 0.2)
        return transposed(other, float(np.clip(octaves, -1, 1))) if rng.random() < 0.7 else other

    families = {str(number): another(rng) if number else first for number in range(rng.choice([1, 1, 1, 1, 2, 4]))}
    strangers = [*(another(rng) for _ in range(rng.integers(2, 8))), material.snippet]
    return _search_of(material, rng, families, strangers, marked_share=0.7)


def _everyday(material: Material, rng: Rng) -> Search:
    labels = rng.permutation(sorted({clip.label for clip in material.everyday.clips})).tolist()
    count = rng.choice([1, 1, 1, 2, 3])
    families = {label: material.everyday_class(rng, label) for label in labels[:count]}
    return _search_of(material, rng, families, [material.everyday_class(rng, label) for label in labels[-6:]], 0.4)


def _steady(material: Material, rng: Rng) -> Search:
    """Examples are short, and the sound then goes on for long."""
    chosen = [material.steady[number] for number in rng.choice(len(material.steady), 5, replace=False)]
    seconds, place = between(rng, 0.8, 4), Place.random(material, rng, lowest=12)

    def lasting(clips: list[Floats], shortest: float, longest: float) -> Family:
        return lambda rng: faded(looped(one_of(rng, clips), int(between(rng, shortest, longest) * SAMPLE_RATE), rng))

    count = rng.choice([1, 1, 2])
    examples = _clips({str(n): lasting(chosen[n], seconds, 1.2 * seconds) for n in range(count)}, place, 5, rng)
    recording = Recording(place if rng.random() < 0.5 else Place.random(material, rng, lowest=12), rng, 45)
    recording.fill({str(n): lasting(chosen[n], seconds, 40) for n in range(count)}, 14, 3, least=8)
    recording.clutter([*(lasting(clips, 1, 6) for clips in chosen[count:]), material.snippet], 8)
    return Search(examples, recording.audio().samples, recording.events, rarity=1.5)


def _finch(material: Material, rng: Rng) -> Search:
    """Real syllables, in quick succession."""
    folder = material.corpora / "detect-bengalese-finch"
    path = one_of(rng, sorted((folder / "bird0").glob("*.opus")))
    marks = sorted((clip for clip in _marks(folder) if clip.source == path), key=lambda clip: clip.start or 0)
    labels = rng.permutation(sorted({mark.label for mark in marks}))[: rng.choice([1, 1, 1, 3, 9])].tolist()
    examples = [shot for label in labels for shot in [mark for mark in marks if mark.label == label][:5]]
    samples = fewsound.load_audio(path).samples
    spans = [one_of(rng, _annotated(folder / "annotated.csv")[path][3:]) for _ in range(2)]
    parts, events, time = [], [], 0.0
    for start, end in spans:
        parts.append(samples[int(start * SAMPLE_RATE) : int(end * SAMPLE_RATE)])
        inside = (mark for mark in marks if start <= (mark.start or 0) < end)
        events += [((mark.start or 0) - start + time, (mark.end or 0) - start + time, mark.label) for mark in inside]
        time += len(parts[-1]) / SAMPLE_RATE
    return Search(examples, np.concatenate(parts), events)


@cache
def _marks(folder: Path) -> list[Clip]:
    return read_corpus(folder)


_annotated = cache(read_spans)


def _talk(material: Material, rng: Rng) -> Floats:
    return faded(one_of(rng, material.reading.samples))


def _words(material: Material, rng: Rng) -> Search:
    """A phrase among other phrases, halves of itself, and reading."""
    vocabulary, size = rng.permutation(material.vocabulary).tolist(), int(rng.choice([1, 2, 2]))
    phrases = {str(n): vocabulary[n * size :][:size] for n in range(rng.choice([1, 1, 1, 3]))}
    unused = vocabulary[len(phrases) * size :]
    speakers = material.speakers if rng.random() < 0.7 else [one_of(rng, material.speakers)]

    def saying(words: list[str], among: list[str] = speakers) -> Family:
        return lambda rng: microphone(material.said(words, one_of(rng, among), rng), rng, decibels=3)

    def half(rng: Rng) -> Floats:
        samples = saying(phrases["0"])(rng)
        part = faded(one_of(rng, np.array_split(samples, 2)), 0.02)
        return np.tile(part, rng.choice([1, 1, 2]))

    def stranger(rng: Rng) -> Floats:
        words = rng.choice(unused, rng.integers(1, 3)).tolist()
        return saying([one_of(rng, phrases["0"]), *words] if size > 1 and rng.random() < 0.2 else words)(rng)

    place = Place(None, 0, rng.uniform(30, 55), 4, 0.2) if rng.random() < 0.7 else Place.random(material, rng, 12)
    examples = _clips(
        {label: saying(words) for label, words in phrases.items()}, place, int(rng.choice([1, 3, 5, 5, 5])), rng
    )
    recording, time = Recording(place if rng.random() < 0.7 else Place.random(material, rng, 12), rng, 40), 0.3
    askers = speakers if rng.random() < 0.7 else material.speakers
    while time < recording.seconds - 2:
        sort, label = rng.choice(4, p=[0.3, 0.15, 0.3, 0.25]), one_of(rng, list(phrases))
        family = [saying(phrases[label], askers), half, stranger, lambda rng: _talk(material, rng)][sort]
        time = recording.add(family(rng), time, label if sort == 0 else None, least=10) + rng.choice([0.05, 0.4, 0.8])
    return Search(examples, recording.audio().samples, recording.events, "words", rarity=4.0)


def _voices(material: Material, rng: Rng) -> Search:
    rows: dict[str, list[int]] = {}
    for row, clip in enumerate(material.reading.clips):
        rows.setdefault(clip.label, []).append(row)
    speakers = rng.permutation(list(rows))[:6].tolist()
    enrolled = speakers[: rng.choice([1, 1, 3])]
    examples = [Clip(Audio(material.reading.samples[row]), label) for label in enrolled for row in rows[label][:5]]
    recording, time = Recording(Place(None, 0, rng.uniform(25, 50), 3, 0), rng, 40), 0.5
    while time < recording.seconds - 3:
        label = one_of(rng, speakers)
        samples = trimmed(material.reading.samples[one_of(rng, rows[label][5:] or rows[label])])
        time = recording.add(faded(samples), time, label, least=20) + rng.uniform(0.2, 1.5)
    return Search(examples, recording.audio().samples, recording.events, "voices", rarity=2.0)


def simulate_search(material: Material, seed: int) -> Iterator[dict[str, np.ndarray]]:
    """For each class of one search: the calibrator's inputs, which segments are events, and what each weighs."""
    rng = np.random.default_rng([7, seed])
    sort = rng.choice(list(SORTS), p=list(SORTS.values()))
    makers = {
        "calls": _calls,
        "everyday": _everyday,
        "steady": _steady,
        "finch": _finch,
        "words": _words,
        "voices": _voices,
    }
    search = makers[sort](material, rng)
    samples = band_limit(search.samples, rng) if sort == "words" and rng.random() < 0.2 else search.samples
    encoder = "builtin" if rng.random() < 0.4 else None
    try:
        scorer = fewsound.enroll(search.examples, encoder, search.kind, workers=1).scorer
    except fewsound.FewsoundError:  # such as a mark that fell off the end of its recording
        return
    for space in scorer.spaces:
        sound = Sound.of(join(space.tuning.heard([Audio(samples)], SAMPLE_RATE)).samples)
        for asked in scorer.questions(Scene(sound, mel_power(sound)), space):
            events = np.array([event[:2] for event in search.events if event[2] == scorer.classes[asked.number]])
            events = events.reshape(-1, 2) * FRAME_RATE * space.tuning.slowdown
            starts, ends = asked.segments.starts[:, None], asked.segments.ends[:, None]
            shared = (np.minimum(ends, events[:, 1]) - np.maximum(starts, events[:, 0])).clip(min=0)
            together = np.maximum(ends, events[:, 1]) - np.minimum(starts, events[:, 0])
            # A piece of a steady sound is right wherever it lies in it, and says nothing where it only touches it.
            is_piece = asked.segments.partial | scorer.models[asked.number].pattern.is_steady
            inside = (shared / np.minimum(ends - starts, np.ptp(events, axis=1))).max(axis=1, initial=0)
            overlap = (shared / together).max(axis=1, initial=0)
            is_event = np.where(is_piece, inside > 0.6, overlap > _LEAST_OVERLAP)
            counts = is_event | np.where(is_piece, inside < 0.05, overlap < 0.6 * _LEAST_OVERLAP)
            weights = counts * np.where(is_event, 1, search.rarity) / (is_event.sum() + 6) / len(scorer.classes) ** 0.5
            yield {
                "context": asked.context,
                "evidence": asked.evidence,
                "targets": is_event,
                "weights": weights,
                "spans": np.column_stack([asked.segments.starts, asked.segments.ends])
                * ~asked.segments.partial[:, None],
                "search": np.full(len(weights), seed),
                "sort": np.full(len(weights), list(SORTS).index(sort)),
            }
