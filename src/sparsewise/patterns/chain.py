"""The Metropolis–Hastings chain over patterns. Its target is a Score and its moves are a Proposal."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsewise.patterns.draws import Draws, record_draw
from sparsewise.patterns.factor import (
    Factor,
    append_group,
    copy_columns,
    move_group_to_end,
    rebuild,
    residual,
    score_of,
    solve,
)
from sparsewise.patterns.scores import RIDGE, Score, shrinkage
from sparsewise.patterns.space import Columns
from sparsewise.runtime.arrays import Floats, Ints, Mask
from sparsewise.runtime.compiled import inlined, int64, kernel, routine

NOBODY = -1
_SWITCH_REACH = 48  # the places on the grid of t that can be reached from t = 0 in one move
COUNT, SCORE, VARIANCE, RANK, BACKGROUND_DOF = range(5)  # the columns of Tally.scalars


class Proposal(NamedTuple):
    """The moves, and how often each is tried.

    A flip picks a group at the rate `tickets` gives it, or one in the pattern at its `extra_exit` rate.
    A swap exchanges one group for any other, and a cluster swap for one of its close correlates.
    A jump flips at once all the groups by which two known modes differ.
    """

    tickets: Any  # each group, repeated `entry` times
    entry: Floats
    extra_exit: Floats
    swap_share: float
    cluster_share: float
    clusters: Ints  # one in each row, padded with NOBODY
    cluster_weights: Floats
    jumps: Ints  # one in each row, padded with NOBODY
    rebuild_every: int  # steps between moves that factor afresh: jumps, moves of g and t, or neither
    tally_every: int


class Tally(NamedTuple):
    """Sums over the states visited, in one row per batch."""

    inclusion: Floats
    coefs: Floats
    background: Floats
    scalars: Floats


WALK = np.dtype(
    [
        ("clock", np.int64),  # steps since the tally was last cleared
        ("batch_length", np.int64),
        ("draw_every", np.int64),
        ("best_size", np.int64),
        ("best_score", np.float64),
        ("score", np.float64),  # NaN until the factor has been built
    ]
)


class Chain(NamedTuple):
    walk: Any  # one record of WALK
    factor: Factor
    spare: Factor  # where a move is tried when it cannot be undone in place
    held: Mask  # for each group, whether it is in the pattern
    best: Ints  # the pattern with the highest score so far
    coefs: Floats  # by column, since even a refused move reorders the factor
    offers: Floats  # for each group: how often it was asked to enter alone, and the sum of its odds, up to 1
    tally: Tally
    draws: Draws


@kernel
def advance(
    columns: Columns,
    score: Score,
    proposal: Proposal,
    chain: Chain,
    rng: np.random.Generator,
    steps: int,
    room: int,
) -> int:
    """Take up to `steps` steps and return how many. It stops early if the pattern outgrows `room` columns."""
    return _advance(columns, score, proposal, chain, rng, steps, room)


@routine
def _advance(
    columns: Columns, score: Score, proposal: Proposal, chain: Chain, rng: np.random.Generator, steps: int, room: int
) -> int:
    walk, factor, state = chain.walk[0], chain.factor, chain.factor.state[0]
    if math.isnan(walk.score):
        while not rebuild(columns, score, factor):  # a start that is singular within rounding
            state.size -= 1
            chain.held[factor.groups[state.size]] = False
        walk.score = score_of(score, factor)
    until_rebuild = proposal.rebuild_every - walk.clock % proposal.rebuild_every
    until_tally = proposal.tally_every - walk.clock % proposal.tally_every
    until_draw = walk.draw_every - walk.clock % walk.draw_every
    moved = unsolved = True
    entry_total = exit_total = 0.0
    for step in range(steps):
        if moved:
            if state.rank + state.skipped > room:
                return step
            entry_total = exit_total = 0.0
            for slot in range(state.size):
                entry_total += proposal.entry[factor.groups[slot]]
                exit_total += proposal.extra_exit[factor.groups[slot]]
            if walk.score > walk.best_score:
                walk.best_score, walk.best_size = walk.score, state.size
                for slot in range(state.size):
                    chain.best[slot] = factor.groups[slot]
        leaving, entering, odds = _propose(proposal, chain, entry_total, exit_total, rng)
        moved = False
        if odds > 0:
            threshold = walk.score + math.log((1 - rng.random()) / odds)
            moved = _exchange(columns, score, chain, leaving, entering, threshold)
        until_rebuild, until_tally, until_draw = until_rebuild - 1, until_tally - 1, until_draw - 1
        if not until_rebuild:
            until_rebuild = proposal.rebuild_every
            moved |= _leap(columns, score, proposal.jumps, chain, rng)
        unsolved |= moved
        if not until_tally:
            until_tally = proposal.tally_every
            if unsolved:
                solve(factor, factor.z, factor.work)
                for r in range(state.rank):
                    chain.coefs[factor.columns[r]] = factor.work[r]
                unsolved = False
            _add_to_tally(columns, score, chain, walk.clock // walk.batch_length % len(chain.tally.scalars))
        walk.clock += 1
        if not until_draw:
            until_draw = walk.draw_every
            record_draw(score, factor, walk.score, chain.draws, walk.clock // walk.draw_every - 1, rng)
    return steps


@inlined
def _propose(
    proposal: Proposal, chain: Chain, entry_total: float, exit_total: float, rng: np.random.Generator
) -> tuple[int, int, float]:
    """A group to leave, one to enter, and the odds q(back)/q(forth). Odds of zero mean no move."""
    entry, extra, groups = proposal.entry, proposal.extra_exit, chain.factor.groups
    size, tickets, kind, u = chain.factor.state[0].size, len(proposal.tickets), rng.random(), rng.random()
    if kind < proposal.cluster_share:
        which = int(kind / proposal.cluster_share * len(proposal.clusters))
        return _within_cluster(proposal.clusters[which], proposal.cluster_weights[which], chain.held, u, rng.random())
    if kind < proposal.cluster_share + proposal.swap_share:
        entering, total = int64(proposal.tickets[int(rng.random() * tickets)]), entry_total + exit_total
        if size == 0 or chain.held[entering]:
            return NOBODY, NOBODY, 0.0
        leaving = _pick(groups, size, entry, 1.0, extra, u * total)
        out, back = entry[leaving] + extra[leaving], entry[entering] + extra[entering]
        return (
            leaving,
            entering,
            back * entry[leaving] * total / (out * entry[entering] * (total - out + back)),
        )
    total = tickets + exit_total
    u *= total
    if u < tickets or size == 0:
        group = int64(proposal.tickets[min(int(u), tickets - 1)])
    else:
        group = _pick(groups, size, entry, 0.0, extra, u - tickets)
    ratio = (entry[group] + extra[group]) / entry[group]
    if chain.held[group]:
        return group, NOBODY, total / (ratio * (total - extra[group]))
    return NOBODY, group, ratio * total / (total + extra[group])


@inlined
def _pick(groups: Ints, size: int, entry: Floats, entry_share: float, extra: Floats, level: float) -> int:
    """The group of the pattern at which the running sum of rates passes `level`."""
    for slot in range(size - 1):
        level -= entry_share * entry[groups[slot]] + extra[groups[slot]]
        if level < 0:
            return groups[slot]
    return groups[size - 1]


@routine
def _within_cluster(cluster: Ints, weights: Floats, held: Mask, u: float, v: float) -> tuple[int, int, float]:
    """A held member, chosen uniformly, makes way for a free one, chosen by weight."""
    n_held, free, length = 0, 0.0, 0
    while length < len(cluster) and cluster[length] != NOBODY:
        n_held += held[cluster[length]]
        free += 0.0 if held[cluster[length]] else weights[length]
        length += 1
    if n_held == 0 or n_held == length:
        return NOBODY, NOBODY, 0.0
    turn, level, leaving, entering = int(u * n_held), v * free, 0, 0
    for i in range(length):
        if held[cluster[i]]:
            leaving, turn = i if turn == 0 else leaving, turn - 1
        elif level >= 0:
            entering, level = i, level - weights[i]
    odds = weights[leaving] * free / (weights[entering] * (free - weights[entering] + weights[leaving]))
    return cluster[leaving], cluster[entering], odds


@inlined
def _exchange(columns: Columns, score: Score, chain: Chain, leaving: int, entering: int, threshold: float) -> bool:
    """Make the move if the new score is above `threshold`, and otherwise leave the pattern as it was."""
    factor, state = chain.factor, chain.factor.state[0]
    rank, size, kept = state.rank, state.size, state.rank
    overlap, value = state.skipped > 0, -np.inf
    if not overlap:
        if leaving != NOBODY:
            kept -= move_group_to_end(columns, factor, leaving)
            state.rank, state.size = kept, size - 1
        if entering == NOBODY:
            gained = 1
        else:
            copy_columns(factor, chain.spare, kept, rank)
            gained = append_group(columns, factor, entering)
            overlap = 0 < gained < columns.starts[entering + 1] - columns.starts[entering]
            state.size += 1
        if gained and not overlap:
            value = score_of(score, factor)
        if leaving == NOBODY:
            chain.offers[entering, 0] += 1
            chain.offers[entering, 1] += math.exp(min(value - chain.walk[0].score, 0.0))
        if value > threshold:
            chain.walk[0].score = value
            size = _flip(factor.groups, size, leaving)
            _flip(factor.groups, size, entering)
            for group in (leaving, entering):
                if group != NOBODY:
                    chain.held[group] = group == entering
            return True
        if entering != NOBODY:
            copy_columns(chain.spare, factor, kept, rank)
        state.rank, state.size = rank, size
    if not overlap:
        return False
    # Groups that share some directions are rare, and are factored afresh.
    trial = _start_trial(chain)
    trial.size = _flip(chain.spare.groups, _flip(chain.spare.groups, size, leaving), entering)
    return _settle_trial(columns, score, chain, threshold)


@inlined
def _flip(groups: Ints, size: int, group: int) -> int:
    """Put a group in the list or take it out, and return the new size."""
    if group == NOBODY:
        return size
    for slot in range(size):
        if groups[slot] == group:
            groups[slot] = groups[size - 1]
            return size - 1
    groups[size] = group
    return size + 1


@routine
def _leap(columns: Columns, score: Score, jumps: Ints, chain: Chain, rng: np.random.Generator) -> bool:
    """A move of many things at once. With nothing to move, it clears the factor's rounding."""
    trial, learning = _start_trial(chain), score.kind == RIDGE
    jumping = len(jumps) > 0 and rng.random() < (0.2 if learning else 0.9)
    if jumping:
        for group in jumps[int(rng.random() * len(jumps))]:
            trial.size = _flip(chain.spare.groups, trial.size, group)
    odds = 1.0
    if learning and not (jumping and rng.random() < 0.5):
        which, u = rng.random(), 2 * rng.random() - 1
        stride = int(math.copysign(math.exp(4 * abs(u)), u))
        if which > 0.75 and trial.t <= _SWITCH_REACH:  # switch the background on or off
            trial.t, odds = (0, 1 / _SWITCH_REACH) if trial.t else (1 + int(abs(u) * _SWITCH_REACH), _SWITCH_REACH)
        elif which > 0.75:
            return False
        else:
            trial.g += stride * (which < 0.4)
            trial.t += stride * (which > 0.25)  # both at once follow the ridge along which only g/t matters
        if not (0 <= trial.g < len(score.variances.g) and 0 <= trial.t < len(score.variances.t)):
            return False
    threshold = chain.walk[0].score + math.log((1 - rng.random()) / odds) if jumping or learning else -np.inf
    return _settle_trial(columns, score, chain, threshold)


