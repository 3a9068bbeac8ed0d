"""The sums that a chain keeps of the states it visits."""

from typing import NamedTuple

from sparsewise.patterns.factor import Factor, residual
from sparsewise.patterns.scores import Score, shrinkage
from sparsewise.patterns.space import Columns
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.compiled import inlined

COUNT, SCORE, VARIANCE, RANK, BACKGROUND_DOF = range(5)  # the columns of Tally.scalars


class Tally(NamedTuple):
    """Sums over the states visited, in one row per batch."""

    inclusion: Floats
    coefs: Floats
    background: Floats
    scalars: Floats


@inlined
def add_to_tally(
    columns: Columns, score: Score, factor: Factor, coefs: Floats, value: float, tally: Tally, batch: int
) -> None:
    """Add the conditional expectations given the pattern, which vary less than draws would.

    `coefs` are the pattern's, by column, and `value` is its score.
    """
    state = factor.state[0]
    s, _, variance, _ = shrinkage(score, state.rank, residual(factor))
    scalars = tally.scalars[batch]
    scalars[COUNT] += 1
    scalars[SCORE] += value
    scalars[VARIANCE] += variance
    scalars[RANK] += state.rank
    for slot in range(state.size):
        tally.inclusion[batch, factor.groups[slot]] += 1
    for r in range(state.rank):
        tally.coefs[batch, factor.columns[r]] += s * coefs[factor.columns[r]]
    t = score.variances.t[state.t]
    if t > 0:  # E u = t · XᵀW(y − X_S β), whose Xᵀ is applied once, at the end
        width, rest, dof = len(factor.weights), factor.scratch, 0.0
        for i in range(width):
            rest[i] = columns.dense_y[i]
        for r in range(state.rank):
            row, coef = columns.dense[factor.columns[r]], coefs[factor.columns[r]]
            for i in range(width):
                rest[i] -= coef * row[i]
        for i in range(width):
            gain = t / (1 + t * columns.spectrum[i])
            tally.background[batch, i] += gain * rest[i]
            dof += gain * columns.spectrum[i]
        scalars[BACKGROUND_DOF] += dof
