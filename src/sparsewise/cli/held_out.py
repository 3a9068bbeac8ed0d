"""Cross-validation of whole analyses: fill-in means, levels and tuning all come from a fold's training rows."""

import time
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyRegressor

from sparsewise.cli.study import Study, fit_batch
from sparsewise.estimators.subset import BestSubset
from sparsewise.io import Recipe, Rows, Table
from sparsewise.io.cluster import connected, joblib_on
from sparsewise.io.reduced_folds import score_folds
from sparsewise.io.reduction import Reduction
from sparsewise.problem.folds import make_splits, mean_over_folds
from sparsewise.problem.sample import read_sample
from sparsewise.report.summary import number
from sparsewise.runtime.arrays import Floats, Mask
from sparsewise.runtime.running import Run

BASELINE = "mean only"
# A search finds its subset early and spends the rest of its time on the proof, which a fold does not need.
_SEARCH_SECONDS = 2.0


@dataclass(frozen=True)
class HeldOut:
    """`scores` has each method's mean squared `error`, its `std_error`, `r2` and the `seconds` of a typical fit.

    `predicted` has each method's held-out prediction of every row, unless the table was too large for that.
    """

    scores: pd.DataFrame
    folds: int
    predicted: dict[str, Floats]

    def __str__(self) -> str:
        table = self.scores.set_index("method").rename_axis(None)
        formats = {"error": number, "std_error": number, "r2": "{:.3f}".format, "seconds": "{:.2g}".format}
        return (
            f"Mean squared error on held-out rows, over {self.folds} folds, best first\n\n"
            f"{table.to_string(formatters=formats, col_space=8)}\n\n"
            "r2 is the share of the mean's error that a method removes. seconds is the median time of one fit."
        )


class _Outcome(NamedTuple):
    predicted: Floats
    seconds: float
    trouble: list[str]


def cross_validate(
    study: Study, models: dict[str, Any], folds: int, seed: int, jobs: int | None, max_time: float | None
) -> HeldOut:
    """Score the models and the mean on the same folds. `max_time` is the user's own limit, if any."""
    models = {name: clone(model).set_params(n_jobs=1, progress=False) for name, model in models.items()}
    for model in models.values():
        if isinstance(model, BestSubset) and max_time is None:
            model.set_params(max_time=_SEARCH_SECONDS)
    if study.large:
        return _from_cross_products(study, models | {BASELINE: BestSubset(size=0, progress=False)}, folds, seed)
    return _from_rows(study, models | {BASELINE: DummyRegressor()}, folds, seed, jobs)


def _from_cross_products(study: Study, models: dict[str, Any], folds: int, seed: int) -> HeldOut:
    reduction = Reduction(study.recipe, folds, seed, study.fold_column)
    with connected(study.scheduler) as client:
        found = score_folds(list(models.values()), study.table, reduction, client)
    errors, seconds = (pd.DataFrame(values.T, columns=list(models)) for values in (found.errors, found.seconds))
    return HeldOut(_scores(errors, seconds, found.weights), len(errors), {})


def _from_rows(study: Study, models: dict[str, Any], folds: int, seed: int, jobs: int | None) -> HeldOut:
    sample = read_sample(*study.batch, study.recipe.weight_kind)
    y, weights, groups = sample.y, sample.weights, study.fold_groups
    if len(np.unique(sample.first_copy if groups is None else groups)) < 3:
        raise ValueError("Cross-validation needs at least three distinct rows, or three fold groups.")
    tests = [
        np.isin(np.arange(len(y)), s.test) for s in make_splits(sample, folds, groups, np.random.default_rng(seed))
    ]
    parts = list(study.recipe.rows(study.table))
    tasks = (joblib.delayed(_one_fold)(models, study.table, study.recipe, parts, test, groups) for test in tests)
    outcomes: list[dict[str, _Outcome]] = []
    with joblib_on(study.scheduler, jobs), Run(progress="auto") as run:
        for outcome in joblib.Parallel(return_as="generator")(tasks):
            outcomes.append(outcome)
            run.show("Cross-validating", len(outcomes) / len(tests))
    predicted = {name: np.empty(len(y)) for name in models}
    for name, values in predicted.items():
        for test, outcome in zip(tests, outcomes, strict=True):
            values[test] = outcome[name].predicted
        if troubled := [outcome[name].trouble[0] for outcome in outcomes if outcome[name].trouble]:
            warnings.warn(f"{name}, in {len(troubled)} of {len(tests)} folds: {troubled[0]}", stacklevel=2)
    errors = {n: [np.average((y - p)[t] ** 2, weights=weights[t]) for t in tests] for n, p in predicted.items()}
    seconds = {name: [outcome[name].seconds for outcome in outcomes] for name in models}
    shares = [weights[test].sum() for test in tests]
    return HeldOut(_scores(pd.DataFrame(errors), pd.DataFrame(seconds), shares), len(tests), predicted)


def _one_fold(
    models: dict[str, Any], table: Table, recipe: Recipe, parts: list[Rows], test: Mask, groups: np.ndarray | None
) -> dict[str, _Outcome]:
    masks = np.split(test, np.cumsum([len(rows) for rows in parts])[:-1])
    training, held = (
        [rows.take(mask == side) for rows, mask in zip(parts, masks, strict=True) if (mask == side).any()]
        for side in (False, True)
    )
    recipe = recipe.relearn(training)
    train, new = (recipe.join([recipe.prepare(rows) for rows in side], table) for side in (training, held))
    outcomes = {}
    for name, model in models.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            started = time.perf_counter()
            try:
                fitted = fit_batch(clone(model), train, None if groups is None else groups[~test])
            except ValueError as error:
                raise ValueError(f"{name} cannot be fitted to the {len(train.X):,} rows of a fold: {error}") from None
            seconds = time.perf_counter() - started
        outcomes[name] = _Outcome(fitted.predict(new.X), seconds, [str(warning.message) for warning in caught])
    return outcomes


def _scores(errors: pd.DataFrame, seconds: pd.DataFrame, shares: Any) -> pd.DataFrame:
    """From one row for each fold and one column for each method. The median time leaves out compilation."""
    mean, std_error = mean_over_folds(errors, shares)
    scores = pd.DataFrame({"error": mean, "std_error": std_error}, index=errors.columns)
    scores = scores.assign(r2=1 - scores["error"] / scores["error"][BASELINE], seconds=seconds.median())
    return scores.sort_values("error", kind="stable").rename_axis("method").reset_index()
