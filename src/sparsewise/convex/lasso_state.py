"""What the Lasso's kernels share, as they minimise ½|y − Xβ|² + λ Σ w_j |β_j|."""

from typing import Any, NamedTuple

import numpy as np

from sparsewise.convex.residuals import Entries, Residual, reset, subtract, subtract_four
from sparsewise.runtime.arrays import Floats, Ints, Mask
from sparsewise.runtime.compiled import inlined, routine

ROUNDING = 2e-14  # a correlation may pass its bound by this much
BATCH = 32  # columns that enter the factor together

PROGRESS = np.dtype([(name, np.int64) for name in ("done", "near", "stored", "passes", "descending")])


class Task(NamedTuple):
    entries: Entries
    y: Floats
    weights: Floats
    positive: bool
    tol: float
    sums: Floats  # of each column's stored entries, in absolute value; empty for a dense design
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
    suspect: Mask  # whether a pass has to read the column
    scratch: Residual
    solved: Floats  # R⁻ᵀX_Aᵀ times each entering column, one in each row
    places: Ints  # for each column that has just entered, its row in `solved`


@inlined
def pull_of(task: Task, value: float) -> float:
    """How strongly a correlation pulls its coefficient from zero."""
    return value if task.positive else abs(value)


@inlined
def coming(at: Iterate, slot: int, count: int) -> int:
    """The column far enough on in the near list for the memory to deliver it in time."""
    return at.near[min(slot + 4, count - 1)]


@routine
def renew_residual(task: Task, at: Iterate) -> None:
    reset(at.residual, task.y, 1.0)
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
