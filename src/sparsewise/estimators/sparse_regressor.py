"""The default predictor."""

from typing import Any

import numpy as np

from sparsewise.estimators.averages import PosteriorAverage
from sparsewise.patterns.averages import empty_average
from sparsewise.patterns.blend import blend
from sparsewise.patterns.posterior import Posterior
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.runtime.running import Run


class SparseRegressor(PosteriorAverage):
    """A few strong columns over a dense ridge background, with nothing to tune. Use it when in doubt.

    The noise, the number of strong columns and the sizes of both kinds of coefficient are learnt, and
    the fit averages over all of them.

    Parameters
    ----------
    %(steps)s
    %(groups)s
    %(common)s

    Attributes
    ----------
    coef_, coef_std_ : arrays
        Posterior means and standard deviations, of both parts together.
    intercept_, sigma_
    inclusion_ : array
        The probability that a column stands out from the background.
    sparse_share_ : float
        The share of the fitted signal that such columns carry. The rest is diffuse.
    diagnostics_ : Diagnostics

    Examples
    --------
    >>> import numpy as np, sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(80, 200))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=80)
    >>> model = sw.SparseRegressor().fit(X, y)
    >>> np.flatnonzero(model.inclusion_ > 0.9), model.predict_interval(X[:3]).shape
    (array([0, 1]), (3, 2))
    """

    title = "Sparse regressor"
    inclusion_means = "stands out from the diffuse part"

    def __init__(
        self,
        *,
        n_steps: int | None = None,
        burn_in: int | None = None,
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

    def _solve(self, sample: Sample, terms: Terms, fold_groups: Any, rng: np.random.Generator, run: Run) -> None:
        problem = prepare(sample, terms)
        space, background, self.sparse_share_ = Space.of(problem), None, 0.0
        if problem.is_empty:
            average = empty_average(space)
        else:
            average, background = blend(space, self.standardize, self.n_steps, self.burn_in, rng, run)
            parts = problem.design.dot(np.column_stack([average.coefs, np.asarray(average.diffuse)]))
            fit = parts.sum(axis=1)
            self.sparse_share_ = float(np.clip(parts[:, 0] @ fit / max(fit @ fit, 1e-300), 0, 1))
        self._keep_average(space, average)
        self.posterior_ = Posterior.of(problem, average, False, background)

    def _facts(self) -> dict[str, str]:
        signal = f"{self.sparse_share_:.0%} sparse, {1 - self.sparse_share_:.0%} diffuse"
        return {"Signal": signal if self.coef_.any() else "none", **super()._facts()}
