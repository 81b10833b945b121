"""The heads at 5-way 5-shot, clean and with one example in five mislabelled: `python benchmarks/heads.py CORPORA`.

Each answers as it does in `predict`, so those that join the other views do so here.
"""

from dataclasses import replace

from harness import CORPORA, bench_of, parser_of, print_table

from fewsound.evaluation.api import Bench
from fewsound.evaluation.protocol import Protocol
from fewsound.heads import load_head

HEADS = ("prototype", "mean", "neighbours", "trimmed", "gnn")


def cell(bench: Bench, episodes: int) -> str:
    protocols = [Protocol(queries=1, episodes=episodes, mislabeled=share) for share in (0, 0.2)]
    return " / ".join(f"{bench.of_episodes(protocol).accuracy:.1f}" for protocol in protocols)


def main() -> None:
    parser = parser_of(__doc__, CORPORA)
    parser.add_argument("--episodes", type=int, default=1000)
    arguments = parser.parse_args()

    def row(name: str) -> list[str]:
        bench = bench_of(arguments.corpora, name, "default")
        return [name, *(cell(replace(bench, head=load_head(head)), arguments.episodes) for head in HEADS)]

    print_table(["clean / mislabelled", *(f"`{head}`" for head in HEADS)], map(row, arguments.sections))


if __name__ == "__main__":
    main()
