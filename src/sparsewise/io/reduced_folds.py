"""Cross-validation from one pass over a large table, with each split prepared from its own training rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sparsewise.io.cells import MISSING_LEVEL
from sparsewise.io.cluster import map_on
from sparsewise.io.recipe import Recipe
from sparsewise.io.reduction import Reduction, design_width
from sparsewise.io.table import Table
from sparsewise.problem.crossproducts import DEFAULT_FOLDS, CrossProducts, max_columns
from sparsewise.problem.encoding import Encoding
from sparsewise.problem.factors import RowFactor, stack_factors
from sparsewise.problem.sample import Stacked
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_number


class FoldScores(NamedTuple):
    """Mean squared errors and the seconds that fitting took, each models × folds, and the weight in each fold."""

    errors: Floats
    seconds: Floats
    weights: Floats


def score_folds(models: Sequence[Any], table: Table, reduction: Reduction, client: Any) -> FoldScores:
    """Fit each model without each fold of `reduction` that has rows, and score it on that fold."""
    recipe, folds = reduction.recipe, reduction.folds
    check_number("folds", folds, at_least=2, whole=True)
    parts = folds * math.ceil(DEFAULT_FOLDS / folds)  # so that even two folds leave several for a model's own use
    marked = tuple(column.name for column in recipe.columns if column.gaps and column.kind != "text")
    if design_width(recipe) + len(marked) > max_columns(parts):
        marked = ()
    products = replace(reduction, folds=parts, marked=marked).of(table, client)
    weights = np.bincount(np.array(list(products.factors)) % folds, [f.weight for f in products.factors.values()])
    present = np.flatnonzero(weights).tolist()
    # Every split has to leave two parts to train on, for a model that cross-validates.
    if any(sum(part % folds != fold for part in products.factors) < 2 for fold in present):
        raise too_few_folds(table, reduction.fold_column)
    jobs = [(model, fold) for model in models for fold in present]
    results = list(map_on(client, partial(_score_fold, products, recipe, marked, folds), jobs))
    errors, seconds = np.array(results).reshape(len(models), len(present), 2).transpose(2, 0, 1)
    return FoldScores(errors, seconds, weights[present].astype(float))


def too_few_folds(table: Table, fold_column: str | None) -> ValueError:
    if fold_column is None:
        return ValueError(f"There are too few distinct rows in {table.label} to hold some out.")
    return ValueError(
        f"The labels in {fold_column!r} fall into too few folds to cross-validate. In a large table a label's hash "
        "picks its fold, so use a column with more labels, or another random_state."
    )


def _score_fold(
    products: CrossProducts, recipe: Recipe, marked: tuple[str, ...], folds: int, job: tuple[Any, int]
) -> tuple[float, float]:
    """One model's error in one fold, and the seconds that its fit took."""
    model, fold = job
    assert products.encoding is not None
    encoding = Encoding(len(recipe.feature_names), tuple(recipe.feature_names), products.encoding.levels)
    sides: tuple[list[RowFactor], list[RowFactor]] = [], []
    for part, factor in products.factors.items():
        sides[part % folds == fold].append(replace(factor, count=factor.weight) if recipe.counts else factor)
    mean = np.average([factor.mean for factor in sides[0]], axis=0, weights=[factor.weight for factor in sides[0]])
    refill = _refilling(encoding, recipe, marked, mean)
    train, test = (stack_factors(encoding, [factor.times(refill) for factor in side])[0] for side in sides)
    start = time.perf_counter()
    fitted = clone(model).fit(Stacked(train))
    seconds = time.perf_counter() - start
    error = test.mean_squared_error(sparse.csr_array(fitted.coef_[None]), np.array([fitted.intercept_]))
    return float(error[0]), seconds


def _refilling(encoding: Encoding, recipe: Recipe, marked: tuple[str, ...], mean: Floats) -> sparse.csr_array:
    """The linear map from [X, gap marks, y] to [X, y] as training rows with these means would prepare it."""
    starts = np.searchsorted(encoding.feature_of_column, np.arange(encoding.n_features))
    width = len(encoding.feature_of_column)
    refill = sparse.eye_array(len(mean), width + 1, format="lil")
    refill[width, width] = 0
    refill[len(mean) - 1, width] = 1
    mark_of = {name: mark for mark, name in enumerate(marked, width)}
    for start, column in zip(starts.tolist(), recipe.columns, strict=False):
        if column.kind == "text":
            shares = mean[start : start + len(column.levels)]
            named = np.array(column.levels) != MISSING_LEVEL
            for unseen in start + np.flatnonzero(shares == 0):
                refill[unseen, unseen] = 0
                refill[unseen, start + np.argmax(np.where(named, shares, 1e-300 * (shares > 0)))] = 1
        elif column.name in mark_of and (present := 1 - mean[mark_of[column.name]]) > 1e-12:
            # Filling with m + δ adds δ times the mark, and m + δ is the mean of the cells that are present.
            refill[mark_of[column.name], start] = (mean[start] - float(column.fill)) / present
    return refill.tocsr()
