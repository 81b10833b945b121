"""What ONNX and LiteRT files have in common: one input, layers, and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np

from fewsound.common.arrays import Floats

Shape = tuple[int | None, ...]  # None where any size will do
Tensor = str | int  # ONNX names its tensors, and LiteRT numbers them


class Role(Enum):
    POOLING = auto()  # over all times and frequencies
    DENSE = auto()
    SQUASHING = auto()  # logits to probabilities
    PASSING = auto()  # reshapes, rescales or averages, and learns no new features
    MEASURING = auto()  # reads its input's shape, and not its values
    OTHER = auto()


@dataclass(frozen=True)
class Layer:
    role: Role
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


@dataclass(frozen=True)
class Levels:
    """How an integer tensor stands for real numbers."""

    step: float
    zero: int

    def to_integers(self, values: Floats, dtype: np.dtype) -> np.ndarray:
        limits = np.iinfo(dtype)
        return np.rint(values / self.step + self.zero).clip(limits.min, limits.max).astype(dtype)

    def to_floats(self, values: np.ndarray) -> Floats:
        return (values.astype(np.float32) - self.zero) * self.step


@dataclass(frozen=True)
class Cut:
    """A network up to one of its tensors. `run` is safe to call from many threads."""

    run: Callable[[Floats], Floats]
    content: bytes  # all that decides its answers


class NetworkFile(ABC):
    """A model file, read but not yet running.

    Attributes:
        layers: In the order in which they run.
        outputs: By the names that its makers gave them.
        tensors: Every tensor that has a name.
        widths: The size of a tensor's last axis, where the file tells it.
        metadata: The settings that the file itself holds.
        default_rate: The rate of a waveform model that says nothing of its own, if the format has one.
    """

    format_name: str
    path: Path
    input: Tensor
    input_name: str
    input_shape: Shape
    layers: Sequence[Layer]
    outputs: Mapping[str, Tensor]
    tensors: Mapping[str, Tensor]
    widths: Mapping[Tensor, int]
    metadata: Mapping[str, object]
    default_rate: int | None = None

    @abstractmethod
    def __init__(self, path: Path) -> None: ...

    @abstractmethod
    def cut(self, tensor: Tensor) -> Cut:
        """Only once, since it changes the model."""

    def needed_for(self, tensor: Tensor) -> Iterator[bool]:
        """For each layer, whether the tensor depends on it. A classifier's head can be most of its weights."""
        wanted, needed = {tensor}, []
        for layer in reversed(self.layers):
            needed.append(not wanted.isdisjoint(layer.outputs))
            if needed[-1]:
                wanted.update(layer.inputs)
        return reversed(needed)

    def trunk(self, tensor: Tensor) -> list[Layer]:
        """The layers that all the sound passes through on its way to the tensor, last first.

        A gate's pooling is not among them, since the sound also goes round it.
        """
        sounding = {self.input}
        for layer in self.layers:
            if layer.role is not Role.MEASURING and not sounding.isdisjoint(layer.inputs):
                sounding.update(layer.outputs)
        trunk, frontier = [], {tensor}
        for layer in reversed(self.layers):
            if not frontier.isdisjoint(layer.outputs):
                frontier.difference_update(layer.outputs)
                sources = tuple(source for source in layer.inputs if source in sounding)
                if not frontier:
                    trunk.append(Layer(layer.role, sources, layer.outputs))
                frontier.update(sources)
        return trunk
