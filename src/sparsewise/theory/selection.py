"""Priors on patterns, and how many columns each criterion selects from pure noise."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfc

from sparsewise.patterns.criteria import Criterion
from sparsewise.patterns.priors import normalised_log_prior
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.theory.inputs import check_counts

_CRITERIA = ("aic", "bic", "msc")
_SIMULATED_VALUES = 4_000_000


def pattern_log_prior(p: int, prior: str | ArrayLike = "size") -> Floats:
    """log π_S for one pattern of each size, scaled so that π sums to one over all 2^p patterns.

    Parameters
    ----------
    p : int
        Columns.
    prior : {"size", "independent", "screening", "uniform"} or array
        Proportional to e^−k/C(p, k), p^−k, (k/2ep)^k or 1 at size k; or your own log-weights by size.

    Returns
    -------
    ndarray of shape (p + 1,)

    Examples
    --------
    >>> np.exp(pattern_log_prior(2, "independent")).round(3).tolist()
    [0.444, 0.222, 0.111]
    """
    check_counts(p=p)
    return normalised_log_prior(prior, p)


def expected_null_size(
    criterion: str,
    p: int,
    K: float = 1.1,
    prior: str | ArrayLike = "size",
    n_draws: int | None = None,
    random_state: int | None = 0,
) -> float:
    """The mean number of columns selected when X = I, f = 0 and σ is known.

    It is exact for AIC and BIC, and a Monte Carlo estimate for MSC.

    Parameters
    ----------
    criterion : {"aic", "bic", "msc"}
    p : int
        Rows, and columns.
    K, prior
        MSC's constant and its prior on patterns.
    n_draws : int, optional
        Simulated data sets for MSC; 4,000,000/p by default. A mean below 1/n_draws may come out as zero.
    random_state : int, optional
        The simulation's seed.

    Returns
    -------
    float

    Examples
    --------
    >>> round(expected_null_size("aic", 100), 1)
    15.7
    """
    _check(criterion, p, K)
    check_number("n_draws", n_draws, at_least=1, whole=True, optional=True)
    if criterion != "msc":  # hard thresholding of y_j² at the price of a column
        return float(p * erfc(math.sqrt((2 if criterion == "aic" else math.log(p)) / 2)))
    sizes, rng = np.arange(p + 1), np.random.default_rng(random_state)
    penalties = Criterion("msc", p, p, p, 1.0, K, pattern_log_prior(p, prior)).penalty(sizes, sizes)
    batch = max(_SIMULATED_VALUES // p, 1)
    draws, total = n_draws or batch, 0
    for done in range(0, draws, batch):
        falls = np.sort(-(rng.standard_normal((min(batch, draws - done), p)) ** 2)).cumsum(axis=1)
        total += int((np.pad(falls, ((0, 0), (1, 0))) + penalties).argmin(axis=1).sum())
    return total / draws


def asymptotic_null_size(criterion: str, p: int, K: float = 1.1) -> float:
    """The approximation to `expected_null_size` for large p that Fadili's talk gives.

    The formula for "msc" belongs to the simpler penalty 2Kσ²k log p. MSC itself keeps far fewer.

    Parameters
    ----------
    criterion : {"aic", "bic", "msc"}
    p : int
        Rows, and columns; at least 2.
    K : float
        MSC's constant.

    Returns
    -------
    float
        0.157p, √(2p/(π log p)) or p^(1−K)/√(πK log p).

    Examples
    --------
    >>> round(asymptotic_null_size("msc", 100), 3)
    0.158
    """
    check_number("p", p, at_least=2, whole=True)
    _check(criterion, p, K)
    if criterion == "aic":
        return expected_null_size("aic", p)
    power = K if criterion == "msc" else 0.5  # a column costs 2 · power · σ² log p
    return p ** (1 - power) / math.sqrt(math.pi * power * math.log(p))


def _check(criterion: str, p: int, K: float) -> None:
    check_choice("criterion", criterion, _CRITERIA)
    check_counts(p=p)
    check_number("K", K, above=1)
