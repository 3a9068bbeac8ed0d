"""Fitting a table that does not fit in memory, here or on a Dask cluster."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsewise.io.cluster import connected
from sparsewise.io.recipe import Batch, Recipe
from sparsewise.io.reduced_folds import score_folds
from sparsewise.io.reduction import Reduction, design_width
from sparsewise.io.table import Table
from sparsewise.problem.crossproducts import DEFAULT_FOLDS, CrossProducts, max_columns
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_number

LARGE_CELLS = 2**23
_BYTES_PER_CELL = 32  # a fit holds about four copies of its rows, or of its cross-products


class HeldOutErrors(NamedTuple):
    """Mean squared errors and the seconds that fitting took, each models × folds."""

    errors: Floats
    seconds: Floats


def is_large(table: Table, recipe: Recipe) -> bool:
    """Whether to fit from cross-products rather than load the rows. ValueError if neither can be done."""
    cells, width = recipe.n_rows * len(recipe.feature_names), design_width(recipe)
    if cells <= LARGE_CELLS:
        return False
    most = max_columns(DEFAULT_FOLDS)
    narrow = width <= most
    if narrow and DEFAULT_FOLDS * width**2 < cells:
        return True
    needed, free = cells * _BYTES_PER_CELL, _free_memory()
    if needed > free and not narrow:
        raise ValueError(
            f"Cannot fit {table.label}: {recipe.n_rows:,} rows by {width:,} columns need about {needed / 1e9:,.1f} GB "
            f"of memory, and {free / 1e9:,.1f} GB is free. Choose fewer rows, or at most {most:,} "
            "columns (counting levels, squares and interactions), which can be fitted with any number of rows."
        )
    return needed > free


def reduce_table(
    table: Table,
    recipe: Recipe,
    folds: int = DEFAULT_FOLDS,
    random_state: int = 0,
    scheduler: str | None = None,
    fold_column: str | None = None,
) -> CrossProducts:
    """The cross-products of the prepared rows, in one pass.

    With a `scheduler`, workers read one file each. Rows with the same label in `fold_column` share a fold.
    """
    with connected(scheduler) as client:
        return Reduction(recipe, folds, random_state, fold_column).of(table, client)


def sample_rows(table: Table, recipe: Recipe, count: int, random_state: int = 0) -> Batch:
    """Up to `count` of the training rows, drawn without replacement, prepared and in the table's order."""
    check_number("count", count, at_least=1, whole=True)
    wanted = np.sort(np.random.default_rng(random_state).choice(recipe.n_rows, min(count, recipe.n_rows), False))
    batches, start = [], 0
    for rows in recipe.rows(table):
        first, last = np.searchsorted(wanted, [start, start + len(rows)])
        if last > first:
            batches.append(recipe.prepare(rows.take(wanted[first:last] - start)))
        start += len(rows)
    return recipe.join(batches, table)


def held_out_errors(
    models: Sequence[Any],
    table: Table,
    recipe: Recipe,
    folds: int = DEFAULT_FOLDS,
    random_state: int = 0,
    scheduler: str | None = None,
    fold_column: str | None = None,
) -> HeldOutErrors:
    """Cross-validate linear estimators in one pass over the table.

    Fill-in means and the commonest levels come from each split's training rows. A model that itself
    cross-validates does so within those rows.
    """
    with connected(scheduler) as client:
        scores = score_folds(models, table, Reduction(recipe, folds, random_state, fold_column), client)
    return HeldOutErrors(scores.errors, scores.seconds)


def _free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available
