"""What the Lasso and the Laplace EWA share: penalties in the user's units, and the choice of α."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lstsq
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from sparsewise.convex.lasso import LassoSolver, largest_penalty
from sparsewise.estimators.base import CrossValidatedModel
from sparsewise.problem.folds import Split, cross_validate, make_splits, pool_errors, reduce_splits
from sparsewise.problem.prepare import Problem, Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.runtime.running import Run

DEFAULT_TOL = 1e-4
_LEAST_RATIO = 1e-6
_NEVER = 1e100  # stands for an infinite penalty factor


@dataclass(frozen=True)
class Penalty:
    """α Σ factors_j · spread_j · |β_j| beside |y − Xβ|²/(2n), with one factor for each of the user's columns."""

    factors: Floats
    standardize: bool
    positive: bool = False
    tol: float = DEFAULT_TOL

    @classmethod
    def read(cls, sample: Sample, factors: Any, standardize: bool, positive: bool, tol: float) -> "Penalty":
        if factors is None:
            return cls(np.ones(sample.X.shape[1]), standardize, positive, tol)
        given = sample.encoding.per_column(factors, "penalty_factor", [1.0] * sample.encoding.n_features)
        for factor in set(given) - {np.inf}:
            check_number("each penalty_factor", factor, at_least=0)
        return cls(np.minimum(np.array(given, dtype=float), _NEVER), standardize, positive, tol)

    def with_free_columns(self, terms: Terms) -> Terms:
        """A column with no penalty and no bound is simply always in."""
        free = np.flatnonzero((self.factors == 0) & (not self.positive))
        return replace(terms, forced=np.union1d(terms.forced, free))

    def weights(self, problem: Problem) -> Floats:
        return self.factors[problem.scaling.free] / problem.column_scales(self.standardize)

    def solver(self, problem: Problem) -> LassoSolver:
        return LassoSolver(problem, self.weights(problem), self.positive, self.tol)

    def largest_alpha(self, problem: Problem) -> float:
        """The least α that keeps every coefficient zero, or 1 if every α does."""
        largest = largest_penalty(problem, self.weights(problem), self.positive) * alpha_unit(problem)
        return largest * (1 + 1e-12) or 1.0

    def path(
        self, problem: Problem, alphas: Floats, run: Run, label: str | None = None
    ) -> tuple[sparse.csr_array, Floats]:
        """Working coefficients with one row for each α that there was time for, and their relative gaps."""
        if problem.is_empty:
            return sparse.csr_array((len(alphas), problem.p)), np.zeros(len(alphas))
        return self.solver(problem).path(alphas / alpha_unit(problem), run, label)


class Search(NamedTuple):
    """How cross-validation looks for α."""

    n_alphas: int = 100
    ratio: float | None = None  # by default the grid is stretched while its end is as good as any
    refit: bool = False
    one_standard_error: bool = False


def alpha_unit(problem: Problem) -> float:
    """The α that is λ = 1 in working units."""
    return problem.scaling.y_norm / np.sqrt(problem.n)


def default_ratio(problem: Problem) -> float:
    """The smallest α of a grid, over the largest."""
    return 0.01 if problem.p >= problem.dof else 1e-4


def refit_support(problem: Problem, coefs: Floats, positive: bool) -> Floats:
    """Least squares on the columns whose coefficient is not zero."""
    support, result = np.flatnonzero(coefs), np.zeros(len(coefs))
    if len(support):
        if positive:
            result[support] = nnls(problem.design.take(support).T, problem.y)[0]
        else:
            gram, xty = problem.design.gram(support), problem.xty[support]
            result[support] = lstsq(gram, xty, cond=1e-13, lapack_driver="gelsy")[0]
    return result


