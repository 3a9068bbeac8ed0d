"""Build the chain's Proposal: the published uniform one, or one adapted to what is known of the target."""

from itertools import combinations

import numpy as np
from scipy.special import expit

from sparsewise.patterns.greedy import Mode, residual_gains
from sparsewise.patterns.moves import NOBODY, Proposal
from sparsewise.patterns.scores import RIDGE, Score, log_weights
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats, Ints

_CLUSTER_SIZE = 48
_LEAST_CORRELATION = 0.4
_MAX_ANCHORS = 256
_TRIES = 4
_FLOOR_SHARE = 0.2  # of entries, proposed uniformly so that no group is ever out of reach
_REFRESH_EVERY = 1000


def uniform_proposal(space: Space) -> Proposal:
    """Flip one uniformly chosen group, and average every state."""
    none = np.empty((0, 0), dtype=np.int64)
    tickets, ones = np.arange(space.size, dtype=np.int32), np.ones(space.size)
    return Proposal(tickets, ones, 0 * ones, 0.0, 0.0, none, np.empty((0, 0)), none, _REFRESH_EVERY, 1)


def guess_inclusion(space: Space, score: Score, modes: list[Mode]) -> Floats:
    """Each group's chance of joining the best mode, from its correlation with the residual."""
    best = modes[0]
    columns = space.columns_of(best.pool)
    rss, rank = 1 - best.coefs[0] @ space.columns.xty[columns], np.count_nonzero(best.coefs[0])
    values = np.empty(space.size)
    log_weights(score, len(best.pattern) + 1, rank + space.widths, rss - residual_gains(space, [best])[:, 0, 0], values)
    guess = np.minimum(expit(values - best.score), 0.5) if np.isfinite(best.score) else np.full(space.size, 0.5)
    for mode in modes:
        guess[mode.pattern] = 0.6
    return guess


def adapted_proposal(space: Space, score: Score, inclusion: Floats, odds: Floats, modes: list[Ints]) -> Proposal:
    """Rates at which most flips would be accepted if groups were independent with these inclusions.

    A group whose `odds` of entering say more than its inclusion does is asked at that rate.
    """
    inclusion = np.round(inclusion, 12)
    doubt = np.clip(4 * (1 - inclusion), 0.05, 1)  # a group that is surely in is seldom asked to leave
    entry = np.minimum(np.maximum(inclusion / np.maximum(1 - inclusion, 0.5), 1.5 * np.round(odds, 12)), doubt)
    entry = entry + _FLOOR_SHARE * max(entry.sum(), 2) / space.size
    thrift = 1 / np.maximum(space.widths / 4, 1) ** 1.5  # wide groups are dear to move
    per_unit = (4 * space.size + 2000) / (entry * thrift).sum()
    counts = np.ceil(np.round(entry * thrift * per_unit, 6)).astype(np.int64)
    extra_exit = np.maximum(doubt * thrift * per_unit - counts, 0)
    clusters, weights = _clusters(space, inclusion)
    jumps = [np.setxor1d(a, b) for a, b in combinations(modes, 2)]
    jumps = [jump for jump in jumps if len(jump) > 1]
    size = float(inclusion.sum())
    rebuild_every = int(4 * size + 16) if jumps else _REFRESH_EVERY
    if score.kind == RIDGE:  # g and t move only then
        rebuild_every = int(size + 4)
    return Proposal(
        tickets=np.repeat(np.arange(space.size, dtype=np.int32), counts),
        entry=counts.astype(float),
        extra_exit=extra_exit,
        swap_share=0.15,
        # Among few groups, a swap for any other finds the close correlates often enough.
        cluster_share=0.25 * min(len(clusters) / _TRIES / max(size, 1), space.size / 200, 1.0),
        clusters=clusters,
        cluster_weights=weights,
        jumps=_padded(jumps),
        rebuild_every=rebuild_every,
        tally_every=int(2 + size / 3),
    )


def _clusters(space: Space, inclusion: Floats) -> tuple[Ints, Floats]:
    """Each likely group with its closest correlates, which could stand in for it."""
    anchors = np.flatnonzero(inclusion > 0.1)
    anchors = anchors[np.argsort(-inclusion[anchors], kind="stable")[:_MAX_ANCHORS]]
    find_neighbours(space, anchors)
    # A group that chains have not been seen to leave gets a quarter of the tries.
    tries = np.repeat(anchors, np.where(inclusion[anchors] > 0.98, 1, _TRIES))
    found = [space.neighbours[g] for g in tries.tolist() if len(space.neighbours[g][0]) > 1]
    clusters = _padded([groups for groups, _ in found])
    weights = np.zeros(clusters.shape)
    for row, (groups, correlations) in zip(weights, found, strict=True):
        row[: len(groups)] = np.sqrt(inclusion[groups]) + 0.3 * correlations**8 + 0.01
    return clusters, weights


def find_neighbours(space: Space, anchors: Ints) -> None:
    """Make sure that `space.neighbours` has these groups."""
    anchors = np.array([g for g in anchors.tolist() if g not in space.neighbours], dtype=np.int64)
    for start in range(0, len(anchors), 32):
        block = anchors[start : start + 32]
        which = space.members[space.starts[block]]
        products = space.gram_dot(which, np.eye(len(block)))
        space.remember(which, products)
        correlations = space.by_group(np.abs(products, out=products), np.maximum)
        groups, slots = np.nonzero(correlations > _LEAST_CORRELATION + 1e-9)
        strength = np.round(correlations[groups, slots], 9)
        order = np.lexsort((groups != block[slots], -strength, slots))
        ends = np.searchsorted(slots[order], np.arange(len(block) + 1))
        for slot, anchor in enumerate(block.tolist()):
            closest = order[ends[slot] : ends[slot + 1]][:_CLUSTER_SIZE]
            space.neighbours[anchor] = groups[closest], strength[closest]


def _padded(rows: list[Ints]) -> Ints:
    result = np.full((len(rows), max(map(len, rows), default=0)), NOBODY, dtype=np.int64)
    for target, row in zip(result, rows, strict=True):
        target[: len(row)] = row
    return result
