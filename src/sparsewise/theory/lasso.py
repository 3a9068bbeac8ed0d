"""Bounds on the error |Xβ̂ − f|² of the Lasso and of the Laplace EWA."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsewise.runtime.arrays import Floats, Mask
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.theory.conditioning import compatibility_factor
from sparsewise.theory.inputs import check_lengths, read_matrix, read_vector


class Bound(NamedTuple):
    """An upper bound on |Xβ̂ − f|², how often it holds, and the penalty that it is for."""

    value: float
    probability: float  # at least this; zero where the theorem promises nothing
    penalty: float  # λ in |y − Xβ|² + λ|β|₁, on X as given
    alpha: float  # λ/(2√n): the same fit as `alpha` on those columns scaled by √n, to unit variance


def lasso_bound(
    X: ArrayLike,
    coef: ArrayLike,
    sigma: float,
    f: ArrayLike | None = None,
    kind: str = "fast",
    delta: float = 2.0,
    compatibility: float | None = None,
) -> Bound:
    """An upper bound on the Lasso's |Xβ̂ − f|², with probability at least 1 − 2(2p)^(1−δ).

    The theorem takes the minimum over β, so every β gives a valid bound.

    Parameters
    ----------
    X : array of shape (n, p)
        Columns of length at most 1.
    coef : array of shape (p,)
        The β to compete with. Its k non-zeros are S.
    sigma : float
        The noise's standard deviation.
    f : array of shape (n,), optional
        The mean of y; Xβ by default.
    kind : {"fast", "slow"}
        The slow bound is |Xβ − f|² + 2λ|β|₁ at λ = 2σ√(2δ log 2p). The fast one is
        |Xβ − f|² + 18δσ²k log(2p)/Υ(S, 3)² at twice that λ, and is infinite where Υ is zero.
    delta : float
        δ > 1.
    compatibility : float, optional
        Υ(S, 3), or a lower bound on it. By default it is computed exactly, which needs k ≤ 10 and is
        given 60 seconds.

    Returns
    -------
    Bound
        With fields `value`, `probability`, `penalty` and `alpha`.

    Examples
    --------
    >>> bound = lasso_bound(np.eye(50), 30 * np.eye(50)[0], sigma=1.0)
    >>> round(bound.value, 1), round(bound.probability, 2)
    (165.8, 0.98)
    """
    check_choice("kind", kind, ("fast", "slow"))
    check_number("sigma", sigma, above=0)
    check_number("delta", delta, above=1)
    check_number("compatibility", compatibility, at_least=0, optional=True)
    X = read_matrix(X)
    n, p = X.shape
    check_lengths(X, 1.0, "1")
    beta = read_vector("coef", coef, p)
    value = 0.0 if f is None else float(((X @ beta - read_vector("f", f, n)) ** 2).sum())
    penalty = (4 if kind == "fast" else 2) * sigma * math.sqrt(2 * delta * math.log(2 * p))
    if kind == "slow":
        value += 2 * penalty * float(np.abs(beta).sum())
    elif k := int(np.count_nonzero(beta)):
        factor = _proven_compatibility(X, beta != 0) if compatibility is None else compatibility
        value += k * (0.75 * penalty / factor) ** 2 if factor > 1e-12 else math.inf
    return Bound(value, max(1 - 2 * (2 * p) ** (1 - delta), 0.0), penalty, penalty / (2 * math.sqrt(n)))


def ewa_bound(
    X: ArrayLike,
    coef: ArrayLike,
    sigma: float,
    f: ArrayLike | None = None,
    kind: str = "fast",
    delta: float = 2.0,
    compatibility: float | None = None,
    tau: float | None = None,
) -> Bound:
    """An upper bound on the Laplace EWA's |Xβ̂ − f|²: the Lasso's plus pτ, with the same probability.

    Parameters
    ----------
    X, coef, sigma, f, kind, delta, compatibility
        As in `lasso_bound`.
    tau : float, optional
        The temperature τ; σ²/p by default.

    Returns
    -------
    Bound

    Examples
    --------
    >>> round(ewa_bound(np.eye(50), 30 * np.eye(50)[0], sigma=1.0).value, 1)
    166.8
    """
    check_number("tau", tau, above=0, optional=True)
    bound = lasso_bound(X, coef, sigma, f, kind, delta, compatibility)
    return bound._replace(value=bound.value + (sigma**2 if tau is None else np.size(coef) * tau))


def _proven_compatibility(X: Floats, support: Mask) -> float:
    """Υ(S, 3). An upper bound on it would give a bound on the error that need not hold."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        factor = compatibility_factor(X, support)
    if not factor.exact:
        raise ValueError(
            "Time ran out before the compatibility factor was found. Pass compatibility= a lower bound on it, "
            "or the value of compatibility_factor(X, coef != 0, max_time=None)."
        )
    return factor.value
