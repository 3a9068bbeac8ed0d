"""The exponentially weighted aggregate with a Laplace prior."""

import math
from typing import Any

import numpy as np

from sparsewise.convex.ewa import SAMPLERS, solve_ewa
from sparsewise.convex.ewa_chains import N_CHAINS
from sparsewise.estimators.diagnostics import Diagnostics
from sparsewise.estimators.penalised import DEFAULT_TOL, PenalisedModel, Penalty, Search, alpha_unit
from sparsewise.patterns.averaging import estimate_noise
from sparsewise.patterns.selection import full_model_sigma
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.report.summary import number
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.runtime.running import Run


class LaplaceEWA(PenalisedModel):
    """The mean of the density ∝ exp(−F(β)/τ), where F(β) = |y − Xβ|² + 2nα|β|₁ and the mode is the Lasso.

    Parameters
    ----------
    alpha : float, "cv", "theory" or "bound", default="cv"
        As for `Lasso`, whose cross-validation chooses it.
    tau : float, optional
        The temperature τ, in the units of y². The default is σ²/p. Near zero the fit is the Lasso, and at
        2σ² it is the Bayesian Lasso.
    sigma : float, optional
        The noise level. By default a pilot run over patterns estimates it, as for `ExponentialScreening`.
    sampler : {"gibbs", "langevin"}, default="gibbs"
        Both are exact in the limit. "langevin" is proximal Langevin with a Metropolis correction, and slower.
    n_steps : int, optional
        Steps to average, over all chains. By default they run until the error is within `tol`.
    tol : float, default=0.01
        The Monte Carlo error of the standardised coefficients, over their length, that counts as converged.
    cv : int, splitter or list of splits, default=10
    delta : float, default=2.0
        δ, for ``alpha="bound"``.
    %(common)s

    Attributes
    ----------
    coef_, intercept_, sigma_, alpha_, tau_
    diagnostics_ : Diagnostics
    relative_error_ : float
        The Monte Carlo error that is compared with `tol`. It is infinite after too few steps to tell.
    alphas_, cv_errors_, cv_std_errors_ : arrays
        After cross-validation, as for `Lasso`.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = sw.LaplaceEWA(alpha=25.0).fit(X, y)
    >>> list(X.columns[abs(model.coef_) > 50]), model.diagnostics_.converged
    (['bmi', 's5'], True)
    """

    title = "Exponentially weighted aggregate with a Laplace prior"
    tau: float | None
    sampler: str
    n_steps: int | None
    tol: float

    def __init__(
        self,
        alpha: float | str = "cv",
        tau: float | None = None,
        sigma: float | None = None,
        sampler: str = "gibbs",
        *,
        n_steps: int | None = None,
        tol: float = 0.01,
        cv: Any = 10,
        delta: float = 2.0,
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
        check_number("tau", self.tau, above=0, optional=True)
        check_choice("sampler", self.sampler, SAMPLERS)
        check_number("n_steps", self.n_steps, at_least=1, whole=True, optional=True)
        check_number("tol", self.tol, above=0)

    def _solve(self, sample: Sample, terms: Terms, fold_groups: Any, rng: np.random.Generator, run: Run) -> None:
        penalty = Penalty.read(sample, None, self.standardize, False, DEFAULT_TOL)
        pilot_rng, chain_rng = rng.spawn(2)
        alpha = self._find_alpha(sample, terms, penalty, fold_groups, rng, run.portion(0.5), Search())
        problem = prepare(sample, terms)
        mode, _, sigma = self._solve_lasso(problem, penalty, alpha, run)
        y_norm = problem.scaling.y_norm or 1.0
        if self.sigma is None and not problem.is_empty:  # the Lasso's residuals hold its bias as well as the noise
            sigma = _noise(Space.of(problem), pilot_rng, run.portion(0.5))
        self.tau_ = float(self.tau or sigma**2 / (problem.p or 1))
        penalties = 2 * self.alpha_ / (alpha_unit(problem) or 1.0) * penalty.weights(problem)
        steps = self.n_steps and math.ceil(self.n_steps / N_CHAINS)
        fit = solve_ewa(problem, penalties, self.tau_ / y_norm**2, mode, chain_rng, run, self.sampler, steps, self.tol)
        self._keep_fit(problem, fit.coefs, sigma)
        self.effects_ = problem.scaling.per_column(np.abs(fit.coefs), forced=np.inf)
        self.relative_error_ = fit.mc_error
        self.diagnostics_ = Diagnostics(
            sampler=self.sampler,
            converged=bool(fit.converged),
            mc_error=float(fit.fit_error * alpha_unit(problem)),
            n_steps=N_CHAINS * fit.n_steps,
            n_chains=N_CHAINS,
            statistical_error=float(sigma * np.sqrt((np.count_nonzero(mode) or 1) / problem.n)),
            timed_out=fit.timed_out,
        )

    def _facts(self) -> dict[str, str]:
        return {
            "Alpha": f"{number(self.alpha_)} ({self._alpha_source()})",
            "Temperature (tau)": f"{number(self.tau_)} ({'given' if self.tau else 'σ²/p'})",
            "Error in the coefficients": f"{self.relative_error_:.2%} of their length, from sampling"
            if self.relative_error_ < np.inf
            else "unknown",
        }


def _noise(space: Space, rng: np.random.Generator, run: Run) -> float:
    """σ from least squares where few columns leave many rows to spare, and otherwise from a pilot run."""
    problem = space.problem
    if problem.p <= min(problem.dof / 4, 200) and (sigma := full_model_sigma(space)):
        return sigma
    return problem.scaling.y_norm * np.sqrt(estimate_noise(space, rng, run)[0].variance)
