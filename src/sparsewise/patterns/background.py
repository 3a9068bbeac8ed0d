"""The principal directions of a design, in which a dense ridge background is a reweighting of rows."""

from dataclasses import dataclass

import numpy as np

from sparsewise.patterns.space import Columns, Space
from sparsewise.problem.design import DenseDesign, Design
from sparsewise.runtime.arrays import Floats

_MAX_DIRECTIONS = 4000  # a dense design with more in both dimensions keeps only the leading ones
_LEADING_DENSE = 512
_SPARSE_CELLS = 2_000_000  # what the directions of a sparse design may take
_LEAST_EIGENVALUE = 1e-13  # of the largest; those below are rounding error
_POWER_STEPS = 3


@dataclass(frozen=True)
class Directions:
    """X V = U diag(√spectrum) for orthonormal U and V."""

    spectrum: Floats
    coordinates: Floats  # XᵀU
    y: Floats  # Uᵀy
    loadings: Floats | None = None  # V √spectrum, where only leading directions are kept; else XᵀU again

    @property
    def to_coefs(self) -> Floats:
        return self.coordinates if self.loadings is None else self.loadings


def find_directions(design: Design, y: Floats, rng: np.random.Generator) -> Directions:
    rows, p = design.shape
    wanted = _wanted_directions(design)
    if wanted < min(rows, p):
        return _leading(design, y, wanted, rng)
    if p <= rows:
        spectrum, vectors = _eigen(design.gram())
        root = np.sqrt(spectrum)
        return Directions(spectrum, vectors * root, design.transpose_dot(y) @ vectors / root)
    spectrum, vectors = _eigen(design.row_gram())
    return Directions(spectrum, design.transpose_dot(vectors), y @ vectors)


def reweighted_columns(space: Space, design: Design, directions: Directions) -> Columns:
    """Inner products XᵀWX with W = I − U diag(t·d / (1 + t·d)) Uᵀ, for whatever t the chain is at."""
    spectrum, y = directions.spectrum, directions.y
    if directions.loadings is None:
        outside = max(1 - float(y @ y), 0.0)
        rotated = Columns(space.starts, space.members, np.zeros(space.problem.p), outside)
        return rotated._replace(dense=directions.coordinates, base=np.ones(len(y)), spectrum=spectrum, dense_y=y)
    plain = space.columns_without_gram(design)
    return plain._replace(
        dense=np.hstack([plain.dense, directions.coordinates]),
        base=np.concatenate([plain.base, np.zeros(len(y))]),
        spectrum=np.concatenate([plain.spectrum, spectrum]),
        dense_y=np.concatenate([plain.dense_y, y]),
    )


def _wanted_directions(design: Design) -> int:
    rows, p = design.shape
    if isinstance(design, DenseDesign):
        return _LEADING_DENSE if min(rows, p) > _MAX_DIRECTIONS else min(rows, p)
    if p <= rows and p * p <= max(_SPARSE_CELLS, design.stored.nnz):
        return p
    return max(_SPARSE_CELLS // max(rows, p), 16)


def _eigen(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    real = slice(np.searchsorted(values, _LEAST_EIGENVALUE * values[-1], side="right"), None)
    return values[real], np.ascontiguousarray(vectors[:, real])


def _leading(design: Design, y: Floats, count: int, rng: np.random.Generator) -> Directions:
    """Subspace iteration from a random start. It is inexact only in which directions it picks."""
    left = rng.standard_normal((design.shape[0], count))
    for _ in range(_POWER_STEPS):
        right = design.transpose_dot(left)
        values, vectors = _eigen(right.T @ right)
        right = right @ (vectors / np.sqrt(values))
        left = design.dot(right)
        spectrum, vectors = _eigen(left.T @ left)
        left = left @ (vectors / np.sqrt(spectrum))
    return Directions(spectrum, design.transpose_dot(left), y @ left, right @ (vectors * np.sqrt(spectrum)))
