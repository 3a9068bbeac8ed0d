"""The second pass over a large table, which reduces its prepared rows to cross-products."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sparsewise.io.recipe import Recipe
from sparsewise.io.table import Table
from sparsewise.problem.crossproducts import CrossProducts, check_width
from sparsewise.problem.partitions import merge_by_tree
from sparsewise.runtime.checks import check_number


def design_width(recipe: Recipe) -> int:
    """The columns of X, counting each level of a text column."""
    return sum(len(column.levels) or 1 for column in recipe.columns) + len(recipe.products)


@dataclass(frozen=True)
class Reduction:
    """How to reduce a table. Each column in `marked` adds one more after X, which is 1 at its gaps."""

    recipe: Recipe
    folds: int
    seed: int
    fold_column: str | None = None
    marked: tuple[str, ...] = ()

    def of(self, table: Table, client: Any) -> CrossProducts:
        """The table's cross-products. With a `client`, workers read one file each."""
        check_number("folds", self.folds, at_least=1, whole=True)
        check_width(design_width(self.recipe) + len(self.marked), self.folds)
        if client is None:
            return self._read(table)
        from dask import delayed

        return client.compute(merge_by_tree([delayed(self._read)(file) for file in table.split()])).result()

    def _read(self, table: Table) -> CrossProducts:
        return CrossProducts.from_chunks(
            self._chunks(table), folds=self.folds, random_state=self.seed, weight_kind=self.recipe.weight_kind
        )

    def _chunks(self, table: Table) -> Iterator[tuple[Any, ...]]:
        for rows in self.recipe.pieces(table, fold_column=self.fold_column):
            X, y, weights = self.recipe.prepare(rows)
            if self.marked:
                # No tidied name starts with a space, so these clash with none.
                marks = rows.numbers[list(self.marked)].isna().astype(float).add_prefix(" ").reset_index(drop=True)
                X = pd.concat([X, marks], axis=1)
            yield X, y, weights, rows.fold_groups
