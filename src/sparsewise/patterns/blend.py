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

_GOAL = Goal(fit_tolerance=0.1, inclusion_tolerance=0.03, least_seconds=0.008, most_seconds=15, with_coefs=True)
_LOG_G = np.arange(0, 36, 0.25)
_LOG_RATIO = np.arange(-7, 22, 0.25)  # the background's signal-to-noise ratio
TUNE = dict(zero=0.3, a=0.05, b=0.3, c0=0.3, c1=0.0, gp=1.5, gq=2.0, g0=4.0, kp=1.0, gc=30.0, eff=1.0, pw=1.0)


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
    problem, T = space.problem, TUNE
    g, ratio = np.exp(_LOG_G), np.exp(_LOG_RATIO)
    g_prior = T["gp"] * _LOG_G - T["gq"] * np.log(g + T["g0"])
    t_prior = T["a"] * _LOG_RATIO - T["b"] * np.log1p(ratio)
    t_prior = np.concatenate([[np.log(T["zero"])], np.log1p(-T["zero"]) + t_prior - logsumexp(t_prior)])
    t = np.concatenate([[0], ratio * problem.n / spectrum.sum()])
    log_determinant = np.log1p(np.outer(t, spectrum)).sum(axis=1)

    max_size = max(int(min(space.size, problem.dof - 2, problem.design.shape[0])), 0)
    by_size = -T["kp"] * np.log1p(np.arange(max_size + 1))
    clarity = g[:, None] / (1 + T["eff"] * np.concatenate([[0], ratio]))
    size_cost = T["c0"] + T["c1"] / (1 + (T["gc"] / clarity) ** T["pw"])
    costs = np.linspace(0, size_cost.max() + 1e-9, 64)
    totals = np.log(np.exp(by_size[:500] - np.outer(costs, np.arange(len(by_size[:500])))).sum(axis=1))
    g_prior = g_prior[:, None] - np.interp(size_cost, costs, totals)
    offsets = tabulate(space, lambda size, _: by_size[size] - log_binomial(space.size, size), max_size, np.inf)
    variances = Variances(g, t, g_prior + (t_prior - log_determinant / 2), size_cost)
    return Score(RIDGE, offsets, problem.dof / 2, problem.dof, variances=variances)


def _first_variances(space: Space, mode: Mode) -> list[tuple[int, int]]:
    """Where on the grid each chain starts: all but one on the sparse side, which is the harder to find."""
    explained = mode.coefs[0] @ space.columns.xty[space.columns_of(mode.pool)]
    z_squared = explained / max(1 - explained, RSS_FLOOR) * space.problem.dof / max(len(mode.pattern), 1)
    g = int(np.abs(_LOG_G - np.log(max(z_squared, 8))).argmin())
    return [(g, 0)] * (CHAINS - 1) + [(g, 1 + int(np.abs(_LOG_RATIO).argmin()))]
