"""How well a design separates sparse vectors: restricted singular values and the compatibility factor."""

import math
from collections.abc import Iterator
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.convex.constrained import ball_vertices, nearest_combination
from sparsewise.patterns.priors import log_binomial
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_flag, check_number
from sparsewise.theory.inputs import read_matrix, read_support

_MAX_SUBSETS, _MAX_OPERATIONS = 2e6, 2e10
_MAX_EXACT_SIZE = 10
_BATCH_CELLS = 2**20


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
        The number of non-zeros. Every subset of this size is examined, and more than two million are refused.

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
    X = np.linalg.qr(X, mode="r") if n > p else X
    if log_binomial(p, size) > math.log(max(min(_MAX_SUBSETS, _MAX_OPERATIONS / (len(X) * size**2)), p)):
        raise ValueError(f"There are too many subsets of {size} among {p} columns to examine them all.")
    least, greatest = math.inf, 0.0
    for subsets in _subset_batches(p, size, len(X)):
        values = np.linalg.svd(X.T[subsets], compute_uv=False)
        least, greatest = min(least, float(values.min())), max(greatest, float(values.max()))
    return (0.0 if size > n else least), greatest


def _subset_batches(p: int, size: int, n: int) -> Iterator[Ints]:
    """Every subset of a size, one in each row, in batches whose columns of length n fit in memory."""
    subsets = combinations(range(p), size)
    while batch := list(islice(subsets, max(_BATCH_CELLS // (size * n), 1))):
        yield np.array(batch)


def compatibility_factor(X: ArrayLike, support: ArrayLike, c: float = 3.0, exact: bool = True) -> Compatibility:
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
    if k == 0:
        raise ValueError("support must name at least one column.")
    if exact and k > _MAX_EXACT_SIZE:
        raise ValueError(
            f"The exact compatibility factor of {k} columns takes 2^{k - 1} convex problems. The limit is "
            f"{_MAX_EXACT_SIZE} columns. compatibility_factor(..., exact=False) gives an upper bound."
        )
    X = np.linalg.qr(X, mode="r") if X.shape[0] > X.shape[1] else X
    inside, outside = X.T[chosen], ball_vertices(c * np.delete(X.T, chosen, axis=0))
    groups = np.repeat([0, 1], [k, len(outside)])

    def factor(signs: Floats) -> float:
        # With its signs fixed and |a_S|₁ = 1, a_S lies on a simplex and the rest in an ℓ1 ball.
        points = np.concatenate([signs[:, None] * inside, outside])
        weights = nearest_combination(points, np.zeros(len(X)), groups=groups).weights
        return math.sqrt(k) * float(np.linalg.norm(weights @ points))

    if exact:  # a and −a are alike, so the first sign is fixed
        return Compatibility(min(factor(np.array([1, *rest])) for rest in product((1, -1), repeat=k - 1)), True)
    signs = np.where(np.linalg.eigh(inside @ inside.T)[1][:, 0] < 0, -1.0, 1.0)
    value, previous = factor(signs), math.inf
    while 1e-12 * np.abs(inside).max() < value < previous * (1 - 1e-9):
        previous = value
        for flip in 1 - 2 * np.eye(k):
            if (flipped := factor(signs * flip)) < value:
                signs, value = signs * flip, flipped
    return Compatibility(value, False)
