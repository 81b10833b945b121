"""A folder of class folders to clips."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from fewsound.audio.scan import visible_entries
from fewsound.common.errors import FewsoundError, warn
from fewsound.corpus.clip import OTHER, Clip, clean_label
from fewsound.corpus.columns import how_to_name
from fewsound.corpus.labels import SPLITS, clean_split, fold, listed

LAYOUT_HINT = "put each class's clips in a folder of its own, or list them in a table with path,label"
_LEVEL_ROLES = ("label", "group", "split")
_COUNTER_EXAMPLES = re.compile(r"-[^\W\d]")  # BirdNET's `-owl`, but not a level such as `-6dB`
_BIRDNET_NON_EVENTS = ("noise", "other", "background", "silence")
_DATE = re.compile(r"(19|20)\d\d([-_.]?\d\d){0,2}")

Folders = tuple[str, ...]  # the names of those between the top one and a file


def read_class_folders(top: Path, files: Sequence[Path], given: Mapping[str, str]) -> tuple[list[Clip], str]:
    """The clips among `files`, which lie below `top`, and a sentence on where their labels came from."""
    depth = len(top.parts)
    folders = {path: path.parts[depth:-1] for path in files}
    layout = {names for names in folders.values() if names}
    levels = _given_levels(top, given) or _split_levels(layout)
    placed = {path: names for path, names in folders.items() if len(names) > levels.get("label", 0)}
    if not placed:
        raise FewsoundError(f"{top}: has no class folders with audio; {LAYOUT_HINT}")
    used = {names[0] for names in layout}
    unused = [f"{e.name}/ (no audio in it)" for e in visible_entries(top) if e.is_dir() and e.name not in used]
    unused += [f"{path.relative_to(top)} (in no class folder)" for path in files if path not in placed]
    if unused:
        warn(f"{top}: left out {listed(unused)}")
    if not levels:
        _tell_of_classes_below(top, layout)
    levels = {"label": 0} | levels
    labels = _labels(top, sorted({names[levels["label"]] for names in placed.values()}))
    clips = []
    for path, names in placed.items():
        named = {role: names[level] for role, level in levels.items() if level < len(names)}
        split = clean_split(named.get("split", "")) or None
        clips.append(Clip(path, labels[named["label"]], group=named.get("group"), split=split))
    return clips, f"Folders used: {', '.join(f'{role} from level {level + 1}' for role, level in levels.items())}."


def _given_levels(top: Path, given: Mapping[str, str]) -> dict[str, int]:
    for role, level in given.items():
        if role not in _LEVEL_ROLES or not re.fullmatch("[1-9]", level):
            raise FewsoundError(
                f"{top}: holds folders of clips and no table, so only label, group and split can be given, each as a "
                f"level of folders such as label=2, and not {role}={level}"
            )
    return {role: int(level) - 1 for role, level in given.items()}


def _split_levels(layout: set[Folders]) -> dict[str, int]:
    """`train/owl/` and `test/owl/`, or `owl/train/` and `owl/test/`."""
    for split, label in ((0, 1), (1, 0)):
        splits = {clean_split(names[split]) if len(names) > 1 else "" for names in layout}
        if len(splits) > 1 and splits <= set(SPLITS):
            return {"label": label, "split": split}
    return {}


def _tell_of_classes_below(top: Path, layout: set[Folders]) -> None:
    """`north/owl/` and `owl/north/` look alike, so only the user can say which level holds the classes."""
    upper = sorted({names[0] for names in layout})
    for level in range(max(map(len, layout)) - 1, 0, -1):
        pairs = {(names[0], fold(names[level])) for names in layout if len(names) > level}
        counts = Counter(name for _, name in pairs if not _DATE.fullmatch(name))
        repeated = sorted(name for name, count in counts.items() if count > 1 or len(upper) == 1)
        if len(counts) > 1 and repeated and 2 * sum(counts[name] for name in repeated) >= len(pairs):
            warn(
                f"{top}: took the top folders ({listed(upper)}) for the classes. If the folders inside them "
                f"({listed(repeated)}) are, say so with {how_to_name('label', str(level + 1))}; label=1 says not"
            )
            return


def _labels(top: Path, names: list[str]) -> dict[str, str]:
    counter = [name for name in names if _COUNTER_EXAMPLES.match(name)]
    if counter:
        warn(f"{top}: took {listed(counter)} for sounds of no class, like {OTHER}, since BirdNET's minus means 'not'")
    if plain := [name for name in names if fold(name) in _BIRDNET_NON_EVENTS]:
        warn(f"{top}: took {listed(plain)} for a class; name the folder {OTHER} if its sounds should get no label")
    return {name: OTHER if name in counter else clean_label(name) for name in names}
