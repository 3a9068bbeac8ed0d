"""One column against the residual: the two operations that coordinate methods need, dense or sparse."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsewise.problem.design import DenseDesign, Design
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined


class Entries(NamedTuple):
    """Column j is values[starts[j] : starts[j + 1]], less its loadings on an orthonormal basis."""

    values: Floats
    rows: NDArray[np.int32]  # the row of each value; empty for a dense design
    starts: Ints
    loadings: Floats  # p × q


class Residual(NamedTuple):
    values: Floats  # y − Xβ, plus basis @ offset
    offset: Floats


def entries_of(design: Design) -> Entries:
    n, p = design.shape
    if isinstance(design, DenseDesign):
        return Entries(design.columns.ravel(), np.empty(0, np.int32), n * np.arange(p + 1), np.empty((p, 0)))
    rows, starts = design.stored.indices.astype(np.int32, copy=False), design.stored.indptr.astype(np.int64)
    return Entries(design.stored.data, rows, starts, np.ascontiguousarray(design.loadings))


@inlined
def correlation(entries: Entries, residual: Residual, j: int) -> float:
    """X_jᵀ(y − Xβ)."""
    first, end, total = np.uint64(entries.starts[j]), np.uint64(entries.starts[j + 1]), 0.0
    if len(entries.rows):
        for at in range(first, end):
            total += entries.values[at] * residual.values[np.uint32(entries.rows[at])]
    else:
        for i in range(end - first):
            total += entries.values[first + i] * residual.values[i]
    for i in range(len(residual.offset)):
        total -= entries.loadings[j, i] * residual.offset[i]
    return total


@inlined
def subtract(entries: Entries, residual: Residual, j: int, change: float) -> None:
    """Keep the residual in step as β_j grows by `change`."""
    first, end = np.uint64(entries.starts[j]), np.uint64(entries.starts[j + 1])
    if len(entries.rows):
        for at in range(first, end):
            residual.values[np.uint32(entries.rows[at])] -= change * entries.values[at]
    else:
        for i in range(end - first):
            residual.values[i] -= change * entries.values[first + i]
    for i in range(len(residual.offset)):
        residual.offset[i] -= change * entries.loadings[j, i]


@inlined
def four_correlations(entries: Entries, four: Residual, j: int) -> tuple[float, float, float, float]:
    """`correlation` with each of four residuals, kept in rows, for one reading of the column."""
    first, end, values = np.uint64(entries.starts[j]), np.uint64(entries.starts[j + 1]), four.values
    a = b = c = d = 0.0
    if len(entries.rows):
        for at in range(first, end):
            x, i = entries.values[at], np.uint32(entries.rows[at])
            a, b, c, d = a + x * values[0, i], b + x * values[1, i], c + x * values[2, i], d + x * values[3, i]
    else:
        for at in range(end - first):
            x = entries.values[first + at]
            a, b, c, d = a + x * values[0, at], b + x * values[1, at], c + x * values[2, at], d + x * values[3, at]
    for q in range(four.offset.shape[1]):
        x, offset = entries.loadings[j, q], four.offset
        a, b, c, d = a - x * offset[0, q], b - x * offset[1, q], c - x * offset[2, q], d - x * offset[3, q]
    return a, b, c, d


@inlined
def subtract_four(entries: Entries, residual: Residual, columns: tuple[int, int, int, int], changes: Floats) -> None:
    """`subtract` for four columns. Dense ones share one pass over the residual."""
    if len(entries.rows):
        for j in columns:
            subtract(entries, residual, j, changes[j])
        return
    x, starts, (i, j, k, m) = entries.values, entries.starts, columns
    a, b, c, d = x[starts[i] :], x[starts[j] :], x[starts[k] :], x[starts[m] :]
    u, v, w, z = changes[i], changes[j], changes[k], changes[m]
    for r in range(len(residual.values)):
        residual.values[r] -= u * a[r] + v * b[r] + w * c[r] + z * d[r]
