"""The moves that a chain may try, and the drawing of one."""

from typing import Any, NamedTuple

import numpy as np

from sparsewise.patterns.factor import Factor
from sparsewise.runtime.arrays import Floats, Ints, Mask
from sparsewise.runtime.compiled import inlined, int64, routine

NOBODY = -1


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


@inlined
def propose(
    proposal: Proposal, factor: Factor, held: Mask, entry_total: float, exit_total: float, rng: np.random.Generator
) -> tuple[int, int, float]:
    """A group to leave, one to enter, and the odds q(back)/q(forth). Odds of zero mean no move."""
    entry, extra, groups = proposal.entry, proposal.extra_exit, factor.groups
    size, tickets, kind, u = factor.state[0].size, len(proposal.tickets), rng.random(), rng.random()
    if kind < proposal.cluster_share:
        which = int(kind / proposal.cluster_share * len(proposal.clusters))
        return _within_cluster(proposal.clusters[which], proposal.cluster_weights[which], held, u, rng.random())
    if kind < proposal.cluster_share + proposal.swap_share:
        entering, total = int64(proposal.tickets[int(rng.random() * tickets)]), entry_total + exit_total
        if size == 0 or held[entering]:
            return NOBODY, NOBODY, 0.0
        leaving = _pick(groups, size, entry, 1.0, extra, u * total)
        out, back = entry[leaving] + extra[leaving], entry[entering] + extra[entering]
        return (leaving, entering, back * entry[leaving] * total / (out * entry[entering] * (total - out + back)))
    total = tickets + exit_total
    u *= total
    if u < tickets or size == 0:
        group = int64(proposal.tickets[min(int(u), tickets - 1)])
    else:
        group = _pick(groups, size, entry, 0.0, extra, u - tickets)
    ratio = (entry[group] + extra[group]) / entry[group]
    if held[group]:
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
