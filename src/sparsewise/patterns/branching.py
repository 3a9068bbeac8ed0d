"""The branch and bound's kernel: a depth-first walk that fixes one group in or out at each step.

A node has fixed groups F and free columns V. Every pattern below it has RSS ≥ RSS(F ∪ V) plus the cost
of the columns it leaves out, and the node dies when no size can get under its threshold.

A node is in one of two forms. The *careful* form keeps V's columns less their projection on F, which is
accurate on singular data but gives a weak bound at a high price. Once rounding provably cannot matter, it
turns into the *fast* form: the Gram matrix A of those columns, which gives every gain of adding one, and
its inverse H, which gives every cost of dropping one. Fixing a column in is then one elimination in A,
and fixing it out is one in H.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsewise.patterns.refit import INDEPENDENCE, orthogonalise
from sparsewise.patterns.space import dot
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined, int64, kernel, routine

_EPSILON = 1e-15
START, INCLUDE, FORCE, EXCLUDE, DONE = range(5)  # what a node does next; FORCE is INCLUDE with no other branch
# The rows of Tree.vectors. H ⪯ diag(1 / SHARE), so leaving out a set costs at least Σ SHARE · BETA².
A_DIAGONAL, A_Y, H_DIAGONAL, BETA, SHARE = range(5)

NODE = np.dtype(
    [(name, np.int64) for name in ("action", "branch", "free", "size", "rank", "fast")]
    + [(name, np.float64) for name in ("rss", "bound", "margin")]  # RSS(F), RSS(F ∪ V), room for rounding
)
CURSOR = np.dtype([(name, np.int64) for name in ("depth", "found")])


class Tree(NamedTuple):
    """One walker's path from the root, with a node at each depth."""

    cursor: Any
    nodes: Any
    fixed: Ints  # a node's F is the first `size` of these
    groups: Ints  # of each node's free columns
    vectors: Floats
    A: Floats  # in the careful form, one column in each row and y in the last
    H: Floats
    work: Floats
    costs: Floats
    found: Ints  # patterns that may beat their threshold: the size, then the groups


class Rules(NamedTuple):
    thresholds: Floats  # size × (rank − size): the RSS to beat at that size, at that or any larger rank
    ceilings: Floats  # the most of those at that or any larger size: penalties need not grow with size
    max_size: int
    rows: int
    dimension: int  # an upper bound on the rank of all the columns and y
    grouped: bool
    keep: int  # how many of a node's one-column extensions can matter


@kernel
def explore(tree: Tree, rules: Rules, budget: float) -> float:
    """Walk on until the budget of multiplications is spent, or the path or `found` needs more room.

    Returns what is left of the budget, which the last step may overdraw.
    """
    cursor, nodes = tree.cursor[0], tree.nodes
    depth = cursor.depth
    while depth >= 0 and budget > 0 and depth + 2 < len(nodes) and cursor.found + rules.keep < len(tree.found):
        action = nodes[depth].action
        if action == DONE:
            depth -= 1
            continue
        source, j, fast = depth, nodes[depth].branch, nodes[depth].fast
        if action == INCLUDE:
            nodes[depth].action = EXCLUDE
            depth += 1
            nodes[depth] = nodes[source]
        node, entering = nodes[depth], action != EXCLUDE
        group, rank, deferred = tree.groups[source, j], node.rank, False
        if action != START:
            if entering:
                tree.fixed[node.size] = group
                node.size += 1
            while j >= 0:  # each of the group's columns
                if not fast:
                    budget -= _careful_step(tree, rules.rows, source, depth, j, entering)
                else:
                    _step_vectors(tree, source, depth, j, entering)
                    deferred = not rules.grouped  # half of all nodes die before they need their matrices
                    if deferred:
                        break
                    _step_matrices(tree, source, depth, j, entering)
                source, j = depth, _position(tree.groups[depth], node.free, group) if rules.grouped else -1
            if entering and node.rank == rank:
                node.action = DONE
                continue
        if entering:
            _report(tree, rules, depth)
        if not fast:
            budget -= _inspect(tree, rules, depth)
        if node.fast:
            _choose(tree, rules, depth)
            budget -= 300 + node.free**2
            if deferred and node.action != DONE:
                _step_matrices(tree, source, depth, j, entering)
    cursor.depth = depth
    return budget


