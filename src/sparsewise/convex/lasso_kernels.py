"""Follow the Lasso down a falling sequence of λ.

Newton steps or coordinate descent solve it on the columns *near* entering. A pass over all the columns then checks
the answer and renews that list.
"""

from typing import NamedTuple

from sparsewise.convex.lasso_checks import check_all, duality_gap
from sparsewise.convex.lasso_descent import descend, extrapolate
from sparsewise.convex.lasso_newton import newton
from sparsewise.convex.lasso_state import Iterate, Task
from sparsewise.patterns.factor import Factor
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import kernel

_MAX_PASSES = 200


class Solutions(NamedTuple):
    """Solution i has values[ends[i] : ends[i + 1]] at those positions of `columns`."""

    columns: Ints
    values: Floats
    ends: Ints
    gaps: Floats


@kernel
def follow(task: Task, factor: Factor, at: Iterate, penalties: Floats, out: Solutions, budget: float) -> None:
    """Solve for the next penalties, until the budget of multiplications is spent or more room is needed."""
    progress, p = at.progress[0], len(at.coefs)
    per_column = len(task.entries.values) / p
    while progress.done < len(penalties) and budget > 0 and progress.stored + p <= len(out.values):
        penalty = penalties[progress.done]
        if not progress.descending:
            if not newton(task, factor, at, penalty):
                return
            budget -= 20.0 * factor.state[0].rank * (factor.state[0].rank + per_column)
        if progress.descending:
            if progress.passes == 0 and progress.done > 1:
                extrapolate(at, penalties[progress.done - 2], penalties[progress.done - 1], penalty)
            budget -= descend(task, at, penalty) * (per_column + 5)
        entering = check_all(task, at, penalty)
        gap = duality_gap(task, at, penalty)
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
