"""Sets of classes for simulated labelling. Each take comes in several forms: cut, framed or recorded otherwise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from notes import synthetic_notes

import fewsound
from fewsound import Audio, load_encoder
from fewsound.audio import SAMPLE_RATE
from fewsound.audio.augment import add_noise, microphone, rerecord
from fewsound.audio.sounding import hop_powers
from fewsound.common.arrays import Floats, unit
from fewsound.common.files import atomic_write, cache_folder
from fewsound.common.trained import digest
from fewsound.corpus import Clip, read_corpus
from fewsound.encoders.projected import OneKind
from fewsound.encoders.projection import leading_directions
from fewsound.heads.fitting import fit_scale, guess_scale
from fewsound.scoring import Describer
from fewsound.scoring.bank import ViewBank
from fewsound.scoring.space import noise_vectors
from fewsound.scoring.views import SLICES, Views
from fewsound.training.frozen import deal_folds
from simulation.families import Family, Material, Rng, Species, at_speed, between, far_off, looped, one_of, varied

CUT_SECONDS = (1, 0.45, 2.5)
Form = Callable[[Floats, Rng], Floats]
Take = tuple[Floats, str, str | None]  # samples, label and group


@dataclass(frozen=True)
class Recipe:
    """The last `faults` forms are no longer of their class. What a projection was `fitted` on is cross-fitted."""

    name: str
    kind: str
    weight: float
    takes: Callable[[Rng], Sequence[Take]]
    forms: Sequence[Form]
    faults: int = 0
    fitted: bool = False


@dataclass(frozen=True)
class World:
    """Row `form × takes + take` of the bank. The clips name the takes' classes and groups."""

    name: str
    weight: float
    clips: list[Clip]
    bank: ViewBank
    forms: int
    faults: int


def _plain(samples: Floats, _: Rng) -> Floats:
    return samples


def elsewhere(samples: Floats, rng: Rng) -> Floats:
    """Through another recorder, at another level, and perhaps with background around it."""
    if rng.random() < 0.5:
        samples = np.pad(samples, rng.integers(0, SAMPLE_RATE, 2))
        samples = add_noise(samples, rng, rng.uniform(12, 45))
    return rerecord(samples, rng) * np.float32(10 ** rng.uniform(-0.8, 0.3))


def cut_to(seconds: float) -> Form:
    def cut(samples: Floats, rng: Rng) -> Floats:
        count = int(seconds * SAMPLE_RATE)
        return samples[rng.integers(max(1, len(samples) - count)) :][:count]

    return cut


def _faulty(material: Material) -> Form:
    """A machine that whines, knocks, rattles, or runs at the wrong speed."""

    def faulty(samples: Floats, rng: Rng) -> Floats:
        # Of the lengths that sound takes have, so that a length tells nothing.
        seconds, sort = one_of(rng, [*CUT_SECONDS, CUT_SECONDS[0]]), rng.integers(5)
        samples, count = cut_to(1.3 * seconds)(samples, rng), int(seconds * SAMPLE_RATE)
        time = np.arange(len(samples)) / SAMPLE_RATE
        if sort == 0:
            return at_speed(samples, 2 ** (rng.choice([-1, 1]) * rng.uniform(0.1, 0.4)))[:count]
        if sort == 1:
            return microphone(samples, rng, decibels=6)[:count]
        added = [
            np.sin(2 * np.pi * between(rng, 200, 6000) * time),
            rng.standard_normal(len(time)) * np.exp(-between(rng, 60, 600) * (time % between(rng, 0.02, 0.4))),
            looped(material.snippet(rng), len(time), rng),
        ][sort - 2]
        gain = samples.std() / (added.std() + 1e-9) * 10 ** (rng.uniform(-16, 0) / 20)
        return (samples + gain * added).astype(np.float32)[:count]

    return faulty


def _of_families(families: Sequence[Family], count: int, rng: Rng) -> list[Take]:
    """Each class is recorded in one place or two, at levels that vary little or much."""
    takes = []
    for number, family in enumerate(families):
        clearness, spread, echoes = rng.uniform(12, 50), rng.choice([0, 2, 8]), rng.choice([0, 0.5])
        for _ in range(count):
            samples = family(rng)
            samples = np.pad(far_off(samples, rng) if rng.random() < echoes else samples, rng.integers(0, 4000, 2))
            samples = samples * np.float32(0.1 / np.abs(samples).max() * 10 ** (rng.normal(0, spread) / 20))
            takes.append(
                (add_noise(samples, np.random.default_rng([number, rng.integers(2)]), clearness), str(number), None)
            )
    return takes


