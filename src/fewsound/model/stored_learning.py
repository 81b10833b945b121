"""What a model has learnt, and its unlabelled audio, as entries of its file."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from fewsound.corpus import OTHER, Clip
from fewsound.corpus.clip import spelt_out
from fewsound.model.examples import Example
from fewsound.model.learning import Heard, Learnt
from fewsound.model.pool import Pool
from fewsound.scoring import ClassModel, Tuning
from fewsound.scoring.calibrator import EVERY_CLASS
from fewsound.scoring.class_model import flattened, restored
from fewsound.scoring.describer import VERSION

Reader = Callable[[str], bytes]


def packed(learnt: Learnt, pool: Pool) -> tuple[dict[str, Any], Iterator[tuple[str, bytes]]]:
    """The part of the manifest, and the entries that it names."""
    described = {
        "slowdowns": learnt.slowdowns,
        "learnt": {"version": VERSION, "classes": list(learnt.classes), "tunings": list(map(vars, learnt.heard))},
        "unlabelled": {
            "clips": [[str(clip.source), clip.start, clip.end, clip.channel] for clip in pool.clips],
            "tunings": list(map(vars, pool.vectors)),
        },
    }
    groups = {
        "classes": map(flattened, learnt.classes.values()),
        "views": map(vars, learnt.heard.values()),
        "unlabelled": ({"vectors": vectors} for vectors in pool.vectors.values()),
    }
    entries = (
        (_entry(folder, number), save({name: np.asarray(array, order="C") for name, array in arrays.items()}))
        for folder, each in groups.items()
        for number, arrays in enumerate(each)
    )
    return described, entries


def unpacked(manifest: dict[str, Any], examples: Sequence[Example], read: Reader) -> tuple[Learnt, Pool]:
    if manifest["format_version"] == 1:
        return _from_format_1(manifest, examples, read)

    def arrays(folder: str, number: int) -> dict[str, np.ndarray]:
        return {name: _finite(array) for name, array in load(read(_entry(folder, number))).items()}

    learnt, unlabelled = manifest["learnt"], manifest["unlabelled"]
    slowdowns = {spelt_out(label): float(value) for label, value in dict(manifest["slowdowns"]).items()}
    clips = [Clip(Path(path), OTHER, start, end, channel=channel) for path, start, end, channel in unlabelled["clips"]]
    pool = Pool(clips, {tuning: arrays("unlabelled", number)["vectors"] for number, tuning in _tunings(unlabelled)})
    if learnt["version"] != VERSION:
        return Learnt(examples, slowdowns), pool
    classes = {
        spelt_out(label): restored(ClassModel, arrays("classes", number))
        for number, label in enumerate(learnt["classes"])
    }
    heard = {tuning: Heard(**arrays("views", number)) for number, tuning in _tunings(learnt)}
    if any(part.members.min() < 0 or part.members.max() >= len(examples) for part in heard.values()):
        raise ValueError("its views do not match its examples")
    return Learnt(examples, slowdowns, classes, heard), pool


def _from_format_1(manifest: dict[str, Any], examples: Sequence[Example], read: Reader) -> tuple[Learnt, Pool]:
    """It had one slowdown, which may have been the user's, and only the vectors of its unlabelled audio."""
    slowdown, pool = int(manifest["encoder"]["slowdown"]), Pool()
    if manifest["unlabelled"]:
        vectors, anchors = (
            _finite(np.load(io.BytesIO(read(name)), allow_pickle=False).astype(np.float32))
            for name in ("unlabelled.npy", "vectors.npy")
        )
        if vectors.ndim != 2 or anchors.shape != (len(examples), vectors.shape[1]):
            raise ValueError("its vectors do not match its examples")
        pool = Pool(vectors={Tuning(slowdown): vectors}, anchors=anchors)
    return Learnt(examples, {EVERY_CLASS: slowdown} if slowdown > 1 else {}), pool


def _entry(folder: str, number: int) -> str:
    return f"{folder}/{number:05d}.safetensors"


def _tunings(part: dict[str, Any]) -> Iterator[tuple[int, Tuning]]:
    for number, stored in enumerate(part["tunings"]):
        band = stored["band"] and (float(stored["band"][0]), float(stored["band"][1]))
        yield number, Tuning(float(stored["slowdown"]), band)


def _finite(array: np.ndarray) -> np.ndarray:
    if not np.isfinite(array).all():
        raise ValueError("one of its arrays is not of numbers")
    return array
