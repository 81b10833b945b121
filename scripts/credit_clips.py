"""List the makers of the ESC-50 clips behind the shipped weights: `python scripts/credit_clips.py CORPORA`."""

import argparse
import csv
import re
import sys
from pathlib import Path

from open_audio import open_clips

CREDITS = Path(__file__).parents[1] / "CREDITS.csv"
_ENTRY = re.compile(r"^- \[\d-(\d+)-.+?\]: .*\((http\S+)\) by (.+) \[(.+)\]", re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    folder = parser.parse_args().corpora / "esc50"
    entries = {name: rest for name, *rest in _ENTRY.findall((folder / "ATTRIBUTION.txt").read_text("utf-8"))}
    rows = sorted({tuple(entries[clip.group]) for clip in open_clips(folder)})
    with CREDITS.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("recording", "author", "licence"), *rows])
    print(f"{len(rows)} recordings", file=sys.stderr)


if __name__ == "__main__":
    main()
