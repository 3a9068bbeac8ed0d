"""The checks on arguments that the functions of this package share."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_number


def read_matrix(X: ArrayLike) -> Floats:
    if sparse.issparse(X):
        raise TypeError("The functions of sparsewise.theory need a dense X. If it fits in memory, pass X.toarray().")
    return check_array(X, dtype=np.float64, input_name="X")


def read_vector(name: str, values: ArrayLike, length: int) -> Floats:
    vector = np.asarray(values, dtype=float)
    if vector.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},) to match X; got {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return vector


def read_support(support: ArrayLike, p: int) -> Ints:
    """Sorted column positions, from positions or a mask."""
    given = np.asarray(support)
    if given.dtype == bool and given.shape == (p,):
        return np.flatnonzero(given)
    if given.ndim != 1 or (given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= p)):
        raise ValueError(f"support must be positions from 0 to {p - 1}, or a mask of length {p}; got {support!r}.")
    return np.unique(given).astype(np.int64)


def check_counts(**counts: object) -> None:
    for name, count in counts.items():
        check_number(name, count, at_least=1, whole=True)


def unit_columns(X: Floats) -> Floats:
    """X with columns of length one or zero, so that its rank does not depend on their units."""
    lengths = np.linalg.norm(X, axis=0)
    return X / np.where(lengths > 0, lengths, 1)


def check_lengths(X: Floats, limit: float, formula: str) -> None:
    """Refuse columns longer than a theorem allows."""
    longest = np.linalg.norm(X, axis=0).max()
    if longest > limit * (1 + 1e-6):
        raise ValueError(f"The bound needs columns of length at most {formula}; one has {longest:.6g}. Rescale X.")


def read_rank(rank: int | None, n: int, p: int) -> int:
    """The rank of an n × p matrix, which by default is full."""
    check_counts(n=n, p=p)
    check_number("rank", rank, at_least=0, below=min(n, p) + 1, whole=True, optional=True)
    return min(n, p) if rank is None else rank
