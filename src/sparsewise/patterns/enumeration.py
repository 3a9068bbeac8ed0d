"""The exact average over every pattern, by a depth-first walk that costs O(1) a pattern.

Going down, each column is eliminated from the Gram matrix of the later ones. Coming back, β_c is a
linear function of the later coefficients, so the weighted sums of a whole subtree give its moments.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import comb

from sparsewise.patterns.averages import Average
from sparsewise.patterns.draws import Draws, complete_draws, new_draws
from sparsewise.patterns.factor import Factor, new_factor, rebuild
from sparsewise.patterns.scores import Score, log_weight, shrinkage
from sparsewise.patterns.space import RANK_TOLERANCE, Columns, Space
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined, kernel, routine
from sparsewise.runtime.running import Run

MAX_PATTERNS = 2**32
MAX_GROUPS, MAX_COLUMNS = 62, 200
LEADERS, _DRAWS = 1000, 4000
_CHUNK_WORK = 2e7
_WEIGHT, _VARIANCE, _SPREAD = range(3)  # the columns of _Stack.totals

_LEVEL = np.dtype([(name, np.int64) for name in ("column", "next", "size", "rank", "skipped", "mask")])
_STATE = np.dtype(
    [(name, np.int64) for name in ("depth", "patterns", "kept")]
    + [(name, np.float64) for name in ("reference", "leader_bar", "priority_bar", "coin")]
)


class _Stack(NamedTuple):
    """One level for each column on the path. Index P of the matrices is y, whose coefficient is −s."""

    state: Any
    levels: Any
    order: Ints  # the groups, in the order of the walk
    slot_of: Ints  # for each position, its group's place in that order
    ends: Ints  # for each position, the first one of the next group
    schur: Floats
    first: Floats  # Σ w E β
    second: Floats  # Σ w E ββᵀ; empty if not wanted
    totals: Floats
    inclusion: Floats
    kept_masks: Ints  # candidates for the heaviest patterns, and for a priority sample of all
    kept_scores: Floats  # their scores and their coins


def count_patterns(space: Space, score: Score) -> float:
    if space.size > MAX_GROUPS or len(space.members) > MAX_COLUMNS:
        return np.inf
    return float(comb(space.size, np.arange(len(score.offsets))).sum())


def enumeration_work(space: Space, score: Score) -> float:
    """The work of enumerating, in patterns of single columns."""
    patterns = count_patterns(space, score)
    if not np.isfinite(patterns):
        return patterns
    widths = np.sort(space.widths)[::-1]
    later = np.cumsum(widths[::-1])[::-1]
    before = comb(np.arange(space.size)[:, None], np.arange(len(score.offsets) - 1)).sum(axis=1)
    return float(before @ (widths * (1 + later**2 / 100)))


def enumerate_patterns(
    space: Space, score: Score, with_coefs: bool, rng: np.random.Generator, run: Run
) -> Average | None:
    """The exact average, or None if time ran out. `with_coefs` asks for second moments and draws."""
    total = count_patterns(space, score)
    if total > MAX_PATTERNS:
        raise ValueError(
            f"sampler='exact' is limited to {MAX_PATTERNS:,} patterns, {MAX_GROUPS} groups and {MAX_COLUMNS} "
            f"columns, and this problem has {space.size:,} groups of {len(space.members):,} columns. "
            "Use sampler='auto' or 'adaptive'."
        )
    stack = _new_stack(space, score, with_coefs)
    state, factor = stack.state[0], new_factor(len(space.members), space.columns)
    chunk = int(_CHUNK_WORK / 20 * total / max(enumeration_work(space, score), 1)) + 1
    while state["depth"] >= 0:
        if run.expired and state["patterns"] >= chunk:
            return None
        _walk(space.columns, score, stack, factor, chunk)
        _prune_kept(stack)
        run.show("Enumerating", state["patterns"] / total)
    weight = stack.totals[0, _WEIGHT]
    if not weight > 0:
        raise ValueError("prior gives no weight to any pattern that these data allow.")
    columns = space.columns_of(stack.order)
    inclusion, coefs, squares = np.zeros(space.size), np.zeros(space.problem.p), np.zeros(space.problem.p)
    inclusion[stack.order] = np.minimum(stack.inclusion / weight, 1)
    coefs[columns] = stack.first[0, :-1] / weight
    if with_coefs:
        squares[columns] = np.diag(stack.second[0])[:-1] / weight

    masks, (scores, coins) = stack.kept_masks[: state["kept"]], stack.kept_scores[:, : state["kept"]]
    heaviest = np.lexsort((masks, -np.round(scores, 9)))[:LEADERS]
    # Priority sampling (Duffield, Lund and Thorup 2007): max(w, bar) is an unbiased weight for those kept.
    sampled = np.flatnonzero(scores - np.log(coins) > state["priority_bar"])
    cumulative = np.cumsum(np.exp(np.maximum(scores[sampled], state["priority_bar"]) - state["reference"]))
    count = _DRAWS if with_coefs else 0
    picks = sampled[np.searchsorted(cumulative, (np.arange(count) + 0.5) / _DRAWS * cumulative[-1])]
    draws = _as_draws(space, stack.order, masks[picks], with_coefs)
    if with_coefs:
        complete_draws(space.columns, score, factor, draws, rng)
    leaders = _as_draws(space, stack.order, masks[heaviest], False)
    leaders.info["score"] = scores[heaviest]
    return Average(
        inclusion=inclusion,
        coefs=coefs,
        variance=stack.totals[0, _VARIANCE] / weight,
        draws=draws,
        sampler="exact",
        n_steps=int(state["patterns"]),
        coef_squares=squares if with_coefs else None,
        leaders=leaders,
        log_total=float(state["reference"] + np.log(weight)),
    )


def _new_stack(space: Space, score: Score, with_coefs: bool) -> _Stack:
    order = np.argsort(-space.widths, kind="stable")  # late groups are visited most, so they are the narrow ones
    widths, columns = space.widths[order], space.columns_of(order)
    depth, side = int(widths[: len(score.offsets) - 1].sum()) + 2, len(columns) + 1
    schur = np.zeros((depth, side, side))
    schur[0] = space.augmented_gram(columns)
    state, levels = np.zeros(1, _STATE), np.zeros(depth, _LEVEL)
    state["reference"] = state["leader_bar"] = state["priority_bar"] = -np.inf
    levels["column"][0], levels["next"][0] = -1, -1
    room = 3 * (LEADERS + _DRAWS)
    return _Stack(
        state=state,
        levels=levels,
        order=order,
        slot_of=np.repeat(np.arange(space.size), widths),
        ends=np.repeat(np.cumsum(widths), widths),
        schur=schur,
        first=np.zeros((depth, side)),
        second=np.zeros((depth * with_coefs, side, side)),
        totals=np.zeros((depth, 3)),
        inclusion=np.zeros(space.size),
        kept_masks=np.zeros(room, np.int64),
        kept_scores=np.zeros((2, room)),
    )


def _prune_kept(stack: _Stack) -> None:
    state = stack.state[0]
    if state["kept"] <= LEADERS + _DRAWS:
        return
    scores, coins = stack.kept_scores[:, : state["kept"]]
    priorities = scores - np.log(coins)
    state["leader_bar"] = np.partition(scores, -LEADERS - 1)[-LEADERS - 1]
    state["priority_bar"] = np.partition(priorities, -_DRAWS - 1)[-_DRAWS - 1]
    tied = np.flatnonzero(scores == state["leader_bar"])[:LEADERS]
    keep = np.union1d(np.flatnonzero((scores > state["leader_bar"]) | (priorities > state["priority_bar"])), tied)
    state["kept"] = len(keep)
    stack.kept_masks[: len(keep)], stack.kept_scores[:, : len(keep)] = (
        stack.kept_masks[keep],
        stack.kept_scores[:, keep],
    )


def _as_draws(space: Space, order: Ints, masks: Ints, with_coefs: bool) -> Draws:
    bits = (masks[:, None] >> np.arange(space.size)) & 1
    draws = new_draws(len(masks), int((bits @ space.widths[order]).max(initial=1)), with_coefs)
    rows, slots = np.nonzero(bits)
    draws.groups[rows, np.cumsum(bits, axis=1)[rows, slots] - 1] = order[slots]
    draws.info["size"] = bits.sum(axis=1)
    return draws


@kernel
def _walk(columns: Columns, score: Score, stack: _Stack, factor: Factor, budget: int) -> None:
    """Go on for `budget` patterns, or until the kept ones need pruning. A depth of −1 is the end."""
    state, levels, P = stack.state[0], stack.levels, len(stack.ends)
    depth, stop = state.depth, state.patterns + budget
    leader_bar = math.exp(state.leader_bar - state.reference) if state.kept else 0.0
    priority_bar = math.exp(state.priority_bar - state.reference) if state.kept else 0.0
    while depth >= 0 and state.patterns < stop and state.kept < len(stack.kept_masks):
        level = levels[depth]
        c = level.column
        complete = c < 0 or stack.ends[c] == c + 1
        if level.next < 0:  # first visit
            level.next = c + 1
            if complete:
                state.patterns += 1
                value = log_weight(score, level.size, level.rank, stack.schur[depth, P, P])
                if level.skipped and not _is_valid(columns, score, stack.order, level.mask, factor):
                    value, level.next = -np.inf, P
                if level.size + 1 >= len(score.offsets):
                    level.next = P
                if value > state.reference + 200:
                    fade = _rescale(stack, value)
                    leader_bar, priority_bar = leader_bar * fade, priority_bar * fade
                if value > state.reference - 700:
                    weight = math.exp(value - state.reference)
                    _weigh(score, stack, depth, weight)
                    state.coin += 0.6180339887498949 - (state.coin > 0.3819660112501051)
                    if weight > leader_bar or weight > priority_bar * state.coin:
                        stack.kept_masks[state.kept] = level.mask
                        stack.kept_scores[0, state.kept], stack.kept_scores[1, state.kept] = value, state.coin
                        state.kept += 1
        if level.next < P:
            child = level.next
            level.next = stack.ends[child] if complete else P
            adds = stack.schur[depth, child, child] > RANK_TOLERANCE
            if adds or not (complete and stack.ends[child] == child + 1):
                below = levels[depth + 1]
                below.column, below.next, below.mask = child, -1, level.mask | 1 << stack.slot_of[child]
                below.size, below.rank = level.size + complete, level.rank + adds
                below.skipped = level.skipped + 1 - adds
                _descend(stack, depth, child, 1 / stack.schur[depth, child, child] if adds else 0.0)
                depth += 1
        else:
            depth -= 1
            if depth >= 0:
                adds = level.rank > levels[depth].rank
                if complete:
                    stack.inclusion[stack.slot_of[c]] += stack.totals[depth + 1, _WEIGHT]
                _ascend(stack, depth, c, 1 / stack.schur[depth, c, c] if adds else 0.0)
    state.depth = depth


@inlined
def _descend(stack: _Stack, depth: int, c: int, inverse: float) -> None:
    A, side = stack.schur, np.uint64(stack.schur.shape[1])
    here, below, column = np.uint64(depth), np.uint64(depth + 1), np.uint64(c)
    for i in range(np.uint64(c + 1), side):
        ratio = A[here, column, i] * inverse
        for j in range(i, side):
            A[below, i, j] = A[here, i, j] - ratio * A[here, column, j]


@inlined
def _weigh(score: Score, stack: _Stack, depth: int, weight: float) -> None:
    P = len(stack.ends)
    s, s_squared, variance, spread = shrinkage(score, stack.levels[depth].rank, stack.schur[depth, P, P])
    stack.totals[depth, _WEIGHT] += weight
    stack.totals[depth, _VARIANCE] += weight * variance
    stack.totals[depth, _SPREAD] += weight * spread
    stack.first[depth, P] -= weight * s
    if len(stack.second):
        stack.second[depth, P, P] += weight * s_squared


@inlined
def _ascend(stack: _Stack, depth: int, c: int, inverse: float) -> None:
    """Move a finished subtree's sums up, with β_c = −Σ_j ρ_j β_j + noise/√pivot and ρ = A[c]/pivot."""
    A, first, second, side = stack.schur, stack.first, stack.second, np.uint64(stack.schur.shape[1])
    here, below, column, start = np.uint64(depth), np.uint64(depth + 1), np.uint64(c), np.uint64(c + 1)
    mean = square = 0.0
    for i in range(start, side):
        mean -= A[here, column, i] * first[below, i]
        first[here, i] += first[below, i]
        first[below, i] = 0.0
        if len(second):
            cross = 0.0
            for j in range(start, side):
                cross -= A[here, column, j] * second[below, i, j]
                second[here, i, j] += second[below, i, j]
                second[below, i, j] = 0.0
            second[here, column, i] += cross * inverse
            second[here, i, column] += cross * inverse
            square -= A[here, column, i] * cross * inverse
    first[here, column] += mean * inverse
    if len(second):
        second[here, column, column] += (square + stack.totals[below, _SPREAD]) * inverse
    for i in range(3):
        stack.totals[here, i] += stack.totals[below, i]
        stack.totals[below, i] = 0.0


@routine
def _rescale(stack: _Stack, reference: float) -> float:
    """Measure weights from a higher score, before they can overflow."""
    fade = math.exp(stack.state[0].reference - reference)
    stack.state[0].reference = reference
    for depth in range(len(stack.first)):
        _scale(stack.first[depth], fade)
        _scale(stack.totals[depth], fade)
        for i in range(stack.second.shape[1] if len(stack.second) else 0):
            _scale(stack.second[depth, i], fade)
    _scale(stack.inclusion, fade)
    return fade


@routine
def _scale(values: Floats, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor


@routine
def _is_valid(columns: Columns, score: Score, order: Ints, mask: int, factor: Factor) -> bool:
    """Whether every group of a pattern adds rank. If not, no superset is valid either."""
    size = 0
    for slot in range(len(order)):
        if mask >> slot & 1:
            factor.groups[size] = order[slot]
            size += 1
    factor.state[0].size = size
    return rebuild(columns, score, factor)
