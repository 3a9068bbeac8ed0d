"""Good subsets without a proof: the first incumbents, and the answer where a proof is out of reach."""

import numpy as np

from sparsewise.patterns.greedy import NO_GROUPS, Mode, climb, find_modes, search, worth_keeping
from sparsewise.patterns.proposals import find_neighbours
from sparsewise.patterns.refit import Pattern
from sparsewise.patterns.sampling import Goal, Target, sample_adaptively
from sparsewise.patterns.scores import Score, size_score
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Ints
from sparsewise.runtime.running import Run

_MAX_SWAPPED = 150  # swaps cost the cube of the size
_CHAIN_SECONDS = 0.15  # nominal, as in Goal
_SHARPENING = 1.5  # a colder chain stays nearer its modes


def good_patterns(space: Space, score: Score, thorough: bool, rng: np.random.Generator, run: Run) -> list[Pattern]:
    """Patterns with a high score. A `thorough` search also lets chains wander from them."""
    modes = [_polish(space, score, mode.pattern, run) for mode in find_modes(space, score, run, rng)[:4]]
    if thorough and not run.expired and np.isfinite(modes[0].score):
        cold = score._replace(offsets=score.offsets * _SHARPENING, slope=score.slope * _SHARPENING)
        target, starts = Target(space, space.columns, cold), worth_keeping(modes)
        seconds = min(_CHAIN_SECONDS, 2e-4 * space.size)
        steps = int(seconds / target.step_seconds(len(starts[0].pattern) + 2)) + 100
        goal = Goal(np.inf, np.inf, 0, seconds, label="Searching subsets", n_steps=steps)
        starts = [mode._replace(score=mode.score * _SHARPENING) for mode in starts]
        bests = sample_adaptively(target, goal, starts, rng, run).leaders.patterns()
        known = {tuple(mode.pattern) for mode in modes}
        modes += [_polish(space, score, np.array(b), run) for b in sorted(set(map(tuple, bests)) - known) if b]
    return [tuple(mode.pattern.tolist()) for mode in modes]


def ladder(space: Space, max_size: int, thorough: bool, run: Run) -> list[Pattern]:
    """Good patterns of every size: those met on the way between searches at some of the sizes."""
    if not thorough:
        everyone = np.arange(space.size)
        return climb(space, size_score(space, max_size), NO_GROUPS, everyone, space.size).patterns_met()
    found: list[Pattern] = []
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
        run.show("Searching subsets", size / max_size)
    return list(dict.fromkeys(found))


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
