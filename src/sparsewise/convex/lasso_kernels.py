"""Compiled steps that minimise ½|y − Xβ|² + λ Σ w_j |β_j| for a falling sequence of λ.

While few columns are active, Newton steps on their factor reach the exact solution. With many, or if
rounding stalls those steps, coordinate descent takes over. Both work on the columns *near* entering, and
a pass over all the columns then checks the answer and renews that list.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsewise.convex.residuals import Entries, Residual, correlation, four_correlations, subtract
from sparsewise.patterns.factor import Factor, append_solved, move_to_end, solve, solve_transposed
from sparsewise.patterns.space import dot
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined, kernel, routine

_ROUNDING = 2e-14  # a correlation may pass its bound by this much
_NEAR = 0.85  # of the bound
_MAX_NEWTON_STEPS, _MAX_PASSES = 200, 200
_SWEEPS_PER_CHECK, _CHECKS_PER_PASS = 6, 50
_OVERRELAXATION = 1.5
BATCH = 4

PROGRESS = np.dtype([(name, np.int64) for name in ("done", "near", "stored", "passes", "descending")])


class Task(NamedTuple):
    entries: Entries
    y: Floats
    weights: Floats
    positive: bool
    tol: float
    # X rounded to one byte an entry, so that a pass reads an eighth of the memory. It may be empty.
    coarse: Any
    coarse_units: Floats
    coarse_errors: Floats  # the length of what rounding took from each column


class Iterate(NamedTuple):
    progress: Any  # one record of PROGRESS
    coefs: Floats
    earlier: Floats  # the solution one λ before
    signs: Floats  # of the columns in the factor, and zero for the others
    correlations: Floats  # Xᵀr, exact wherever it might reach its bound
    excess: Floats  # how far the correlation of a waiting column is past its bound
    near: Ints
    residual: Residual
    single: Any  # the residual in single precision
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
    """Renew every correlation and the near list, and count the columns at zero that should not be."""
    rows, length, near, entering = len(task.y), 0.0, 0, 0
    if len(task.coarse):
        length = math.sqrt(dot(at.residual.values, at.residual.values, rows))
        for i in range(rows):
            at.single[i] = at.residual.values[i]
    for j in range(len(at.coefs)):
        bound, exact, value = penalty * task.weights[j], True, 0.0
        if len(task.coarse) and not at.coefs[j]:
            total, column = np.float32(0), task.coarse[j]
            for i in range(rows):
                total += np.float32(column[i]) * at.single[i]
            value = total * task.coarse_units[j]
            exact = _pull(task, value) + task.coarse_errors[j] * length > bound
        if exact:
            value = correlation(task.entries, at.residual, j)
        at.correlations[j] = value
        if _pull(task, value) > _NEAR * bound or at.coefs[j] or at.signs[j]:
            at.near[near] = j
            near += 1
            entering += not at.coefs[j] and not at.signs[j] and _pull(task, value) > bound + _ROUNDING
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
    for i in range(at.progress[0].near):
        if at.coefs[at.near[i]]:
            subtract(task.entries, at.residual, at.near[i], at.coefs[at.near[i]])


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
    for _ in range(_MAX_NEWTON_STEPS):
        _step_within_signs(factor, at)
        _renew_residual(task, at)
        waiting, allowance = 0, 4 + state.rank // 8
        for i in range(progress.near):  # the columns that should enter gather at the front
            j = at.near[i]
            if not at.signs[j]:
                value = at.correlations[j] = correlation(task.entries, at.residual, j)
                if _pull(task, value) > penalty * task.weights[j] + _ROUNDING:
                    excess[j] = value - math.copysign(penalty * task.weights[j], value)
                    at.near[i], at.near[waiting] = at.near[waiting], j
                    waiting += 1
        if not waiting:
            return True
        if state.rank + allowance + 1 >= len(factor.z):
            for r in range(state.rank):
                at.correlations[factor.columns[r]] = correlation(task.entries, at.residual, factor.columns[r])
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
                if not _pivot(task, factor, at, penalty):
                    progress.descending = True
                    return True
                break
    progress.descending = True
    return True


@routine
def _enter(task: Task, factor: Factor, at: Iterate, entering: Ints) -> None:
    """Append a few columns, reading the active columns and the factor once for all of them.

    If the first adds no rank it stops there, and at.solved[0] says how that column is made of the others.
    """
    entries, R, V, k = task.entries, factor.R, at.solved, factor.state[0].rank
    for b in range(BATCH):
        j, column = entering[min(b, len(entering) - 1)], Residual(at.batch.values[b], at.batch.offset[b])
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
    """Round each column to multiples of a unit of its own. The errors allow for summing in single precision."""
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
        errors[j] = math.sqrt(lost) + 1e-7 * (rows + 10)