@inlined
def _position(groups: Ints, count: int, group: int) -> int:
    for j in range(count):
        if groups[j] == group:
            return j
    return -1


@inlined
def _at(table: Floats, size: int, extra: int) -> float:
    return table[size, extra] if size < table.shape[0] and extra < table.shape[1] else -np.inf


@inlined
def _report(tree: Tree, rules: Rules, depth: int) -> None:
    """Note F if it may beat its threshold, and likewise F with one more column."""
    node, vectors, gains = tree.nodes[depth], tree.vectors[depth], tree.costs[0]
    if (rules.grouped or node.size == 0) and node.rss - node.margin < _at(
        rules.thresholds, node.size, node.rank - node.size
    ):
        _note(tree, node.size, int64(-1))
    if rules.grouped:
        return
    needed, hopeful = node.rss - node.margin - _at(rules.thresholds, node.size + 1, 0), 0
    for j in range(node.free):
        hopeful += vectors[A_Y, j] ** 2 > needed * vectors[A_DIAGONAL, j]
    if not hopeful and node.fast:
        return
    for j in range(node.free):
        length = vectors[A_DIAGONAL, j]
        doubt = 0.0 if node.fast else _EPSILON * math.sqrt(node.rss / length)
        gains[j] = vectors[A_Y, j] ** 2 / length + doubt if length > INDEPENDENCE**2 else -np.inf
    for _ in range(min(rules.keep, node.free)):
        best = _largest(gains, node.free)
        if not gains[best] > needed:
            return
        _note(tree, node.size, tree.groups[depth, best])
        gains[best] = -np.inf


@routine
def _note(tree: Tree, size: int, last: int) -> None:
    row = tree.found[tree.cursor[0].found]
    tree.cursor[0].found += 1
    row[0], row[size + 1] = size + (last >= 0), last
    for i in range(size):
        row[i + 1] = tree.fixed[i]


@inlined
def _largest(values: Floats, count: int) -> int:
    best, top = 0, values[0]
    for j in range(count):
        if values[j] > top:
            best, top = j, values[j]
    return best


@inlined
def _choose(tree: Tree, rules: Rules, depth: int) -> None:
    """Kill a fast node, or branch on its dearest column.

    Keeping r groups leaves out the rest. That costs at least the dearest of those alone, and at least the
    sum of their shares, which for any μ ≥ 0 is at least Σ min(share, μ) − r·μ over all the groups.
    """
    node, vectors, costs, shares = tree.nodes[depth], tree.vectors[depth], tree.costs[0], tree.costs[1]
    count, extra, floor = node.free, node.rank - node.size, node.bound - node.margin
    for j in range(count):
        square = vectors[BETA, j] ** 2
        costs[j], shares[j] = square / vectors[H_DIAGONAL, j], square * vectors[SHARE, j]
    dearest = _largest(costs, count)
    highest = costs[dearest]
    if rules.grouped:
        count = _pool_by_group(tree.groups[depth], count, costs, shares)
    node.action, kept = DONE, 1 if rules.grouped else 2
    while kept <= count:
        size = node.size + kept
        slack, most = _at(rules.thresholds, size, extra) - floor, _at(rules.ceilings, size, extra) - floor
        if most <= 0:
            return
        slope = max(slack - max(_at(rules.ceilings, size + 1, extra) - floor, 0.0), 0.0)
        needed, total = 0, 0.0
        for j in range(count):
            needed += costs[j] >= slack
            total += shares[j] if shares[j] < slope else slope
        if needed > kept and slack == most:
            kept = needed
        elif needed > kept or total - kept * slope >= slack:
            kept += 1
        else:
            node.action, node.branch = FORCE if highest >= most else INCLUDE, dearest
            return


