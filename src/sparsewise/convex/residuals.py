"""One column against the residual: the two operations that coordinate methods need, dense or sparse."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsewise.problem.design import DenseDesign, Design
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import in_order, inlined, prefetch, routine

Four = tuple[float, float, float, float]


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


@in_order
def _sparse_dot(entries: Entries, first: np.uint64, end: np.uint64, vector: Floats) -> float:
    """Vector gathers are slower than plain loads on columns this short."""
    total = 0.0
    for at in range(first, end):
        total += entries.values[at] * vector[np.uint32(entries.rows[at])]
    return total


@inlined
def correlation(entries: Entries, residual: Residual, j: int) -> float:
    """X_jᵀ(y − Xβ)."""
    first, end, total = np.uint64(entries.starts[j]), np.uint64(entries.starts[j + 1]), 0.0
    if len(entries.rows):
        total = _sparse_dot(entries, first, end, residual.values)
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
def prefetch_column(entries: Entries, j: int) -> None:
    """Ask for a sparse column ahead of its turn. The processor foresees the rest of a dense one unaided."""
    if len(entries.rows):
        first = entries.starts[j]
        for line in range(4):
            prefetch(entries.values, first + 8 * line)
        for line in range(2):
            prefetch(entries.rows, first + 16 * line)


@routine
def reset(residual: Residual, y: Floats, multiple: float) -> None:
    for i in range(len(y)):
        residual.values[i] = multiple * y[i]
    for i in range(len(residual.offset)):
        residual.offset[i] = 0.0


@routine
def inner_products(entries: Entries, few: Ints, many: Ints, out: Floats, scratch: Residual) -> None:
    """out[a, b] = X_few[a]ᵀ X_many[b]. `out` has room up to the next multiple of four, both ways."""
    if len(entries.rows):
        for a, j in enumerate(few):
            reset(scratch, scratch.values, 0.0)
            subtract(entries, scratch, j, -1.0)
            for b, other in enumerate(many):
                out[a, b] = correlation(entries, scratch, other)
        return
    for b in range(0, len(many), 4):  # four by four, so that eight loads feed sixteen multiplications
        p, q, r, s = _four_columns(entries, many, b)
        for a in range(0, len(few), 4):
            w, x, y, z = _four_columns(entries, few, a)
            with_w = with_x = with_y = with_z = (0.0, 0.0, 0.0, 0.0)
            for i in range(len(scratch.values)):
                across = (p[i], q[i], r[i], s[i])
                with_w, with_x = _add_multiple(with_w, w[i], across), _add_multiple(with_x, x[i], across)
                with_y, with_z = _add_multiple(with_y, y[i], across), _add_multiple(with_z, z[i], across)
            for c in range(4):
                out[a, b + c], out[a + 1, b + c] = with_w[c], with_x[c]
                out[a + 2, b + c], out[a + 3, b + c] = with_y[c], with_z[c]


@inlined
def _four_columns(entries: Entries, which: Ints, first: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The dense columns which[first : first + 4], with the last repeated where they run out."""
    values, starts, last = entries.values, entries.starts, len(which) - 1
    a, b, c, d = which[first], which[min(first + 1, last)], which[min(first + 2, last)], which[min(first + 3, last)]
    return values[starts[a] :], values[starts[b] :], values[starts[c] :], values[starts[d] :]


@inlined
def _add_multiple(sums: Four, multiple: float, of: Four) -> Four:
    return (
        sums[0] + multiple * of[0],
        sums[1] + multiple * of[1],
        sums[2] + multiple * of[2],
        sums[3] + multiple * of[3],
    )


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
