"""Compiled steps that minimise ½|y − Xβ|² + λ Σ w_j |β_j| for a falling sequence of λ.

While few columns are active, Newton steps on their factor reach the exact solution. With many, or if
rounding stalls those steps, coordinate descent takes over. Both work on the columns *near* entering, and
a pass over all the columns then checks the answer and renews that list.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsewise.convex.residuals import Entries, Residual, correlation, four_correlations, subtract, subtract_four
from sparsewise.patterns.factor import Factor, append_solved, move_to_end, solve, solve_transposed
from sparsewise.patterns.space import dot
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined, kernel, routine

_ROUNDING = 2e-14  # a correlation may pass its bound by this much
_NEAR = 0.85  # of the bound
_MAX_NEWTON_STEPS, _MAX_PASSES = 200, 200
_SWEEPS_PER_CHECK, _CHECKS_PER_PASS = 4, 50
_OVERRELAXATION = 1.2
_UNKNOWN = 1e300
BATCH = 4

PROGRESS = np.dtype([(name, np.int64) for name in ("done", "near", "stored", "passes", "descending")])


class Task(NamedTuple):
    entries: Entries
    y: Floats
    weights: Floats
    positive: bool
    tol: float
    sums: Floats  # of each column's stored entries, in absolute value
    leaks: Floats  # the length of its loadings
    # X rounded to one byte an entry, so that a pass reads an eighth of the memory. It may be empty.
    coarse: Any
    coarse_units: Floats
    coarse_errors: Floats  # what rounding may add to a column's correlation with a residual of unit length
    coarse_steps: float  # the whole number that the residual's length is rounded to


class Iterate(NamedTuple):
    progress: Any  # one record of PROGRESS
    coefs: Floats
    earlier: Floats  # the solution one λ before
    signs: Floats  # of the columns in the factor, and zero for the others
    correlations: Floats  # Xᵀr, exact wherever it might reach its bound
    trend: Floats  # the correlations of the near columns one λ before
    excess: Floats  # how far the correlation of a waiting column is past its bound
    near: Ints
    residual: Residual
    checked: Residual  # the residual at the last pass over all the columns
    doubts: Floats  # how far each correlation may have been out then
    rounded: Any  # the residual in two bytes an entry
    batch: Residual  # the entering columns, one in each row
    solved: Floats  # R⁻ᵀX_Aᵀ times each of them


class Solutions(NamedTuple):
    """Solution i has values[ends[i] : ends[i + 1]] at those positions of `columns`."""

    columns: Ints
    values: Floats
    ends: Ints
    gaps: Floats


@kernel
def follow(
    task: Task,
    factor: Factor,
    at: Iterate,
    penalties: Floats,
    out: Solutions,
    budget: float,
) -> None:
    """Solve for the next penalties, until the budget of multiplications is spent or more room is needed."""
    progress, p = at.progress[0], len(at.coefs)
    per_column = len(task.entries.values) / p
    while progress.done < len(penalties) and budget > 0 and progress.stored + p <= len(out.values):
        penalty = penalties[progress.done]
        if not progress.descending:
            if not _newton(task, factor, at, penalty):
                return
            budget -= 20.0 * factor.state[0].rank * (factor.state[0].rank + per_column)
        if progress.descending:
            if progress.passes == 0 and progress.done > 1:
                _extrapolate(task, at, penalties[progress.done - 2], penalties[progress.done - 1], penalty)
            budget -= _descend(task, at, penalty) * (per_column + 5)
        entering = _check_all(task, at, penalty)
        gap = _gap(task, at, penalty)
        budget, progress.passes = budget - p * per_column, progress.passes + 1
        if not progress.descending and not entering and gap > task.tol and progress.passes > 3:
            progress.descending = True
        if (gap <= task.tol and (progress.descending or not entering)) or progress.passes >= _MAX_PASSES:
            for i in range(progress.near):
                j = at.near[i]
                if at.coefs[j]:
                    out.columns[progress.stored], out.values[progress.stored] = j, at.coefs[j]
                    progress.stored += 1
            out.gaps[progress.done], out.ends[progress.done + 1] = gap, progress.stored
            progress.done, progress.passes = progress.done + 1, 0


@inlined
def _pull(task: Task, value: float) -> float:
    """How strongly a correlation pulls its coefficient from zero."""
    return value if task.positive else abs(value)


@routine
def _check_all(task: Task, at: Iterate, penalty: float) -> int:
    """Renew the near list, and count the columns at zero that should not be.

    A column is read only if what is known of its correlation, scaled as the residual was and with room for
    the rest of the residual's change, could reach its bound. Its rounded copy is read first.
    """
    (values, offset), (old_values, old_offset) = at.residual, at.checked
    rows, squares = len(values), dot(values, values, len(values))
    scale = dot(values, old_values, rows) / max(dot(old_values, old_values, rows), 1e-300)
    length, moved, largest, shifted = math.sqrt(squares), 0.0, 0.0, 0.0
    for i in range(rows):
        change, old_values[i] = values[i] - scale * old_values[i], values[i]
        moved, largest = moved + change**2, max(largest, abs(change))
    for i in range(len(offset)):
        shifted, old_offset[i] = shifted + (offset[i] - scale * old_offset[i]) ** 2, offset[i]
    moved, shifted, unit = math.sqrt(moved), math.sqrt(shifted), max(length, 1e-300) / task.coarse_steps
    for i in range(rows if len(task.coarse) else 0):
        at.rounded[i] = np.int16(np.int32(np.rint(values[i] / unit)))
    for slot in range(at.progress[0].near):  # these may have been renewed since the last pass
        at.doubts[at.near[slot]] = _UNKNOWN
    todo = 0
    for j in range(len(at.coefs)):
        at.correlations[j] *= scale
        at.doubts[j] = abs(scale) * at.doubts[j] + min(moved, task.sums[j] * largest + task.leaks[j] * shifted)
        pull, bound = _pull(task, at.correlations[j]), penalty * task.weights[j]
        at.near[todo] = j
        todo += (pull + at.doubts[j] > bound) | (pull > _NEAR * bound) | (at.coefs[j] != 0) | (at.signs[j] != 0)
    near = entering = 0
    for slot in range(todo):
        j = at.near[slot]
        bound, active, value, doubt = penalty * task.weights[j], at.coefs[j] != 0 or at.signs[j] != 0, np.inf, 0.0
        if len(task.coarse) and not active:
            total, column = np.int32(0), task.coarse[j]
            for i in range(len(column)):
                total = np.int32(total + np.int32(column[i]) * np.int32(at.rounded[i]))
            value, doubt = total * task.coarse_units[j] * unit, task.coarse_errors[j] * length
        if _pull(task, value) + doubt > bound:
            value, doubt = correlation(task.entries, at.residual, j), 0.0
        at.correlations[j], at.doubts[j] = value, doubt
        if active or _pull(task, value) > _NEAR * bound:
            at.near[near] = j
            near += 1
            entering += not active and _pull(task, value) > bound + _ROUNDING
    at.progress[0].near = near
    return entering


@routine
def _gap(task: Task, at: Iterate, penalty: float) -> float:
    """The duality gap at r/s, where s is the least factor that brings every correlation within its bound."""
    scale, paid, earned = 1.0, 0.0, 0.0
    for i in range(at.progress[0].near):
        j = at.near[i]
        bound, pull = penalty * task.weights[j], _pull(task, at.correlations[j]) - _ROUNDING
        if pull > scale * bound:
            scale = pull / bound
        paid, earned = paid + bound * abs(at.coefs[j]), earned + at.coefs[j] * at.correlations[j]
    values, offset = at.residual
    squares = dot(values, values, len(values)) - dot(offset, offset, len(offset))
    return max(squares * (1 - 1 / scale) ** 2 / 2 + paid - earned / scale, 0.0)


@routine
def _fill(residual: Residual, y: Floats, multiple: float) -> None:
    for i in range(len(y)):
        residual.values[i] = multiple * y[i]
    for i in range(len(residual.offset)):
        residual.offset[i] = 0.0


@routine
def _renew_residual(task: Task, at: Iterate) -> None:
    _fill(at.residual, task.y, 1.0)
    waiting, a, b, c = 0, 0, 0, 0
    for i in range(at.progress[0].near):
        j = at.near[i]
        if at.coefs[j]:
            if waiting == 3:
                subtract_four(task.entries, at.residual, (a, b, c, j), at.coefs)
            waiting, a, b, c = (waiting + 1) % 4, j, a, b
    for j in (a, b, c):
        if waiting > 0:
            subtract(task.entries, at.residual, j, at.coefs[j])
        waiting -= 1


@routine
def _newton(task: Task, factor: Factor, at: Iterate, penalty: float) -> bool:
    """Reach the optimum over the near columns. False means that the factor needs more room first.

    With the signs fixed the objective is a quadratic, and the factor's z holds what is left of its gradient.
    """
    state, progress, excess = factor.state[0], at.progress[0], at.excess
    for r in range(state.rank):
        j = factor.columns[r]
        factor.z[r] = at.correlations[j] - penalty * task.weights[j] * at.signs[j]
    solve_transposed(factor, factor.z)
    for step in range(_MAX_NEWTON_STEPS):
        guessing = step == 0  # from each correlation's trend, which saves a step when it is right
        if not guessing:
            _step_within_signs(factor, at)
            _renew_residual(task, at)
        waiting, allowance = 0, 4 + state.rank // 8
        for i in range(progress.near):  # the columns that should enter gather at the front
            j = at.near[i]
            if not at.signs[j]:
                if not guessing:
                    at.correlations[j] = correlation(task.entries, at.residual, j)
                value = expected = at.correlations[j]
                if guessing:
                    expected = _expected(at, j)
                if _pull(task, expected) > penalty * task.weights[j] + _ROUNDING:
                    excess[j] = value - math.copysign(penalty * task.weights[j], value)
                    at.near[i], at.near[waiting] = at.near[waiting], j
                    waiting += 1
        if not waiting and not guessing:
            return True
        if state.rank + allowance + 1 >= len(factor.z):
            _check_all(task, at, penalty)
            return False
        count = min(waiting, allowance)
        for i in range(count):
            for other in range(i + 1, waiting):
                a, b = at.near[i], at.near[other]
                lead = abs(excess[b]) - abs(excess[a])
                if lead > _ROUNDING or (lead > -_ROUNDING and b < a):  # of twins, the earlier enters
                    at.near[i], at.near[other] = b, a
        for first in range(0, count, BATCH):
            _enter(task, factor, at, at.near[first : min(first + BATCH, count)])
            if not at.signs[at.near[0]]:
                if not guessing and not _pivot(task, factor, at, penalty):
                    progress.descending = True
                    return True
                break
    progress.descending = True
    return True


@inlined
def _expected(at: Iterate, j: int) -> float:
    """A correlation at the next λ if it keeps falling as it did, or zero where too little is known."""
    value, before = at.correlations[j], at.trend[j]
    at.trend[j] = value
    if at.doubts[j] or at.progress[0].passes or value * before <= 0:
        return 0.0
    return value * min(value / before, 1.0)


@routine
def _enter(task: Task, factor: Factor, at: Iterate, entering: Ints) -> None:
    """Append a few columns, reading the active columns and the factor once for all of them.

    If the first adds no rank it stops there, and at.solved[0] says how that column is made of the others.
    """
    entries, R, V, k = task.entries, factor.R, at.solved, factor.state[0].rank
    for b, j in enumerate(entering):
        column = Residual(at.batch.values[b], at.batch.offset[b])
        _fill(column, task.y, 0.0)
        subtract(entries, column, j, -1.0)
    for r in range(k):
        V[0, r], V[1, r], V[2, r], V[3, r] = four_correlations(entries, at.batch, factor.columns[r])
    for r in range(k):
        for b in range(len(entering)):
            value = V[b, r] = V[b, r] / R[r, r]
            for c in range(np.uint64(r + 1), np.uint64(k)):
                V[b, c] -= value * R[r, c]
    for b, j in enumerate(entering):
        column, rank = Residual(at.batch.values[b], at.batch.offset[b]), factor.state[0].rank
        for r in range(k, rank):
            total = correlation(entries, column, factor.columns[r])
            for c in range(r):
                total -= R[c, r] * V[b, c]
            V[b, r] = total / R[r, r]
        factor.columns[rank] = j
        if append_solved(factor, V[b], correlation(entries, column, j), at.excess[j]):
            at.signs[j] = at.signs[j] or math.copysign(1.0, at.excess[j])
        elif b == 0:
            return


@routine
def _step_within_signs(factor: Factor, at: Iterate) -> None:
    """Go to the quadratic's minimum, dropping each coefficient that reaches zero on the way."""
    state, step = factor.state[0], factor.work
    length = 0.0
    while length < 1:
        solve(factor, factor.z, step)
        length, blocker = 1.0, -1
        for r in range(state.rank):
            j = factor.columns[r]
            if (at.coefs[j] + step[r]) * at.signs[j] < 0 and -at.coefs[j] / step[r] <= length:
                length, blocker = max(-at.coefs[j] / step[r], 0.0), r
        for r in range(state.rank):
            at.coefs[factor.columns[r]] += length * step[r]
            factor.z[r] *= 1 - length
        if blocker >= 0:
            _drop(factor, at, blocker)


