"""Few-shot accuracy on the test classes: `python benchmarks/accuracy.py CORPORA [--encoders E ...] [--sections S ...]`.

The section `given` tells the encoder each corpus's kind, and `auto` leaves it to each episode's examples.
"""

from pathlib import Path

from harness import CORPORA, ENCODERS, Corpus, parser_of, print_table

import fewsound

COLUMNS = {name: (corpus, 5) for name, corpus in CORPORA.items()} | {
    "librispeech, 20-way": (CORPORA["librispeech"], 20)
}


def cell(corpora: Path, corpus: Corpus, way: int, encoder: str, auto: bool, episodes: int) -> str:
    settings = {"encoder": encoder, "kind": "auto" if auto else corpus.kind, "segment": corpus.segment}
    results = [
        fewsound.evaluate(corpora / corpus.folder, way=way, shot=shot, episodes=episodes, **settings) for shot in (1, 5)
    ]
    return " / ".join(f"{result.accuracy:.1f} ± {result.ci95:.1f}" for result in results)


def main() -> None:
    parser = parser_of(__doc__, ["given", "auto"])
    parser.add_argument("--encoders", nargs="+", default=ENCODERS)
    parser.add_argument("--episodes", type=int, default=1000)
    arguments = parser.parse_args()

    def row(encoder: str, auto: bool) -> list[str]:
        cells = [cell(arguments.corpora, *column, encoder, auto, arguments.episodes) for column in COLUMNS.values()]
        return [f"`{encoder}`{', kind `auto`' * auto}", *cells]

    rows = (row(encoder, section == "auto") for section in arguments.sections for encoder in arguments.encoders)
    print_table(["", *COLUMNS], rows)


if __name__ == "__main__":
    main()
