"""Select patterns: by thresholding, by branch and bound or by local search, whichever the problem allows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from sparsewise.patterns.leaders import BestOfEachSize, BestOverall, Leaders
from sparsewise.patterns.local_search import good_patterns, ladder
from sparsewise.patterns.proof import BRIEF_ATTEMPT, Proof
from sparsewise.patterns.refit import INDEPENDENCE, Fit, Pattern, compact_columns, fit_patterns
from sparsewise.patterns.scores import RSS_FLOOR, Score, size_score
from sparsewise.patterns.space import Space
from sparsewise.patterns.trees import MAX_BOUNDED_COLUMNS
from sparsewise.runtime.arrays import Floats, Mask
from sparsewise.runtime.running import Run

# Proofs are pursued up to this many groups, with more rows than columns or fewer. Others get a brief attempt.
_WITHIN_REACH_TALL, _WITHIN_REACH_WIDE = 100, 50
_MAX_ENUMERATED_CELLS = 2**22
MAX_SIZE = 1000
NOTHING = Fit((), 0, 1.0)


class Selected(NamedTuple):
    fit: Fit
    certified: bool
    lower: Floats  # by size, a bound on the RSS of every pattern that might be better


class Table(NamedTuple):
    by_size: list[list[Fit]]
    certified: Mask


def proven(fit: Fit) -> Selected:
    return Selected(fit, True, np.full(1, np.inf))


def select(space: Space, score: Score, rng: np.random.Generator, run: Run) -> Selected | None:
    """The pattern with the highest score, or the best that could be found. None if none has weight."""
    leaders = BestOverall(score)
    leaders.offer([NOTHING])
    if (order := _thresholding_order(space)) is not None:
        size = int(np.argmax([leaders.value(k, 0, rss) for k, rss in enumerate(order[1][: len(score.offsets)])]))
        best = Fit(tuple(sorted(order[0][:size].tolist())), size, order[1][size])
        return proven(best)
    max_size = len(score.offsets) - 1
    lower = _search(space, leaders, max_size, lambda thorough: good_patterns(space, score, thorough, rng, run), run)
    if leaders.best is None:
        return None
    return Selected(leaders.best, bool((lower > leaders.thresholds()[:, 0]).all()), lower)


def select_size(space: Space, size: int, rng: np.random.Generator, run: Run) -> Selected:
    """The best pattern of this size, or of the largest that the rank allows."""
    for attempt in range(_attainable(space, size), 0, -1):
        if found := select(space, size_score(space, attempt), rng, run):
            return found
    return proven(NOTHING)


def best_of_each_size(space: Space, max_size: int, count: int, rng: np.random.Generator, run: Run) -> Table:
    """The `count` best patterns of each size, and for each size whether that is proven."""
    max_size = _attainable(space, max_size)
    leaders = BestOfEachSize(max_size, count, len(space.members) - space.size)
    if count == 1 and (order := _thresholding_order(space)) is not None:
        leaders.offer(Fit(tuple(sorted(order[0][:k].tolist())), k, order[1][k]) for k in range(1, max_size + 1))
        return Table(leaders.by_size, np.ones(max_size + 1, dtype=bool))
    lower = _search(space, leaders, max_size, lambda thorough: ladder(space, max_size, thorough, rng, run), run)
    return Table(leaders.by_size, lower > leaders.thresholds()[:, 0])


def full_model_sigma(space: Space) -> float | None:
    """σ from least squares on all the columns, or None if they leave no degree of freedom."""
    problem = space.problem
    if len(space.members) >= problem.dof:
        return None
    rows = compact_columns(space, space.members)
    coefs, _, rank, _ = np.linalg.lstsq(rows[:-1].T, rows[-1], rcond=1e-13)
    rss = max(float(np.sum((rows[-1] - coefs @ rows[:-1]) ** 2)), RSS_FLOOR)
    return float(problem.scaling.y_norm * np.sqrt(rss / (problem.dof - rank)))


def _attainable(space: Space, size: int) -> int:
    """`size`, or the rank of the columns if that is less."""
    size, design = min(size, space.size, space.max_rank), space.problem.design
    if size > MAX_SIZE:
        if _thresholding_order(space) is not None:
            return size
        raise ValueError(f"Subsets of {size:,} columns were asked for, and the limit is {MAX_SIZE:,}. Use the Lasso.")
    if size == 0 or np.linalg.eigvalsh(design.gram(space.members[:size]))[0] > 1e-10:
        return size
    p = design.shape[1]
    mixes = np.eye(p) if p <= 2 * size + 8 else np.random.default_rng(0).standard_normal((p, size + 8)) / p**0.5
    return min(size, int(np.linalg.matrix_rank(design.dot(mixes), tol=INDEPENDENCE / 10)))


def _within_reach(space: Space) -> bool:
    reach = _WITHIN_REACH_TALL if len(space.members) < space.problem.dof else _WITHIN_REACH_WIDE
    return space.size <= reach and len(space.members) <= MAX_BOUNDED_COLUMNS


def _search(
    space: Space, leaders: Leaders, max_size: int, look_around: Callable[[bool], list[Pattern]], run: Run
) -> Floats:
    """Offer `leaders` good patterns, then run the branch and bound as far as is sensible.

    `look_around(thorough)` is a local search. Returns `Proof.lower_bounds` for every size.
    """

    def offer(patterns: list[Pattern]) -> None:
        for start in range(0, len(patterns), 256):
            leaders.offer(fit_patterns(space, patterns[start : start + 256]))

    p, within_reach = len(space.members), _within_reach(space)
    offer(look_around(not within_reach))
    lower = np.zeros(max_size + 1)
    lower[0] = np.inf
    if p > MAX_BOUNDED_COLUMNS and p * space.problem.design.shape[0] > _MAX_ENUMERATED_CELLS:
        if max_size and not space.grouped:  # the best single columns are read off Xᵀy
            singles = np.argsort(-np.abs(space.columns.xty), kind="stable")[: leaders.count + 16]
            offer([(group,) for group in singles.tolist()])
            lower[1] = np.inf
        return lower
    columns = compact_columns(space, space.members)
    margin = _inherited_rounding(columns) if space.problem.squared else 0.0
    if margin > 1e-6:
        return lower

    def proof_up_to(size: int) -> Proof:
        return Proof(space, columns, margin, leaders, size, run)

    if within_reach:
        return _pursue(proof_up_to(max_size), proof_up_to, lambda: offer(look_around(True)))
    enumerable = _enumerable_size(space, leaders, max_size)
    lower[: enumerable + 1] = proof_up_to(enumerable).attempt(8 * BRIEF_ATTEMPT).lower_bounds()
    if enumerable == max_size or p >= space.problem.dof:
        return lower
    if p > MAX_BOUNDED_COLUMNS:  # no pattern fits better than all the columns do
        return np.maximum(lower, columns[-1, -1] ** 2 * (1 - 1e-6))
    return np.maximum(lower, proof_up_to(max_size).attempt().lower_bounds())


def _pursue(whole: Proof, proof_up_to: Callable[[int], Proof], improve_leaders: Callable[[], None]) -> Floats:
    """A brief attempt at the whole proof, and if that falls short, what helps before a long one."""
    if whole.attempt().complete or whole.run.expired:
        return whole.lower_bounds()
    improve_leaders()  # better leaders prune more
    # A search of small sizes alone prunes far harder, so a table has those proven whatever follows.
    proven_up_to, last = 0, whole.max_size - 1 if isinstance(whole.leaders, BestOfEachSize) else 0
    while proven_up_to < last and not whole.run.expired and proof_up_to(proven_up_to + 1).attempt().complete:
        proven_up_to += 1
    whole.pursue(np.random.default_rng(0))
    lower = whole.lower_bounds()
    lower[: proven_up_to + 1] = np.inf
    return lower


def _inherited_rounding(columns: Floats) -> float:
    """Cross-products carry a rounding error that the inverse magnifies."""
    values = np.linalg.svd(columns[:-1], compute_uv=False)
    return float(1e-15 * values[0] ** 2 / values[values > 1e-11][-1] ** 2)


def _enumerable_size(space: Space, leaders: Leaders, max_size: int) -> int:
    """Up to what size a brief attempt can list every pattern, even where the bound says nothing."""
    p, rows = len(space.members), min(space.problem.design.shape[0], len(space.members) + 1)
    nodes = comb(space.size, np.arange(max_size + 1) - (not space.grouped)).clip(max=1e30)
    work = np.cumsum(nodes * (p + 30) * (rows + 20) * 2)
    relevant = int(np.flatnonzero(leaders.thresholds()[: max_size + 1, 0] > -np.inf).max(initial=0))
    # One best pattern is proven only by covering every relevant size, so falling short deserves less.
    worthwhile = isinstance(leaders, BestOfEachSize) or work[relevant] <= BRIEF_ATTEMPT
    allowed = BRIEF_ATTEMPT if worthwhile else BRIEF_ATTEMPT / 20
    return max(int(np.count_nonzero(work <= allowed)) - 1, min(max_size, 1))


def _thresholding_order(space: Space) -> tuple[np.ndarray, Floats] | None:
    """If the columns are orthogonal, their order of merit and the RSS of each leading set."""
    design = space.problem.design
    if space.grouped or design.shape[1] > design.shape[0]:
        return None
    probe = np.random.default_rng(0).standard_normal((design.shape[1], 2))
    if np.abs(design.transpose_dot(design.dot(probe)) - probe).max() > 1e-13:
        return None
    xty = space.problem.xty
    order = np.argsort(-np.round(np.abs(xty), 13), kind="stable")
    outside = np.sum((space.problem.y - design.dot(xty)) ** 2)
    return order, np.maximum(outside + np.append(np.cumsum(xty[order][::-1] ** 2)[::-1], 0), RSS_FLOOR)
