"""Fitting a table that does not fit in memory, here or on a Dask cluster."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from sparsewise.io.cells import MISSING_LEVEL
from sparsewise.io.learning import learn_recipe
from sparsewise.io.recipe import Batch, Recipe
from sparsewise.io.table import Table
from sparsewise.problem.crossproducts import CrossProducts, check_width, max_columns
from sparsewise.problem.encoding import Encoding
from sparsewise.problem.factors import RowFactor, stack_factors
from sparsewise.problem.partitions import merge_by_tree
from sparsewise.problem.sample import Stacked
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_number

LARGE_CELLS = 2**23
_FOLDS = 10
_BYTES_PER_CELL = 32  # a fit holds about four copies of its rows, or of its cross-products


class HeldOut(NamedTuple):
    """Mean squared errors and the seconds that fitting took, each models × folds."""

    errors: Floats
    seconds: Floats


def is_large(table: Table, recipe: Recipe) -> bool:
    """Whether to fit from cross-products rather than load the rows. ValueError if neither can be done."""
    cells, width = recipe.n_rows * len(recipe.feature_names), _width(recipe)
    if cells <= LARGE_CELLS:
        return False
    narrow = width <= max_columns(_FOLDS)
    if narrow and _FOLDS * width**2 < cells:
        return True
    needed, free = cells * _BYTES_PER_CELL, _free_memory()
    if needed > free and not narrow:
        raise ValueError(
            f"Cannot fit {table.label}: {recipe.n_rows:,} rows by {width:,} columns need about {needed / 1e9:,.1f} GB "
            f"of memory, and {free / 1e9:,.1f} GB is free. Choose fewer rows, or at most {max_columns(_FOLDS):,} "
            "columns (counting levels, squares and interactions), which can be fitted with any number of rows."
        )
    return needed > free


def learn_recipe_on(scheduler: str | None, table: Table, target: str, **options: Any) -> Recipe:
    """`learn_recipe`, with each file read by a worker of the cluster at `scheduler`."""
    with connected(scheduler) as client:
        return learn_recipe(table, target, apply=partial(_apply, client), **options)


def reduce_table(
    table: Table, recipe: Recipe, folds: int = 10, random_state: int = 0, scheduler: str | None = None
) -> CrossProducts:
    """The cross-products of the prepared rows, in one pass. With a `scheduler`, workers read one file each."""
    with connected(scheduler) as client:
        return _reduce(client, table, recipe, folds, random_state, ())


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
    folds: int = 10,
    random_state: int = 0,
    scheduler: str | None = None,
) -> HeldOut:
    """Cross-validate linear estimators in one pass over the table.

    Fill-in means and the commonest levels come from each split's training rows. A model that itself
    cross-validates does so within those rows.
    """
    check_number("folds", folds, at_least=2, whole=True)
    parts = folds * math.ceil(_FOLDS / folds)  # so that even two folds leave several for a model's own use
    gappy = tuple(column.name for column in recipe.columns if column.gaps and column.kind != "text")
    if _width(recipe) + len(gappy) > max_columns(parts):
        gappy = ()
    with connected(scheduler) as client:
        products = _reduce(client, table, recipe, parts, random_state, gappy)
        present = sorted({part % folds for part in products.factors})
        if len(present) < 2:
            raise ValueError(f"There are too few distinct rows in {table.label} to hold some out.")
        jobs = [(model, fold) for model in models for fold in present]
        results = list(_apply(client, partial(_held_out, products, recipe, gappy, folds), jobs))
    return HeldOut(*np.array(results).reshape(len(models), len(present), 2).transpose(2, 0, 1))


def _width(recipe: Recipe) -> int:
    return sum(len(column.levels) or 1 for column in recipe.columns) + len(recipe.products)


def _free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the cluster, or None for this process."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError("A scheduler needs Dask: pip install 'sparsewise[dask]'.") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client.as_current():
        try:
            if not client.nthreads():
                raise ValueError(f"The Dask scheduler at {scheduler} has no workers. Start one with `dask worker`.")
            yield client
        except KilledWorker:
            raise ValueError("Several workers died on the same task. Give them more memory.") from None
        finally:
            client.close()


def _apply(client: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    """`map`, on the cluster if there is one."""
    return map(function, items) if client is None else client.gather(client.map(function, items, pure=False))


def _reduce(client: Any, table: Table, recipe: Recipe, folds: int, seed: int, gappy: tuple[str, ...]) -> CrossProducts:
    options = {"folds": folds, "random_state": seed, "weight_kind": recipe.weight_kind}
    check_width(_width(recipe) + len(gappy), CrossProducts(folds, seed).folds)
    read = partial(_reduce_here, recipe, gappy, options)
    if client is None:
        return read(table)
    from dask import delayed

    return client.compute(merge_by_tree([delayed(read)(file) for file in table.split()])).result()


def _reduce_here(recipe: Recipe, gappy: tuple[str, ...], options: dict[str, Any], table: Table) -> CrossProducts:
    """Reduce the prepared rows, followed by one column for each of `gappy` that marks its gaps."""

    def batches() -> Iterator[Batch]:
        for rows in recipe.pieces(table):
            batch = recipe.prepare(rows)
            if gappy:
                # No tidied name starts with a space, so these clash with none.
                gaps = rows.numbers[list(gappy)].isna().astype(float).add_prefix(" ").reset_index(drop=True)
                batch = batch._replace(X=pd.concat([batch.X, gaps], axis=1))
            yield batch

    return CrossProducts.from_chunks(batches(), **options)


def _held_out(
    products: CrossProducts, recipe: Recipe, gappy: tuple[str, ...], folds: int, job: tuple[Any, int]
) -> tuple[float, float]:
    """One model's error in one fold, and the seconds that its fit took."""
    model, fold = job
    marked = products.encoding
    assert marked is not None
    encoding = Encoding(len(recipe.feature_names), tuple(recipe.feature_names), marked.levels)
    sides: tuple[list[RowFactor], list[RowFactor]] = [], []
    for part, factor in products.factors.items():
        sides[part % folds == fold].append(replace(factor, count=factor.weight) if recipe.counts else factor)
    mean = np.average([factor.mean for factor in sides[0]], axis=0, weights=[factor.weight for factor in sides[0]])
    refill = _refilling(encoding, recipe, gappy, mean)
    train, test = (stack_factors(encoding, [factor.times(refill) for factor in side])[0] for side in sides)
    start = time.perf_counter()
    fitted = clone(model).fit(Stacked(train))
    seconds = time.perf_counter() - start
    error = test.mean_squared_error(sparse.csr_array(fitted.coef_[None]), np.array([fitted.intercept_]))
    return float(error[0]), seconds


def _refilling(encoding: Encoding, recipe: Recipe, gappy: tuple[str, ...], mean: Floats) -> sparse.csr_array:
    """The linear map from [X, gap marks, y] to [X, y] as training rows with these means would prepare it."""
    starts = np.searchsorted(encoding.feature_of_column, np.arange(encoding.n_features))
    width = len(encoding.feature_of_column)
    refill = sparse.eye_array(len(mean), width + 1, format="lil")
    refill[width, width] = 0
    refill[len(mean) - 1, width] = 1
    mark_of = {name: mark for mark, name in enumerate(gappy, width)}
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
