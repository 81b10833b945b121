"""Training steps and graph inference beside the plain float32 forms in `tests/plain.py`, on one core.

`python benchmarks/training.py [CORPORA]`. With CORPORA, both speaker loops are also trained, to compare accuracy.
"""

import copy
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from harness import print_table
from torch.nn import functional

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain import PlainConvAttention, plain_graph, plain_triplet_loss

from fewsound.common.runtime import Network
from fewsound.corpus import read_corpus
from fewsound.encoders.base import CosineScale
from fewsound.heads import Bank
from fewsound.heads.graph import GraphHead
from fewsound.training.data import Batch
from fewsound.training.exporting import export
from fewsound.training.learner import Learner
from fewsound.training.loop import make_optimiser, take_step
from fewsound.training.material import Supply
from fewsound.training.precision import has_fast_bfloat16
from fewsound.training.settings import Settings
from fewsound.training.validation import Validator

PRECISION = "bfloat16" if has_fast_bfloat16(torch.device("cpu")) else "float32"
SPEAKERS = Settings(way=5, shot=20, queries=15, ignore_groups=True, halve_every=100, precision=PRECISION).completed()
GRAPHS = Settings(method="gnn", form="paper", precision=PRECISION).completed()
Step = Callable[[Batch, int], object]


def row(name: str, ours: Callable[[], object], plain: Callable[[], object]) -> list[str]:
    """The best of several turns each, taken alternately."""
    best = [np.inf, np.inf]
    for _ in range(7):
        for number, run in enumerate((ours, plain)):
            started = time.process_time()
            run()
            best[number] = min(best[number], time.process_time() - started)
    return [name, f"{1e3 * best[0]:.0f} ms", f"{1e3 * best[1]:.0f} ms", f"{best[1] / best[0]:.1f}"]


def speaker_loops() -> list[tuple[Learner, Step]]:
    ours, plain = Learner(SPEAKERS, 64), Learner(replace(SPEAKERS, precision="float32"), 64)
    plain.network = PlainConvAttention(plain.network)
    our_optimiser, optimiser = make_optimiser(ours), torch.optim.Adam(plain.parameters())

    def plain_step(batch: Batch, episode: int) -> None:
        optimiser.param_groups[0]["lr"] = 1e-3 / 2 ** ((episode - 1) // SPEAKERS.halve_every)
        vectors = functional.normalize(plain.network(torch.from_numpy(batch.inputs[0]).float()))
        supports, queries = vectors.split([batch.labels.size, batch.truth.size])
        optimiser.zero_grad()
        plain_triplet_loss(
            supports, torch.from_numpy(batch.labels[0]), queries, torch.from_numpy(batch.truth[0])
        ).backward()
        optimiser.step()

    return [(ours, lambda batch, episode: take_step(ours, our_optimiser, batch, episode)), (plain, plain_step)]


def speaker_row(rng: np.random.Generator) -> list[str]:
    batch = Batch(rng.standard_normal((1, 175, 298, 64), np.float32), *(np.arange(5).repeat(n)[None] for n in (20, 15)))
    stored = replace(batch, inputs=batch.inputs.astype(np.float16))
    (_, ours), (_, plain) = speaker_loops()
    return row("triplet episode, 175 segments", lambda: ours(stored, 1), lambda: plain(batch, 1))


def graph_rows(shot: int, rng: np.random.Generator) -> list[list[str]]:
    learner, labels = Learner(GRAPHS, 128), np.arange(5).repeat(shot)
    batch = Batch(
        rng.standard_normal((10, 5 * shot + 1, 128), np.float32),
        np.tile(labels, (10, 1)),
        rng.integers(5, size=(10, 1)),
    )
    dense, members = (
        copy.deepcopy(learner.method.form.network),
        functional.pad(torch.eye(5)[labels], (0, 0, 1, 0)).repeat(10, 1, 1),
    )
    our_optimiser, optimiser = make_optimiser(learner), torch.optim.Adam(dense.parameters())

    def plain_step() -> None:
        logits = plain_graph(dense, torch.from_numpy(batch.inputs), members, "global")
        optimiser.zero_grad()
        functional.cross_entropy(logits, torch.from_numpy(batch.truth[:, 0])).backward()
        optimiser.step()

    rows = [
        row(
            f"graph training step, 10 graphs, {shot}-shot",
            lambda: take_step(learner, our_optimiser, batch, 1),
            plain_step,
        )
    ]
    form = learner.method.form.eval()
    task = Bank(batch.inputs.reshape(-1, 128), CosineScale(10, 0.5, 0)).task(
        np.arange(5 * shot)[None], labels, -1 - np.arange(50)[None]
    )

    @torch.no_grad()
    def densely(nodes: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
        logits = plain_graph(form.network, torch.from_numpy(nodes) @ form.basis, torch.from_numpy(members), "global")
        return [logits.numpy(), members[:, 1:].sum(axis=-1)]

    heads = [
        GraphHead(network, "paper", True) for network in (Network(export(*learner.method.head_network())), densely)
    ]
    np.testing.assert_allclose(*(head.judge(task).probabilities for head in heads), atol=1e-4)
    return [
        *rows,
        row(f"graph inference, 50 queries, {shot}-shot", lambda: heads[0].judge(task), lambda: heads[1].judge(task)),
    ]


def accuracies(corpora: Path, episodes: int = 300) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        material = Supply(read_corpus(corpora / "librispeech-speakers"), SPEAKERS, Path(folder)).fold(0)
        scores = []
        for learner, step in speaker_loops():
            for episode in range(1, episodes + 1):
                step(material.batches(episode), episode)
            scores.append(f"{Validator(material.validation, SPEAKERS)(learner.eval()).accuracy:.1f}%")
    return [f"validation accuracy after {episodes} triplet episodes", *scores, ""]


if __name__ == "__main__":
    torch.set_num_threads(1)
    generator = np.random.default_rng(0)
    table = [speaker_row(generator), *graph_rows(5, generator), *graph_rows(10, generator)]
    print_table(["", "fewsound", "plain", "ratio"], table + [accuracies(Path(own)) for own in sys.argv[1:]])
