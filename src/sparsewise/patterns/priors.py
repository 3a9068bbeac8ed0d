"""Priors on patterns. Each is an array whose entry k is the log-weight of one pattern of size k."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, gammaln, logsumexp, xlogy

from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_choice

NAMED_PRIORS = ("screening", "size", "independent", "uniform")


def log_binomial(p: int, sizes: ArrayLike) -> Floats:
    """log C(p, k) for each size k."""
    k = np.asarray(sizes)
    return gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1)


def log_prior(prior: str | ArrayLike, p: int, max_size: int | None = None) -> Floats:
    """Log-weights of one pattern of each size 0..max_size, among p candidates.

    `prior` is a name, or the user's own log-weights by size. Sizes past the end of those get no weight.
    """
    k = np.arange((p if max_size is None else min(p, max_size)) + 1)
    if not isinstance(prior, str):
        given = _own_log_weights(prior)[: len(k)]
        return np.concatenate([given, np.full(len(k) - len(given), -np.inf)])
    check_choice("prior", prior, NAMED_PRIORS)
    if p == 0:
        return np.zeros(1)
    if prior == "screening":  # (k / 2ep)^k, which is not normalised
        return xlogy(k, k / (2 * np.e * p))
    if prior == "size":  # (e − 1) / (e − e^−p) · e^−k / C(p, k)
        return np.log((np.e - 1) / (np.e - np.exp(-p))) - k - log_binomial(p, k)
    if prior == "independent":  # (1 + 1/p)^−p · p^−k
        return -p * np.log1p(1 / p) - k * np.log(p)
    return np.full(len(k), -p * np.log(2))


def normalised_log_prior(prior: str | ArrayLike, p: int) -> Floats:
    """log π_S by size, scaled so that π sums to one over all 2^p patterns."""
    weights = log_prior(prior, p)
    if not np.isfinite(weights).any():
        raise ValueError(f"prior gives no weight to any size from 0 to {p}.")
    return np.minimum(weights - logsumexp(weights + log_binomial(p, np.arange(p + 1))), 0)


def beta_binomial(p: int, max_size: int, a: float, b: float) -> Floats:
    """Each candidate is in with one probability, itself drawn from Beta(a, b)."""
    k = np.arange(max_size + 1)
    return betaln(k + a, p - k + b) - betaln(a, b)


def bernoulli(p: int, max_size: int, probability: float) -> Floats:
    """Each candidate is in with the given probability."""
    k = np.arange(max_size + 1)
    return k * np.log(probability) + (p - k) * np.log1p(-probability)


def _own_log_weights(prior: ArrayLike) -> Floats:
    problem = (
        f"prior must be one of {', '.join(map(repr, NAMED_PRIORS))}, or a list of log-weights by size "
        f"that are finite or -inf, with at least one finite; got {prior!r}."
    )
    try:
        weights = np.asarray(prior, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if weights.ndim != 1 or not (weights < np.inf).all() or not np.isfinite(weights).any():
        raise ValueError(problem)
    return weights
