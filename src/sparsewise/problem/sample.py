"""Validated rows of data with their weights, whatever they came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from sparsewise.problem.encoding import Encoding
from sparsewise.problem.hashing import first_copies
from sparsewise.runtime.arrays import Floats, Ints, Matrix
from sparsewise.runtime.checks import check_choice

WEIGHT_KINDS = ("auto", "frequency", "relative")
_LARGEST_MEAN_FREQUENCY = 10


@dataclass(frozen=True)
class Sample:
    """Rows of (X, y). A row of weight zero takes no part, so subsets share X and never copy it.

    The rows are the user's own, or those of a triangular factor that has the same cross-products.
    """

    encoding: Encoding
    X: Matrix
    y: Floats
    weights: Floats  # of each row in a sum of squares
    counts: Floats  # how many observations each row stands for
    first_copy: Ints  # for each row, the first row identical to it; that one carries their weight
    constant: Floats | None = None  # the intercept's column, if these are not the user's own rows
    squared: bool = False  # whether the rows came from cross-products, whose rounding they inherit
    fold: Ints | None = None  # of each row, if these are not the user's own rows

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.weights)

    @property
    def intercept_column(self) -> Floats:
        return np.ones(len(self.y)) if self.constant is None else self.constant

    @property
    def total_weight(self) -> float:
        return float(self.weights @ self.intercept_column**2)

    def merged(self) -> "Sample":
        """The same sample with the weight of identical rows moved to the first of them."""
        weights, counts = (np.bincount(self.first_copy, v, len(v)).astype(float) for v in (self.weights, self.counts))
        return replace(self, weights=weights, counts=counts)

    def subset(self, rows: Ints) -> "Sample":
        """Only the given rows. One that is named twice counts twice."""
        times = np.bincount(rows, minlength=len(self.y))
        return replace(self, weights=self.weights * times, counts=self.counts * times)

    def mean_squared_error(self, coefs: sparse.csr_array, intercepts: Floats) -> Floats:
        """The weighted mean squared error of several fits, one in each row of `coefs`."""
        rows, used = self.rows, np.unique(coefs.indices)
        slopes = coefs[:, used].toarray().T
        X = self.X[:, used][rows] if sparse.issparse(self.X) else self.X[np.ix_(rows, used)]
        fitted = X @ slopes + np.outer(self.intercept_column[rows], intercepts)
        return self.weights[rows] @ (self.y[rows, None] - fitted) ** 2 / self.total_weight


class Reduced(ABC):
    """Data that `fit` takes in place of X, y and the weights."""

    @abstractmethod
    def as_sample(self, weight_kind: str = "auto") -> Sample:
        """Rows with the same cross-products as the data, in each fold."""


@dataclass(frozen=True)
class Stacked(Reduced):
    """A sample that is ready as it is."""

    sample: Sample

    def as_sample(self, weight_kind: str = "auto") -> Sample:
        return self.sample


def read_sample(X: Any, y: Any, sample_weight: Any = None, weight_kind: str = "auto") -> Sample:
    """Validate the arguments of `fit`. The caller's arrays are never changed."""
    check_choice("weight_kind", weight_kind, WEIGHT_KINDS)
    if isinstance(X, Reduced):
        if y is not None or sample_weight is not None:
            raise ValueError("Cross-products already hold y and the weights: give neither beside them.")
        return X.as_sample(weight_kind)
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    encoding, matrix = Encoding.learn(X)
    response = read_response(y, matrix.shape[0])
    weights, counts = read_weights(sample_weight, weight_kind, len(response))
    return Sample(encoding, matrix, response, weights, counts, first_copies(encoding, matrix, response))


def read_response(y: Any, n_rows: int) -> Floats:
    """`y` as a finite vector of the right length."""
    try:
        response = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    except ValueError as error:
        if "could not convert" not in str(error):
            raise
        raise ValueError(f"y must be numeric: {error}.") from None
    if response.ndim != 1:
        response = column_or_1d(response, warn=True)
    if len(response) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows and y has {len(response)}."
        )
    return response


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One finite weight of at least zero for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight has a negative value at row position {np.argmax(weights < 0)}.")
    return weights


def read_weights(sample_weight: Any, kind: str, n_rows: int) -> tuple[Floats, Floats]:
    """Each row's weight, and the number of observations that it stands for."""
    weights = check_weights(sample_weight, n_rows)
    if sample_weight is None:
        return weights, weights.copy()
    present = weights > 0
    if not present.any():
        raise ValueError("sample_weight is zero on every row: at least one weight must be positive.")
    if kind == "auto":
        kind = guess_weight_kind(bool((weights == np.round(weights)).all()), weights[present].mean())
    return weights, weights if kind == "frequency" else present.astype(float)


def guess_weight_kind(whole: bool, mean: float) -> str:
    """What weight_kind="auto" means for positive weights with this mean."""
    if whole and mean > _LARGEST_MEAN_FREQUENCY:
        raise ValueError(
            f"sample_weight holds whole numbers with a mean of {mean:,.0f}, which may be counts or "
            "populations. Set weight_kind='frequency' if each is the number of times its row was "
            "observed, or weight_kind='relative' if only their ratios matter."
        )
    return "frequency" if whole else "relative"
