"""Coordinate descent for the Lasso, which takes over with many active columns or if rounding stalls Newton."""

import math

from sparsewise.convex.lasso_checks import duality_gap
from sparsewise.convex.lasso_state import Iterate, Task, coming, pull_of, renew_residual
from sparsewise.convex.residuals import correlation, prefetch_column, subtract
from sparsewise.runtime.compiled import routine

_SWEEPS_PER_CHECK, _CHECKS_PER_PASS = 4, 50
_OVERRELAXATION = 1.2


@routine
def extrapolate(at: Iterate, first: float, second: float, penalty: float) -> None:
    """Between changes of the active set the solution is linear in λ, so start from that line."""
    ratio = min((second - penalty) / (first - second), 1.5) if first > second else 0.0
    for j in range(len(at.coefs)):
        value = at.coefs[j]
        guess = value + ratio * (value - at.earlier[j]) if at.progress[0].descending > 1 else value
        at.earlier[j], at.coefs[j] = value, guess if guess * value > 0 else 0.0
    at.progress[0].descending = 2  # from now on `earlier` is in step


@routine
def descend(task: Task, at: Iterate, penalty: float) -> float:
    """Overrelaxed coordinate descent on the near columns. Returns the number of columns visited."""
    near, visits = at.progress[0].near, 0.0
    renew_residual(task, at)
    for _ in range(_CHECKS_PER_PASS):
        for sweep in range(_SWEEPS_PER_CHECK):
            reach = 1.0 if sweep == _SWEEPS_PER_CHECK - 1 else _OVERRELAXATION
            for i in range(near):
                j = at.near[i]
                old = at.coefs[j]
                prefetch_column(task.entries, coming(at, i, near))
                if old or sweep % 3 == 0:
                    aim = old + reach * correlation(task.entries, at.residual, j)
                    at.coefs[j] = math.copysign(max(pull_of(task, aim) - reach * penalty * task.weights[j], 0.0), aim)
                    if at.coefs[j] != old:
                        subtract(task.entries, at.residual, j, at.coefs[j] - old)
        for i in range(near):
            prefetch_column(task.entries, coming(at, i, near))
            at.correlations[at.near[i]] = correlation(task.entries, at.residual, at.near[i])
        visits += 2 * near * _SWEEPS_PER_CHECK
        if duality_gap(task, at, penalty) <= task.tol:
            break
    return visits
