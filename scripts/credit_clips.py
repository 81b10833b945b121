"""List the makers of the recordings behind the shipped weights: `python scripts/credit_clips.py CORPORA`.

It covers the corpora whose recordings have authors of their own. NOTICE credits those that are licensed as a whole.
"""

import argparse
import csv
import re
import sys
from pathlib import Path

from open_audio import open_clips

CREDITS = Path(__file__).parents[1] / "CREDITS.csv"
_ENTRY = re.compile(r"^- \[\d-(\d+)-.+?\]: .*\((http\S+)\) by (.+) \[(.+)\]", re.MULTILINE)
_INSECT_RECORDISTS = {"Cicadidae": "Ed Baker and other contributors to BioAcoustica", "Orthoptera": "Baudewijn Odé"}

Credit = tuple[str, ...]  # recording, author, licence


def manifest_rows(folder: Path) -> list[dict[str, str]]:
    with (folder / "manifest.csv").open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["split"] != "test"]


def esc50(folder: Path) -> set[Credit]:
    entries = {name: rest for name, *rest in _ENTRY.findall((folder / "ATTRIBUTION.txt").read_text("utf-8"))}
    return {tuple(entries[clip.group]) for clip in open_clips(folder)}


def open_sounds(folder: Path) -> set[Credit]:
    return {(row["source"], row["author"], row["licence"]) for row in manifest_rows(folder)}


def insects(folder: Path) -> set[Credit]:
    return {
        (f"InsectSet32: {Path(row['path']).stem}", _INSECT_RECORDISTS[row["family"]], "CC-BY-4.0")
        for row in manifest_rows(folder)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpora = parser.parse_args().corpora
    rows = sorted(esc50(corpora / "esc50") | open_sounds(corpora / "open-sounds") | insects(corpora / "insectset32"))
    with CREDITS.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("recording", "author", "licence"), *rows])
    print(f"{len(rows)} recordings", file=sys.stderr)


if __name__ == "__main__":
    main()
