"""The risk of least squares on a pattern, the best that a pattern can do, and what no estimator can beat."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.patterns.scores import KNOWN_NOISE, Score, tabulate
from sparsewise.patterns.selection import select
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_number
from sparsewise.runtime.running import Run
from sparsewise.theory.conditioning import restricted_singular_values
from sparsewise.theory.inputs import read_matrix, read_support, read_vector, unit_columns
from sparsewise.theory.selection import pattern_log_prior

_MAX_COLUMNS = 50


class Oracle(NamedTuple):
    """The pattern that attains a minimum, as column positions, and that minimum."""

    support: Ints
    risk: float


def subset_risk(X: ArrayLike, f: ArrayLike, support: ArrayLike, sigma: float) -> float:
    """The risk E|f̂_S − f|² of least squares on a pattern, exactly.

    Parameters
    ----------
    X : array of shape (n, p)
    f : array of shape (n,)
        The mean of y.
    support : array
        The pattern S, as column positions or a mask.
    sigma : float
        The noise's standard deviation.

    Returns
    -------
    float
        |f − P_S f|² + kσ², where k is the pattern's rank.

    Examples
    --------
    >>> subset_risk(np.eye(3), [3.0, 0.5, 0.0], [0], sigma=1.0)
    1.25
    """
    X, f = _read(X, "f", f, sigma)
    bias, rank = _least_squares(X, f, support)
    return bias + rank * sigma**2


def unbiased_risk(X: ArrayLike, y: ArrayLike, support: ArrayLike, sigma: float) -> float:
    """An estimate of `subset_risk` from y, unbiased if the pattern was not chosen by looking at y.

    Parameters
    ----------
    X : array of shape (n, p)
    y : array of shape (n,)
    support : array
        The pattern S, as column positions or a mask.
    sigma : float
        The noise's standard deviation.

    Returns
    -------
    float
        RSS + (2k − n)σ², where k is the pattern's rank. It can be negative.

    Examples
    --------
    >>> unbiased_risk(np.eye(3), [3.0, 2.0, 0.0], [0], sigma=1.0)
    3.0
    """
    X, y = _read(X, "y", y, sigma)
    rss, rank = _least_squares(X, y, support)
    return rss + (2 * rank - len(y)) * sigma**2


def oracle_subset(X: ArrayLike, f: ArrayLike, sigma: float) -> Oracle:
    """The pattern of least `subset_risk`, exactly. Ties go to the smaller pattern.

    Parameters
    ----------
    X : array of shape (n, p)
        At most 50 columns.
    f : array of shape (n,)
        The mean of y.
    sigma : float
        The noise's standard deviation.

    Returns
    -------
    Oracle
        With fields `support` and `risk`.

    Examples
    --------
    >>> oracle_subset(np.eye(3), [3.0, 0.5, 0.0], sigma=1.0)
    Oracle(support=array([0]), risk=1.25)
    """
    X, f = _read(X, "f", f, sigma)
    return _least_penalised(X, f, sigma**2 * np.arange(X.shape[1] + 1.0))


def msc_oracle_bound(X: ArrayLike, f: ArrayLike, sigma: float, prior: str | ArrayLike = "size") -> Oracle:
    """An upper bound on MSC's risk E|f̂ − f|², up to a factor C > 1 that depends only on MSC's K.

    Parameters
    ----------
    X : array of shape (n, p)
        At most 50 columns.
    f : array of shape (n,)
        The mean of y.
    sigma : float
        The noise's standard deviation.
    prior : str or array
        As in `pattern_log_prior`.

    Returns
    -------
    Oracle
        Its `risk` is min_S {risk(S) + σ² log(1/π_S) + σ²} over patterns of full rank, without the C.

    Examples
    --------
    >>> round(msc_oracle_bound(np.eye(3), [3.0, 0.5, 0.0], sigma=1.0).risk, 2)
    4.79
    """
    X, f = _read(X, "f", f, sigma)
    p = X.shape[1]
    return _least_penalised(X, f, sigma**2 * (np.arange(p + 1) - pattern_log_prior(p, prior) + 1))


def minimax_lower_bound(X: ArrayLike, size: int, sigma: float) -> float:
    """A lower bound on every estimator's worst risk E|f̂ − f|² over f = Xβ with s non-zeros.

    Parameters
    ----------
    X : array of shape (n, p)
    size : int
        s, at most p/5, and small enough for `restricted_singular_values` on 2s columns.
    sigma : float
        The noise's standard deviation.

    Returns
    -------
    float
        e/(8(2e + 1)²) · (δ_min/δ_max)² σ² s log(p/(5s)).

    Examples
    --------
    >>> round(minimax_lower_bound(np.eye(50), 1, sigma=1.0), 4)
    0.0189
    """
    X = read_matrix(X)
    p = X.shape[1]
    check_number("sigma", sigma, above=0)
    check_number("size", size, at_least=1, whole=True)
    if 5 * size > p:
        raise ValueError(f"The bound needs size of at most p/5 = {p / 5:g}; got {size}.")
    least, greatest = restricted_singular_values(X, 2 * size)
    ratio = least / greatest if greatest else 0.0
    return math.e / (8 * (2 * math.e + 1) ** 2) * (ratio * sigma) ** 2 * size * math.log(p / (5 * size))


def _read(X: ArrayLike, name: str, response: ArrayLike, sigma: float) -> tuple[Floats, Floats]:
    check_number("sigma", sigma, above=0)
    X = read_matrix(X)
    return X, read_vector(name, response, len(X))


def _least_squares(X: Floats, y: Floats, support: ArrayLike) -> tuple[float, int]:
    """A pattern's residual sum of squares and rank."""
    columns = unit_columns(X[:, read_support(support, X.shape[1])])
    coefs, _, rank, _ = np.linalg.lstsq(columns, y)
    return float(((y - columns @ coefs) ** 2).sum()), int(rank)


def _least_penalised(X: Floats, f: Floats, penalties: Floats) -> Oracle:
    """The pattern with the least RSS + penalties[size], by the branch and bound."""
    if X.shape[1] > _MAX_COLUMNS:
        raise ValueError(f"X has {X.shape[1]:,} columns, and the oracle is found only up to {_MAX_COLUMNS}.")
    sample = read_sample(X, f)
    space = Space.of(prepare(sample, Terms.read(sample.encoding, fit_intercept=False)))
    if space.problem.is_empty:
        return Oracle(np.arange(0), float(f @ f + penalties[0]))
    total = space.problem.scaling.y_norm**2
    offsets = tabulate(space, lambda size, _: -penalties[size] / total, np.inf, space.max_rank)
    with Run(progress="auto") as run:
        found = select(space, Score(KNOWN_NOISE, offsets, 1.0, space.problem.dof), np.random.default_rng(0), run)
    if found is None:
        raise ValueError("prior gives no weight to any subset that X allows.")
    # The search floors the RSS at a share of the total, which a strong signal would make visible.
    support = space.problem.scaling.free[list(found.fit.pattern)]
    return Oracle(support, _least_squares(X, f, support)[0] + float(penalties[found.fit.rank]))