@routine
def _pool_by_group(groups: Ints, count: int, costs: Floats, shares: Floats) -> int:
    pooled = 0
    for j in range(count):
        if _position(groups, j, groups[j]) < 0:
            cost, share = costs[j], shares[j]
            for k in range(j + 1, count):
                if groups[k] == groups[j]:
                    cost, share = max(cost, costs[k]), share + shares[k]
            costs[pooled], shares[pooled] = max(cost, share), share
            pooled += 1
    return pooled


@inlined
def _step_vectors(tree: Tree, source: int, target: int, j: int, entering: bool) -> None:
    """Eliminate column j from the vectors, and put the last free column in its place."""
    node, old, new, pivot_row = tree.nodes[target], tree.vectors[source], tree.vectors[target], tree.work[0]
    last = node.free = node.free - 1
    matrix, diagonal, right = (tree.A[source], A_DIAGONAL, A_Y) if entering else (tree.H[source], H_DIAGONAL, BETA)
    inverse = 1 / old[diagonal, j]
    ratio = old[right, j] * inverse
    if entering:
        node.rss, node.rank = node.rss - ratio * old[right, j], node.rank + 1
    else:
        node.bound += ratio * old[right, j]
    if target != source:
        for i in range(last):
            tree.groups[target, i] = tree.groups[source, i]
        for row in range(5):
            for i in range(last):
                new[row, i] = old[row, i]
    tree.groups[target, j] = tree.groups[source, last]
    for row in range(5):
        new[row, j] = old[row, last]
    for i in range(last):
        pivot_row[i] = matrix[j, i]
    pivot_row[j], pivot_row[last] = matrix[j, last], inverse
    for i in range(last):
        new[diagonal, i] -= pivot_row[i] ** 2 * inverse
        new[right, i] -= pivot_row[i] * ratio


@inlined
def _step_matrices(tree: Tree, source: int, target: int, j: int, entering: bool) -> None:
    last, pivot_row = tree.nodes[target].free, tree.work[0]
    changed, kept = (tree.A, tree.H) if entering else (tree.H, tree.A)
    for matrix in (changed, kept):
        if target != source:
            for i in range(last + 1):
                for k in range(last + 1):
                    matrix[target, i, k] = matrix[source, i, k]
        for k in range(last + 1):
            matrix[target, j, k] = matrix[target, last, k]
        for i in range(last):
            matrix[target, i, j] = matrix[target, i, last]
    for i in range(last):
        ratio = pivot_row[i] * pivot_row[last]
        for k in range(last):
            changed[target, i, k] -= ratio * pivot_row[k]
    if not entering:
        _update_shares(tree.H[target], tree.vectors[target], last, tree.work[1])


@inlined
def _update_shares(H: Floats, vectors: Floats, count: int, weights: Floats) -> None:
    """Gershgorin: H ⪯ diag(Σ_k |H_jk| w_k / w_j) for any positive w."""
    for k in range(count):
        weights[k] = 1 / math.sqrt(vectors[H_DIAGONAL, k])
    for j in range(count):
        total = 0.0
        for k in range(count):
            total += abs(H[j, k]) * weights[k]
        vectors[SHARE, j] = weights[j] / total


@routine
def _careful_step(tree: Tree, rows: int, source: int, target: int, j: int, entering: bool) -> float:
    """Take column j out of the free ones, and if it enters, project it out of them and of y."""
    node, old, new, unit = tree.nodes[target], tree.A[source], tree.A[target], tree.work[0]
    last = node.free = node.free - 1
    length = math.sqrt(dot(old[j], old[j], rows))
    projecting = entering and length > INDEPENDENCE
    for r in range(rows):
        unit[r] = old[j, r] / length if projecting else 0.0
    for place in range(-1, last) if entering else range(j, j + 1):  # −1 is y
        origin = last if place == j else place
        along, column = dot(unit, old[origin], rows), new[place]
        for r in range(rows):
            column[r] = old[origin, r] - along * unit[r]
        if place >= 0:
            tree.groups[target, place] = tree.groups[source, origin]
            tree.vectors[target, A_DIAGONAL, place] = dot(column, column, rows)
            tree.vectors[target, A_Y, place] = dot(column, new[-1], rows)
    if projecting:
        node.margin += _EPSILON * math.sqrt(node.rss) / length
        node.rss, node.rank = dot(new[-1], new[-1], rows), node.rank + 1
    return 300.0 + last + (4.0 * last + 100) * (rows + 20) * entering


