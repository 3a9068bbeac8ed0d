"""The criteria that select one pattern: MSC, AIC, Cp, BIC and EBIC."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, expit, log_expit, roots_laguerre

from sparsewise.patterns.priors import log_binomial, normalised_log_prior
from sparsewise.runtime.arrays import Floats

CRITERIA = ("msc", "aic", "cp", "bic", "bic-prior", "ebic")


@dataclass(frozen=True)
class Criterion:
    """One criterion for a problem with `n` rows, `dof` degrees of freedom and `p` candidates.

    A pattern's `size` counts its groups and its `rank` counts its dimensions.
    """

    name: str
    n: float
    dof: float
    p: int
    sigma: float | None = None
    K: float = 1.1
    prior: Any = "size"

    def value(self, rss: ArrayLike, size: ArrayLike, rank: ArrayLike) -> Floats:
        """The criterion, in the units of y."""
        rss, penalty = np.asarray(rss), self.penalty(size, rank)
        if self.sigma is not None:
            return rss + self.sigma**2 * penalty
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            if self.name == "msc":
                return rss * np.exp(penalty / self.n)
            return self.n * np.log(rss / self.n) + penalty

    def penalty(self, size: ArrayLike, rank: ArrayLike) -> Floats:
        """What is added to RSS/σ², or to n log RSS when σ is unknown."""
        size, rank = np.broadcast_arrays(np.atleast_1d(size), np.atleast_1d(rank))
        if self.name in ("aic", "cp"):
            return 2.0 * rank
        if self.name == "bic":
            return rank * np.log(self.n)
        if self.name == "ebic":
            return rank * np.log(self.n) + 2 * log_binomial(self.p, size)
        surprise = -normalised_log_prior(self.prior, self.p)[size]
        if self.name == "bic-prior":
            return rank * np.log(self.n) + 2 * surprise
        if self.sigma is not None:
            return self.K * (np.sqrt(rank) + np.sqrt(2 * surprise)) ** 2
        # Baraud, Giraud and Huet (2009): RSS · (1 + K x / (N − 1)), where D(k + 1, N − 1, x) = π_S.
        spare = self.dof - rank - 1
        usable = (spare >= 1) & np.isfinite(surprise)
        log_x = solve_log_dkhi(rank[usable] + 1.0, spare[usable], -surprise[usable])
        penalty = np.full(size.shape, np.inf)
        penalty[usable] = self.n * np.logaddexp(0, np.log(self.K / spare[usable]) + log_x)
        return penalty


def solve_log_dkhi(d: Floats, big_n: Floats, log_target: Floats) -> Floats:
    """log x such that D(d, N, x) = E[(χ²_d − x χ²_N / N)₊] / d has the given logarithm.

    Newton's method on log x. D = P − Q for two Fisher tails, and d log D / d log x = −Q / D.
    """
    log_target = np.minimum(log_target, -1e-12)
    log_x = 2 * np.log(np.sqrt(d) + np.sqrt(-2 * log_target))
    for _ in range(100):
        logit = np.log(big_n) - log_x
        log_p = _log_beta_tail(big_n / 2, d / 2 + 1, logit)
        log_q = log_x - np.log(d) + _log_beta_tail(big_n / 2 + 1, d / 2, logit)
        log_d = log_p + np.log(-np.expm1(log_q - log_p))
        step = (log_d - log_target) * np.exp(log_d - log_q)
        log_x = log_x + np.minimum(step, 2 + np.abs(log_x))
        if np.abs(step).max(initial=0) < 1e-9:
            break
    return log_x


def _log_beta_tail(a: Floats, b: Floats, logit: Floats) -> Floats:
    """log I_u(a, b) at u = expit(logit), also where I_u underflows."""
    direct = betainc(a, b, expit(logit))
    result = np.log(np.maximum(direct, 1e-300))
    far = direct < 1e-200
    if far.any():
        # I_u = u^a (1 − u)^(b−1) / B(a, b) · ∫ e^(−as) (1 + odds · (1 − e^−s))^(b−1) ds, and so far
        # out the integrand is nearly an exponential: Gauss–Laguerre at its rate is exact to rounding.
        a, b, logit = a[far], b[far], logit[far]
        odds = np.exp(logit)
        rate = a - (b - 1) * odds
        nodes, weights = (column[:, None] for column in roots_laguerre(24))
        s = nodes / rate
        integral = (weights * np.exp(nodes - a * s + (b - 1) * np.log1p(-odds * np.expm1(-s)))).sum(axis=0)
        leading = a * log_expit(logit) + (b - 1) * log_expit(-logit) - betaln(a, b)
        result[far] = leading + np.log(integral / rate)
    return result
