"""Newton steps on the factor of the active columns, which reach the Lasso's exact solution while those are few."""

import math

import numpy as np

from sparsewise.convex.lasso_checks import check_all, prefetch_screened, renew_correlation, round_residual
from sparsewise.convex.lasso_state import BATCH, ROUNDING, Iterate, Task, pull_of, renew_residual
from sparsewise.convex.residuals import correlation, inner_products
from sparsewise.patterns.factor import (
    Factor,
    append_solved,
    move_to_end,
    solve,
    solve_transposed,
    solve_transposed_rows,
)
from sparsewise.patterns.space import dot
from sparsewise.runtime.arrays import Ints
from sparsewise.runtime.compiled import inlined, routine

_MAX_NEWTON_STEPS = 200


@routine
def newton(task: Task, factor: Factor, at: Iterate, penalty: float) -> bool:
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
            renew_residual(task, at)
        waiting, allowance, length = 0, 4 + state.rank // 8, round_residual(task, at)
        for i in range(progress.near):  # the columns that should enter gather at the front
            j = at.near[i]
            if not at.signs[j]:
                if not guessing:
                    prefetch_screened(task, at, i, progress.near)
                    renew_correlation(task, at, j, penalty * task.weights[j], length)
                value = expected = at.correlations[j]
                if guessing:
                    expected = _expected(at, j)
                if pull_of(task, expected) > penalty * task.weights[j] + ROUNDING:
                    excess[j] = value - math.copysign(penalty * task.weights[j], value)
                    at.near[i], at.near[waiting] = at.near[waiting], j
                    waiting += 1
        if not waiting and not guessing:
            return True
        if state.rank + allowance + 1 >= len(factor.z):
            check_all(task, at, penalty)
            return False
        count = min(waiting, allowance)
        for i in range(count):
            for other in range(i + 1, waiting):
                a, b = at.near[i], at.near[other]
                lead = abs(excess[b]) - abs(excess[a])
                if lead > ROUNDING or (lead > -ROUNDING and b < a):  # of twins, the earlier enters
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
    """Append some columns, reading the active columns and the factor once for all of them.

    If the first adds no rank it stops there, and at.solved[0] says how that column is made of the others.
    """
    state, V, k, count = factor.state[0], at.solved, factor.state[0].rank, len(entering)
    for b in range(count):
        factor.columns[k + b] = entering[b]
    inner_products(task.entries, entering, factor.columns[: k + count], V, at.scratch)
    solve_transposed_rows(factor, V, count)
    for b, j in enumerate(entering):
        v, length = V[b], V[b, k + b]
        for r in range(k, state.rank):  # the earlier ones that entered, whose place in the batch is in `places`
            earlier = at.places[r - k]
            v[r] = (v[k + earlier] - dot(V[earlier], v, r)) / factor.R[r, r]
        factor.columns[state.rank], at.places[state.rank - k] = j, b
        if append_solved(factor, v, length, at.excess[j]):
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
    renew_residual(task, at)
    at.excess[j], rank = correlation(task.entries, at.residual, j) - sign * penalty * task.weights[j], state.rank
    _enter(task, factor, at, at.near[:1])
    return state.rank > rank
