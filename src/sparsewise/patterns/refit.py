"""Least squares on given patterns by orthogonalisation. Every number reported for a subset comes from here."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lstsq

from sparsewise.patterns.scores import RSS_FLOOR
from sparsewise.patterns.space import Space, dot
from sparsewise.problem.factors import triangular
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import kernel, routine

# A column of unit length adds rank to a subset if it is further than this from the others' span.
INDEPENDENCE = 1e-11
Pattern = tuple[int, ...]


class Fit(NamedTuple):
    pattern: Pattern
    rank: int
    rss: float


def compact_columns(space: Space, columns: Ints) -> Floats:
    """Some columns and then y, one in each row, in no more coordinates than there are of them."""
    rows = np.vstack([space.problem.design.take(columns), space.problem.y])
    return np.ascontiguousarray(triangular([rows.T]).T) if rows.shape[1] > len(rows) else rows


def fit_patterns(space: Space, patterns: list[Pattern], everything: Floats | None = None) -> list[Fit]:
    """The fits of those patterns in which every group adds rank.

    `everything` is `compact_columns` of all the space's members, if the caller has it.
    """
    groups = np.array([group for pattern in patterns for group in pattern], dtype=np.int64)
    sizes = np.array([len(pattern) for pattern in patterns], dtype=np.int64)
    starts = space.starts
    if everything is None:
        used, groups = np.unique(groups, return_inverse=True)
        everything = compact_columns(space, space.columns_of(used))
        starts = np.concatenate([[0], np.cumsum(space.widths[used])])
    ranks, rss = np.empty(len(patterns), dtype=np.int64), np.empty(len(patterns))
    _fit_all(everything, starts, groups, sizes, ranks, rss)
    fits = zip(patterns, ranks.tolist(), np.maximum(rss, RSS_FLOOR).tolist(), strict=True)
    return [Fit(*fit) for fit in fits if fit[1] >= 0]


def least_squares(space: Space, pattern: Pattern) -> Floats:
    """The pattern's working coefficients."""
    coefs, columns = np.zeros(space.problem.p), space.columns_of(np.array(pattern, dtype=np.int64))
    if len(columns):
        rows = compact_columns(space, columns)
        coefs[columns] = lstsq(rows[:-1].T, rows[-1], cond=INDEPENDENCE / 100, lapack_driver="gelsy")[0]
    return coefs


@routine
def orthogonalise(Q: Floats, count: int, rows: int, R: Floats, tolerance: float) -> float:
    """Modified Gram–Schmidt on `count` rows of Q and then y. Returns the RSS, and R gets the factor.

    A row within `tolerance` of the span of those before it is passed over, with a zero on R's diagonal.
    """
    for j in range(count):
        length = math.sqrt(dot(Q[j], Q[j], rows))
        R[j, j] = length if length > tolerance else 0.0
        for k in range(j + 1, count + 1 if length > tolerance else 0):
            R[j, k] = dot(Q[j], Q[k], rows) / length
            ratio = R[j, k] / length
            for r in range(rows):
                Q[k, r] -= ratio * Q[j, r]
    return dot(Q[count], Q[count], rows)


@kernel
def _fit_all(columns: Floats, starts: Ints, groups: Ints, sizes: Ints, ranks: Ints, rss: Floats) -> None:
    """A rank of −1 marks a pattern with a group that adds none."""
    rows, end = columns.shape[1], 0
    for i in range(len(sizes)):
        end += sizes[i]
        pattern, width = groups[end - sizes[i] : end], 0
        for group in pattern:
            width += starts[group + 1] - starts[group]
        Q, R = np.empty((width + 1, rows)), np.empty((width, width + 1))
        for omitted in range(-1, len(pattern)):
            count = 0
            for slot in range(len(pattern) + 1):
                group = pattern[slot] if slot < len(pattern) else -1
                first, last = (starts[group], starts[group + 1]) if group >= 0 else (len(columns) - 1, len(columns))
                for j in range(first, last if slot != omitted else first):
                    for r in range(rows):
                        Q[count, r] = columns[j, r]
                    count += 1
            left, rank = orthogonalise(Q, count - 1, rows, R, INDEPENDENCE), 0
            for j in range(count - 1):
                rank += R[j, j] > 0
            if omitted < 0:
                ranks[i], rss[i] = rank if rank >= len(pattern) else -1, left
            elif rank >= ranks[i]:
                ranks[i] = -1
            if ranks[i] < 0 or ranks[i] == width:
                break
