"""Simulated enrolments of every size, and the questions that are then asked of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fewsound import Audio
from fewsound.common.arrays import Bools, Ints
from fewsound.corpus import OTHER, EpisodeSampler
from fewsound.encoders import AllKinds, open_encoder
from fewsound.heads import load_head
from fewsound.scoring.evidence import Comparison
from fewsound.scoring.kinds import KindJudge
from simulation.families import Material, Rng, one_of
from simulation.worlds import World, cut_to, elsewhere, narrowband, phrases

WAYS, SHOTS = (1, 1, 1, 2, 3, 5, 5, 5, 5, 10), (1, 1, 1, 2, 3, 5, 5, 5, 5, 10)
DRAWS_A_WEIGHT, EPISODES, QUERIES, UNKNOWN_CLASSES = 60, 8, 4, 3
# A machine that is watched has given examples from many moments. Several that are told apart have each given one.
WATCHED_SHARE, WATCHED_THROUGHOUT_SHARE, TWO_MODES_SHARE = 0.4, 0.8, 0.5
SAME_RECORDING_SHARE, SHUFFLED_SHARE, MISLABELLED_SHARE = 0.3, 0.12, 0.04


@dataclass(frozen=True)
class Round:
    """Some episodes of one shape. A query's `truth` is its class, or −1 if that was not enrolled."""

    comparison: Comparison
    truth: Ints  # (E, Q)
    real: Bools  # (E, Q), false for padding
    is_shuffled: bool


def rounds(world: World, rng: Rng) -> Iterator[Round]:
    sizes = Counter(clip.label for clip in world.clips)
    groups = Counter(label for label, _ in {(clip.label, clip.group or clip) for clip in world.clips})
    for _ in range(rng.poisson(DRAWS_A_WEIGHT * world.weight)):
        shot, together = int(rng.choice(SHOTS)), rng.random() < SAME_RECORDING_SHARE
        is_watched = bool(world.faults) and rng.random() < WATCHED_SHARE
        if is_watched:
            shot, together = int(rng.choice([5, 8, 10, 11])), rng.random() < WATCHED_THROUGHOUT_SHARE
        elif world.faults:
            together &= rng.random() < SAME_RECORDING_SHARE
        # A class from one recording cannot show how its sound changes between recordings.
        usable = {label for label, size in sizes.items() if size > shot + 1 and (together or groups[label] > 1)}
        ways = [way for way in WAYS if way + UNKNOWN_CLASSES <= len(usable)]
        if ways:
            clips = [clip if clip.label in usable else replace(clip, label=OTHER) for clip in world.clips]
            way = 1 if is_watched else one_of(rng, ways)
            sampler = EpisodeSampler(clips, way + UNKNOWN_CLASSES, shot, QUERIES, ignore_groups=together, training=True)
            yield _watch(world, sampler, rng) if is_watched else _round(world, sampler, way, shot, rng)


def _watch(world: World, sampler: EpisodeSampler, rng: Rng) -> Round:
    """One machine, which may run in two modes, is asked about itself, its faults, and another machine."""
    episodes, takes, forms = sampler.sample(EPISODES, rng), len(world.clips), world.forms - world.faults
    second = int(rng.random() < TWO_MODES_SHARE)
    examples = episodes.supports[:, 0].copy()
    examples[:, ::2] = episodes.supports[:, second, ::2]
    examples += takes * rng.integers(forms, size=(EPISODES, 1)) * (rng.random((EPISODES, 1)) < 0.6)
    places, truth = [0, second, 0, second, 2], np.array([0, 0, -1, -1, -1]).repeat(QUERIES)
    shape = EPISODES, len(places), QUERIES
    asked_forms = rng.integers(forms, size=shape) * (rng.random(shape) < 0.75)
    asked_forms[:, 2:4] = forms
    queries = (episodes.queries[:, places] + takes * asked_forms).reshape(EPISODES, -1)
    comparison = world.bank.compare(load_head("prototype"), examples, np.zeros(examples.shape[1], int), queries)
    real = episodes.real_queries[:, places].reshape(EPISODES, -1)
    return Round(comparison, np.tile(truth, (EPISODES, 1)), real, is_shuffled=False)