@inlined
def _start_trial(chain: Chain) -> Any:
    state, trial = chain.factor.state[0], chain.spare.state[0]
    trial.size, trial.g, trial.t = state.size, state.g, state.t
    for slot in range(state.size):
        chain.spare.groups[slot] = chain.factor.groups[slot]
    return trial


@routine
def _settle_trial(columns: Columns, score: Score, chain: Chain, threshold: float) -> bool:
    factor, spare = chain.factor, chain.spare
    value = score_of(score, spare) if rebuild(columns, score, spare) else -np.inf
    if not value > threshold:
        return False
    for slot in range(factor.state[0].size):
        chain.held[factor.groups[slot]] = False
    factor.state[0] = spare.state[0]
    for slot in range(spare.state[0].size):
        factor.groups[slot] = spare.groups[slot]
        chain.held[spare.groups[slot]] = True
    for r in range(len(factor.weights)):
        factor.weights[r] = spare.weights[r]
    copy_columns(spare, factor, 0, spare.state[0].rank)
    chain.walk[0].score = value
    return True


@inlined
def _add_to_tally(columns: Columns, score: Score, chain: Chain, batch: int) -> None:
    """Add the conditional expectations given the pattern, which vary less than draws would."""
    factor, tally, state = chain.factor, chain.tally, chain.factor.state[0]
    s, _, variance, _ = shrinkage(score, state.rank, residual(factor))
    scalars = tally.scalars[batch]
    scalars[COUNT] += 1
    scalars[SCORE] += chain.walk[0].score
    scalars[VARIANCE] += variance
    scalars[RANK] += state.rank
    for slot in range(state.size):
        tally.inclusion[batch, factor.groups[slot]] += 1
    for r in range(state.rank):
        tally.coefs[batch, factor.columns[r]] += s * chain.coefs[factor.columns[r]]
    t = score.variances.t[state.t]
    if t > 0:  # E u = t · XᵀW(y − X_S β), whose Xᵀ is applied once, at the end
        width, rest, dof = len(factor.weights), factor.scratch, 0.0
        for i in range(width):
            rest[i] = columns.dense_y[i]
        for r in range(state.rank):
            row, coef = columns.dense[factor.columns[r]], chain.coefs[factor.columns[r]]
            for i in range(width):
                rest[i] -= coef * row[i]
        for i in range(width):
            gain = t / (1 + t * columns.spectrum[i])
            tally.background[batch, i] += gain * rest[i]
            dof += gain * columns.spectrum[i]
        scalars[BACKGROUND_DOF] += dof
