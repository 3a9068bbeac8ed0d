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
    score_of,
    solve,
)
from sparsewise.patterns.moves import NOBODY, Proposal, propose
from sparsewise.patterns.scores import RIDGE, Score
from sparsewise.patterns.space import Columns
from sparsewise.patterns.tally import Tally, add_to_tally
from sparsewise.runtime.arrays import Floats, Ints, Mask
from sparsewise.runtime.compiled import inlined, kernel, routine

_SWITCH_REACH = 48  # the places on the grid of t that can be reached from t = 0 in one move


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
    columns: Columns, score: Score, proposal: Proposal, chain: Chain, rng: np.random.Generator, steps: int, room: int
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
        leaving, entering, odds = propose(proposal, factor, chain.held, entry_total, exit_total, rng)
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
            batch = walk.clock // walk.batch_length % len(chain.tally.scalars)
            add_to_tally(columns, score, factor, chain.coefs, walk.score, chain.tally, batch)
        walk.clock += 1
        if not until_draw:
            until_draw = walk.draw_every
            record_draw(score, factor, walk.score, chain.draws, walk.clock // walk.draw_every - 1, rng)
    return steps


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
