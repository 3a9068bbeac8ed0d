"""The pass over all the columns that checks a Lasso solution, and reads as few of them as it can."""

import math
from typing import Any

import numpy as np

from sparsewise.convex.lasso_state import ROUNDING, Iterate, Task, coming, pull_of
from sparsewise.convex.residuals import correlation, prefetch_column
from sparsewise.patterns.space import dot
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.compiled import inlined, kernel, prefetch, routine

_NEAR = 0.85  # of the bound


@routine
def check_all(task: Task, at: Iterate, penalty: float) -> int:
    """Renew the near list, and count the columns at zero that should not be."""
    suspects, length = _list_suspects(task, at, penalty), round_residual(task, at)
    near = entering = 0
    for slot in range(suspects):
        j, bound = at.near[slot], penalty * task.weights[at.near[slot]]
        prefetch_screened(task, at, slot, suspects)
        # Only the last near list, whose doubts are infinite, can hold an active column.
        active = at.doubts[j] == np.inf and (at.coefs[j] != 0 or at.signs[j] != 0)
        value = renew_correlation(task, at, j, -np.inf if active else bound, length)
        if active or pull_of(task, value) > _NEAR * bound:
            at.near[near] = j
            near += 1
            entering += not active and pull_of(task, value) > bound + ROUNDING
    at.progress[0].near = near
    return entering


@routine
def _list_suspects(task: Task, at: Iterate, penalty: float) -> int:
    """Put in `near` the columns that have to be read, and return how many.

    What is known of a correlation is scaled as the residual was, with room for the rest of the residual's change.
    """
    (values, offset), (old_values, old_offset) = at.residual, at.checked
    rows = len(values)
    scale = dot(values, old_values, rows) / max(dot(old_values, old_values, rows), 1e-300)
    moved = largest = shifted = 0.0
    for i in range(rows):
        change, old_values[i] = values[i] - scale * old_values[i], values[i]
        moved, largest = moved + change**2, max(largest, abs(change))
    for i in range(len(offset)):
        shifted, old_offset[i] = shifted + (offset[i] - scale * old_offset[i]) ** 2, offset[i]
    moved, shifted = math.sqrt(moved), math.sqrt(shifted)
    for j in range(len(at.coefs)):
        value = at.correlations[j] = scale * at.correlations[j]
        drift = min(moved, task.sums[j] * largest + task.leaks[j] * shifted) if len(task.sums) else moved
        doubt = at.doubts[j] = abs(scale) * at.doubts[j] + drift
        pull, bound = pull_of(task, value), penalty * task.weights[j]
        at.suspect[j] = (pull + doubt > bound) | (pull > _NEAR * bound)
    for slot in range(at.progress[0].near):  # these hold every active column, and were renewed since the last pass
        at.suspect[at.near[slot]], at.doubts[at.near[slot]] = True, np.inf
    count = 0
    for j in range(len(at.coefs)):
        at.near[np.uint64(count)] = j
        count += at.suspect[j]
    return count


@routine
def round_residual(task: Task, at: Iterate) -> float:
    """Get ready for `renew_correlation`, which also needs the residual's length that this returns."""
    values = at.residual.values
    length = max(math.sqrt(dot(values, values, len(values))), 1e-300)
    for i in range(len(values) if len(task.coarse) else 0):
        at.rounded[i] = np.int16(np.int32(np.rint(values[i] * (task.coarse_steps / length))))
    return length


@inlined
def renew_correlation(task: Task, at: Iterate, j: int, bound: float, length: float) -> float:
    """Column j's correlation: from its rounded copy if that shows it to be within `bound`, and otherwise exactly."""
    value, doubt = np.inf, 0.0
    if len(task.coarse) and bound > 0:
        total, column = np.int32(0), task.coarse[j]
        for i in range(len(column)):
            total = np.int32(total + np.int32(column[i]) * np.int32(at.rounded[i]))
        value, doubt = total * task.coarse_units[j] * (length / task.coarse_steps), task.coarse_errors[j] * length
    if pull_of(task, value) + doubt > bound:
        value, doubt = correlation(task.entries, at.residual, j), 0.0
    at.correlations[j], at.doubts[j] = value, doubt
    return value


@inlined
def prefetch_screened(task: Task, at: Iterate, slot: int, count: int) -> None:
    """Ask for what `renew_correlation` will read first, a few places on in the near list."""
    j = coming(at, slot, count)
    if len(task.coarse):
        for i in range(0, task.coarse.shape[1], 64):
            prefetch(task.coarse[j], i)
    else:
        prefetch_column(task.entries, j)


@routine
def duality_gap(task: Task, at: Iterate, penalty: float) -> float:
    """The duality gap at r/s, where s is the least factor that brings every correlation within its bound."""
    scale, paid, earned = 1.0, 0.0, 0.0
    for i in range(at.progress[0].near):
        j = at.near[i]
        bound, pull = penalty * task.weights[j], pull_of(task, at.correlations[j]) - ROUNDING
        if pull > scale * bound:
            scale = pull / bound
        paid, earned = paid + bound * abs(at.coefs[j]), earned + at.coefs[j] * at.correlations[j]
    values, offset = at.residual
    squares = dot(values, values, len(values)) - dot(offset, offset, len(offset))
    return max(squares * (1 - 1 / scale) ** 2 / 2 + paid - earned / scale, 0.0)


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
