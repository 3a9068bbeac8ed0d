"""The Exponential Screening estimator."""

from typing import Any

import numpy as np

from sparsewise.estimators.averages import PatternAverage
from sparsewise.patterns.averaging import SAMPLERS, exponential_screening
from sparsewise.patterns.priors import log_prior
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.runtime.running import Run


class ExponentialScreening(PatternAverage):
    """An average of the least-squares fits on all subsets of columns (Rigollet and Tsybakov 2011).

    A pattern of k columns has weight exp(−(RSS + 2σ²k) / (Tσ²)) times its prior.

    Parameters
    ----------
    sigma : float, optional
        The noise level. By default a pilot run estimates it.
    temperature : float, default=4.0
        T. The oracle inequality needs at least 4.
    prior : {"screening", "size", "independent", "uniform"} or array, default="screening"
        "screening" is (k / 2ep)^k. In an array, entry k is the log-weight of one pattern of size k.
    sampler : {"auto", "exact", "adaptive", "uniform"}, default="auto"
        "auto" enumerates when that is cheaper. "uniform" is the published chain, which discards
        3,000 steps and averages 7,000.
    %(steps)s
    %(groups)s
    %(common)s

    Attributes
    ----------
    coef_, intercept_, sigma_
    inclusion_ : array
        For each column, the summed weight of the patterns that hold it.
    diagnostics_ : Diagnostics
    trace_ : Trace or None

    Examples
    --------
    >>> import numpy as np, sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(80, 200))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=80)
    >>> np.flatnonzero(sw.ExponentialScreening().fit(X, y).inclusion_ > 0.9)
    array([0, 1])
    """

    title = "Exponential Screening"
    sigma: float | None
    temperature: float
    prior: Any
    sampler: str

    def __init__(
        self,
        sigma: float | None = None,
        temperature: float = 4.0,
        prior: Any = "screening",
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
        check_number("sigma", self.sigma, above=0, optional=True)
        check_number("temperature", self.temperature, above=0)
        check_choice("sampler", self.sampler, SAMPLERS)
        log_prior(self.prior, 0)

    def _solve(self, sample: Sample, terms: Terms, fold_groups: Any, rng: np.random.Generator, run: Run) -> None:
        space = Space.of(prepare(sample, terms))
        average = exponential_screening(
            space, self.sigma, self.temperature, self.prior, self.sampler, self.n_steps, self.burn_in, rng, run
        )
        self._keep_average(space, average, self.sigma)

    def _notes(self) -> list[str]:
        return ["Inclusion is the weight of the patterns that hold a column. It is not a posterior probability."]
