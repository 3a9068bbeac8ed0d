"""Greedy forward-backward search within a pool of groups, by sweeping their Gram matrix.

The swept matrix gives the gain of every addition and removal at once. It is less accurate than the
factor, so it only suggests patterns and never supplies a reported number. Only its lower triangle is kept,
with one spare row below.
"""

import numpy as np

from sparsewise.patterns.scores import Score, log_weight
from sparsewise.patterns.space import RANK_TOLERANCE
from sparsewise.runtime.arrays import Floats, Ints, Mask
from sparsewise.runtime.compiled import inlined, int64, kernel, routine

_TOLERANCE = 10 * RANK_TOLERANCE
_MAX_ROUNDS = 10
BEST, FARTHEST, CURRENT = range(3)  # the rows of `held` and of `coefs`


@kernel
def search_pool(
    score: Score, gram: Floats, starts: Ints, held: Mask, coefs: Floats, rungs: Mask, patience: int, swaps: bool
) -> float:
    """Climb from the pattern held[BEST], and return the best score with that pattern in its place.

    `gram` has y last, and group g is its columns starts[g]:starts[g + 1]. Each round adds groups until
    `patience` in a row bring no new best, then removes them likewise. held[FARTHEST] is where it last
    turned. `coefs` gets the coefficients of both patterns, and rungs[k] the pattern of size k with the
    least RSS that was met.
    """
    m, groups = len(gram) - 1, len(starts) - 1
    widest = 1
    for g in range(groups):
        widest = max(widest, starts[g + 1] - starts[g])
    A, swept, block = np.empty((m + 2, m + 1)), np.empty(m, np.bool_), np.empty((widest + 1, widest + 1))
    current, best, least = held[CURRENT], -np.inf, np.empty(len(rungs))
    for size in range(len(rungs)):
        least[size] = np.inf
    for _ in range(_MAX_ROUNDS):
        for i in range(m + 1):
            for j in range(i + 1):
                A[i, j] = gram[i, j]
        for j in range(m):
            swept[j] = False
        size = rank = int64(0)
        for g in range(groups):
            current[g] = False
            if held[BEST, g]:
                gained = _toggle(A, swept, current, starts, g)
                current[g], size, rank = gained > 0, size + (gained > 0), rank + gained
        best = before = log_weight(score, size, rank, A[m, m])
        _note(A, swept, current, held, coefs, int64(BEST))
        for g in range(groups if swaps else 0):  # each member makes way for the best substitute, or returns
            if current[g]:
                rank += _toggle(A, swept, current, starts, g)
                choice, value = _best_move(score, A, swept, current, starts, size - 1, rank, int64(1), block)
                choice = choice if value > best + (1e-9 if choice > g else -1e-9) else g
                rank += _toggle(A, swept, current, starts, choice)
                if choice != g:
                    best = value
                    _note(A, swept, current, held, coefs, int64(BEST))
        for direction in (1, -1):
            if direction < 0:
                _note(A, swept, current, held, coefs, int64(FARTHEST))
            idle = 0
            while idle <= patience * (1 if direction > 0 else 2) + (direction < 0) or best == -np.inf:
                choice, value = _best_move(score, A, swept, current, starts, size, rank, direction, block)
                if choice < 0 or (patience == 0 and value <= best and best > -np.inf):
                    break
                size, rank, idle = (size + direction, rank + _toggle(A, swept, current, starts, choice), idle + 1)
                if size < len(rungs) and A[m, m] < least[size]:
                    least[size] = A[m, m]
                    for g in range(groups):
                        rungs[size, g] = current[g]
                if value > best + 1e-9:
                    best, idle = value, 0
                    _note(A, swept, current, held, coefs, int64(BEST))
        if not best > before + 1e-6:
            break
    return best


@routine
def _note(A: Floats, swept: Mask, current: Mask, held: Mask, coefs: Floats, row: int) -> None:
    for g in range(len(current)):
        held[row, g] = current[g]
    for j in range(len(swept)):
        coefs[row, j] = A[len(swept), j] if swept[j] else 0.0


@routine
def _toggle(A: Floats, swept: Mask, current: Mask, starts: Ints, g: int) -> int:
    """Sweep a group in or out, and return the change in rank."""
    leaving, change = current[g], 0
    current[g] = not leaving
    for j in range(starts[g], starts[g + 1]):
        if swept[j] if leaving else A[j, j] > _TOLERANCE:
            inverse, sign, pivot = 1 / A[j, j], -1 if leaving else 1, A[-1]
            for i in range(len(pivot)):
                pivot[i] = A[max(i, j), min(i, j)]
            for i in range(len(pivot)):
                ratio, row = pivot[i] * inverse, A[i]
                for c in range(i + 1):
                    row[c] -= ratio * pivot[c]
            for i in range(len(pivot)):
                A[max(i, j), min(i, j)] = sign * inverse * pivot[i]
            A[j, j], swept[j], change = -inverse, not leaving, change + sign
    return change


@routine
def _best_move(
    score: Score,
    A: Floats,
    swept: Mask,
    current: Mask,
    starts: Ints,
    size: int,
    rank: int,
    direction: int,
    block: Floats,
) -> tuple[int, float]:
    """The best group to add (direction 1) or to remove (−1), and the score after it."""
    m, choice, best, least_single = len(swept), -1, -np.inf, np.inf
    best_rss = np.inf
    for g in range(len(current)):
        if current[g] == (direction > 0):
            continue
        j = starts[g]
        if starts[g + 1] == j + 1:
            if direction > 0 and A[j, j] <= _TOLERANCE:
                continue
            change, rss = direction, A[m, m] - A[m, j] ** 2 / A[j, j]
            if not rss < least_single - 1e-14:  # single columns rank by RSS alone, and ties go to the first
                continue
            least_single = rss
        else:
            change, rss = _group_move(A, swept, j, starts[g + 1], direction, block)
            if change == 0 and direction > 0:
                continue
        value = log_weight(score, size + direction, rank + change, rss)
        # Sizes with no weight are crossed by RSS, for the sake of those beyond.
        if value > best or (value == best and rss < best_rss and size + direction < len(score.offsets)):
            choice, best, best_rss = g, value, rss
    return choice, best


@inlined
def _group_move(A: Floats, swept: Mask, first: int, end: int, direction: int, block: Floats) -> tuple[int, float]:
    """The change in rank and the RSS after toggling a group, by elimination on a copy of its block."""
    width, m, change = end - first, len(swept), 0
    for i in range(width + 1):
        for c in range(i, width + 1):
            block[i, c] = A[first + c if c < width else m, first + i if i < width else m]
    for j in range(width):
        if block[j, j] > _TOLERANCE if direction > 0 else swept[first + j]:
            change += direction
            for i in range(j + 1, width + 1):
                ratio = block[j, i] / block[j, j]
                for c in range(np.uint64(i), np.uint64(width + 1)):
                    block[i, c] -= ratio * block[j, c]
    return change, block[width, width]
