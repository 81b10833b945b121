"""Made-up classes. A family gives take after take of one kind of sound, each a little different."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from open_audio import Sounds, load_sounds, open_sounds

from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import microphone, room
from fewsound.audio.sound import Sound
from fewsound.audio.sounding import hop_powers
from fewsound.common.arrays import Floats
from fewsound.corpus import Clip
from fewsound.scoring.segments import runs_of
from fewsound.scoring.views import change_of, focus, mel_power

Rng = np.random.Generator
Family = Callable[[Rng], Floats]
HOP = SAMPLE_RATE // 100
_BACKGROUNDS = ("ambience", "weather", "water", "bird", "insect", "frog", "machine", "vehicle", "crowd")
_CALLERS = ("bird", "frog", "insect", "mammal", "alarm")


def between(rng: Rng, low: float, high: float) -> float:
    """Evenly on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def one_of(rng: Rng, items: list):  # type: ignore[no-untyped-def, type-arg]  # noqa: ANN201
    return items[rng.integers(len(items))]


def at_speed(samples: Floats, speed: float) -> Floats:
    return np.interp(np.arange(0, len(samples) - 1, speed), np.arange(len(samples)), samples).astype(np.float32)


def faded(samples: Floats, seconds: float = 0.01) -> Floats:
    ramp = np.arange(len(samples), dtype=np.float32) / (seconds * SAMPLE_RATE)
    return samples * np.minimum(1, np.minimum(ramp, ramp[::-1]))


def looped(samples: Floats, count: int, rng: Rng) -> Floats:
    """From a random place, forwards and then backwards, so that there is no click."""
    both = np.concatenate([samples, samples[::-1]])
    return np.resize(np.roll(both, -rng.integers(max(1, len(samples) - count))), count)


def trimmed(samples: Floats) -> Floats:
    """To the part within 30 dB of its loudest moment."""
    loud = np.flatnonzero((powers := hop_powers(samples, HOP)) >= powers.max() / 1000)
    samples = samples[loud[0] * HOP : (loud[-1] + 1) * HOP]
    start, end = focus(mel_power(Sound.of(samples)))
    return samples[start * HOP : end * HOP]


@dataclass(frozen=True)
class _Syllable:
    seconds: float
    octaves: Floats  # the pitch at even steps
    decibels: Floats
    partials: Floats
    flutter: tuple[float, float]
    roughness: float

    @classmethod
    def random(cls, rng: Rng, longest: float) -> "_Syllable":
        knots = rng.integers(2, 6)
        partials = 10 ** rng.uniform(-1.6, 0, rng.choice([0, 0, 1, 2, 8]))
        return cls(
            between(rng, 0.035, longest),
            rng.normal(0, rng.uniform(0.03, 0.45), knots),
            rng.normal(0, 3, knots),
            np.r_[1, partials],
            (rng.uniform(12, 120), rng.choice([0, 0, rng.random()])),
            rng.choice([0, 0, 0, rng.uniform(0, 0.6)]),
        )

    def sung(self, rng: Rng, hz: float, pace: float, looseness: float) -> Floats:
        count = int(self.seconds * pace * SAMPLE_RATE)
        time, knots = np.linspace(0, 1, count), np.linspace(0, 1, len(self.octaves))
        flutter = self.flutter[1] * np.sin(2 * np.pi * self.flutter[0] * self.seconds * time)
        octaves = self.octaves + rng.normal(0, looseness / 2, len(knots))
        pitch = hz * 2 ** (np.interp(time, knots, octaves) + 0.1 * flutter)
        phase = 2 * np.pi * np.cumsum(pitch * (1 + self.roughness * rng.standard_normal(count))) / SAMPLE_RATE
        numbers = np.arange(1, len(self.partials) + 1)[:, None]
        tone = self.partials @ (np.sin((numbers * phase).astype(np.float32)) * (numbers * pitch < 7900))
        decibels = np.interp(time, knots, self.decibels + rng.normal(0, 20 * looseness, len(knots)))
        envelope = np.sin(np.pi * time).clip(min=0) ** 0.5 * 10 ** (decibels / 20) * (1 + 0.7 * flutter)
        return (tone * envelope + 1e-6 * rng.standard_normal(count)).astype(np.float32)