class PenalisedModel(CrossValidatedModel):
    alpha: Any
    sigma: float | None
    delta: float

    alpha_: float
    effects_: Floats

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.alpha, str):
            check_choice("alpha", self.alpha, ("cv", "theory", "bound"))
        else:
            check_number("alpha", self.alpha, at_least=0)
        check_number("sigma", self.sigma, above=0, optional=True)
        check_number("delta", self.delta, above=1)

    def _theory_level(self, problem: Problem) -> float:
        """The talks' α over σ/√n, on columns of unit variance."""
        p = max(problem.p, 1)
        return np.sqrt(2 * np.log(p)) if self.alpha == "theory" else 2 * np.sqrt(2 * self.delta * np.log(2 * p))

    def _solve_lasso(
        self, problem: Problem, penalty: Penalty, alpha: float | None, run: Run
    ) -> tuple[Floats, float, float]:
        """Working coefficients, their relative gap and σ. It sets `alpha_`, by the talks' rule if `alpha` is None."""
        level, unit = self._theory_level(problem), alpha_unit(problem)
        sigma = self.sigma
        if problem.is_empty:
            sigma = sigma or problem.scaling.y_norm / np.sqrt(max(problem.dof, 1))
            self.alpha_ = float(level * sigma / np.sqrt(problem.n) if alpha is None else alpha)
            return np.zeros(problem.p), 0.0, sigma
        solver = penalty.solver(problem)
        scaled = alpha is None and sigma is None
        if alpha is None:
            # Columns that are not standardised are held to the longest one, which is what the bounds assume.
            level *= 1.0 if penalty.standardize else problem.spreads.max()
            if sigma is None:
                alpha = solver.scaled_penalty(level / np.sqrt(problem.n), run) * unit
            else:
                alpha = level * sigma / np.sqrt(problem.n)
        coefs, gap = solver.solve(alpha / unit, run)
        self.alpha_ = float(alpha)
        spare = problem.n if scaled else max(problem.dof - np.count_nonzero(coefs), 1)
        if gap > penalty.tol:
            cause = "max_time ran out" if run.expired else f"its duality gap stopped at {gap:.2g} of |y|²"
            warnings.warn(f"The Lasso did not converge: {cause}.", ConvergenceWarning, stacklevel=5)
        return coefs, gap, sigma or problem.scaling.y_norm * np.sqrt(solver.rss / spare)

    def _find_alpha(
        self,
        sample: Sample,
        terms: Terms,
        penalty: Penalty,
        fold_groups: Any,
        rng: np.random.Generator,
        run: Run,
        search: Search,
    ) -> float | None:
        """α as given or as cross-validation chooses it, or None where a talk's rule sets it."""
        if self.alpha != "cv":
            return None if isinstance(self.alpha, str) else self.alpha
        problem = prepare(sample, terms)
        largest, ratio = penalty.largest_alpha(problem), search.ratio or default_ratio(problem)
        del problem  # each fold makes its own copy of X
        sample, splits = reduce_splits(sample, make_splits(sample, self.cv, fold_groups, rng))
        while True:
            alphas = largest * np.geomspace(1, ratio, search.n_alphas)
            fullness = self._cross_validate(sample, terms, splits, penalty, alphas, search.refit, run)
            errors, best = self.cv_errors_, int(np.argmin(self.cv_errors_))
            # Close columns enter only under a weak penalty, and the error can pause for long before they do.
            more_to_gain = fullness <= 0.5 and errors[-1] <= 1.01 * errors[best] and len(errors) == len(alphas) > 1
            if search.ratio or not more_to_gain or ratio < 2 * _LEAST_RATIO or run.elapsed_share > 1 / 3:
                break
            ratio /= 100
        allowed = errors[best] + search.one_standard_error * self.cv_std_errors_[best]
        return float(self.alphas_[np.argmax(errors <= allowed * (1 + 1e-12))])  # the largest α that is as good

    def _alpha_source(self) -> str:
        return "cross-validation" if self.alpha == "cv" else self.alpha if isinstance(self.alpha, str) else "given"

    def _importance(self) -> Floats:
        return self.effects_

    def _cross_validate(
        self, sample: Sample, terms: Terms, splits: list[Split], penalty: Penalty, alphas: Floats, refit: bool, run: Run
    ) -> float:
        """Set `alphas_`, `cv_errors_` and `cv_std_errors_`. Returns the last fits' size, over the most possible."""
        fullness: list[float] = []
        finished: list[int] = []

        def fit_fold(problem: Problem) -> Any:
            part = run.portion(run.threads / (len(splits) + run.threads - len(finished)))
            coefs = penalty.path(problem, alphas, part)[0]
            finished.append(coefs.shape[0])
            most = min(problem.p, problem.dof)
            fullness.append(1.0 if problem.is_empty else np.diff(coefs.indptr)[-1] / max(most, 1))
            run.show("Cross-validating", len(finished) / len(splits))
            if refit:
                rows = [refit_support(problem, row, penalty.positive) for row in coefs.toarray()]
                return sparse.csr_array(np.array(rows).reshape(coefs.shape))
            return coefs

        errors = cross_validate(sample, terms, splits, fit_fold, run.map)
        count = min(finished)
        if count < len(alphas):
            warnings.warn(
                f"max_time ended cross-validation after {count} of {len(alphas)} values of alpha.",
                ConvergenceWarning,
                stacklevel=6,
            )
        self.alphas_ = alphas[:count]
        self.cv_errors_, self.cv_std_errors_ = pool_errors(sample, splits, [fold[:count] for fold in errors])
        return max(fullness)
