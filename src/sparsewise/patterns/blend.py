"""The default predictor: sparse patterns over a dense ridge background, with both variances learnt.

y = X_S β + X u + ε, with β ~ N(0, g σ² I), u ~ N(0, t σ² I) and p(σ²) ∝ 1/σ², on columns of about unit
length. So g is a true column's expected squared z-score, and t·p/n the background's signal-to-noise ratio.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from sparsewise.patterns.averages import Average
from sparsewise.patterns.background import Directions, find_directions, reweighted_columns
from sparsewise.patterns.greedy import Mode, find_modes
from sparsewise.patterns.priors import log_binomial
from sparsewise.patterns.sampling import CHAINS, Goal, Target, sample_adaptively
from sparsewise.patterns.scores import RIDGE, RSS_FLOOR, Score, Variances, pilot_score, tabulate
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.running import Run

_GOAL = Goal(fit_tolerance=0.1, inclusion_tolerance=0.035, least_seconds=0.008, most_seconds=15, with_coefs=True)
_LOG_G = np.arange(0, 36, 0.25)
_LOG_RATIO = np.arange(-7, 22, 0.25)  # the background's signal-to-noise ratio


@dataclass(frozen=True)
class Background:
    """What intervals need to know of the dense part."""

    directions: Directions
    scales: Floats  # what each working column was multiplied by
    t: Floats  # of each draw


def blend(
    space: Space,
    standardize: bool,
    n_steps: int | None,
    burn_in: int | None,
    rng: np.random.Generator,
    run: Run,
) -> tuple[Average, Background]:
    """The posterior mean. Its coefficients and draws are in working units."""
    problem = space.problem
    scales = problem.column_scales(standardize)
    scales = scales / np.sqrt(np.mean(scales**2))
    design = problem.design if np.allclose(scales, 1, rtol=1e-12, atol=0) else problem.design.scaled(scales)
    directions = find_directions(design, problem.y, rng)
    every_level = Space.of(problem, every_column=True)
    columns, score = (
        reweighted_columns(every_level, design, directions),
        ridge_score(every_level, directions.spectrum),
    )
    del design

    def to_working(coefs: Floats, background: Floats) -> tuple[Floats, Floats]:
        return coefs * scales, background[..., -len(directions.y) :] @ directions.to_coefs.T * scales

    guide = pilot_score(space)
    modes = find_modes(space, guide, run, rng)
    target, goal = (
        Target(space, columns, score, None, to_working),
        replace(_GOAL, n_steps=n_steps, burn_in=burn_in),
    )
    result = sample_adaptively(target, goal, modes, rng, run, guide, _first_variances(space, modes[0]))
    for part in (result.draws.means, result.draws.deviations):
        part *= scales[result.draws.columns]
    return result, Background(directions, scales, score.variances.t[result.draws.info["t"]])


def ridge_score(space: Space, spectrum: Floats) -> Score:
    """The marginal likelihood of (S, g, t) times their prior, with g and t on a grid."""
    problem = space.problem
    g, ratio = np.exp(_LOG_G), np.concatenate([[0], np.exp(_LOG_RATIO)])
    t = ratio * problem.n / spectrum.sum()
    # Half of the prior is on no background at all. The rest has a long tail, which spectra need.
    t_prior = 0.4 * _LOG_RATIO - 0.7 * np.log1p(ratio[1:])
    t_prior = np.concatenate([[0], t_prior - logsumexp(t_prior)])
    g_prior = 2 * _LOG_G - 2.25 * np.log(g + 8)
    # The size is geometric, P(k) ∝ exp(−cost·k). The cost runs from 0.25 to 0.9 as true columns come to stand
    # clear of the noise and the background, for then a doubtful column is unlikely to be one of them.
    clarity = g[:, None] / (1 + ratio)
    size_cost = 0.25 + 0.65 / (1 + (30 / clarity) ** 2)
    max_size = max(int(min(space.size, problem.dof - 2, problem.design.shape[0])), 0)
    size_total = np.expm1(-size_cost * (max_size + 1)) / np.expm1(-size_cost)

    log_weight = g_prior[:, None] + t_prior - np.log(size_total) - np.log1p(np.outer(t, spectrum)).sum(axis=1) / 2
    offsets = tabulate(space, lambda size, _: -log_binomial(space.size, size), max_size, np.inf)
    return Score(RIDGE, offsets, problem.dof / 2, problem.dof, variances=Variances(g, t, log_weight, size_cost))


def _first_variances(space: Space, mode: Mode) -> list[tuple[int, int]]:
    """Where on the grid each chain starts: all but one on the sparse side, which is the harder to find."""
    explained = mode.coefs[0] @ space.columns.xty[space.columns_of(mode.pool)]
    z_squared = explained / max(1 - explained, RSS_FLOOR) * space.problem.dof / max(len(mode.pattern), 1)
    g = int(np.abs(_LOG_G - np.log(max(z_squared, 8))).argmin())
    return [(g, 0)] * (CHAINS - 1) + [(g, 1 + int(np.abs(_LOG_RATIO).argmin()))]