@routine
def _drop(factor: Factor, at: Iterate, position: int) -> None:
    at.coefs[factor.columns[position]] = at.signs[factor.columns[position]] = 0.0
    move_to_end(factor, position)
    factor.state[0].rank -= 1


@routine
def _pivot(task: Task, factor: Factor, at: Iterate, penalty: float) -> bool:
    """The first waiting column is X_A·a, and cheaper than that mix. Trade them until a member reaches zero."""
    state, mix, j = factor.state[0], factor.work, at.near[0]
    sign = math.copysign(1.0, at.excess[j])
    solve(factor, at.solved[0], mix)
    length, blocker = np.inf, -1
    for r in range(state.rank):
        member = factor.columns[r]
        if sign * mix[r] * at.signs[member] > 1e-9 and at.coefs[member] / (sign * mix[r]) < length:
            length, blocker = at.coefs[member] / (sign * mix[r]), r
    if blocker < 0:
        return False
    for r in range(state.rank):
        at.coefs[factor.columns[r]] -= length * sign * mix[r]
    _drop(factor, at, blocker)
    at.coefs[j], at.signs[j] = length * sign, sign
    _renew_residual(task, at)
    at.excess[j], rank = correlation(task.entries, at.residual, j) - sign * penalty * task.weights[j], state.rank
    _enter(task, factor, at, at.near[:1])
    return state.rank > rank


