"""Where the default predictor's chains start: on the sparse side or, if that is clearly worse, the dense one."""

from dataclasses import dataclass

import numpy as np

from sparsewise.patterns.background import Directions
from sparsewise.patterns.greedy import Mode, find_modes
from sparsewise.patterns.priors import log_binomial
from sparsewise.patterns.sampling import CHAINS, Opening
from sparsewise.patterns.scores import RSS_FLOOR, Variances, pilot_score
from sparsewise.patterns.space import Space
from sparsewise.patterns.walkers import Start
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.running import Run

_LARGE_MODE = 32  # groups; from a smaller mode a chain soon walks to the dense side by itself


@dataclass(frozen=True)
class Sides:
    space: Space  # with every level of each category
    grid: Variances
    directions: Directions
    scales: Floats

    def opening(self, least_squares: Space, rng: np.random.Generator, run: Run) -> Opening:
        """The modes are found by least squares, with no background."""
        guide = pilot_score(least_squares)
        modes = find_modes(least_squares, guide, run, rng)
        best = modes[0]
        if len(best.pattern) >= _LARGE_MODE and (dense := self._dense(_by_strength(least_squares, best))):
            return dense
        # The sparse side is the harder to find, so all but one chain start with no background.
        explained = best.coefs[0] @ least_squares.columns.xty[least_squares.columns_of(best.pool)]
        problem, opening = self.space.problem, Opening.at(least_squares, guide, modes)
        z_squared = explained / max(1 - explained, RSS_FLOOR) * problem.dof / max(len(best.pattern), 1)
        g = _nearest(self.grid.g, max(z_squared, 8))
        like_the_noise = 1 + _nearest(self.grid.t[1:], problem.n / self.directions.spectrum.sum())
        *others, last = (Start(start.pattern, g) for start in opening.starts)
        return opening._replace(starts=[*others, last._replace(t=like_the_noise)])

    def best_start(self, pattern: Ints, backgrounds: range) -> tuple[float, Start]:
        """A pattern's highest score over every g and these positions of t, and where that is."""
        grid, directions, which = self.grid, self.directions, self.space.columns_of(pattern)
        rotated, lengths = np.vstack([directions.coordinates[which], directions.y]), np.append(self.scales[which], 1)
        plain, best = self.space.augmented_gram(which) * np.outer(lengths, lengths), (-np.inf, Start(pattern))
        prior = grid.log_weight - grid.size_cost * len(pattern) - log_binomial(self.space.size, len(pattern))
        for t in backgrounds:
            explained = grid.t[t] * directions.spectrum
            gram = plain - (rotated * (explained / (1 + explained))) @ rotated.T
            values, vectors = np.linalg.eigh(gram[:-1, :-1])
            values = values.clip(min=0)
            rss = gram[-1, -1] - ((gram[-1, :-1] @ vectors) ** 2 / (values + 1 / grid.g[:, None])).sum(axis=1)
            log_determinant = np.log1p(np.outer(grid.g, values)).sum(axis=1)
            scores = prior[:, t] - (log_determinant + self.space.problem.dof * np.log(rss.clip(min=RSS_FLOOR))) / 2
            if scores.max() > best[0]:
                best = float(scores.max()), Start(pattern, int(scores.argmax()), t)
            elif scores.max() < best[0] - 50:  # well past the peak
                break
        return best

    def _dense(self, ranked: Ints) -> Opening | None:
        """A background with only the strongest of a large mode's groups, unless the mode itself is as good.

        A chain would take long to drop the others, at the square of their number for each step. A pattern is
        credited half a unit for each group, for the many patterns like it.
        """
        sizes, backgrounds = (0, len(ranked) // 16, len(ranked) // 4), range(1, len(self.grid.t), 2)
        tried = [self.best_start(ranked, range(1)), *(self.best_start(ranked[:size], backgrounds) for size in sizes)]
        start = max(tried, key=lambda found: found[0] + len(found[1].pattern) / 2)[1]
        if not start.t:
            return None
        inclusion = np.zeros(self.space.size)
        inclusion[ranked], inclusion[start.pattern] = 4 / len(ranked), 0.6
        return Opening([start] * CHAINS, [], inclusion)


def _nearest(grid: Floats, value: float) -> int:
    return int(np.abs(np.log(grid / value)).argmin())


def _by_strength(space: Space, mode: Mode) -> Ints:
    """The mode's groups, those with the largest coefficients first."""
    squares = np.zeros(space.problem.p)
    squares[space.columns_of(mode.pool)] = mode.coefs[0] ** 2
    return mode.pattern[np.argsort(-space.by_group(squares)[mode.pattern].astype(np.float32), kind="stable")]
