"""The heads at 5-way 5-shot, clean and with one example in five mislabelled: `python benchmarks/heads.py CORPORA`."""

import sys
from pathlib import Path

from harness import CORPORA, bench_of, print_table

from fewsound.evaluation.episodic import episode_accuracies
from fewsound.evaluation.protocol import Protocol
from fewsound.heads import Bank, load_head

HEADS = ("prototype", "mean", "neighbours", "trimmed", "gnn")


def cells(corpora: Path, corpus: str) -> list[str]:
    bench = bench_of(corpora, corpus, "whisper-tiny")
    protocols = [Protocol(queries=1, episodes=1000, mislabeled=share) for share in (0, 0.2)]
    episodes, bank = (
        [own.draw(own.sampler(bench.corpus.clips)) for own in protocols],
        Bank(bench.corpus.vectors, bench.encoder.scale),
    )
    return [
        " / ".join(f"{100 * episode_accuracies(own, bank, load_head(head), 2).mean():.1f}" for own in episodes)
        for head in HEADS
    ]


if __name__ == "__main__":
    print_table(
        ["clean / mislabelled", *(f"`{head}`" for head in HEADS)],
        ([name, *cells(Path(sys.argv[1]), name)] for name in CORPORA),
    )
