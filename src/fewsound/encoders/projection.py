"""Standardising features, then shrinking the directions in which clips of one class differ."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from fewsound.common.arrays import Floats, Ints, namespace, unit

_RANK = 256


@dataclass(frozen=True)
class Projection:
    mean: Floats
    scale: Floats
    directions: Floats  # (rank, features), orthonormal
    removed: Floats  # the share of each direction to take away
    shrinkage: Floats

    def standardise(self, features: Floats) -> Floats:
        return unit((features - self.mean) * self.scale)

    def __call__(self, features: Floats) -> Floats:
        xp = namespace(features)
        standard = (xp.astype(features, xp.float32, copy=False) - self.mean) * self.scale
        return unit(standard - (standard @ self.directions.T * self.removed) @ self.directions)

    @classmethod
    def standardising(cls, features: Floats, shrinkage: float, weights: Floats | float = 1.0) -> "Projection":
        """One that does not whiten yet."""
        scale = (weights / (features.std(axis=0) + 1e-6)).astype(np.float32)
        return cls(features.mean(axis=0), scale, scale[None][:0], scale[:0], np.array([shrinkage], np.float32))

    def refitted(self, features: Floats, labels: Ints, rank: int = _RANK) -> "Projection":
        """Whiten by the within-class covariance, with `shrinkage` × its mean eigenvalue added to each.

        Only the largest eigenvalues are kept; the rest are small beside what is added.
        """
        residuals = _residuals(self.standardise(features), labels)
        variances, directions = leading_directions(residuals, rank)
        added = self.shrinkage * np.square(residuals).sum() / residuals.shape[1]
        return replace(
            self, directions=directions, removed=(1 - np.sqrt(added / (variances + added))).astype(np.float32)
        )

    def tensors(self) -> dict[str, np.ndarray]:
        stored = {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}
        return stored | packed("directions", self.directions)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> "Projection":
        stored = {**tensors, "directions": unpacked("directions", tensors)}
        return cls(*(stored[field.name] for field in fields(cls)))


def packed(name: str, rows: Floats) -> dict[str, np.ndarray]:
    """A matrix in 8 bits, with a step for each row."""
    steps = (np.abs(rows).max(axis=1, keepdims=True) / 127).astype(np.float32)
    return {name: np.ascontiguousarray(np.rint(rows / steps), np.int8), f"{name}.steps": steps}


def unpacked(name: str, tensors: Mapping[str, np.ndarray]) -> Floats:
    return tensors[name] * tensors[f"{name}.steps"]


def _residuals(rows: Floats, labels: Ints) -> Floats:
    residuals = rows.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= rows[labels == label].mean(axis=0)
    return residuals


def within_class_directions(rows: Floats, labels: Ints, rank: int) -> tuple[Floats, Floats]:
    return leading_directions(_residuals(rows, labels), rank)


def leading_directions(rows: Floats, rank: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of `rows.T @ rows` and their vectors, by seeded subspace iteration."""
    rank = min(rank, *rows.shape)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], rank + 32), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    reduced = rows @ basis
    values, vectors = np.linalg.eigh(reduced.T @ reduced)
    return values[::-1][:rank].clip(min=0), (basis @ vectors[:, ::-1][:, :rank]).T
