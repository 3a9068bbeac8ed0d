"""A bounded record of drawn patterns, with a draw of the coefficients for each where intervals need one."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsewise.patterns.factor import Factor, rebuild, residual, score_of, solve
from sparsewise.patterns.scores import Score, shrinkage
from sparsewise.patterns.space import Columns
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import kernel, routine

_INFO = np.dtype(
    [
        ("chain", np.int64),
        ("step", np.int64),
        ("size", np.int64),
        ("rank", np.int64),
        ("t", np.int64),
        ("score", np.float64),
        ("variance", np.float64),  # E σ² given the pattern
    ]
)


class Draws(NamedTuple):
    """One draw in each row. Given σ, its coefficients are means + σ · deviations."""

    info: Any  # records of _INFO
    groups: Any
    columns: Any
    means: Floats
    deviations: Floats

    def select(self, rows: Any) -> "Draws":
        return Draws(*(part[rows] for part in self))

    def patterns(self) -> list[Ints]:
        return [np.sort(row[:size]).astype(np.int64) for row, size in zip(self.groups, self.info["size"], strict=True)]

    def membership(self, n_groups: int) -> sparse.csr_array:
        """Draws × groups, true where the draw holds the group."""
        return _ragged(np.ones(self.groups.shape, dtype=bool), self.groups, self.info["size"], n_groups)

    def by_column(self, values: Floats, n_columns: int) -> sparse.csr_array:
        """`means` or `deviations` as a draws × columns matrix."""
        return _ragged(values, self.columns, self.info["rank"], n_columns)


def _ragged(values: Any, positions: Any, lengths: Ints, width: int) -> sparse.csr_array:
    used = np.arange(positions.shape[1]) < lengths[:, None]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return sparse.csr_array((values[used], positions[used], starts), shape=(len(lengths), width))


def draws_of(patterns: list[Ints], scores: list[float]) -> Draws:
    """Patterns and their scores, with no coefficients."""
    draws = new_draws(len(patterns), max(map(len, patterns)), False)
    draws.info["size"], draws.info["score"] = list(map(len, patterns)), scores
    for row, pattern in zip(draws.groups, patterns, strict=True):
        row[: len(pattern)] = pattern
    return draws


def new_draws(count: int, width: int, with_coefs: bool) -> Draws:
    shape = (count, width if with_coefs else 0)
    groups = np.zeros((count, width), np.int32)
    return Draws(np.zeros(count, _INFO), groups, np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape))


def join_draws(parts: list[Draws], width: int | None = None, count: int | None = None) -> Draws:
    """The draws of all the parts in one record, by default just large enough for them."""
    if width is None:
        width = max(int(part.info["rank"].max(initial=1)) for part in parts)
    joined = new_draws(count or sum(len(part.info) for part in parts), width, parts[0].means.shape[1] > 0)
    top = 0
    for part in parts:
        rows = slice(top, top + len(part.info))
        joined.info[rows] = part.info
        for target, source in zip(joined[1:], part[1:], strict=True):
            target[rows, : source.shape[1]] = source[:, :width]
        top = rows.stop
    return joined


@routine
def record_draw(score: Score, factor: Factor, value: float, draws: Draws, row: int, rng: np.random.Generator) -> None:
    state, info = factor.state[0], draws.info[row]
    s, s_squared, variance, spread = shrinkage(score, state.rank, residual(factor))
    info.size, info.rank, info.t, info.score, info.variance = state.size, state.rank, state.t, value, variance
    for slot in range(state.size):
        draws.groups[row, slot] = factor.groups[slot]
    if not draws.means.shape[1]:
        return
    # Where the shrinkage is itself uncertain, it is drawn from a normal with the right two moments.
    along = math.sqrt(max(s_squared - s * s, 0) / variance) * _normal(rng)
    for r in range(state.rank):
        draws.columns[row, r] = factor.columns[r]
        draws.means[row, r] = s * factor.z[r]
        draws.deviations[row, r] = math.sqrt(spread / variance) * _normal(rng) + along * factor.z[r]
    solve(factor, draws.means[row], draws.means[row])
    solve(factor, draws.deviations[row], draws.deviations[row])


@routine
def _normal(rng: np.random.Generator) -> float:
    return rng.standard_normal()


@kernel
def complete_draws(columns: Columns, score: Score, factor: Factor, draws: Draws, rng: np.random.Generator) -> None:
    """Fill in the rest of draws that have only their groups and size."""
    state, value = factor.state[0], 0.0
    for row in range(len(draws.info)):
        size = draws.info[row].size
        same = row > 0 and size == state.size and value > -np.inf
        for slot in range(size):
            same = same and factor.groups[slot] == draws.groups[row, slot]
            factor.groups[slot] = draws.groups[row, slot]
        state.size = size
        if not same:
            value = score_of(score, factor) if rebuild(columns, score, factor) else -np.inf
        draws.info[row].score = value
        if value > -np.inf:
            record_draw(score, factor, value, draws, row, rng)
