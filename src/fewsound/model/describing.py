"""What a model file holds, read without loading its encoder."""

from dataclasses import dataclass

from fewsound.common.files import PathLike, as_path
from fewsound.model import archive
from fewsound.scoring import Scale


@dataclass(frozen=True)
class ClassInfo:
    """`scale` is None for `_other`, and in a file that is to be rebuilt when it is opened."""

    examples: list[str]
    seconds: float
    scale: Scale | None


@dataclass(frozen=True)
class ModelInfo:
    path: str
    encoder: str
    kind: str | None
    fingerprint: str
    head: str
    dimensions: int | None
    classes: dict[str, ClassInfo]


def info(path: PathLike) -> ModelInfo:
    """Describe a saved model."""
    saved = archive.read(as_path(path))
    names: dict[str, list[str]] = {}
    seconds: dict[str, float] = {}
    for example in saved.learnt.examples:
        names.setdefault(example.label, []).append(example.name)
        seconds[example.label] = seconds.get(example.label, 0) + example.seconds
    scales = {label: model.scale for label, model in saved.learnt.classes.items()}
    classes = {label: ClassInfo(names[label], round(seconds[label], 3), scales.get(label)) for label in sorted(names)}
    dimensions = next((len(model.by_vector.direction) for model in saved.learnt.classes.values()), None)
    return ModelInfo(str(path), saved.encoder.name, saved.kind, saved.fingerprint, saved.head.name, dimensions, classes)