def _individuals(material: Material, rng: Rng) -> list[Take]:
    """Classes that differ little: one call, at slightly different pitches and through different throats."""
    base = material.call(rng)

    def individual(seed: int) -> Family:
        speed = 2 ** np.random.default_rng(seed).normal(0, 0.12)
        return lambda rng: microphone(at_speed(base(rng), speed), np.random.default_rng(seed), decibels=3)

    return _of_families([individual(int(rng.integers(1 << 30))) for _ in range(9)], 12, rng)


def _machines(material: Material, rng: Rng) -> list[Take]:
    """A recording is a class. Its groups are its clips or the halves of its only one, between which it drifts."""
    takes = []
    for number in np.argsort([-len(clips) - 2 * rng.random() for clips in material.steady])[:60]:
        clips, drift = material.steady[number][:3], between(rng, 0.5, 4)
        for group, part in enumerate(clips if len(clips) > 1 else np.array_split(clips[0], 2)):
            part = microphone(at_speed(part, 2 ** rng.normal(0, 0.02 * drift)), rng, decibels=drift)
            takes += [(part * np.float32(10 ** rng.normal(0, 0.02)), str(number), str(group)) for _ in range(7)]
    return takes


def _states(material: Material, rng: Rng) -> list[Take]:
    """Classes that are much alike: two machines, each at several speeds and loads, which drift from day to day."""
    takes, machines = [], [one_of(rng, material.steady) for _ in range(2)]
    for number in range(10):
        speed, load = 2 ** rng.normal(0, 0.3), np.random.default_rng(rng.integers(1 << 30))
        samples = at_speed(microphone(one_of(rng, machines[number % 2]), load, decibels=4), speed)
        drift = between(rng, 0.7, 4)
        for group, part in enumerate(np.array_split(samples, 2)):
            part = microphone(at_speed(part, 2 ** rng.normal(0, 0.025 * drift)), rng, decibels=drift)
            takes += [(part, str(number), str(group))] * 7
    return takes


