"""The Cholesky factor of one pattern, updated as groups enter and leave.

RᵀR = X_SᵀX_S + I/g and Rᵀz = X_Sᵀy, so that RSS = yᵀy − zᵀz and β = R⁻¹z. A column enters by one
triangular solve. It leaves by being rotated to the end, where forgetting it costs nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsewise.patterns.scores import RIDGE, Score, log_weight
from sparsewise.patterns.space import RANK_TOLERANCE, Columns, dot, inner_products
from sparsewise.runtime.arrays import Floats, Ints, aligned_zeros
from sparsewise.runtime.compiled import inlined, int64, routine

_STATE = np.dtype(
    [
        ("size", np.int64),
        ("rank", np.int64),
        ("skipped", np.int64),  # columns of the pattern's groups that added no rank
        ("g", np.int64),  # positions on the score's grid of variances
        ("t", np.int64),
        ("ridge", np.float64),
        ("yty", np.float64),
    ]
)


class Factor(NamedTuple):
    state: Any  # one record of _STATE
    groups: Ints
    columns: Ints  # in the order of R
    R: Floats
    z: Floats
    weights: Floats  # of the dense coordinates, at this t
    work: Floats
    scratch: Floats


def new_factor(capacity: int, columns: Columns | None = None) -> Factor:
    """An empty factor with room for `capacity` columns, and for computing the inner products of `columns`."""
    room = capacity + 1 | 1  # an odd row length spreads a column of R over the cache
    width, sparse_rows = (0, 0) if columns is None else (len(columns.base), columns.sparse_rows)
    groups, order = np.zeros((2, room), dtype=np.int64)
    z, work = np.zeros((2, room))
    scratch = aligned_zeros(width + sparse_rows)
    return Factor(np.zeros(1, _STATE), groups, order, np.zeros((room, room)), z, np.zeros(width), work, scratch)


@inlined
def residual(factor: Factor) -> float:
    state = factor.state[0]
    return state.yty - dot(factor.z, factor.z, state.rank)


@inlined
def score_of(score: Score, factor: Factor) -> float:
    state = factor.state[0]
    value = log_weight(score, state.size, state.rank, residual(factor))
    if score.kind != RIDGE:
        return value
    determinant = 1.0  # of g·A, moved into the value before it can overflow
    for r in range(state.rank):
        determinant *= factor.R[r, r] ** 2 / state.ridge
        if determinant > 1e200:
            value, determinant = value - math.log(determinant) / 2, 1.0
    variances = score.variances
    value += variances.log_weight[state.g, state.t] - variances.size_cost[state.g, state.t] * state.size
    return value - math.log(determinant) / 2


@inlined
def append_group(columns: Columns, factor: Factor, group: int) -> int:
    """Add each of the group's columns that adds rank, and return how many did. The size is left alone."""
    state, v = factor.state[0], factor.work
    before = state.rank
    for at in range(columns.starts[group], columns.starts[group + 1]):
        j, k = columns.members[at], state.rank
        factor.columns[k] = j
        with_y = inner_products(columns, factor.weights, j, factor.columns, k + 1, v, factor.scratch)
        solve_transposed(factor, v)
        append_solved(factor, v, v[k] + state.ridge, with_y)
    return state.rank - before


@inlined
def append_solved(factor: Factor, v: Floats, length: float, with_y: float) -> bool:
    """Append a column x if it adds rank, given v = R⁻ᵀX_Sᵀx, xᵀx and xᵀy."""
    state, R, k, pivot = factor.state[0], factor.R, factor.state[0].rank, length
    for r in range(k):
        R[r, k] = v[r]
        pivot -= v[r] * v[r]
        with_y -= v[r] * factor.z[r]
    if state.ridge == 0 and pivot <= RANK_TOLERANCE * length:
        return False
    R[k, k] = math.sqrt(max(pivot, state.ridge))
    factor.z[k] = with_y / R[k, k]
    state.rank = k + 1
    return True


