"""Exponential Screening's oracle inequality. Errors are per row."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_number
from sparsewise.theory.inputs import check_lengths, read_matrix, read_rank, read_vector, unit_columns
from sparsewise.theory.rates import l1_rate


def screening_remainder(coef: ArrayLike, n: int, sigma: float, rank: int | None = None) -> float:
    """The remainder φ(θ): what Exponential Screening pays, at most, to compete with θ.

    Parameters
    ----------
    coef : array of shape (p,)
        θ, for columns with |X_j|²/n ≤ 1.
    n : int
        Rows.
    sigma : float
        The noise's standard deviation.
    rank : int, optional
        The rank R of X; min(n, p) by default.

    Returns
    -------
    float
        min{(9σ²m/n) log(ep/max(m, 1)), (11σ|θ|₁/√n) √log(1 + 3epσ/(|θ|₁√n))}, with m = min(|θ|₀, R).

    Examples
    --------
    >>> round(screening_remainder([1, 0, 0, 0], n=100, sigma=1.0), 4)
    0.2148
    """
    check_number("sigma", sigma, above=0)
    p = np.size(coef)
    theta = read_vector("coef", coef, p)
    m = min(int(np.count_nonzero(theta)), read_rank(rank, n, p))
    by_size = 9 * sigma**2 * m / n * math.log(math.e * p / max(m, 1))
    return min(by_size, 11 * l1_rate(n, 3 * p, sigma, float(np.abs(theta).sum())))


def screening_bound(X: ArrayLike, coef: ArrayLike, sigma: float, f: ArrayLike | None = None) -> float:
    """An upper bound on Exponential Screening's risk E|Xβ̂ − f|²/n, with σ known and temperature 4.

    The theorem takes the minimum over θ, so every θ gives a valid bound.

    Parameters
    ----------
    X : array of shape (n, p)
        Columns with |X_j|²/n ≤ 1.
    coef : array of shape (p,)
        The θ to compete with.
    sigma : float
        The noise's standard deviation.
    f : array of shape (n,), optional
        The mean of y. By default it is Xθ, and then φ(θ) is capped at 4|θ|₁².

    Returns
    -------
    float
        |Xθ − f|²/n + φ(θ) + (σ²/n)(9 log(1 + ep) + 4 log 2).

    Examples
    --------
    >>> round(screening_bound(10 * np.eye(100), np.eye(100)[0], sigma=1.0), 3)
    1.037
    """
    X = read_matrix(X)
    n, p = X.shape
    check_lengths(X, math.sqrt(n), "√n")
    theta = read_vector("coef", coef, p)
    # R counts only where it is below |θ|₀, and it cannot be if θ's own columns are independent.
    size = int(np.count_nonzero(theta))
    rank = size if size <= n and _rank(X[:, theta != 0]) == size else _rank(X)
    excess = screening_remainder(theta, n, sigma, rank)
    if f is None:
        excess = min(excess, 4 * np.abs(theta).sum() ** 2)
    else:
        excess += np.mean((X @ theta - read_vector("f", f, n)) ** 2)
    return float(excess + sigma**2 / n * (9 * math.log1p(math.e * p) + 4 * math.log(2)))


def _rank(X: Floats) -> int:
    return int(np.linalg.matrix_rank(unit_columns(X))) if X.size else 0
