"""A training table as `fit` and `compare` see it: in memory, or reduced to cross-products when it is large."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from sparsewise.estimators.base import cross_validates
from sparsewise.io import Batch, Recipe, Table, learn_recipe, open_table
from sparsewise.io.names import find, tidy
from sparsewise.io.reduced_folds import too_few_folds
from sparsewise.io.streaming import is_large, reduce_table
from sparsewise.problem.crossproducts import DEFAULT_FOLDS


@dataclass
class Study:
    table: Table
    recipe: Recipe
    scheduler: str | None = None
    fold_column: str | None = None

    @cached_property
    def large(self) -> bool:
        return is_large(self.table, self.recipe)

    @cached_property
    def batch(self) -> Batch:
        return self.recipe.load(self.table)

    @cached_property
    def fold_groups(self) -> np.ndarray | None:
        if self.fold_column is None:
            return None
        without_predictors = replace(self.recipe, columns=())
        parts = without_predictors.rows(self.table, fold_column=self.fold_column)
        return np.concatenate([np.asarray(rows.fold_groups) for rows in parts])

    def notes(self) -> list[str]:
        reduced = ["The table is large, so its rows were reduced to cross-products as they were read."]
        folds = [f"Rows with the same {self.fold_column!r} share a fold."]
        return self.table.notes + self.recipe.notes() + reduced * self.large + folds * bool(self.fold_column)

    def facts(self) -> dict[str, Any]:
        return {"target": self.recipe.target, "n_rows": self.recipe.n_rows, "notes": self.notes()}

    def fit(self, model: Any) -> Any:
        if not self.large:
            return fit_batch(model, self.batch, self.fold_groups)
        folds = getattr(model, "cv", DEFAULT_FOLDS)
        products = reduce_table(self.table, self.recipe, folds, model.random_state, self.scheduler, self.fold_column)
        if cross_validates(model) and len(products.factors) < 2:
            raise too_few_folds(self.table, self.fold_column)
        return model.fit(products)


def fit_batch(model: Any, batch: Batch, fold_groups: np.ndarray | None) -> Any:
    return model.fit(*batch, **({"fold_groups": fold_groups} if hasattr(model, "cv") else {}))


def open_data(given: SimpleNamespace) -> Table:
    dialect = {name: getattr(given, name) for name in ("encoding", "separator", "decimal", "date_order", "sheet")}
    return open_table(given.data, **dialect)


def open_study(table: Table, given: SimpleNamespace) -> Study:
    """Learn the recipe that the options ask for."""
    for every, some in (("squares", "square"), ("interactions", "interact")):
        if getattr(given, every) and getattr(given, some):
            raise ValueError(f"Give --{every} for all columns or --{some} for some, not both.")
    if given.scheduler and "-" in given.data:
        raise ValueError("--scheduler needs files that its workers can read, not standard input.")
    names = table.names
    fold_column = given.fold_groups and find([given.fold_groups], names, "column of fold groups")[0]
    roles = [name for name in (given.target, given.weights, given.counts) if name]
    if fold_column and any(find([name], names, "column") == [fold_column] for name in roles):
        raise ValueError(f"--fold-groups needs a column of its own. {fold_column!r} is the target, weights or counts.")
    options: dict[str, Any] = {
        "columns": name_list(given.columns, names) or None,
        "drop": name_list(given.drop, names) + [fold_column] * bool(fold_column),
        "categories": name_list(given.categories, names),
        "weights": given.weights,
        "counts": given.counts,
        "squares": given.squares or name_list(given.square, names) or False,
        "interactions": given.interactions or name_list(given.interact, names) or False,
    }
    recipe = learn_recipe(table, given.target, scheduler=given.scheduler, **options)
    if recipe.n_rows < 2:
        raise ValueError(f"Only one row of {table.label} can be used, and a fit needs at least two.")
    if fold_column:
        recipe = replace(recipe, left_out=recipe.left_out | {fold_column: "its labels only set the folds"})
    return Study(table, recipe, given.scheduler, fold_column)


def name_list(values: list[str] | None, names: Collection[str]) -> list[str]:
    """The names in a repeated option. Commas separate them, unless a whole value is itself a name."""
    parts = ([value] if tidy(value) in names else value.split(",") for value in values or ())
    return [name.strip() for part in parts for name in part if name.strip()]
