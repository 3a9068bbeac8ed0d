"""What the three averages over patterns share, and what the two Bayesian ones add."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from sparsewise.estimators.base import LinearModel
from sparsewise.estimators.diagnostics import Diagnostics
from sparsewise.patterns.averages import Average
from sparsewise.patterns.posterior import Posterior
from sparsewise.patterns.space import Space
from sparsewise.patterns.visited import Trace, Visited
from sparsewise.problem.partitions import lazy_on_dask
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.runtime.words import shortened

STEP_PARAMETERS = """n_steps : int, optional
        Steps to average, over all chains. By default they run until the Monte Carlo error is small.
    burn_in : int, optional
        Steps that each chain discards first."""


class PatternAverage(LinearModel):
    n_steps: int | None
    burn_in: int | None

    inclusion_: Floats
    diagnostics_: Diagnostics
    visited_: Visited

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("%(steps)s", STEP_PARAMETERS)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("n_steps", self.n_steps, at_least=1, whole=True, optional=True)
        check_number("burn_in", self.burn_in, at_least=0, whole=True, optional=True)

    def _keep_average(self, space: Space, average: Average, sigma: float | None = None) -> None:
        problem, scaling = space.problem, space.problem.scaling
        coefs = average.coefs if average.diffuse is None else average.coefs + average.diffuse
        self._keep_fit(problem, coefs, sigma or scaling.y_norm * np.sqrt(average.variance))
        self.inclusion_ = scaling.per_column(average.inclusion[space.group_of], forced=1.0)
        self.visited_ = Visited.of(space, average, isinstance(self, PosteriorAverage), average.diffuse is None)
        per_row = scaling.y_norm / np.sqrt(problem.n)
        self.diagnostics_ = Diagnostics(
            sampler=average.sampler,
            converged=bool(average.converged),
            mc_error=float(average.fit_error * per_row),
            n_steps=average.n_steps,
            n_chains=average.n_chains,
            statistical_error=float(average.statistical_error * per_row),
            inclusion_error=average.inclusion_error,
            timed_out=average.timed_out,
        )

    @property
    def trace_(self) -> Trace | None:
        """The recorded states of the chains, or None after enumeration."""
        return None if self.diagnostics_.sampler == "exact" else self.visited_.trace

    def top_models(self, n: int = 10) -> pd.DataFrame:
        """The `n` heaviest patterns, with their `features`, `support` (positions), `size` and `weight`.

        Columns that are always in are not listed. After enumeration the weights are exact, and at most
        1,000 patterns are kept. After sampling they are estimates, for the patterns that were recorded.
        """
        check_is_fitted(self)
        check_number("n", n, at_least=1, whole=True)
        top = self.visited_.top(n)
        return self._describe([groups for groups, _ in top]).assign(weight=[weight for _, weight in top])

    def _describe(self, patterns: list[Ints]) -> pd.DataFrame:
        supports = [self.visited_.columns_of(groups) for groups in patterns]
        return pd.DataFrame(
            {
                "features": pd.Series([self.encoding_.features_of(columns) for columns in supports], dtype=object),
                "support": pd.Series([tuple(columns.tolist()) for columns in supports], dtype=object),
                "size": np.array([len(groups) for groups in patterns], dtype=int),
            }
        )

    def _table_columns(self, rows: Ints) -> dict[str, Any]:
        return {"inclusion": self.inclusion_[rows]}

    def _importance(self) -> Floats:
        return self.inclusion_

    def _facts(self) -> dict[str, str]:
        groups, first = np.unique(self.visited_.group_of, return_index=True)
        return {"Mean pattern size": f"{self.inclusion_[first[groups >= 0]].sum():.1f}"}


class PosteriorAverage(PatternAverage):
    inclusion_means: ClassVar[str] = "matters"
    posterior_: Posterior

    @lazy_on_dask("lower", "upper")
    def predict_interval(self, X: Any, level: float = 0.95, kind: str = "observation") -> Floats:
        """Lower and upper bounds, n × 2, that allow for not knowing which columns matter.

        `kind` is "observation" for a new y, or "mean" for its expectation. With weights, a new y is one
        of average weight.
        """
        check_number("level", level, above=0, below=1)
        check_choice("kind", kind, ("observation", "mean"))
        matrix = self._encode(X)
        matrix = matrix.tocsr() if sparse.issparse(matrix) else matrix
        return self.posterior_.intervals(matrix, self._predict(matrix), float(kind == "observation"), level)

    def coef_interval(self, level: float = 0.95) -> Floats:
        """Equal-tailed posterior intervals for `coef_`, p × 2."""
        check_is_fitted(self)
        check_number("level", level, above=0, below=1)
        return self._describe_coefs(np.arange(len(self.coef_)), level)[:, 1:]

    def credible_sets(self, level: float = 0.95, min_correlation: float = 0.5) -> pd.DataFrame:
        """Small sets of correlated columns, at least one of which matters with probability `level`.

        Each row has the set's `features`, `support`, `size`, `probability` and `min_correlation`.
        """
        check_is_fitted(self)
        check_number("level", level, above=0, below=1)
        check_number("min_correlation", min_correlation, at_least=0, below=1)
        sets = self.visited_.credible_sets(level, min_correlation)
        figures = np.array([figures for _, *figures in sets]).reshape(-1, 2)
        table = self._describe([groups for groups, *_ in sets])
        return table.assign(probability=figures[:, 0], min_correlation=figures[:, 1])

    @property
    def coef_std_(self) -> Floats:
        """The posterior standard deviation of each coefficient."""
        return self._describe_coefs(np.arange(len(self.coef_)), 0.95)[:, 0]

    def _describe_coefs(self, columns: Ints, level: float) -> Floats:
        return self.posterior_.describe_coefs(columns, level, list(self.encoding_.columns_of_levels.values()))

    def _table_columns(self, rows: Ints) -> dict[str, Any]:
        std, lower, upper = self._describe_coefs(rows, 0.95).T
        return {**super()._table_columns(rows), "std": std, "lower": lower, "upper": upper}

    def _notes(self) -> list[str]:
        notes = [
            f"Inclusion is the probability that a column {self.inclusion_means}. Lower and upper bound a 95% interval."
        ]
        for features in self.credible_sets().query("size > 1")["features"][:5]:
            names = shortened(features, 8)
            notes.append(
                f"With 95% probability, at least one of these correlated columns {self.inclusion_means}: {names}."
            )
        return notes
