"""Good subsets without a proof: the first incumbents, and the answer where a proof is out of reach."""

import numpy as np

from sparsewise.patterns.greedy import NO_GROUPS, Mode, climb, find_modes, search, worth_keeping
from sparsewise.patterns.proposals import find_neighbours
from sparsewise.patterns.refit import Pattern
from sparsewise.patterns.sampling import Goal, Opening, Target, sample_adaptively
from sparsewise.patterns.scores import Score, size_score
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Ints
from sparsewise.runtime.running import Run

_MAX_SWAPPED = 150  # swaps cost the cube of the size
_MAX_REVISITED = 16  # the largest size of a ladder at which chains wander
_CHAIN_SECONDS = 0.15  # nominal, as in Goal
_SHARPENING = 1.5  # a colder chain stays nearer its modes


def good_patterns(space: Space, score: Score, thorough: bool, rng: np.random.Generator, run: Run) -> list[Pattern]:
    """Patterns with a high score. A `thorough` search also lets chains wander from them."""
    modes = [_polish(space, score, mode.pattern, run) for mode in find_modes(space, score, run, rng)[:4]]
    if thorough:
        modes += _wander(space, score, modes, _chain_seconds(space), rng, run)
    return [tuple(mode.pattern.tolist()) for mode in modes]


def ladder(space: Space, max_size: int, thorough: bool, rng: np.random.Generator, run: Run) -> list[Pattern]:
    """Good patterns of every size: those met on the way between searches at some of the sizes."""
    if not thorough:
        everyone = np.arange(space.size)
        return climb(space, size_score(space, max_size), NO_GROUPS, everyone, space.size).patterns_met()
    found: list[Pattern] = []
    rungs: list[Mode] = []
    size, start = 0, NO_GROUPS
    while size < max_size and len(start) == size:
        size = min(max(size + 1, size * 8 // 7) if not run.expired else 2 * size + 8, max_size)
        score = size_score(space, size)
        mode = search(space, score, run, [start], passes=1)[0]
        found += mode.patterns_met()
        if size <= _MAX_SWAPPED and not run.expired:
            mode = _polish(space, score, mode.pattern, run)
            found += mode.patterns_met()
        start = mode.pattern
        rungs.append(mode)
        run.show("Searching subsets", size / max_size)
    found += _climb_down(space, [mode for mode in rungs if 1 < len(mode.pattern) <= _MAX_REVISITED], rng, run)
    return list(dict.fromkeys(found))


def _climb_down(space: Space, rungs: list[Mode], rng: np.random.Generator, run: Run) -> list[Pattern]:
    """A pattern built by adding is tied to its first choices. So search each size again, also from the one above."""
    found: list[Pattern] = []
    above: list[Mode] = []
    for rung in reversed(rungs):
        if run.expired:
            break
        score = size_score(space, len(rung.pattern))
        modes = [rung, *(_polish(space, score, mode.pattern, run) for mode in above)]
        modes += _wander(space, score, modes, 2 * _chain_seconds(space) / len(rungs), rng, run)
        found += [pattern for mode in modes for pattern in mode.patterns_met()]
        above = worth_keeping(modes)[:1]
    return found


def _chain_seconds(space: Space) -> float:
    return min(_CHAIN_SECONDS, 2e-4 * space.size)


def _wander(
    space: Space, score: Score, modes: list[Mode], seconds: float, rng: np.random.Generator, run: Run
) -> list[Mode]:
    """New modes, from the best patterns that chains reach from these."""
    starts = [mode._replace(score=mode.score * _SHARPENING) for mode in worth_keeping(modes)]
    if run.expired or not np.isfinite(starts[0].score):
        return []
    cold = score._replace(offsets=score.offsets * _SHARPENING, slope=score.slope * _SHARPENING)
    target = Target(space, space.columns, cold)
    steps = int(seconds / target.step_seconds(len(starts[0].pattern) + 2)) + 100
    goal = Goal(np.inf, np.inf, 0, seconds, label="Searching subsets", n_steps=steps)
    bests = set(
        map(tuple, sample_adaptively(target, goal, Opening.at(space, cold, starts), rng, run).leaders.patterns())
    )
    fresh = sorted(bests - {(), *(tuple(mode.pattern) for mode in modes)})
    return [_polish(space, score, np.array(pattern), run) for pattern in fresh]


def _polish(space: Space, score: Score, start: Ints, run: Run) -> Mode:
    """Search with swaps. A member's close correlates say nothing to the residual, so they are added by name."""
    swaps = len(start) <= _MAX_SWAPPED
    mode = search(space, score, run, [start], passes=4, swaps=swaps)[0]
    if not swaps or len(mode.pool) == space.size or not len(mode.pattern) or run.expired:
        return mode
    find_neighbours(space, mode.pattern)
    each = max(200 // len(mode.pattern), 3)
    close = np.concatenate([space.neighbours[group][0][:each] for group in mode.pattern.tolist()])
    return climb(space, score, mode.pattern, np.union1d(mode.pool, close), 4, swaps)
