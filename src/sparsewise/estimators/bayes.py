"""The Bayesian model averaging estimator."""

from typing import Any

import numpy as np

from sparsewise.estimators.averages import PosteriorAverage
from sparsewise.patterns.averaging import SAMPLERS, bayesian_average
from sparsewise.patterns.posterior import Posterior
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.runtime.arrays import Mask
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.runtime.running import Run
from sparsewise.runtime.words import counted


class BayesianAveraging(PosteriorAverage):
    """Bayesian model averaging over subsets of columns, as in R's BAS and BMS.

    Parameters
    ----------
    coef_prior : {"zellner-siow", "g", "bic"}, default="zellner-siow"
        Zellner's g-prior with g ~ InverseGamma(1/2, n/2), the same with a fixed g, or weights
        exp(−BIC/2) on least-squares fits of at most n/2 columns.
    g : float, optional
        For ``coef_prior="g"``. By default n.
    model_prior : "beta-binomial", "uniform", a probability or a pair (a, b), default="beta-binomial"
        A probability is each column's chance of being in, and a pair gives that chance a Beta(a, b)
        prior. "beta-binomial" is (1, 1) when p < n/2, and (1, p) otherwise.
    sampler : {"auto", "exact", "adaptive", "uniform"}, default="auto"
        "auto" enumerates when that is cheaper.
    %(steps)s
    %(groups)s
    %(common)s

    Attributes
    ----------
    coef_, coef_std_ : arrays
        Posterior means and standard deviations.
    intercept_, sigma_
    inclusion_ : array
        Posterior inclusion probabilities.
    median_model_ : array of bool
        The columns whose inclusion is at least one half.
    diagnostics_ : Diagnostics

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = sw.BayesianAveraging().fit(X, y)
    >>> list(X.columns[model.inclusion_ > 0.9])
    ['sex', 'bmi', 'bp', 's5']
    """

    title = "Bayesian model averaging"
    coef_prior: str
    g: float | None
    model_prior: Any
    sampler: str

    def __init__(
        self,
        coef_prior: str = "zellner-siow",
        g: float | None = None,
        model_prior: Any = "beta-binomial",
        sampler: str = "auto",
        n_steps: int | None = None,
        burn_in: int | None = None,
        *,
        groups: Any = None,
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
        check_choice("coef_prior", self.coef_prior, ("zellner-siow", "g", "bic"))
        check_number("g", self.g, above=0, optional=True)
        if self.g is not None and self.coef_prior != "g":
            raise ValueError(f"g applies only with coef_prior='g', and coef_prior is {self.coef_prior!r}.")
        check_choice("sampler", self.sampler, SAMPLERS)
        if isinstance(self.model_prior, str):
            check_choice("model_prior", self.model_prior, ("beta-binomial", "uniform"))
        elif isinstance(self.model_prior, tuple | list) and len(self.model_prior) == 2:
            for shape in self.model_prior:
                check_number("each of model_prior's (a, b)", shape, above=0)
        else:
            check_number("model_prior", self.model_prior, above=0, below=1)

    def _solve(self, sample: Sample, terms: Terms, fold_groups: Any, rng: np.random.Generator, run: Run) -> None:
        space = Space.of(prepare(sample, terms))
        average = bayesian_average(
            space, self.coef_prior, self.g, self.model_prior, self.sampler, self.n_steps, self.burn_in, rng, run
        )
        self._keep_average(space, average)
        self.posterior_ = Posterior.of(space.problem, average, flat=self.coef_prior == "bic")

    @property
    def median_model_(self) -> Mask:
        return self.inclusion_ >= 0.5

    def _facts(self) -> dict[str, str]:
        priors = f"{self.coef_prior} on coefficients, {self.model_prior} on patterns"
        return {"Priors": priors, **super()._facts(), "Median model": counted(self.median_model_.sum(), "column")}
