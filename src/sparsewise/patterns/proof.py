"""Drive the branch and bound: share its tree among threads, refit what it finds, and bound what is left."""

from functools import partial
from typing import Any

import numpy as np

from sparsewise.patterns.branching import (
    A_DIAGONAL,
    A_Y,
    BETA,
    CURSOR,
    DONE,
    EXCLUDE,
    H_DIAGONAL,
    NODE,
    SHARE,
    START,
    Rules,
    Tree,
    explore,
)
from sparsewise.patterns.leaders import Leaders
from sparsewise.patterns.refit import Pattern, fit_patterns
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.running import Run

MAX_BOUNDED_COLUMNS = 400  # beyond this the walk only enumerates, and keeps no p × p matrix
_FIRST_CHUNK, _LONGEST_CHUNK = 2e5, 1e8  # multiplications between looks at what was found
_BRIEF_BYTES = 2**25  # of a path, in a search with a budget
_PER_NODE = ("nodes", "groups", "vectors", "A", "H")


def prove(
    space: Space,
    columns: Floats,
    leaders: Leaders,
    run: Run,
    max_size: int,
    budget: float,
    margin: float = 0.0,
) -> Floats:
    """Search the patterns of up to `max_size` groups, offering `leaders` all that could join them.

    `columns` is `compact_columns` of every member. Returns, for each size, a lower bound on the RSS of
    the patterns that were neither offered nor ruled out: infinite once the search is complete.
    """
    problem, rows = space.problem, columns.shape[1]
    dimension = int(min(rows, problem.dof, problem.design.shape[0] - len(problem.scaling.fixed)))
    trees = [_new_tree(columns, leaders.count + 16) for _ in range(run.threads)]
    _plant(trees[0], space, columns, margin)
    chunk, spent, seen = _FIRST_CHUNK, 0.0, set[Pattern]()
    while active := [tree for tree in trees if tree.cursor["depth"][0] >= 0]:
        if spent and (run.expired or spent >= budget):
            break
        thresholds = leaders.thresholds()[: max_size + 1]
        ceilings = np.ascontiguousarray(np.maximum.accumulate(thresholds[::-1])[::-1])
        reachable = int(np.count_nonzero(ceilings[:, 0] > -np.inf)) - 1
        rules = Rules(thresholds, ceilings, reachable, rows, dimension, space.grouped, leaders.count + 16)
        run.map(partial(explore, rules=rules, budget=chunk), active)
        found = {tuple(sorted(row[1 : row[0] + 1])) for t in active for row in t.found[: t.cursor["found"][0]].tolist()}
        if fresh := sorted(found - seen):
            leaders.offer(fit_patterns(space, fresh, columns))
        seen = seen | found if len(seen) < 10_000 else found
        spent, chunk = spent + chunk * len(active), min(1.3 * chunk, _LONGEST_CHUNK)
        if budget < np.inf and max(tree.A.nbytes for tree in trees) > _BRIEF_BYTES:
            budget = 0  # a path this long has an exponential tree below it
        trees = [_with_room(tree) for tree in trees]
        _share_work(trees)
        run.show("Searching subsets", max(spent / max(budget, 1), run.elapsed_share))
    lower = np.full(max_size + 1, np.inf)
    for tree in trees:
        for node, vectors in zip(tree.nodes[: tree.cursor["depth"][0] + 1], tree.vectors, strict=False):
            if node["action"] != DONE:
                first = node["size"] + 1 + (not space.grouped)  # smaller patterns have been seen
                bounds = _bounds(node, vectors, space.grouped)[first - node["size"] :][: max(max_size + 1 - first, 0)]
                lower[first : first + len(bounds)] = np.minimum(lower[first : first + len(bounds)], bounds)
    return lower


def _bounds(node: Any, vectors: Floats, grouped: bool) -> Floats:
    """The least RSS below an open node, by the number of free groups kept, as the kernel bounds it."""
    free, floor = node["free"], node["bound"] - node["margin"]
    if grouped or not node["fast"]:
        return np.full(free + 1, max(floor, 0))
    squares = vectors[BETA, :free] ** 2
    costs, shares = squares / vectors[H_DIAGONAL, :free], squares * vectors[SHARE, :free]
    extra = np.append(np.maximum(np.sort(costs), np.cumsum(np.sort(shares)))[::-1], 0)
    if node["action"] == EXCLUDE:
        extra = np.maximum(extra, costs[node["branch"]])
    return np.maximum(floor + extra, 0)


def _new_tree(columns: Floats, keep: int, depth: int = 4) -> Tree:
    p, rows = len(columns) - 1, columns.shape[1]
    side = p + 1 if p <= MAX_BOUNDED_COLUMNS else 0
    width = max(rows, side)
    cursor = np.zeros(1, CURSOR)
    cursor["depth"] = -1
    return Tree(
        cursor=cursor,
        nodes=np.zeros(depth, NODE),
        fixed=np.zeros(min(p, rows) + 2, np.int64),
        groups=np.zeros((depth, p), np.int64),
        vectors=np.zeros((depth, 5, p)),
        A=np.zeros((depth, p + 1, width)),
        H=np.zeros((depth, side, side)),
        work=np.zeros((2, width)),
        costs=np.zeros((2, p)),
        found=np.zeros((4 * keep + 64, min(p, rows) + 3), np.int64),
    )


def _plant(tree: Tree, space: Space, columns: Floats, margin: float) -> None:
    root, X, y = tree.nodes[0], columns[:-1], columns[-1]
    root["action"], root["free"], root["rss"], root["margin"] = START, len(X), y @ y, margin + 1e-15
    tree.cursor["depth"] = 0
    tree.groups[0] = np.repeat(np.arange(space.size), space.widths)
    tree.A[0, :, : columns.shape[1]] = columns
    tree.vectors[0, A_DIAGONAL], tree.vectors[0, A_Y] = np.einsum("ij,ij->i", X, X), X @ y


def _with_room(tree: Tree) -> Tree:
    tree.cursor["found"] = 0
    if tree.cursor["depth"][0] + 2 < len(tree.nodes):
        return tree
    parts = {name: getattr(tree, name) for name in _PER_NODE}
    return tree._replace(**{name: np.concatenate([part, np.zeros_like(part)]) for name, part in parts.items()})


def _share_work(trees: list[Tree]) -> None:
    """Give each idle walker the open branch nearest the root of a busy one, which is the largest."""
    for idle in (tree for tree in trees if tree.cursor["depth"][0] < 0):
        for busy in trees:
            waiting = np.flatnonzero(busy.nodes["action"][: max(busy.cursor["depth"][0], 0)] == EXCLUDE)
            if len(waiting):
                for name in _PER_NODE:
                    getattr(idle, name)[0] = getattr(busy, name)[waiting[0]]
                idle.fixed[:], idle.cursor["depth"] = busy.fixed, 0
                busy.nodes["action"][waiting[0]] = DONE
                break
