"""Class and split names as people spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.clip import Clip, clean_label
from fewsound.corpus.columns import Row

UNNAMED = "event"  # the class of a mark that has no label
SPLITS = ("train", "validation", "test")
_SPLIT_SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]")
_LONGEST_CODE = 2  # labels this short keep their case, since syllables `a` and `A` often differ


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _plain(name: str) -> str:
    """The same for `Dog`, `dog.` and the word in full-width letters."""
    return fold(unicodedata.normalize("NFKC", name)).removesuffix(".")


def clean_split(split: str) -> str:
    return _SPLIT_SPELLINGS.get(plain := _plain(split), plain)


def visible_text(cell: str) -> str:
    """Without what a cell picks up unseen on its way through terminals, web pages and fixed-width exports."""
    return cell if cell.isprintable() else " ".join(_UNSEEN.sub("", cell).split())


def label_in(row: Row, written: str) -> str:
    try:
        return clean_label(visible_text(written))
    except FewsoundError as error:
        raise row.error(str(error)) from error


def listed(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Maps `Dog` and `DOG` to `dog`, if that is the commonest."""
    counts = Counter(names)
    usual: dict[str, str] = {}
    for name, _ in counts.most_common():
        usual.setdefault(_plain(name), name)
    words = (name for name in counts if len(_plain(name)) > _LONGEST_CODE)
    return {name: usual[_plain(name)] for name in words if usual[_plain(name)] != name}


def with_usual_spellings(clips: list[Clip]) -> list[Clip]:
    labels = _usual_spellings(clip.label for clip in clips)
    groups = _usual_spellings(clip.group for clip in clips if clip.group)
    return [
        replace(clip, label=labels.get(clip.label, clip.label), group=groups.get(clip.group or "", clip.group))
        if clip.label in labels or clip.group in groups
        else clip
        for clip in clips
    ]


def without_mixtures(path: Path, clips: list[Clip]) -> list[Clip]:
    """BirdNET and DCASE write `owl,frog` for a clip that holds both, which is a good example of neither."""
    labels = dict.fromkeys(clip.label for clip in clips)
    classes = set(map(fold, labels))
    known = {label: [fold(part) in classes for part in label.split(",")] for label in labels if "," in label}
    mixtures = [label for label in known if all(known[label])]
    doubtful = [
        label for label in known if not all(known[label]) and (any(known[label]) or re.search(r",[^\W\d]", label))
    ]
    if mixtures:
        warn(f"{path}: left out the clips of {listed(map(repr, mixtures))}, which hold several classes at once")
    if doubtful:
        warn(f"{path}: took each of {listed(map(repr, doubtful))} for one class, though its comma may join several")
    return [clip for clip in clips if clip.label not in mixtures]
