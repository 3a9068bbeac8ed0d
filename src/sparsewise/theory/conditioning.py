"""How well a design separates sparse vectors: restricted singular values and the compatibility factor."""

import math
import warnings
from collections.abc import Iterator
from itertools import combinations, cycle, islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsewise.convex.constrained import ball_vertices, nearest_combination
from sparsewise.patterns.priors import log_binomial
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_flag, check_number
from sparsewise.runtime.running import Run
from sparsewise.theory.inputs import read_matrix, read_support

_MAX_SUBSETS, _MAX_OPERATIONS = 2e6, 2e10
_MAX_EXACT_SIZE = 10
_BATCH_CELLS = 2**20
_ROUNDING = 1e-12


class Compatibility(NamedTuple):
    """Υ(S, c) if `exact`, and otherwise only an upper bound on it."""

    value: float
    exact: bool


def restricted_singular_values(X: ArrayLike, size: int) -> tuple[float, float]:
    """The least and greatest |Xβ|₂/|β|₂ over β with `size` non-zeros, exactly.

    Parameters
    ----------
    X : array of shape (n, p)
    size : int
        The number of non-zeros. Every subset of this size is examined, and more than two million are refused,
        or fewer when they are large.

    Returns
    -------
    least, greatest : float

    Examples
    --------
    >>> restricted_singular_values(np.diag([1.0, 2.0, 3.0]), 2)
    (1.0, 3.0)
    """
    X = read_matrix(X)
    n, p = X.shape
    check_number("size", size, at_least=1, below=p + 1, whole=True)
    # The cost of a subset is that of its SVD. One subset, or one column at a time, is no search and is never refused.
    cost = min(n, p) * size * min(n, size)
    if 1 < size < p and log_binomial(p, size) > math.log(min(_MAX_SUBSETS, _MAX_OPERATIONS / cost)):
        raise ValueError(f"There are too many subsets of {size:,} among {p:,} columns to examine them all.")
    X = _at_most_square(X)
    least, greatest = math.inf, 0.0
    for subsets in _subset_batches(p, size, len(X)):
        values = np.linalg.svd(X.T[subsets], compute_uv=False)
        least, greatest = min(least, float(values.min())), max(greatest, float(values.max()))
    return (0.0 if size > n else least), greatest


def _at_most_square(X: Floats) -> Floats:
    """A matrix with the same |Xβ|₂ for every β, and no more rows than columns."""
    return np.asarray(np.linalg.qr(X, mode="r")) if X.shape[0] > X.shape[1] else X


def _subset_batches(p: int, size: int, n: int) -> Iterator[Ints]:
    """Every subset of a size, one in each row, in batches whose columns of length n fit in memory."""
    subsets = combinations(range(p), size)
    while batch := list(islice(subsets, max(_BATCH_CELLS // (size * n), 1))):
        yield np.array(batch)


def compatibility_factor(
    X: ArrayLike, support: ArrayLike, c: float = 3.0, exact: bool = True, max_time: float | None = 60
) -> Compatibility:
    """Υ(S, c) = inf √k |Xa|₂ / |a_S|₁ over the cone where |a|₁ outside S is below c|a_S|₁.

    Parameters
    ----------
    X : array of shape (n, p)
    support : array
        The k columns of S, as positions or a mask.
    c : float
        The cone's width.
    exact : bool
        Solve one convex problem for each of the 2^(k−1) signs of a_S, which is refused above k = 10.
        If False, search the signs locally. That gives an upper bound on Υ, which proves no guarantee.
    max_time : float, optional
        Seconds after which the least value so far is returned as an upper bound, with a warning.

    Returns
    -------
    Compatibility
        With fields `value` and `exact`.

    Examples
    --------
    >>> round(compatibility_factor(np.eye(5), [0, 1]).value, 6)
    1.0
    """
    X = read_matrix(X)
    chosen = read_support(support, X.shape[1])
    k = len(chosen)
    check_number("c", c, at_least=0)
    check_flag("exact", exact)
    check_number("max_time", max_time, at_least=0, optional=True)
    if k == 0:
        raise ValueError("support must name at least one column.")
    if exact and k > _MAX_EXACT_SIZE:
        raise ValueError(
            f"The exact compatibility factor of {k} columns takes 2^{k - 1} convex problems. The limit is "
            f"{_MAX_EXACT_SIZE} columns. compatibility_factor(..., exact=False) gives an upper bound."
        )
    with Run(max_time, progress="auto") as run:
        cone = _Cone(_at_most_square(X), chosen, c, run)
        if exact:
            cone.try_all_signs()
        else:
            cone.search_signs()
    if cone.timed_out:
        message = "max_time ended the search, so this is only an upper bound on the compatibility factor."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Compatibility(math.sqrt(k) * cone.least, exact and not cone.timed_out)


class _Cone:
    """A search for the `least` |Xa|₂ in the cone with |a_S|₁ = 1, one pattern of signs of a_S at a time."""

    def __init__(self, X: Floats, chosen: Ints, c: float, run: Run) -> None:
        # With its signs fixed, a_S lies on a simplex and the rest in an ℓ1 ball.
        self.inside, outside = X.T[chosen], ball_vertices(c * np.delete(X.T, chosen, axis=0))
        self.points = np.concatenate([self.inside, outside])
        self.groups = np.repeat([0, 1], [len(chosen), len(outside)])
        self.zero = _ROUNDING * np.abs(self.inside).max() / math.sqrt(len(chosen))
        self.run, self.least, self.timed_out = run, math.inf, False

    @property
    def finished(self) -> bool:
        return self.timed_out or self.least == 0

    def try_signs(self, signs: Floats) -> bool:
        """Solve for one pattern of signs, and say whether that lowered `least` by more than rounding."""
        self.points[: len(signs)] = signs[:, None] * self.inside
        fit = nearest_combination(self.points, np.zeros(self.points.shape[1]), groups=self.groups, run=self.run)
        length, previous = float(np.linalg.norm(fit.weights @ self.points)), self.least
        self.least = 0.0 if length <= self.zero else min(length, previous)
        self.timed_out = not fit.certified and self.least > 0
        return self.least < previous * (1 - 1e-9)

    def try_all_signs(self) -> None:
        """a and −a are alike, so the first sign is fixed."""
        others = len(self.inside) - 1
        for done, rest in enumerate(product((1.0, -1.0), repeat=others), start=1):
            self.try_signs(np.array([1.0, *rest]))
            self.run.show("Trying signs", done / 2**others)
            if self.finished:
                return

    def search_signs(self) -> None:
        """Start from the direction that S's own columns shrink most, and flip single signs while that helps."""
        k, n = self.inside.shape
        some, signs = self.inside[: n + 1], np.ones(k)  # n + 1 columns already have a direction that they annul
        signs[: n + 1] = np.where(np.linalg.eigh(some @ some.T)[1][:, 0] < 0, -1.0, 1.0)
        self.try_signs(signs)
        failures = 0
        for j in cycle(range(k)):
            if self.finished or failures == k:
                return
            flipped = np.where(np.arange(k) == j, -signs, signs)
            signs, failures = (flipped, 0) if self.try_signs(flipped) else (signs, failures + 1)