@inlined
def move_to_end(factor: Factor, position: int) -> None:
    """Reorder the factor so that one column is last, by Givens rotations."""
    R, z, last, one = factor.R, factor.z, factor.state[0].rank - 1, np.uint64(1)
    for r in range(position + 1):
        moved = R[r, position]
        for c in range(np.uint64(position), np.uint64(last)):
            R[r, c] = R[r, c + one]
        R[r, last] = moved
    column = factor.columns[position]
    for r in range(position, last):
        factor.columns[r] = factor.columns[r + 1]
        inverse = 1 / math.sqrt(R[r, r] ** 2 + R[r + 1, r + 1] ** 2)
        cosine, sine = R[r, r] * inverse, R[r + 1, r + 1] * inverse
        for c in range(np.uint64(r), np.uint64(last)):
            upper, lower = R[r, c], R[r + 1, c + one]
            R[r, c], R[r + 1, c] = cosine * upper + sine * lower, cosine * lower - sine * upper
        R[r, last], R[r + 1, last] = cosine * R[r, last], -sine * R[r, last]
        z[r], z[r + 1] = cosine * z[r] + sine * z[r + 1], cosine * z[r + 1] - sine * z[r]
    factor.columns[last] = column


@inlined
def move_group_to_end(columns: Columns, factor: Factor, group: int) -> int:
    """Put a group's columns last and return their number. They are adjacent, and none was skipped."""
    width, rank = columns.starts[group + 1] - columns.starts[group], factor.state[0].rank
    first, position = columns.members[columns.starts[group]], 0
    while factor.columns[position] != first:
        position += 1
    if position + width < rank:
        for _ in range(width):
            move_to_end(factor, position)
    return width


@inlined
def copy_columns(source: Factor, target: Factor, first: int, end: int) -> None:
    for c in range(first, end):
        target.columns[c], target.z[c] = source.columns[c], source.z[c]
        for r in range(c + 1):
            target.R[r, c] = source.R[r, c]


@inlined
def solve(factor: Factor, right: Floats, out: Floats) -> None:
    """out = R⁻¹ right. With z on the right, these are the coefficients."""
    R, k = factor.R, factor.state[0].rank
    for r in range(k - 1, -1, -1):
        total = right[r]
        for c in range(np.uint64(r + 1), np.uint64(k)):
            total -= R[r, c] * out[c]
        out[r] = total * (1 / R[r, r])


@inlined
def solve_transposed(factor: Factor, v: Floats) -> None:
    """v becomes R⁻ᵀv."""
    R, k = factor.R, factor.state[0].rank
    for r in range(k):
        solved = v[r] = v[r] * (1 / R[r, r])  # the division need not wait for the row before
        for c in range(np.uint64(r + 1), np.uint64(k)):
            v[c] -= solved * R[r, c]


@routine
def solve_transposed_rows(factor: Factor, V: Floats, count: int) -> None:
    """`solve_transposed` on the first `count` rows of V, which share each reading of four rows of R."""
    R, k = factor.R, factor.state[0].rank
    for top in range(0, k, 4):
        end = min(top + 4, k)
        for b in range(count):
            v = V[b]
            for r in range(top, end):
                v[r] *= 1 / R[r, r]
                for c in range(r + 1, end):
                    v[c] -= v[r] * R[r, c]
            if end < k:
                w, x, y, z = v[top], v[top + 1], v[top + 2], v[top + 3]
                for c in range(np.uint64(end), np.uint64(k)):
                    v[c] -= w * R[top, c] + x * R[top + 1, c] + y * R[top + 2, c] + z * R[top + 3, c]


@routine
def rebuild(columns: Columns, score: Score, factor: Factor) -> bool:
    """Factor `factor.groups` from nothing at its g and t. False means that some group adds no rank."""
    state, t = factor.state[0], score.variances.t[factor.state[0].t]
    state.ridge, state.yty = 1 / score.variances.g[state.g], columns.yty
    for r in range(len(factor.weights)):
        explained = t * columns.spectrum[r]
        factor.weights[r] = (columns.base[r] + (columns.base[r] - 1) * explained) / (1 + explained)
        state.yty += factor.weights[r] * columns.dense_y[r] ** 2
    rank = _append_all(columns, factor, int64(-1))
    if rank < state.size:
        return False
    skipped = state.skipped
    if skipped:
        for slot in range(state.size):
            group = factor.groups[slot]
            narrow = columns.starts[group + 1] - columns.starts[group] <= skipped
            if narrow and _append_all(columns, factor, slot) >= rank:
                return False
        _append_all(columns, factor, int64(-1))
    return True


@routine
def _append_all(columns: Columns, factor: Factor, omitted_slot: int) -> int:
    state = factor.state[0]
    state.rank = state.skipped = 0
    for slot in range(state.size):
        if slot != omitted_slot:
            group = factor.groups[slot]
            state.skipped += columns.starts[group + 1] - columns.starts[group] - append_group(columns, factor, group)
    return state.rank
