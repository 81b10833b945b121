"""Few-shot accuracy on the test classes: `python benchmarks/accuracy.py CORPORA [ENCODER ...]`."""

import argparse
from pathlib import Path

from harness import CORPORA, print_table

import fewsound


def figures(folder: Path, encoder: str, kind: str, segment: float | None, way: int = 5) -> str:
    results = [fewsound.evaluate(folder, way=way, shot=k, encoder=encoder, kind=kind, segment=segment) for k in (1, 5)]
    return " / ".join(f"{result.accuracy:.1f} ± {result.ci95:.1f}" for result in results)


def row(corpora: Path, encoder: str, auto: bool) -> list[str]:
    columns = [(corpus, 5) for corpus in CORPORA.values()] + [(CORPORA["librispeech"], 20)]
    cells = [figures(corpora / c.folder, encoder, "auto" if auto else c.kind, c.segment, way) for c, way in columns]
    return [f"`{encoder}`{', kind `auto`' * auto}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("encoders", nargs="*", default=["whisper-tiny", "builtin", "whisper-base", "whisper-small"])
    arguments = parser.parse_args()
    settings = [(encoder, False) for encoder in arguments.encoders]
    settings += [(encoder, True) for encoder in arguments.encoders if encoder in ("whisper-tiny", "builtin")]
    print_table(["", *CORPORA, "librispeech, 20-way"], (row(arguments.corpora, *setting) for setting in settings))


if __name__ == "__main__":
    main()
