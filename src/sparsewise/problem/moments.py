"""The factor of cross-products that a user already has."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.problem.encoding import Encoding
from sparsewise.problem.factors import RowFactor
from sparsewise.runtime.arrays import Floats

_MISMATCH = 1e-5  # cross-products that contradict each other by more than this share are wrong, not rounded
_FEW_DIGITS = 1e-9


def read_names(xtx: Any, names: Any) -> Encoding:
    """The encoding of the columns of XᵀX."""
    shape = np.shape(xtx)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"xtx must be a square matrix; got shape {shape}.")
    names = getattr(xtx, "columns", range(shape[0])) if names is None else list(names)
    if len(names) != shape[0]:
        raise ValueError(f"feature_names has {len(names)} entries, but xtx has {shape[0]} columns.")
    return Encoding.learn(pd.DataFrame(np.zeros((1, shape[0])), columns=names))[0]


def read_part(name: str, value: Any, shape: tuple[int, ...], encoding: Encoding) -> Floats:
    """A finite array of the given shape. Labels, if it has them, must be those of the columns."""
    if shape and encoding.names and isinstance(value, pd.Series | pd.DataFrame):
        labels = tuple(value.index)
        if isinstance(labels[0], str) and labels != encoding.names:
            raise ValueError(f"The labels of {name} are not the columns' names in the same order.")
    try:
        array = np.asarray(value.toarray() if sparse.issparse(value) else value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers.") from None
    if array.squeeze().shape != np.empty(shape, dtype=bool).squeeze().shape:
        raise ValueError(f"{name} has shape {array.shape}, but should have shape {shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array.reshape(shape)


def factor_of_moments(
    gram: Floats, mean: Floats, n: float, weight: float, centred: bool, precision: float, names: list[str]
) -> RowFactor:
    """The factor of [X, y] from its cross-products. Directions that hold only rounding error are dropped."""
    if (np.diag(gram) < 0).any():
        raise ValueError(f"The sum of squares of {names[np.argmin(np.diag(gram))]!r} is negative.")
    # In these units every entry has about the same rounding error, and centring does not shrink it.
    lengths = np.sqrt(np.diag(gram))
    units = np.where(lengths > 0, lengths, 1.0)
    scaled = gram / np.outer(units, units)
    if np.abs(scaled - scaled.T).max() > _MISMATCH:
        raise ValueError("xtx must be symmetric.")
    size = max(float(np.linalg.norm(scaled)), 1.0)
    # The roundings of a sum add up like √n, or like n where all its terms are equal.
    noise = min(precision * (64 + 2 * np.sqrt(n)), _MISMATCH) * size
    drift = min(precision * (64 + min(n, 1e4)), _MISMATCH)
    if not centred:
        scaled -= weight * np.outer(mean / units, mean / units)
    values = np.linalg.eigvalsh(scaled)
    if values[0] < -max(_MISMATCH * size, noise):
        raise ValueError(
            "No data have these cross-products: they give a negative variance. Check n, the means or sums, "
            f"and whether centred={centred} is right."
        )
    noise = max(noise, -2 * values[0])
    share = np.diag(scaled)
    varying = (share > max(noise, drift)) & (lengths > drift * np.sqrt(weight) * np.abs(mean))
    if not centred and (faint := (share < max(_FEW_DIGITS, noise)) & (mean != 0) & (mean != 1)).any():
        warnings.warn(
            f"The mean of {names[np.argmax(faint)]!r} is so large beside its spread that centring leaves few "
            "digits or none. Unless it is constant, give centred cross-products instead.",
            stacklevel=3,
        )
    # The rank is settled for X alone, since rounding would otherwise leak a trace of y into its null space.
    columns = np.flatnonzero(varying[:-1])
    values, vectors = np.linalg.eigh(scaled[np.ix_(columns, columns)])
    roots, vectors = np.sqrt(values[values > noise]), vectors[:, values > noise]
    if len(roots) > n:
        raise ValueError(f"xtx has rank {len(roots):,}, which n={n:,.0f} rows cannot give.")
    R = np.zeros((len(roots) + 1, len(gram)))
    R[:-1, columns] = (vectors * roots).T
    if varying[-1]:
        R[:-1, -1] = scaled[-1, columns] @ vectors / roots
        rss = share[-1] - R[:, -1] @ R[:, -1]
        R[-1, -1] = np.sqrt(rss) if rss > noise else 0
    return RowFactor(n, weight, mean, R * units)
