"""The best subsets of every size, as a table."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparsewise.estimators.base import as_generator
from sparsewise.estimators.subset import BestSubset, support_of
from sparsewise.patterns.criteria import Criterion
from sparsewise.patterns.selection import Table, best_of_each_size, full_model_sigma
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import prepare
from sparsewise.runtime.checks import check_number
from sparsewise.runtime.running import Run

MAX_BEST = 10_000
_DEFAULT_MAX_SIZE = 200


def best_subsets(
    X: Any,
    y: Any = None,
    max_size: int | None = None,
    n_best: int = 1,
    max_time: float | None = 60,
    *,
    sample_weight: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """The `n_best` subsets of every size from 1 up, with all the criteria, as R's `regsubsets` gives them.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`.
    max_size : int, optional
        By default every size up to 200. Sizes stop at the rank of X.
    n_best : int, default=1
    max_time : float, default=60
    **options
        `sigma`, `K`, `prior`, `include`, `groups`, `fit_intercept`, `weight_kind`, `random_state`,
        `n_jobs` and `progress`, as for `BestSubset`.

    Returns
    -------
    DataFrame
        `size`, `rank` (1 is the best of its size), `support` (column positions), `features`, `rss`,
        `certified`, `r2`, `adjusted_r2`, `aic`, `cp`, `bic`, `ebic` and `msc`. A criterion that these data
        cannot support is NaN. ``attrs["note"]`` says if the sizes stopped early.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> sw.best_subsets(X, y, max_size=2)["features"].tolist()
    [('bmi',), ('bmi', 's5')]
    """
    if unusable := sorted(set(options) & {"criterion", "size", "cv", "candidates"}):
        raise TypeError(f"best_subsets takes no {unusable[0]!r}: that is a parameter of BestSubset.")
    settings = BestSubset(max_size=max_size, max_time=max_time, **options)
    check_number("n_best", n_best, at_least=1, below=MAX_BEST + 1, whole=True)
    settings._check_parameters()
    rng = as_generator(settings.random_state)
    with Run(max_time, settings.n_jobs, settings.progress) as run:
        sample, terms = settings._read(X, y, sample_weight)
        space = Space.of(prepare(sample, terms))
        wanted = min(space.size, _DEFAULT_MAX_SIZE if max_size is None else max_size)
        largest = 0 if space.problem.is_empty else min(wanted, space.max_rank)
        found = best_of_each_size(space, largest, n_best, rng, run) if largest else Table([], np.empty(0, dtype=bool))
    fits = [fit for fits in found.by_size for fit in fits]
    supports = [np.flatnonzero(support_of(space, fit.pattern, terms)) for fit in fits]
    size, rank = np.array([(len(fit.pattern), fit.rank) for fit in fits], dtype=np.int64).reshape(-1, 2).T
    share, problem = np.array([fit.rss for fit in fits]), space.problem
    rss = share * problem.scaling.y_norm**2
    with np.errstate(divide="ignore", invalid="ignore"):
        adjusted = np.where(rank < problem.dof, 1 - share * problem.dof / (problem.dof - rank), np.nan)
    columns = {
        "size": size,
        "rank": np.array([place + 1 for fits in found.by_size for place in range(len(fits))], dtype=np.int64),
        "support": pd.Series([tuple(support.tolist()) for support in supports], dtype=object),
        "features": pd.Series([sample.encoding.features_of(support) for support in supports], dtype=object),
        "rss": rss,
        "certified": found.certified[size],
        "r2": 1 - share,
        "adjusted_r2": adjusted,
    }
    criterion = Criterion("aic", problem.n, problem.dof, space.size, settings.sigma, settings.K, settings.prior)
    for name in ("aic", "cp", "bic", "ebic", "msc"):
        sigma = settings.sigma or (full_model_sigma(space) if name == "cp" else None)
        values = replace(criterion, name=name, sigma=sigma).value(rss, size, rank)
        meaningful = sigma is not None or (name != "cp") & (rank < problem.dof)
        columns[name] = np.where(meaningful, values, np.nan)
    table, reached = pd.DataFrame(columns), int(size.max(initial=0))
    if reached < wanted:
        cause = (
            f"the rank of the columns is {reached}" if problem.y.any() else "y is fitted exactly by no column at all"
        )
        table.attrs["note"] = f"Sizes stop at {reached}, because {cause}."
        if max_size is not None:
            warnings.warn(table.attrs["note"], stacklevel=2)
    elif max_size is None and wanted < space.size:
        table.attrs["note"] = f"Sizes stop at {reached}. Set max_size for more."
    return table