@dataclass(frozen=True)
class Species:
    """Its call is one syllable, or a song of many. `looseness` is in octaves, and loosens its pace too."""

    hz: float
    syllables: list[_Syllable]
    song: list[int]
    gap: float
    looseness: float
    improvises: bool

    @classmethod
    def random(cls, rng: Rng, hz: float | None = None) -> "Species":
        count = int(rng.choice([1, 1, 1, 1, 2, 3, 6, 12, 25]))
        syllables = [_Syllable.random(rng, min(1.2, 2.5 / count)) for _ in range(rng.integers(1, min(count, 6) + 1))]
        song = sorted(rng.integers(len(syllables), size=count).tolist())
        looseness = between(rng, 0.008, 0.22)
        return cls(
            hz or between(rng, 300, 5500), syllables, song, between(rng, 0.01, 0.15), looseness, rng.random() < 0.4
        )

    def neighbour(self, rng: Rng) -> "Species":
        """Another that sings in the same band or, plainly higher or lower, the same song; or backwards."""
        sort, sweep = rng.random(), abs(self.syllables[0].octaves[0] - self.syllables[0].octaves[-1])
        if sort < 0.25 and sweep > 0.15 + 2 * self.looseness:
            backwards = [replace(syllable, octaves=syllable.octaves[::-1]) for syllable in self.syllables]
            return replace(self, syllables=backwards, song=self.song[::-1])
        if sort < 0.8:
            return Species.random(rng, self.hz * 2 ** rng.normal(0, 0.2))
        return replace(self, hz=min(6500, self.hz * 2 ** (rng.choice([-1, 1]) * (0.35 + 5 * self.looseness))))

    def __call__(self, rng: Rng) -> Floats:
        hz, pace = self.hz * 2 ** rng.normal(0, self.looseness), 2 ** rng.normal(0, 0.04 + 2 * self.looseness)
        sung = [syllable.sung(rng, hz, pace, self.looseness) for syllable in self.syllables]
        song = self.song
        if self.improvises:
            order = rng.permutation(len(sung))
            song = [order[number] for number in song][: max(1, round(len(song) * rng.uniform(0.4, 1.1)))]
        gap = np.zeros(int(self.gap * pace * SAMPLE_RATE), np.float32)
        return np.concatenate([part for number in song for part in (gap, sung[number] * rng.uniform(0.6, 1))][1:])


def varied(takes: list[Floats], looseness: float) -> Family:
    """Recorded takes, each at a slightly different speed and through another microphone."""

    def take(rng: Rng) -> Floats:
        samples = at_speed(one_of(rng, takes), 2 ** rng.normal(0, looseness))
        return microphone(samples, rng, decibels=1 + 25 * looseness)

    return take


def pitch_of(samples: Floats) -> float:
    power = np.square(Sound.of(samples[: 2 * SAMPLE_RATE]).magnitudes).mean(axis=0)[2:]
    return (2 + float(np.searchsorted(power.cumsum(), power.sum() / 2))) * 40


def transposed(family: Family, octaves: float) -> Family:
    return lambda rng: at_speed(family(rng), 2**octaves)


