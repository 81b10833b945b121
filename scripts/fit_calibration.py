"""Fit the network that gives `known` and `confidence`: `python scripts/fit_calibration.py CORPORA`.

It learns from simulated enrolments of every size, on cross-fitted vectors.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from held_out import HeldOut, held_out_corpora
from safetensors.numpy import save
from torch import nn

from fewsound import show_progress
from fewsound.common.arrays import unit
from fewsound.common.files import atomic_write
from fewsound.common.progress import track
from fewsound.corpus import EpisodeSampler
from fewsound.encoders.projection import leading_directions
from fewsound.heads import Bank, load_head
from fewsound.heads.calibration import LAYERS, WEIGHTS, features
from fewsound.heads.fitting import fit_scale

WAYS, SHOTS = (1, 1, 1, 2, 3, 5, 5, 5, 5, 8, 14, 28), (1, 1, 1, 2, 3, 5, 5, 5, 8, 14)
DRAWS, EPISODES, UNKNOWN_CLASSES = 80, 20, 3
KNOWN_SHARE, SAME_RECORDING_SHARE = 0.75, 0.3
HIDDEN, STEPS = 48, 6000


def variations(corpus: HeldOut, rng: np.random.Generator) -> Iterator[HeldOut]:
    """The corpus and, at times, the corpus as a small, uncentred trained network might see it."""
    yield corpus
    if corpus.encoder == "builtin" and rng.random() < 0.5:
        reduced = unit(corpus.vectors @ leading_directions(corpus.vectors, int(rng.choice([24, 48, 96])))[1].T)
        shifted = unit(reduced + rng.uniform(0, 1.2) * unit(rng.standard_normal(reduced.shape[1], np.float32)))
        yield replace(corpus, vectors=shifted, own_scale=fit_scale(corpus.clips, shifted))


def simulate(corpus: HeldOut, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Rows of features, then whether the query is known, whether the answer is right, and the row's weight."""
    sizes, bank = Counter(clip.label for clip in corpus.clips), Bank(corpus.vectors, corpus.scale)
    groups = Counter(label for label, _ in {(clip.label, clip.group or clip) for clip in corpus.clips})
    for _ in range(round(DRAWS * corpus.weight)):
        shot, together = int(rng.choice(SHOTS)), rng.random() < SAME_RECORDING_SHARE
        # A class from one recording cannot show how its sound changes between recordings.
        usable = {label for label, size in sizes.items() if size > shot + 1 and (together or groups[label] > 1)}
        clips = [clip if clip.label in usable else replace(clip, label="_other") for clip in corpus.clips]
        available = len(usable)
        if available < UNKNOWN_CLASSES + 2:
            continue
        way = min(int(rng.choice(WAYS)), available - UNKNOWN_CLASSES)
        sampler = EpisodeSampler(clips, way + UNKNOWN_CLASSES, shot, 4, ignore_groups=together, training=True)
        episodes = sampler.sample(max(4, EPISODES * 5 // max(way, 5)), rng)
        counts = rng.integers(1, shot + 1, way) if rng.random() < 0.25 else np.full(way, shot)
        kept = np.arange(shot) < counts[:, None]
        # A user's sounds are tighter or looser than those on which the scale was measured.
        reach = (corpus.scale.within - corpus.scale.between) * np.exp(rng.normal(0, 0.12))
        bank.scale = replace(corpus.scale, within=min(corpus.scale.between + reach, 0.99))
        task = bank.task(
            episodes.supports[:, :way][:, kept], np.nonzero(kept)[0], episodes.queries.reshape(len(episodes), -1)
        )
        best = load_head("neighbours" if rng.random() < 0.15 else "prototype").judge(task).probabilities.argmax(axis=-1)
        real, truth = episodes.real_queries.reshape(best.shape), np.nonzero(episodes.real_queries)[1]
        known = truth < way
        weights = np.where(known, KNOWN_SHARE / known.mean(), (1 - KNOWN_SHARE) / (~known).mean()) * 500 / len(known)
        yield np.column_stack([features(task, best)[real], known, best[real] == truth, weights]).astype(np.float32)


def fit(rows: torch.Tensor) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    widths = [rows.shape[1] - 3, *[HIDDEN] * (LAYERS - 1), 2]
    layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    network = nn.Sequential(*[module for layer in layers for module in (nn.ReLU(), layer)][1:])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=STEPS)
    for _ in track(range(STEPS), "Fitting", STEPS):
        inputs, targets, weights = rows[torch.randint(len(rows), (2048,))].split([widths[0], 2, 1], dim=1)
        counted = weights * torch.stack([torch.ones(len(targets)), targets[:, 0]], dim=1)  # right only counts if known
        loss = nn.functional.binary_cross_entropy_with_logits(network(inputs), targets, counted)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return {
        f"{number}.{name}": np.ascontiguousarray(value.detach().numpy().T)
        for number, layer in enumerate(layers)
        for name, value in layer.named_parameters()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    rng = np.random.default_rng(0)
    corpora = [own for corpus in held_out_corpora(parser.parse_args().corpora) for own in variations(corpus, rng)]
    rows = np.concatenate(
        [part for corpus in track(corpora, "Simulating", len(corpora)) for part in simulate(corpus, rng)]
    )
    with atomic_write(WEIGHTS) as file:
        file.write(save(fit(torch.from_numpy(rows))))
    print(f"Fitted on {len(rows):,} queries.")


if __name__ == "__main__":
    with show_progress():
        main()
