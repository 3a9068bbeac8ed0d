"""The working matrix: columns of unit length with the intercept and forced-in columns projected out.

Dense and sparse designs offer the same few operations. Columns are stored as rows, so that each is
contiguous.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from sparsewise.runtime.arrays import Floats, Ints, Matrix, aligned_zeros

_TILE = 256
_FEW_VECTORS = 24
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class DenseDesign:
    columns: Floats  # p × rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape[1], self.columns.shape[0]

    def dot(self, coefs: Floats) -> Floats:
        """X @ coefs."""
        used = np.flatnonzero(coefs.reshape(len(coefs), -1).any(axis=1)) if coefs.size else np.empty(0, int)
        if 8 * len(used) < len(coefs):
            return (coefs[used].T @ self.columns[used]).T
        return (coefs.T @ self.columns).T

    def transpose_dot(self, vectors: Floats) -> Floats:
        """Xᵀ @ vectors."""
        if vectors.ndim == 1 or vectors.shape[1] > _FEW_VECTORS:
            return self.columns @ vectors
        # For a large product BLAS first repacks X, which costs more than a few vectors do.
        result, height = np.empty((len(self.columns), vectors.shape[1])), max(_BLOCK_CELLS // 2 // len(vectors), 8)
        vectors = np.ascontiguousarray(vectors)
        for top in range(0, len(result), height):
            np.matmul(self.columns[top : top + height], vectors, out=result[top : top + height])
        return result

    def take(self, which: Ints) -> Floats:
        """Some columns, one in each row of a dense array."""
        return self.columns[which]

    def gram(self, which: Ints | slice = slice(None)) -> Floats:
        """Inner products among some columns."""
        chosen = self.columns[which]
        return chosen @ chosen.T

    def row_gram(self) -> Floats:
        """X Xᵀ."""
        return self.columns.T @ self.columns

    def scaled(self, factors: Floats) -> "DenseDesign":
        """The design with each column multiplied by its factor."""
        return DenseDesign(self.columns * factors[:, None])


@dataclass(frozen=True)
class SparseDesign:
    """X = stored − basis @ loadings.T, where the orthonormal basis is never applied to the stored part."""

    stored: sparse.csr_array  # p × rows
    basis: Floats  # rows × q
    loadings: Floats  # p × q

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape[1], self.stored.shape[0]

    def dot(self, coefs: Floats) -> Floats:
        return self.stored.T @ coefs - self.basis @ (self.loadings.T @ coefs)

    def transpose_dot(self, vectors: Floats) -> Floats:
        return self.stored @ vectors - self.loadings @ (self.basis.T @ vectors)

    def take(self, which: Ints) -> Floats:
        return self.stored[which].toarray() - self.loadings[which] @ self.basis.T

    def gram(self, which: Ints | slice = slice(None)) -> Floats:
        chosen, loadings = self.stored[which], self.loadings[which]
        return (chosen @ chosen.T).toarray() - loadings @ loadings.T

    def row_gram(self) -> Floats:
        gram = (self.stored.T @ self.stored).toarray()
        gram -= self.basis @ (self.basis.T @ gram)
        return gram - (gram @ self.basis) @ self.basis.T

    def scaled(self, factors: Floats) -> "SparseDesign":
        stored = sparse.csr_array(sparse.diags_array(factors) @ self.stored)
        return SparseDesign(stored, self.basis, self.loadings * factors[:, None])


Design = DenseDesign | SparseDesign


class Projected(NamedTuple):
    """A design, and what was taken from each of the user's columns to make it."""

    design: Design
    kept: Ints  # the columns that the projection did not wipe out; the fields below cover only those
    norms: Floats  # length after the projection
    spreads: Floats  # length after centring alone
    loadings: Floats  # coordinates in the basis


def project(X: Matrix, rows: Ints, root_weights: Floats, basis: Floats, centred: bool, free: Ints) -> Projected:
    """Weight the given rows of the `free` columns, project out `basis` and scale to unit length.

    With `centred`, the first column of the orthonormal basis is the intercept's.
    """
    build = _project_sparse if sparse.issparse(X) else _project_dense
    return build(X, rows, root_weights, basis, centred, free)