def far_off(samples: Floats, rng: Rng) -> Floats:
    """With an echo that outlasts it."""
    return room(np.pad(samples, (0, SAMPLE_RATE // 4)), rng)


class Material:
    """The permitted recordings, sorted by what they can stand for."""

    def __init__(self, corpora: Path) -> None:
        self.corpora = corpora

    def table(self, name: str, seconds: float, one_in: int = 1) -> Sounds:
        """The first `seconds` of a corpus's train and validation clips."""
        with (self.corpora / name / "manifest.csv").open(newline="", encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["split"] != "test"][::one_in]
        clips = [Clip(self.corpora / name / row["path"], row["label"], group=row["group"]) for row in rows]
        loaded = load_sounds(clips, seconds)
        firsts = [row for row, clip in enumerate(loaded.clips) if not clip.start]
        return Sounds(
            [loaded.clips[row] for row in firsts], [np.trim_zeros(loaded.samples[row], "b") for row in firsts]
        )

    @cached_property
    def open(self) -> Sounds:
        return self.table("open-sounds", 10.0)

    @cached_property
    def insects(self) -> Sounds:
        return self.table("insectset32", 4.0)

    @cached_property
    def everyday(self) -> Sounds:
        return open_sounds(self.corpora, "sounds")

    @cached_property
    def words(self) -> Sounds:
        return open_sounds(self.corpora, "words")

    @cached_property
    def reading(self) -> Sounds:
        return open_sounds(self.corpora, "voices")

    @cached_property
    def backgrounds(self) -> list[Floats]:
        pairs = zip(self.open.clips, self.open.samples, strict=True)
        return [samples for clip, samples in pairs if clip.label in _BACKGROUNDS and len(samples) > 6 * SAMPLE_RATE]

    @cached_property
    def steady(self) -> list[list[Floats]]:
        """The clips of each recording that hardly changes: machines, water, drones."""
        recordings: dict[str, list[Floats]] = {}
        for sounds in (self.everyday, self.open):
            for clip, samples in zip(sounds.clips, sounds.samples, strict=True):
                if len(samples) >= 5 * SAMPLE_RATE:
                    levels = 10 * np.log10(hop_powers(samples, SAMPLE_RATE // 2) + 1e-12)
                    if levels.min() > -80 and np.ptp(levels) < 6 and change_of(mel_power(Sound.of(samples))) < 2:
                        recordings.setdefault(clip.name if sounds is self.open else str(clip.group), []).append(samples)
        return list(recordings.values())

    @cached_property
    def callers(self) -> list[list[Floats]]:
        """The calls of each recording that holds several of about one length."""
        found = []
        for clip, samples in zip(
            self.open.clips + self.insects.clips, self.open.samples + self.insects.samples, strict=True
        ):
            if clip.label in _CALLERS or "insect" in str(clip.source):
                powers = hop_powers(np.diff(samples), HOP)
                starts, ends = runs_of(powers > max(powers.max() / 100, 6 * np.quantile(powers, 0.2)), pause=8)
                usual = np.median(ends - starts) if len(starts) else 0
                alike = (ends - starts > max(3, usual / 1.8)) & (ends - starts < usual * 1.8)
                if alike.sum() >= 5:
                    spans = zip(starts[alike], ends[alike], strict=True)
                    found.append([faded(samples[max(0, start - 1) * HOP : (end + 1) * HOP]) for start, end in spans])
        return found

    def snippet(self, rng: Rng) -> Floats:
        """A loud moment of any recording, from 60 ms to 3 s."""
        samples = trimmed(one_of(rng, self.open.samples))
        count = int(between(rng, 0.06, 3) * SAMPLE_RATE)
        start = max(0, int(np.abs(samples).argmax()) - rng.integers(count // 2))
        return faded(np.pad(samples[start : start + count], (0, 4 * HOP)), 0.004)

    def everyday_class(self, rng: Rng, label: str | None = None) -> Family:
        label = label or one_of(rng, self.everyday.clips).label
        rows = [row for row, clip in enumerate(self.everyday.clips) if clip.label == label]
        order = iter(np.tile(rng.permutation(rows), 20))
        return lambda _: faded(trimmed(self.everyday.samples[next(order)]))

    def call(self, rng: Rng) -> Family:
        """Of any sort that keeps its shape."""
        sort = rng.random()
        if sort < 0.45:
            return Species.random(rng)
        if sort < 0.8:
            return varied(one_of(rng, self.callers), between(rng, 0.005, 0.06))
        return varied([self.snippet(rng)], between(rng, 0.01, 0.15))

    @cached_property
    def _spoken(self) -> dict[tuple[str, str], list[int]]:
        rows: dict[tuple[str, str], list[int]] = {}
        for row, clip in enumerate(self.words.clips):
            rows.setdefault((clip.label, str(clip.group)), []).append(row)
        return rows

    @cached_property
    def vocabulary(self) -> list[str]:
        return sorted({word for word, _ in self._spoken})

    @cached_property
    def speakers(self) -> list[str]:
        return sorted({speaker for _, speaker in self._spoken})

    def said(self, words: list[str], speaker: str, rng: Rng) -> Floats:
        takes = [self._spoken.get((word, speaker)) or self._spoken[word, self.speakers[0]] for word in words]
        parts = [trimmed(self.words.samples[one_of(rng, rows)]) for rows in takes]
        return np.concatenate([faded(part / part.std()) for part in parts]) / 20
