"""What a model file holds, read without loading its encoder."""

from dataclasses import dataclass

from fewsound.common.files import PathLike, as_path
from fewsound.model import archive


@dataclass(frozen=True)
class ClassInfo:
    examples: list[str]
    seconds: float


@dataclass(frozen=True)
class ModelInfo:
    path: str
    encoder: str
    kind: str | None
    fingerprint: str
    head: str
    dimensions: int
    classes: dict[str, ClassInfo]


def info(path: PathLike) -> ModelInfo:
    """Describe a saved model."""
    saved = archive.read(as_path(path))
    names: dict[str, list[str]] = {}
    seconds: dict[str, float] = {}
    for example in saved.examples:
        names.setdefault(example.label, []).append(example.name)
        seconds[example.label] = seconds.get(example.label, 0) + example.seconds
    classes = {label: ClassInfo(names[label], round(seconds[label], 3)) for label in sorted(names)}
    return ModelInfo(
        str(path), saved.encoder.name, saved.kind, saved.fingerprint, saved.head.name, saved.vectors.shape[1], classes
    )