def project_rows(block: Floats, basis: Floats, centred: bool) -> tuple[Floats, Floats, Floats]:
    """Project the basis out of each row of a C-ordered block in place: the lengths left, the spreads and the loadings.

    A length that is only rounding error is returned as zero.
    """
    loadings = block @ basis
    if loadings.size:
        blas.dgemm(-1.0, basis, loadings.T, 1.0, block.T, overwrite_c=True)  # block −= loadings @ basis.T, in place
    left, lost = np.vecdot(block, block), np.einsum("ij,ij->i", loadings, loadings)
    if (left < 1e-4 * lost).any():  # cancellation left a trace of the basis, which a second pass removes
        again = block @ basis
        block -= again @ basis.T
        loadings += again
        left = np.vecdot(block, block)
    spreads = left + (loadings[:, int(centred) :] ** 2).sum(axis=1)
    left[left <= 1e-28 * lost + 1e-20 * spreads] = 0
    return np.sqrt(left), np.sqrt(spreads), loadings


def _project_dense(X: Matrix, rows: Ints, root_weights: Floats, basis: Floats, centred: bool, free: Ints) -> Projected:
    n, p = len(rows), X.shape[1]
    columns = aligned_zeros(p, n)
    norms, spreads, loadings = np.empty(p), np.empty(p), np.empty((p, basis.shape[1]))
    is_free = np.zeros(p, dtype=bool)
    is_free[free] = True
    weighted = (root_weights != 1).any()
    width, filled = max(_BLOCK_CELLS // n, 32), 0
    for start in range(0, p, width):  # a block of columns stays in the cache through all its passes
        at = slice(start, start + width)
        block = columns[filled : filled + len(is_free[at])]
        for top in range(0, n, _TILE):
            tile = slice(top, top + _TILE)
            block[:, tile] = X[tile if n == len(X) else rows[tile], at].T
        if weighted:
            block *= root_weights
        norms[at], spreads[at], loadings[at] = project_rows(block, basis, centred)
        norms[at] *= is_free[at]
        alive = norms[at] > 0
        if not alive.all():
            block[: alive.sum()] = block[alive]
        block[: alive.sum()] *= 1 / norms[at][alive, None]
        filled += alive.sum()
    kept = np.flatnonzero(norms)
    return Projected(DenseDesign(columns[:filled]), kept, norms[kept], spreads[kept], loadings[kept])


def _project_sparse(X: Matrix, rows: Ints, root_weights: Floats, basis: Floats, centred: bool, free: Ints) -> Projected:
    stored = sparse.csr_array((X if len(rows) == X.shape[0] else X[rows]).T, dtype=float, copy=True)
    stored.sum_duplicates()
    stored.eliminate_zeros()
    stored.data *= root_weights[stored.indices]
    loadings = stored @ basis
    squares = stored.power(2).sum(axis=1)
    left = squares - (loadings**2).sum(axis=1)
    norms = np.sqrt(np.where(left > 1e-12 * squares, left, 0))
    spreads = np.sqrt(np.maximum(squares - centred * (loadings[:, :1] ** 2).sum(axis=1), 0))
    # A column with no zeros may have a huge mean. Projecting it outright costs no memory and no digits.
    implicit = loadings.copy()
    lengths = np.diff(stored.indptr)
    full = lengths == len(rows)
    if full.any():
        cells = np.repeat(full, lengths)
        block = stored.data[cells].reshape(-1, len(rows))
        norms[full], spreads[full], loadings[full] = project_rows(block, basis, centred)
        stored.data[cells], implicit[full] = block.ravel(), 0
    kept = free[norms[free] > 0]
    stored = stored[kept]
    stored.data /= np.repeat(norms[kept], np.diff(stored.indptr))
    design = SparseDesign(stored, basis, implicit[kept] / norms[kept, None])
    return Projected(design, kept, norms[kept], spreads[kept], loadings[kept])
