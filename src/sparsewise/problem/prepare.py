"""The problem that solvers see, and the way back from their answers to the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import solve_triangular

from sparsewise.problem.design import Design, project, project_rows
from sparsewise.problem.encoding import Encoding
from sparsewise.problem.factors import factor_of, is_tall, stack_factors
from sparsewise.problem.sample import Sample
from sparsewise.runtime.arrays import Floats, Ints, Matrix

_MAX_RANK_CHECK_ROWS = 2000  # with more rows, and still more columns, the rank is taken to be full


@dataclass(frozen=True)
class Terms:
    """Which columns are always in, and which enter together."""

    fit_intercept: bool
    forced: Ints
    group_of: Ints  # for each column, numbered in order of first appearance

    @classmethod
    def read(cls, encoding: Encoding, fit_intercept: bool, include: Any = None, groups: Any = None) -> "Terms":
        feature = encoding.feature_of_column
        forced = np.flatnonzero(np.isin(feature, encoding.locate(include, "include")))
        if groups is None:
            return cls(fit_intercept, forced, feature)
        alone = (("alone", j) for j in range(encoding.n_features))
        group_of = pd.factorize(pd.Series(encoding.per_column(groups, "groups", alone), dtype=object))[0]
        if (group_of < 0).any():
            raise ValueError("groups has a missing label: give every column one.")
        return cls(fit_intercept, forced, group_of.astype(np.int64))

    @property
    def n_candidates(self) -> int:
        """The number of groups with a column that is not forced in."""
        return len(np.unique(np.delete(self.group_of, self.forced)))


@dataclass(frozen=True)
class Scaling:
    """The map from coefficients on the working columns to the user's units.

    A *full* vector has one entry for each of the user's columns, and the intercept last.
    """

    n_columns: int
    free: Ints  # the user's column behind each working column
    norms: Floats  # what each working column was divided by
    y_norm: float  # what y was divided by
    fixed: Ints  # positions in a full vector of the intercept and the forced-in columns
    fixed_base: Floats  # their coefficients when every other is zero
    fixed_slopes: Floats  # how far those fall for a unit of each free coefficient, fixed × free
    fixed_root: Floats  # given the free coefficients, their covariance is σ² · root @ root.T

    def to_full(self, coefs: Floats) -> Floats:
        """The full vector of one fit."""
        slopes = coefs * (self.y_norm / self.norms)
        full = np.zeros(self.n_columns + 1)
        full[self.free], full[self.fixed] = slopes, self.fixed_base - self.fixed_slopes @ slopes
        return full

    def to_sparse(self, coefs: sparse.csr_array) -> tuple[sparse.csr_array, Floats]:
        """The user's coefficients and the intercepts, from working coefficients with one fit in each row."""
        values = coefs.data * (self.y_norm / self.norms[coefs.indices])
        shape, is_column = (coefs.shape[0], self.n_columns), self.fixed < self.n_columns
        fixed = (
            self.fixed_base - sparse.csr_array((values, coefs.indices, coefs.indptr), coefs.shape) @ self.fixed_slopes.T
        )
        slopes = sparse.csr_array((values, self.free[coefs.indices], coefs.indptr), shape)
        if is_column.any():
            slopes = (
                slopes
                + sparse.csr_array(fixed[:, is_column])
                @ sparse.eye_array(self.n_columns, format="csr")[self.fixed[is_column]]
            )
        return slopes, fixed[:, ~is_column].sum(axis=1)

    def per_column(self, values: Floats, forced: float) -> Floats:
        """One value per working column, spread over the user's columns. Those wiped out get zero."""
        full = np.zeros(self.n_columns + 1)
        full[self.free], full[self.fixed] = values, forced
        return full[:-1]