def _recordings(material: Material, rng: Rng) -> list[Take]:
    """Likewise of any long everyday sound, which may change a great deal from one clip to the next."""
    clips: dict[str, list[Floats]] = {}
    for clip, samples in zip(material.everyday.clips, material.everyday.samples, strict=True):
        if np.ptp(np.log10(hop_powers(samples, SAMPLE_RATE // 2) + 1e-12)) < 0.8:
            clips.setdefault(str(clip.group), []).append(samples)
    several = [(name, parts) for name, parts in clips.items() if len(parts) > 1]
    return [
        (part, name, str(group)) for name, parts in several for group, part in enumerate(parts[:4]) for _ in range(6)
    ]


def _telephones(material: Material, rng: Rng) -> list[Take]:
    """Voices that are hard to tell apart, each in its own room and at its own distance."""
    takes, speakers = [], rng.choice(material.speakers, 5, replace=False)
    for number in range(14):
        decibels, clearness, alike = rng.normal(-30, 7), rng.uniform(15, 45), rng.choice(speakers, rng.integers(1, 4))
        for word in rng.choice(material.vocabulary, 20).tolist():
            samples = np.pad(material.said([word], one_of(rng, alike.tolist()), rng), rng.integers(0, 1500, 2))
            samples = add_noise(microphone(samples, np.random.default_rng(number)), rng, clearness + rng.normal(0, 2))
            samples = samples / samples.std() * np.float32(10 ** ((decibels + rng.normal(0, 2.5)) / 20))
            takes.append((narrowband(samples), str(number), word))
    return takes


def narrowband(samples: Floats) -> Floats:
    return fewsound.load_audio(fewsound.load_audio(Audio(samples), 8000)).samples


def _look_alikes(rng: Rng, hz: float) -> list[Family]:
    """Species of one band, some of which sing another's song higher, lower or backwards."""
    species = [Species.random(rng, hz) for _ in range(6)]
    return [*species, *(one.neighbour(rng) for one in species)]


def _one_machine(material: Material, rng: Rng) -> list[Take]:
    """Classes that share their background, and differ by what is laid over it."""
    beds, takes = [one_of(rng, one_of(rng, material.steady)) for _ in range(rng.integers(1, 3))], []
    for number in range(8):
        family, decibels = varied([material.snippet(rng)], 0.03), rng.uniform(-14, 2)
        for _ in range(16):
            bed = cut_to(1.5)(one_of(rng, beds), rng)
            added = looped(np.pad(family(rng), (0, 2000)), len(bed), rng)
            gain = bed.std() / (added.std() + 1e-9) * 10 ** (decibels / 20) * (number > 0)
            takes.append((bed + np.float32(gain) * added, str(number), None))
    return takes


def _listed(clips: Sequence[Clip], samples: Sequence[Floats], most: int, by_group: bool = False) -> list[Take]:
    rows = np.sort(np.random.default_rng(0).permutation(len(clips))[:most])
    names = (
        (str(clips[row].group), clips[row].label) if by_group else (clips[row].label, clips[row].group) for row in rows
    )
    return [(samples[row], *pair) for row, pair in zip(rows, names, strict=True)]


def _syllables(folder: Path) -> list[Take]:
    """The first bird only: the second is kept for testing."""
    marks = [clip for clip in read_corpus(folder) if Path(clip.source).name == "bird0_0.opus"][:500]
    samples = fewsound.load_audio(marks[0].source).samples
    return [(samples[int(mark.start * SAMPLE_RATE) : int(mark.end * SAMPLE_RATE)], mark.label, None) for mark in marks]


def phrases(material: Material, rng: Rng, speakers: Sequence[str], count: int = 10) -> list[Take]:
    """Two words each, of which some phrases share one."""
    chosen = [rng.choice(material.vocabulary[:14], 2, replace=False).tolist() for _ in range(14)]
    return [
        (material.said(words, speaker, rng), " ".join(words), speaker if len(speakers) > 1 else None)
        for words in chosen
        for speaker in rng.choice(speakers, count).tolist()
    ]


def recipes(material: Material) -> Iterator[Recipe]:
    both = [_plain, elsewhere]

    def listed(name: str, most: int, by_group: bool = False) -> Callable[[Rng], list[Take]]:
        return lambda _: _listed(getattr(material, name).clips, getattr(material, name).samples, most, by_group)

    def notes(hz: float | None) -> Callable[[Rng], list[Take]]:
        return lambda _: _listed(*vars(synthetic_notes(24, 14, seed=1, centre_hz=hz)).values(), 1000)

    yield Recipe("everyday", "sounds", 4, listed("everyday", 1300), both, fitted=True)
    yield Recipe("insects", "sounds", 1, listed("insects", 400), both)
    yield Recipe("finch", "sounds", 0.4, lambda _: _syllables(material.corpora / "detect-bengalese-finch"), both)
    yield Recipe("notes", "sounds", 0.7, notes(None), both)
    yield Recipe("notes of one register", "sounds", 0.7, notes(250), both)
    yield Recipe("words as sounds", "sounds", 0.4, listed("words", 400), [_plain])
    yield Recipe("speakers as sounds", "sounds", 0.8, listed("words", 500, by_group=True), [_plain])
    yield Recipe(
        "calls", "sounds", 1.5, lambda rng: _of_families([material.call(rng) for _ in range(60)], 10, rng), both
    )
    for number in range(5):
        hz = 500 * 1.7**number
        yield Recipe(
            f"calls at {hz}",
            "sounds",
            0.2,
            lambda rng, hz=hz: _of_families(_look_alikes(rng, hz), 10, rng),
            both,
        )
        yield Recipe(f"individuals {number}", "sounds", 0.25, lambda rng: _individuals(material, rng), [_plain])
        yield Recipe(
            f"one machine {number}", "sounds", 0.35, lambda rng: _one_machine(material, rng), [_plain, cut_to(0.6)]
        )
    cuts = [*map(cut_to, CUT_SECONDS), _faulty(material)]
    yield Recipe("drifting machines", "sounds", 3, lambda rng: _machines(material, rng), cuts, faults=1)
    yield Recipe("recordings", "sounds", 2, lambda rng: _recordings(material, rng), cuts, faults=1)
    for number in range(6):
        yield Recipe(f"states {number}", "sounds", 0.4, lambda rng: _states(material, rng), cuts, faults=1)
    for kind, weight in (("voices", 0.9), ("sounds", 0.5)):
        yield Recipe(f"telephones as {kind}", kind, weight, lambda rng: _telephones(material, rng), [_plain])
    yield Recipe(
        "readers",
        "voices",
        1.5,
        listed("reading", 1100),
        [_plain, lambda x, rng: elsewhere(cut_to(1.2)(x, rng), rng)],
        fitted=True,
    )
    yield Recipe("speakers of words", "voices", 1.2, listed("words", 600, by_group=True), [_plain])
    yield Recipe("words", "words", 1.2, listed("words", 700), both, fitted=True)
    yield Recipe("phrases", "words", 0.5, lambda rng: phrases(material, rng, material.speakers), both)
    for number in range(2):
        yield Recipe(
            f"one's phrases {number}",
            "words",
            0.25,
            lambda rng: phrases(material, rng, [one_of(rng, material.speakers)], 7),
            [_plain],
        )


def _rows(recipe: Recipe, encoder: OneKind) -> dict[str, np.ndarray]:
    """Kept in the cache, since hearing them is the slow part."""
    heard_by = encoder.unprojected() if recipe.fitted else encoder
    describers = {"queries": Describer(heard_by), "examples": Describer(heard_by, augmented=True)}
    key = repr((recipe.name, len(recipe.forms), describers["queries"].fingerprint))
    path = cache_folder() / "fitting" / f"world-{digest(key.encode())}.npz"
    if not path.exists():
        rng = np.random.default_rng(list(recipe.name.encode()))
        samples, labels, groups = zip(*recipe.takes(rng), strict=True)
        audio = [Audio(form(take, rng)) for form in recipe.forms for take in samples]
        rows = {name: describer.embed(audio) for name, describer in describers.items()}
        with atomic_write(path) as file:
            np.savez(file, labels=np.array(labels), groups=np.array([group or "" for group in groups]), **rows)
    return dict(np.load(path))


def worlds_of(recipe: Recipe, name: str, rng: Rng) -> Iterator[World]:
    """With a shipped encoder and, at a lower weight, as a small trained network or a user's own might hear it."""
    encoder = load_encoder(name, recipe.kind)
    stored, forms, size = _rows(recipe, encoder), len(recipe.forms), encoder.dimensions
    sounding = stored["queries"].any(axis=1).reshape(forms, -1).all(axis=0)
    folds = deal_folds(stored["labels"]) if recipe.fitted else np.zeros(len(sounding), int)
    for fold in np.unique(folds):
        kept, weight = (folds == fold) & sounding, recipe.weight / len(np.unique(folds))
        queries, examples = (stored[role][np.tile(kept, forms)] for role in ("queries", "examples"))
        if recipe.fitted:
            others = np.tile((folds != fold) & sounding, forms)
            labels = np.tile(np.unique(stored["labels"], return_inverse=True)[1], forms)
            projection = encoder.projection.refitted(stored["queries"][others, -size:], labels[others])
            for rows in (queries, examples):
                rows[:, -size:] = projection(rows[:, -size:])
        names = zip(stored["labels"][kept].tolist(), stored["groups"][kept].tolist(), strict=True)
        clips = [Clip(Path(str(number)), label, group=group or None) for number, (label, group) in enumerate(names)]
        bank = ViewBank(Views(queries, size), Views(examples, size), encoder.scale, recipe.kind, noise_vectors(encoder))
        world = World(recipe.name, weight, clips, bank, forms, recipe.faults)
        yield world
        yield replace(world, weight=weight / 6, bank=_as_foreign(world, encoder.frame_dimensions, rng))


def _as_foreign(world: World, frame_dimensions: int, rng: Rng) -> ViewBank:
    """Fewer dimensions, not centred, with no frames, and with a scale that was measured or is only guessed."""
    views, takes = world.bank.queries, len(world.clips)
    reduced = unit(views.direction @ leading_directions(views.direction, int(rng.choice([24, 48, 96])))[1].T)
    shifted = unit(reduced + rng.uniform(0, 1.2) * unit(rng.standard_normal(reduced.shape[1], np.float32)))
    plain = views.rows[:, : -views.dimensions - SLICES * frame_dimensions]
    foreign = Views(np.hstack([plain, shifted], dtype=np.float32), shifted.shape[1])
    labels = [clip.label for clip in world.clips]
    has_few = min(map(labels.count, set(labels))) < 3
    scale = (
        guess_scale(shifted[:takes], labels)
        if has_few or rng.random() < 0.5
        else fit_scale(world.clips, shifted[:takes])
    )
    return ViewBank(foreign, foreign, scale, None, shifted[:1])
