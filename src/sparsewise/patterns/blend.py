"""The default predictor: sparse patterns over a dense ridge background, with both variances learnt.

y = X_S β + X u + ε, with β ~ N(0, g σ² I), u ~ N(0, t σ² I) and p(σ²) ∝ 1/σ², on columns of about unit
length. So t·p/n is the background's signal-to-noise ratio.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from sparsewise.patterns.averages import Average
from sparsewise.patterns.background import Directions, find_directions, reweighted_columns
from sparsewise.patterns.priors import log_binomial
from sparsewise.patterns.sampling import Goal, Target, sample_adaptively
from sparsewise.patterns.scores import RIDGE, Score, Variances, tabulate
from sparsewise.patterns.sides import Sides
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.running import Run

_GOAL = Goal(0.1, 0.07, least_seconds=0.008, most_seconds=15, fine_inclusion=0.035, fine_seconds=0.3, with_coefs=True)
_LOG_G = np.arange(0, 36, 0.25)
_LOG_RATIO = np.arange(-7, 22, 0.25)  # the background's signal-to-noise ratio


@dataclass(frozen=True)
class Background:
    """What intervals need to know of the dense part."""

    directions: Directions
    scales: Floats  # what each working column was multiplied by
    t: Floats  # of each draw


def blend(
    space: Space, standardize: bool, n_steps: int | None, burn_in: int | None, rng: np.random.Generator, run: Run
) -> tuple[Average, Background]:
    """The posterior mean. Its coefficients and draws are in working units."""
    problem = space.problem
    scales = problem.column_scales(standardize)
    scales = scales / np.sqrt(np.mean(scales**2))
    design = problem.design if np.allclose(scales, 1, rtol=1e-12, atol=0) else problem.design.scaled(scales)
    directions = find_directions(design, problem.y, rng)
    every_level = Space.of(problem, every_column=True)
    columns = reweighted_columns(every_level, design, directions)
    score = ridge_score(every_level, directions.spectrum)
    del design

    def to_working(coefs: Floats, background: Floats) -> tuple[Floats, Floats]:
        return coefs * scales, background[..., -len(directions.y) :] @ directions.to_coefs.T * scales

    opening = Sides(every_level, score.variances, directions, scales).opening(space, rng, run)
    target, goal = Target(space, columns, score, None, to_working), replace(_GOAL, n_steps=n_steps, burn_in=burn_in)
    result = sample_adaptively(target, goal, opening, rng, run)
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
    # A true column's clarity is its expected squared z-score against the noise and the background together:
    # g times the mean of xᵀWx. The prior of g is one on that, so it means the same at any t.
    outside = max(problem.p - spectrum.sum(), 0.0)
    clarity = np.outer(g, (outside + (spectrum / (1 + np.outer(t, spectrum))).sum(axis=1)) / problem.p)
    g_prior = 2 * np.log(clarity) - 3 * np.log(clarity + 3)
    g_prior -= logsumexp(g_prior, axis=0)
    # The size is geometric, P(k) ∝ exp(−cost·k). The cost runs from 0.15 to 0.9 as true columns become clear,
    # for then a doubtful column is unlikely to be one of them.
    size_cost = 0.15 + 0.75 / (1 + (20 / clarity) ** 3)
    max_size = max(int(min(space.size, problem.dof - 2, problem.design.shape[0])), 0)
    size_total = np.expm1(-size_cost * (max_size + 1)) / np.expm1(-size_cost)

    log_weight = g_prior + t_prior - np.log(size_total) - np.log1p(np.outer(t, spectrum)).sum(axis=1) / 2
    offsets = tabulate(space, lambda size, _: -log_binomial(space.size, size), max_size, np.inf)
    return Score(RIDGE, offsets, problem.dof / 2, problem.dof, variances=Variances(g, t, log_weight, size_cost))
