"""The branch and bound's storage, and the branches that are still open in it."""

from typing import Any, NamedTuple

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
    Tree,
)
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats, Ints

MAX_BOUNDED_COLUMNS = 400  # beyond this the walk only enumerates, and keeps no p × p matrix
_PER_NODE = ("nodes", "groups", "vectors", "A", "H")


class Branch(NamedTuple):
    """A copy of one open node, from which any walker can search all that is left below it."""

    parts: list[Any]  # its entry in each of _PER_NODE
    fixed: Ints


def new_tree(columns: Floats, keep: int, depth: int = 4) -> Tree:
    """A walker with nothing to do yet."""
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


def plant(tree: Tree, space: Space, columns: Floats, margin: float) -> None:
    """Put a new walker at the root, where every group is free."""
    root, X, y = tree.nodes[0], columns[:-1], columns[-1]
    root["action"], root["free"], root["rss"], root["margin"] = START, len(X), y @ y, margin + 1e-15
    tree.cursor["depth"] = 0
    tree.groups[0] = np.repeat(np.arange(space.size), space.widths)
    tree.A[0, :, : columns.shape[1]] = columns
    tree.vectors[0, A_DIAGONAL], tree.vectors[0, A_Y] = np.einsum("ij,ij->i", X, X), X @ y


def is_idle(tree: Tree) -> bool:
    return bool(tree.cursor["depth"][0] < 0)


def open_depths(tree: Tree) -> Ints:
    return np.flatnonzero(tree.nodes["action"][: tree.cursor["depth"][0] + 1] != DONE)


def open_branches(tree: Tree) -> list[Branch]:
    return [_branch_at(tree, depth) for depth in open_depths(tree)]


def _branch_at(tree: Tree, depth: int) -> Branch:
    return Branch([getattr(tree, name)[depth].copy() for name in _PER_NODE], tree.fixed.copy())


def start_from(tree: Tree, branch: Branch) -> None:
    for name, part in zip(_PER_NODE, branch.parts, strict=True):
        getattr(tree, name)[0] = part
    tree.fixed[:], tree.cursor["depth"], tree.cursor["found"] = branch.fixed, 0, 0


def take_found(tree: Tree) -> list[tuple[int, ...]]:
    """The patterns that the walker has noted, which it then forgets."""
    rows = tree.found[: tree.cursor["found"][0]].tolist()
    tree.cursor["found"] = 0
    return [tuple(sorted(row[1 : row[0] + 1])) for row in rows]


def with_room(tree: Tree) -> Tree:
    """The same walker, able to go deeper."""
    if tree.cursor["depth"][0] + 2 < len(tree.nodes):
        return tree
    parts = {name: getattr(tree, name) for name in _PER_NODE}
    return tree._replace(**{name: np.concatenate([part, np.zeros_like(part)]) for name, part in parts.items()})


def share_work(trees: list[Tree]) -> None:
    """Give each idle walker the open branch nearest the root of a busy one, which is the largest."""
    for idle in filter(is_idle, trees):
        for busy in trees:
            waiting = np.flatnonzero(busy.nodes["action"][: max(busy.cursor["depth"][0], 0)] == EXCLUDE)
            if len(waiting):
                start_from(idle, _branch_at(busy, waiting[0]))
                busy.nodes["action"][waiting[0]] = DONE
                break


def bounds_below(tree: Tree, depth: int, grouped: bool) -> Floats:
    """The least RSS below an open node, by the number of free groups kept, as the kernel bounds it."""
    node, vectors = tree.nodes[depth], tree.vectors[depth]
    free, floor = node["free"], node["bound"] - node["margin"]
    if grouped or not node["fast"]:
        return np.full(free + 1, max(floor, 0))
    squares = vectors[BETA, :free] ** 2
    costs, shares = squares / vectors[H_DIAGONAL, :free], squares * vectors[SHARE, :free]
    extra = np.append(np.maximum(np.sort(costs), np.cumsum(np.sort(shares)))[::-1], 0)
    if node["action"] == EXCLUDE:
        extra = np.maximum(extra, costs[node["branch"]])
    return np.maximum(floor + extra, 0)
