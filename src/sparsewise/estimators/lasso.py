"""The Lasso estimator, and its path as a function."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsewise.estimators.penalised import (
    DEFAULT_TOL,
    PenalisedModel,
    Penalty,
    Search,
    alpha_unit,
    default_ratio,
    refit_support,
)
from sparsewise.problem.encoding import Encoding
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.report.summary import number
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_choice, check_flag, check_number
from sparsewise.runtime.running import Run


class Lasso(PenalisedModel):
    """Minimise |y − Xβ|²/(2n) + α|β|₁, on columns of unit variance unless ``standardize=False``.

    Parameters
    ----------
    alpha : float, "cv", "theory" or "bound", default="cv"
        "theory" is σ√(2 log(p)/n), and "bound" is 2σ√(2δ log(2p)/n), at which the fast oracle bound
        holds. Without `sigma`, each is the scaled Lasso at that level.
    sigma : float, optional
    refit : bool or "threshold", default=False
        Refit the chosen columns by least squares. "threshold" first drops standardised coefficients
        below σ√(2 log(p)/n), as Rigollet and Tsybakov's Lasso-Gauss does. With True, cross-validation
        scores the refitted model.
    positive : bool, default=False
        Keep every penalised coefficient at or above zero.
    penalty_factor : list or dict, optional
        Multiplies each column's penalty. 0 leaves it unpenalised and infinity leaves it out.
    cv : int, splitter or list of splits, default=10
    rule : {"min", "1se"}, default="min"
        "1se" takes the largest α whose error is within one standard error of the least.
    delta : float, default=2.0
    n_alphas : int, default=100
    alpha_ratio : float, optional
        The smallest α tried, over the largest. By default 0.01 for wide data and 0.0001 otherwise, and
        cross-validation goes on down to 0.000001 while the end of the grid is as good as any and far from full.
    tol : float, default=1e-4
        The duality gap at which to stop, over the variance of y. Most problems are solved exactly.
    %(common)s

    Attributes
    ----------
    coef_, intercept_, sigma_, alpha_
    dual_gap_ : float
        How far the objective may be above its minimum, before any refit.
    alphas_, cv_errors_, cv_std_errors_ : arrays
        After cross-validation: the values tried, and their mean squared errors with standard errors.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> list(X.columns[sw.Lasso(alpha=25.0).fit(X, y).coef_ != 0])
    ['bmi', 's5']
    """

    title = "Lasso"
    refit: bool | str
    positive: bool
    penalty_factor: Any
    rule: str
    n_alphas: int
    alpha_ratio: float | None
    tol: float

    def __init__(
        self,
        alpha: float | str = "cv",
        sigma: float | None = None,
        refit: bool | str = False,
        positive: bool = False,
        penalty_factor: Any = None,
        cv: Any = 10,
        rule: str = "min",
        *,
        delta: float = 2.0,
        n_alphas: int = 100,
        alpha_ratio: float | None = None,
        tol: float = DEFAULT_TOL,
        fit_intercept: bool = True,
        standardize: bool = True,
        include: Any = None,
        weight_kind: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        max_time: float | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._keep_parameters(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.refit, bool | np.bool_) and self.refit != "threshold":
            raise ValueError(f"refit must be True, False or 'threshold'; got {self.refit!r}.")
        check_flag("positive", self.positive)
        check_choice("rule", self.rule, ("min", "1se"))
        check_number("n_alphas", self.n_alphas, at_least=1, below=100_001, whole=True)
        check_number("alpha_ratio", self.alpha_ratio, above=0, below=1, optional=True)
        check_number("tol", self.tol, above=0)

    def _penalty(self, sample: Sample) -> Penalty:
        return Penalty.read(sample, self.penalty_factor, self.standardize, self.positive, self.tol)

    def _solve(self, sample: Sample, terms: Terms, fold_groups: Any, rng: np.random.Generator, run: Run) -> None:
        penalty = self._penalty(sample)
        terms = penalty.with_free_columns(terms)
        search = Search(self.n_alphas, self.alpha_ratio, self.refit is True, self.rule == "1se")
        alpha = self._find_alpha(sample, terms, penalty, fold_groups, rng, run, search)
        problem = prepare(sample, terms)
        coefs, gap, sigma = self._solve_lasso(problem, penalty, alpha, run)
        self.dual_gap_ = float(gap * alpha_unit(problem) ** 2)
        if self.refit == "threshold" and problem.p:
            standardised = np.abs(coefs) * alpha_unit(problem)
            coefs = coefs * (standardised >= sigma * np.sqrt(2 * np.log(problem.p) / problem.n))
        if self.refit:
            coefs = refit_support(problem, coefs, self.positive)
        self._keep_fit(problem, coefs, sigma)
        self.effects_ = problem.scaling.per_column(np.abs(coefs), forced=np.inf)

    def _facts(self) -> dict[str, str]:
        how = self._alpha_source() + (f", rule {self.rule}" if self.alpha == "cv" else "")
        return {
            "Alpha": f"{number(self.alpha_)} ({how})",
            "Size": f"{np.count_nonzero(self.coef_):,}" + (", refitted by least squares" if self.refit else ""),
            "Duality gap": f"{self.dual_gap_:.2g}",
        }


@dataclass(frozen=True)
class LassoPath:
    """`coefs` is p × alphas. `gaps` are duality gaps in the units of the objective."""

    alphas: Floats
    coefs: Floats
    intercepts: Floats
    gaps: Floats
    encoding: Encoding

    @property
    def feature_names(self) -> list[str]:
        return self.encoding.column_names


def lasso_path(
    X: Any, y: Any = None, alphas: Any = None, tol: float = DEFAULT_TOL, *, sample_weight: Any = None, **options: Any
) -> LassoPath:
    """The Lasso's solutions for many values of α, from the largest to the smallest.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`.
    alphas : array, optional
        By default 100 values, from the least that keeps every coefficient zero.
    tol : float, default=1e-4
    **options
        `positive`, `penalty_factor`, `n_alphas`, `alpha_ratio`, `fit_intercept`, `standardize`, `include`,
        `weight_kind`, `max_time` and `progress`, as for `Lasso`.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> sw.lasso_path(*load_diabetes(return_X_y=True)).coefs.shape
    (10, 100)
    """
    if unusable := sorted(set(options) & {"alpha", "sigma", "refit", "cv", "rule", "delta"}):
        raise TypeError(f"lasso_path takes no {unusable[0]!r}: that is a parameter of Lasso.")
    settings = Lasso(tol=tol, **options)
    settings._check_parameters()
    if alphas is not None:
        alphas = -np.sort(-np.atleast_1d(np.asarray(alphas, dtype=float)))
        if alphas.ndim != 1 or not len(alphas) or not (np.isfinite(alphas) & (alphas >= 0)).all():
            raise ValueError("alphas must be a list of finite numbers of at least 0.")
    with Run(settings.max_time, 1, settings.progress) as run:
        sample, terms = settings._read(X, y, sample_weight)
        penalty = settings._penalty(sample)
        problem = prepare(sample, penalty.with_free_columns(terms))
        if alphas is None:
            ratio = settings.alpha_ratio or default_ratio(problem)
            alphas = penalty.largest_alpha(problem) * np.geomspace(1, ratio, settings.n_alphas)
        coefs, gaps = penalty.path(problem, alphas, run, "Following the path")
    scaling, unit = problem.scaling, alpha_unit(problem)
    del problem  # the copy of X goes before the dense coefficients come
    if len(gaps) < len(alphas):
        warnings.warn(
            f"max_time ended the path after {len(gaps)} of {len(alphas)} values.", ConvergenceWarning, stacklevel=2
        )
    elif gaps.max() > tol:
        warnings.warn(
            f"The path did not converge: a duality gap is {gaps.max():.2g} of |y|².", ConvergenceWarning, stacklevel=2
        )
    slopes, intercepts = scaling.to_sparse(coefs)
    return LassoPath(alphas[: len(gaps)], slopes.toarray().T, intercepts, gaps * unit**2, sample.encoding)
