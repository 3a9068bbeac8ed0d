"""Find the modes of a score: stepwise searches within pools that the residual picks from all the groups."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparsewise.patterns.scores import Score
from sparsewise.patterns.space import Space
from sparsewise.patterns.stepwise import BEST, FARTHEST, search_pool
from sparsewise.runtime.arrays import Floats, Ints, Mask
from sparsewise.runtime.running import Run

NO_GROUPS = np.empty(0, dtype=np.int64)
_FRESH_GROUPS = 48  # each residual brings at least this many into the pool
_MAX_POOL_COLUMNS = 1200
_MAX_BACKWARD_COLUMNS = 300
_MAX_PASSES = 12
_PATIENCE = 16
_WORTH_KEEPING = 20.0  # a mode whose score is further below the best has no weight to speak of


class Mode(NamedTuple):
    pattern: Ints
    score: float
    pool: Ints
    coefs: Floats  # on the pool's columns: of the pattern, and of the largest pattern tried
    met: Mask  # sizes × pool: the best pattern of each size on the way

    def patterns_met(self) -> list[tuple[int, ...]]:
        found = [self.pattern, *(self.pool[row] for row in self.met if row.any())]
        return [tuple(pattern.tolist()) for pattern in found]


def climb(space: Space, score: Score, start: Ints, pool: Ints, patience: int = 0, swaps: bool = False) -> Mode:
    """Stepwise search from `start`, among its groups and those of `pool`."""
    pool = np.union1d(start, pool)
    columns, starts = space.columns_of(pool), np.concatenate([[0], np.cumsum(space.widths[pool])])
    held, coefs = np.zeros((3, len(pool)), dtype=bool), np.zeros((2, len(columns)))
    held[BEST, np.searchsorted(pool, start)] = True
    met = np.zeros((min(len(score.offsets), len(pool) + 1), len(pool)), dtype=bool)
    value = search_pool(score, space.augmented_gram(columns), starts, held, coefs, met, patience, swaps)
    return Mode(pool[held[BEST]], value, pool, coefs, met)


def residual_gains(space: Space, modes: list[Mode]) -> Floats:
    """(xᵀr)² summed within each group, for both residuals of each mode: groups × modes × 2.

    This is the one step that reads all of X, so the modes share it.
    """
    used = [mode.coefs.any(axis=0) for mode in modes]
    columns = [space.columns_of(mode.pool)[mask] for mode, mask in zip(modes, used, strict=True)]
    which = np.unique(np.concatenate(columns))
    coefs = np.zeros((len(which), len(modes), 2))
    for i, mode in enumerate(modes):
        coefs[np.searchsorted(which, columns[i]), i] = mode.coefs[[BEST, FARTHEST]][:, used[i]].T
    products = space.columns.xty[:, None] - space.gram_dot(which, coefs.reshape(len(which), 2 * len(modes)))
    return space.by_group(products**2).reshape(space.size, len(modes), 2)


def search(
    space: Space,
    score: Score,
    run: Run,
    starts: list[Ints],
    bans: list[Ints] | None = None,
    passes: int = _MAX_PASSES,
    swaps: bool = False,
) -> list[Mode]:
    """From each start, alternate between picking a pool and climbing within it, without its banned groups."""
    modes = [climb(space, score, start, NO_GROUPS) for start in starts]
    active = list(range(len(modes)))
    for done in range(passes):
        if not active or (run.expired and done):
            break
        gains = residual_gains(space, [modes[i] for i in active])
        improved = []
        for at, i in enumerate(active):
            old = modes[i]
            pool = _next_pool(space, old, gains[:, at], NO_GROUPS if bans is None else bans[i])
            patience = max(_PATIENCE, len(old.pattern) // 2)
            modes[i] = climb(space, score, old.pattern, pool, patience, swaps)
            # The first pool knows only marginal correlations, so a second is tried even if it found nothing.
            if len(pool) < space.size and (done == 0 or modes[i].score > old.score + 1e-6):
                improved.append(i)
        active = improved
    return modes


def find_modes(space: Space, score: Score, run: Run, rng: np.random.Generator) -> list[Mode]:
    """The best pattern that greedy search finds, then rivals that explain y with other columns."""
    found = search(space, score, run, [NO_GROUPS])
    everyone = np.arange(space.size)
    if len(space.members) <= min(_MAX_BACKWARD_COLUMNS, space.problem.dof - 2):
        # Backward elimination sees columns that matter only together.
        found.append(climb(space, score, everyone, everyone, space.size))
    leader = max(found, key=lambda mode: mode.score).pattern
    if len(leader):
        shuffled = rng.permutation(leader)
        bans = [leader, shuffled[::2], shuffled[1::2]][: 1 if len(leader) == 1 else 3]
        rivals = search(space, score, run, [np.setdiff1d(leader, ban) for ban in bans], bans, passes=1)
        found += [climb(space, score, rival.pattern, leader) for rival in rivals]
    return worth_keeping(found)


def worth_keeping(modes: Iterable[Mode]) -> list[Mode]:
    """The distinct modes that are not far below the best, best first."""
    distinct = {mode.pattern.tobytes(): mode for mode in modes}
    ranked = sorted(distinct.values(), key=lambda mode: -round(mode.score, 6))
    return [mode for mode in ranked if mode.score >= ranked[0].score - _WORTH_KEEPING]


def _next_pool(space: Space, mode: Mode, gains: Floats, banned: Ints) -> Ints:
    fresh = max(_FRESH_GROUPS, len(mode.pattern) // 2)
    # A gain of noise grows with the group's width. Rounding keeps the order of twins from hanging on it.
    merit = (gains / space.widths[:, None]).astype(np.float32)
    merit[banned] = -np.inf
    if space.size - len(banned) <= 2 * fresh + len(mode.pattern):
        pool = np.flatnonzero(merit[:, 0] > -np.inf)
    else:
        merit[mode.pattern] = np.inf
        count = fresh + len(mode.pattern)
        pool = np.unique(np.argpartition(-merit, count, axis=0)[:count])
        if not len(mode.pool):
            pool = np.argpartition(-merit[:, 0], 2 * fresh)[: 2 * fresh]
        tried = np.repeat(mode.pool, space.widths[mode.pool])[mode.coefs[FARTHEST] != 0]
        pool = np.union1d(pool, tried)
    merit[mode.pattern] = np.inf
    pool = pool[np.argsort(-merit[pool, 0], kind="stable")]
    return pool[np.cumsum(space.widths[pool]) <= max(_MAX_POOL_COLUMNS, space.widths[pool[:1]].sum())]