@routine
def _inspect(tree: Tree, rules: Rules, depth: int) -> float:
    """Kill a careful node, make it fast, or choose its branch. Returns the work done."""
    node, vectors, gains = tree.nodes[depth], tree.vectors[depth], tree.costs[0]
    count, next_size = node.free, node.size + (1 if rules.grouped else 2)
    threshold = _at(rules.ceilings, next_size, node.rank - node.size)
    node.action = DONE
    if count < next_size - node.size or node.bound - node.margin >= threshold:
        return 0.0
    for j in range(count):
        length = vectors[A_DIAGONAL, j]
        gains[j] = vectors[A_Y, j] ** 2 / length if length > INDEPENDENCE**2 else np.inf
    node.action, node.branch = INCLUDE, _largest(gains, count)
    hopeless = gains[node.branch] == np.inf or count + node.rank > rules.dimension or not tree.H.shape[1]
    if hopeless or next_size + 1 > rules.max_size:
        return 4.0 * count

    Q, R = tree.A[depth + 1], tree.H[depth + 1]  # the next depth is free for now
    for j in range(count + 1):
        for r in range(rules.rows):
            Q[j, r] = tree.A[depth, j if j < count else -1, r]
    rest, weakest = orthogonalise(Q, count, rules.rows, R, 0.0), 0
    for j in range(count):
        gains[j] = R[j, j] ** 2 / vectors[A_DIAGONAL, j]
        weakest = j if gains[j] < gains[weakest] else weakest
    doubt = _EPSILON * math.sqrt(node.rss) / max(R[weakest, weakest], INDEPENDENCE)
    node.bound, work = max(node.bound, rest - doubt), (count + 10.0) ** 2 * (rules.rows + count + 40)
    if node.bound - node.margin >= threshold:
        node.action = DONE
    elif gains[weakest] < 1e-9 or R[weakest, weakest] < 10 * INDEPENDENCE:
        node.branch = weakest
    else:
        _try_fast(tree, rules, depth, rest, doubt)
    return work


@routine
def _try_fast(tree: Tree, rules: Rules, depth: int, rest: float, doubt: float) -> None:
    """With V's factor R at the next depth, form A = RᵀR and H = R⁻¹R⁻ᵀ unless their rounding could matter."""
    node, vectors, count = tree.nodes[depth], tree.vectors[depth], tree.nodes[depth].free
    R, inverse, A, H = tree.H[depth + 1], tree.A[depth + 1], tree.A[depth], tree.H[depth]
    spread = 0.0
    for j in range(count - 1, -1, -1):
        for k in range(count):
            inverse[j, k] = (k == j) / R[j, j]
        for i in range(j + 1, count):
            ratio = R[j, i] / R[j, j]
            for k in range(count):
                inverse[j, k] -= ratio * inverse[i, k]
        vectors[H_DIAGONAL, j], vectors[BETA, j] = dot(inverse[j], inverse[j], count), 0.0
        for k in range(j, count):
            vectors[BETA, j] += inverse[j, k] * R[k, count]
        spread += math.sqrt(vectors[H_DIAGONAL, j] * vectors[A_DIAGONAL, j])
    # Elimination in A or H moves an RSS by at most ε (Σ √VIF)² RSS(F).
    error = _EPSILON * spread**2 * node.rss
    if error > 1e-5 * max(rest, _at(rules.ceilings, min(node.size + count, rules.max_size), 0)):
        return
    for j in range(count):
        for k in range(count):
            A[j, k], H[j, k] = 0.0, dot(inverse[j], inverse[k], count)
        for i in range(j + 1):
            for k in range(i, count):
                A[j, k] += R[i, j] * R[i, k]
    _update_shares(H, vectors, count, tree.work[1])
    node.fast, node.bound, node.margin = True, rest, node.margin + error + doubt