def _round(world: World, sampler: EpisodeSampler, way: int, shot: int, rng: Rng) -> Round:
    episodes, takes, forms = sampler.sample(EPISODES, rng), len(world.clips), world.forms - world.faults
    counts = rng.integers(1, shot + 1, way) if rng.random() < 0.2 else np.full(way, shot)
    kept = np.arange(shot) < counts[:, None]
    # The examples mostly share one form, and most queries come in it too.
    usual = rng.integers(forms, size=(EPISODES, 1, 1)) * (rng.random((EPISODES, 1, 1)) < 0.5)
    mixed = rng.integers(forms, size=(EPISODES, way, one_of(rng, [1, shot])))
    examples = (episodes.supports[:, :way] + takes * (mixed if rng.random() < 0.25 else usual))[:, kept]
    asked_forms = np.where(
        rng.random(episodes.queries.shape) < 0.35, rng.integers(forms, size=episodes.queries.shape), usual
    )
    queries, real = episodes.queries + takes * asked_forms, episodes.real_queries.copy()
    truth = np.broadcast_to(np.r_[np.arange(way), [-1] * UNKNOWN_CLASSES][:, None], queries.shape)
    is_shuffled = way > 1 and shot > 1 and rng.random() < SHUFFLED_SHARE
    if is_shuffled:
        examples = rng.permuted(examples, axis=1)
    elif way > 1 and shot > 3 and rng.random() < MISLABELLED_SHARE:
        examples[:, [0, -1]] = examples[:, [-1, 0]]
    others = None
    if rng.random() < 0.2:  # of the unknown classes that are asked about, or of some of them
        others = (episodes.supports[:, way + rng.integers(UNKNOWN_CLASSES) :] + takes * usual).reshape(EPISODES, -1)
    head = load_head("neighbours" if rng.random() < 0.08 else "prototype")
    comparison = world.bank.compare(head, examples, np.nonzero(kept)[0], queries.reshape(EPISODES, -1), others)
    return Round(comparison, truth.reshape(EPISODES, -1), real.reshape(EPISODES, -1), is_shuffled)


def kind_questions(material: Material, rng: Rng) -> dict[str, np.ndarray]:
    """Examples of speech, labelled by speaker or by what is said. A lone short phrase is more often meant as words."""
    encoder = open_encoder("builtin", "auto")
    assert isinstance(encoder, AllKinds)
    words, reading = material.words, material.reading
    takes = [
        (words.samples[row], words.clips[row].label, str(words.clips[row].group)) for row in range(len(words.clips))
    ]
    takes = [take for take in takes if take[1] in material.vocabulary[:16] and take[2] in material.speakers[:24]]
    spoken = len(takes)
    takes += [
        (samples, label, str(speaker)) for samples, label, speaker in phrases(material, rng, material.speakers, 16)
    ]
    rows = rng.permutation(len(reading.clips))[:900]
    takes += [
        (cut_to(one_of(rng, [1, 2, 3, 3]))(reading.samples[row], rng), f"reading {row}", reading.clips[row].label)
        for row in rows
    ]
    vectors = encoder.embed([Audio(elsewhere(take[0], rng) if rng.random() < 0.3 else take[0]) for take in takes])
    judge, said, speaker = KindJudge(encoder, vectors), *(np.array([take[n] for take in takes]) for n in (1, 2))
    is_read, is_word = np.char.startswith(said, "reading"), np.arange(len(takes)) < spoken
    judges = [judge, KindJudge(encoder, encoder.embed([Audio(narrowband(take[0])) for take in takes]))]
    contexts, targets = [], []
    for _ in range(4000):
        sort = rng.choice(6, p=[0.2, 0.15, 0.11, 0.25, 0.05, 0.24])
        pool = [
            is_word,  # words by many speakers
            ~is_word & ~is_read,  # phrases likewise
            is_word & (speaker == one_of(rng, material.speakers[:24])),  # one person's words
            is_word
            & np.isin(said, rng.choice(material.vocabulary[:16], rng.integers(3, 12))),  # speakers of a few words
            is_word & (said == one_of(rng, material.vocabulary[:16])),  # speakers of one word
            is_read,
        ][sort]
        names = said if sort < 3 else speaker
        classes = rng.permutation(np.unique(names[pool]))[: max(one_of(rng, list(WAYS)), 2 * (sort == 4))]
        shot = one_of(rng, list(SHOTS))
        members = [rng.permutation(np.flatnonzero(pool & (names == name)))[:shot] for name in classes]
        labels = np.repeat(np.arange(len(members)), [len(part) for part in members])
        contexts.append(judges[rng.random() < 0.3].context(np.concatenate(members)[None], labels)[0])
        targets.append(sort < 3)
    return {"context": np.stack(contexts), "targets": np.array(targets)}
