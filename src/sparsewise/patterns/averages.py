"""What enumeration and sampling both return: an average over patterns."""

from dataclasses import dataclass

import numpy as np

from sparsewise.patterns.draws import Draws, new_draws
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats

_EMPTY_DRAWS = 2000


@dataclass(frozen=True)
class Average:
    """Weighted means over patterns, in working units."""

    inclusion: Floats  # for each group
    coefs: Floats  # the patterns' own, without a background
    variance: float  # of the noise
    draws: Draws
    leaders: Draws  # the patterns with the highest scores
    sampler: str  # "exact", "adaptive" or "uniform"
    n_steps: int  # steps of all chains with their burn-in, or patterns enumerated
    n_chains: int = 0
    converged: bool = True
    timed_out: bool = False
    fit_error: float = 0.0  # Monte Carlo standard error of the vector of fitted values
    statistical_error: float = 0.0  # σ·√(mean rank), which that error is held against
    inclusion_error: float = 0.0  # the largest standard error of an inclusion
    burn_in: int = 0  # steps of each chain that were discarded
    diffuse: Floats | None = None  # the background's coefficients
    coef_squares: Floats | None = None  # E β², where enumeration gave it exactly
    log_total: float | None = None  # the log of the sum of all weights, where enumeration gave it


def empty_average(space: Space) -> Average:
    """The average when only the empty pattern has weight."""
    problem, draws = space.problem, new_draws(_EMPTY_DRAWS, 1, True)
    draws.info["variance"] = variance = float(problem.y.any()) / max(problem.dof - 2, 1)
    nothing = np.zeros(problem.p)
    return Average(np.zeros(space.size), nothing, variance, draws, draws.select([0]), "exact", 1, log_total=0.0)