@dataclass(frozen=True)
class Problem:
    """Weighted least squares with everything that is always in projected out.

    The columns of `design` and `y` have unit length (`y` is zero when nothing is left to explain), so a
    residual sum of squares here is a share of `scaling.y_norm ** 2`. Weights have been scaled to sum to n.
    """

    design: Design
    y: Floats
    n: float
    dof: float  # n less the rank of what was projected out
    spreads: Floats  # the standard deviation of each free column; its root mean square with no intercept
    group_of: Ints  # for each working column, its group among the user's
    scaling: Scaling
    squared: bool  # whether the data came as cross-products

    @property
    def p(self) -> int:
        return self.design.shape[1]

    @cached_property
    def xty(self) -> Floats:
        return self.design.transpose_dot(self.y)

    @property
    def is_empty(self) -> bool:
        """Whether the only sensible fit is the one with no free column."""
        return self.p == 0 or not self.y.any()

    def column_scales(self, standardize: bool) -> Floats:
        """The length of each working column as a penalty sees it, over √n."""
        return self.scaling.norms / np.sqrt(self.n) / (self.spreads if standardize else 1.0)


def prepare(sample: Sample, terms: Terms) -> Problem:
    """Weight, project and scale a sample. This makes at most one copy of X."""
    sample = sample.merged()
    problem = _prepare(sample, terms)
    distinct = len(sample.rows)
    # Where the columns can fit the distinct rows exactly, a repeat would look like zero noise.
    if sample.constant is None and sample.n > distinct and _has_rank(problem, distinct):
        del problem
        return _prepare(replace(sample, counts=(sample.weights > 0).astype(float)), terms)
    return problem


def _has_rank(problem: Problem, rank: int) -> bool:
    missing = rank - len(problem.scaling.fixed)
    if problem.p < missing:
        return False
    if rank > _MAX_RANK_CHECK_ROWS or missing == 0:
        return True
    return bool(np.linalg.matrix_rank(problem.design.row_gram(), rtol=1e-14, hermitian=True) >= missing)


def _prepare(sample: Sample, terms: Terms) -> Problem:
    if is_tall(sample):
        sample = stack_factors(sample.encoding, [factor_of(sample)])[0]
    rows, n, n_columns = sample.rows, sample.n, sample.X.shape[1]
    root_weights = np.sqrt(sample.weights[rows] * (n / sample.total_weight))
    fixed, basis, upper = _fixed_basis(sample, terms, rows, root_weights)
    free = np.delete(np.arange(n_columns), terms.forced)
    design, kept, norms, spreads, loadings = project(sample.X, rows, root_weights, basis, terms.fit_intercept, free)

    y = (sample.y[rows] * root_weights)[None]
    (y_norm,), _, (y_loadings,) = project_rows(y, basis, terms.fit_intercept)
    root = solve_triangular(upper, np.eye(len(fixed)), check_finite=False)
    scaling = Scaling(n_columns, kept, norms, float(y_norm), fixed, root @ y_loadings, root @ loadings.T, root)
    unit_y = y[0] / y_norm if y_norm else np.zeros(len(rows))
    return Problem(
        design, unit_y, n, n - len(fixed), spreads / np.sqrt(n), terms.group_of[kept], scaling, sample.squared
    )


def _fixed_basis(sample: Sample, terms: Terms, rows: Ints, root_weights: Floats) -> tuple[Ints, Floats, Floats]:
    """QR of the intercept and forced-in columns, leaving out any that adds no rank."""
    n_columns = sample.X.shape[1]
    wanted = [n_columns] * terms.fit_intercept + terms.forced.tolist()
    basis, upper = np.empty((len(wanted), len(rows))), np.zeros((len(wanted), len(wanted)))
    fixed: list[int] = []
    for j in wanted:
        column: Matrix = sample.intercept_column if j == n_columns else sample.X[:, [j]]
        values = (column.toarray() if sparse.issparse(column) else column).reshape(1, -1)[:, rows] * root_weights
        q = len(fixed)
        (norm,), _, (loadings,) = project_rows(values, basis[:q].T, terms.fit_intercept and q > 0)
        if norm:
            basis[q], upper[:q, q], upper[q, q] = values[0] / norm, loadings, norm
            fixed.append(j)
    q = len(fixed)
    return np.array(fixed, dtype=np.int64), np.ascontiguousarray(basis[:q].T), upper[:q, :q]