@routine
def _extrapolate(task: Task, at: Iterate, first: float, second: float, penalty: float) -> None:
    """Between changes of the active set the solution is linear in λ, so start from that line."""
    ratio = min((second - penalty) / (first - second), 1.5) if first > second else 0.0
    for j in range(len(at.coefs)):
        value = at.coefs[j]
        guess = value + ratio * (value - at.earlier[j]) if at.progress[0].descending > 1 else value
        at.earlier[j], at.coefs[j] = value, guess if guess * value > 0 else 0.0
    at.progress[0].descending = 2  # from now on `earlier` is in step


@routine
def _descend(task: Task, at: Iterate, penalty: float) -> float:
    """Overrelaxed coordinate descent on the near columns. Returns the number of columns visited."""
    near, visits = at.progress[0].near, 0.0
    _renew_residual(task, at)
    for _ in range(_CHECKS_PER_PASS):
        for sweep in range(_SWEEPS_PER_CHECK):
            reach = 1.0 if sweep == _SWEEPS_PER_CHECK - 1 else _OVERRELAXATION
            for i in range(near):
                j = at.near[i]
                old = at.coefs[j]
                if old or sweep % 3 == 0:
                    aim = old + reach * correlation(task.entries, at.residual, j)
                    at.coefs[j] = math.copysign(max(_pull(task, aim) - reach * penalty * task.weights[j], 0.0), aim)
                    if at.coefs[j] != old:
                        subtract(task.entries, at.residual, j, at.coefs[j] - old)
        for i in range(near):
            at.correlations[at.near[i]] = correlation(task.entries, at.residual, at.near[i])
        visits += 2 * near * _SWEEPS_PER_CHECK
        if _gap(task, at, penalty) <= task.tol:
            break
    return visits


@kernel
def round_columns(columns: Floats, coarse: Any, units: Floats, errors: Floats) -> None:
    """Round each column to multiples of a unit of its own."""
    rows = columns.shape[1]
    for j in range(len(columns)):
        bits, top, lost = columns[j].view(np.int64), 0, 0.0
        for i in range(rows):  # floats order as their bits do, and an integer maximum vectorises
            top = max(top, bits[i] & 0x7FFFFFFFFFFFFFFF)
        unit = units[j] = np.int64(top).view(np.float64) / 127
        for i in range(rows):
            steps = np.rint(columns[j, i] * (1 / unit))
            coarse[j, i] = np.int8(np.int32(steps))
            lost += (columns[j, i] - steps * unit) ** 2
        errors[j] = math.sqrt(lost)
