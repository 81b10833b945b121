"""Train the shipped graph head, `--head gnn`: `python scripts/fit_graph_head.py CORPORA`.

It takes turns over several corpora, kinds and encoders, on cross-fitted vectors.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from held_out import held_out_corpora

from fewsound import show_progress
from fewsound.common.files import atomic_write
from fewsound.common.progress import note
from fewsound.corpus.splits import shuffled
from fewsound.evaluation.episodic import episode_accuracies
from fewsound.evaluation.protocol import Protocol
from fewsound.heads import Bank
from fewsound.heads.catalogue import SHIPPED_GRAPH
from fewsound.training.data import Batch, Batches, without_small_classes
from fewsound.training.exporting import export
from fewsound.training.features import Features
from fewsound.training.learner import Learner
from fewsound.training.loop import Metrics, run_loop
from fewsound.training.precision import choose_device, has_fast_bfloat16
from fewsound.training.settings import Settings

PRECISION = "bfloat16" if has_fast_bfloat16(choose_device("cpu")) else "float32"
SETTINGS = Settings(
    method="gnn", attention="intra-class", way=5, shot=6, queries=1, batch=12, episodes=4000, mislabeled=0.4,
    learning_rate=2e-3, halve_every=1000, validate_every=2000, precision=PRECISION,
).completed()  # fmt: skip
HELD_OUT_CLASSES = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    training, validation = [], []
    for corpus in held_out_corpora(parser.parse_args().corpora):
        every = Features(corpus.clips, np.arange(len(corpus.clips))[:, None], corpus.vectors)
        labels = shuffled((clip.label for clip in corpus.clips), 0)
        held_out = np.isin([clip.label for clip in corpus.clips], labels[:HELD_OUT_CLASSES] if len(labels) > 25 else [])
        kept = without_small_classes(every.subset(np.flatnonzero(~held_out)), 7)
        training.append((Batches(kept, None, SETTINGS), corpus.scale))
        for protocol in (Protocol(queries=1, episodes=40, mislabeled=share) for share in (0, 0.2) if held_out.any()):
            unseen = every.subset(np.flatnonzero(held_out))
            sampler = protocol.sampler(unseen.clips)
            validation.append((protocol.draw(sampler), Bank(unseen.clean(), corpus.scale)))
    learner = Learner(SETTINGS, 1)

    def batches(step: int) -> Batch:
        corpus_batches, learner.method.scale = training[step % len(training)]
        return corpus_batches(step)

    def validate(learner: Learner) -> Metrics:
        accuracies = np.array([100 * episode_accuracies(*task, learner.method.head()).mean() for task in validation])
        note(f"held-out accuracy {accuracies[::2].mean():.1f}% clean, {accuracies[1::2].mean():.1f}% mislabelled")
        return {"validation_accuracy": float(accuracies.mean())}

    with tempfile.TemporaryDirectory() as folder:
        run_loop(learner, batches, validate, Path(folder) / "checkpoint", lambda _: None)
    with atomic_write(SHIPPED_GRAPH) as file:
        file.write(export(*learner.method.head_network()))


if __name__ == "__main__":
    with show_progress():
        main()
