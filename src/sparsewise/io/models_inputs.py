"""New rows for a saved model: a DataFrame for one fitted to a file, and a file for one fitted in Python."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparsewise.io.cells import CellError, to_numbers
from sparsewise.io.dates import order_shown, share_of_dates
from sparsewise.io.frames import FrameSource
from sparsewise.io.names import find, is_unnamed, tidy
from sparsewise.io.recipe import Recipe, Substitutions
from sparsewise.io.rows import Column
from sparsewise.io.sources import Chunk
from sparsewise.io.table import Table
from sparsewise.problem.encoding import Encoding
from sparsewise.runtime.arrays import Matrix
from sparsewise.runtime.words import counted, quoted

_MOST_DAYS = 10**6  # a larger number in a date column is a date such as 20240131


@dataclass(frozen=True)
class RecipeEncoding(Encoding):
    """An encoding that first prepares a DataFrame as the reader prepared the training file."""

    recipe: Recipe = field(kw_only=True)

    def transform(self, X: Any, owner: str = "the model") -> Matrix:
        if isinstance(X, pd.DataFrame) and len(X):
            source, substitutions = FrameSource(X), Substitutions()
            columns = tuple(replace(c, kind="number") if _holds_days(source, c) else c for c in self.recipe.columns)
            recipe = replace(self.recipe, columns=columns)
            [rows] = recipe.rows(Table([source]), training=False)
            X = recipe.prepare(rows, substitutions).X
            for note in substitutions.notes():
                warnings.warn(note, stacklevel=4)
        return super().transform(X, owner)


def _holds_days(source: FrameSource, column: Column) -> bool:
    """Whether a column of dates has already been turned into days."""
    if column.kind != "date":
        return False
    values = source.frame[find([column.name], source.names, "column")[0]]
    return values.dtype.kind == "f" and not (values.abs() > _MOST_DAYS).any()


def frames_without_recipe(encoding: Encoding, table: Table) -> Iterator[pd.DataFrame]:
    """The rows of a table for a model that was fitted in Python, and so has no values to fill gaps with."""
    names = _columns_for(encoding, table)
    first = next(table.chunks(names), None)
    if first is None:
        return
    columns = [
        Column(name, "text", tidy(levels[0]), tuple(map(tidy, levels)))
        if (levels := encoding.levels.get(j))
        else _number_or_date(name, first)
        for j, name in enumerate(names)
    ]
    substitutions = Substitutions()
    for X, _, _ in Recipe("", tuple(columns)).batches(table, training=False, substitutions=substitutions):
        if substitutions.gaps:
            raise ValueError(
                f"There are gaps in {quoted(substitutions.gaps)} of {table.label}. The model was fitted in "
                "Python, so it has no means to fill them with. Fill them in, or fit it with `sparsewise fit`."
            )
        for (name, _), unseen in substitutions.unseen.items():
            raise ValueError(f"Column {name!r} has levels that the model did not see in training: {quoted(unseen)}.")
        for j, levels in encoding.levels.items():
            X[names[j]] = X[names[j]].cat.rename_categories(levels)
        yield X.set_axis(encoding.feature_names, axis=1)


def _columns_for(encoding: Encoding, table: Table) -> list[str]:
    if encoding.names is not None or set(encoding.feature_names) <= set(table.names):
        return find(encoding.feature_names, table.names, "column")
    names = [name for name in table.names if not is_unnamed(name)]
    if len(names) != encoding.n_features:
        raise ValueError(
            f"The model was fitted to {counted(encoding.n_features, 'column')} without names, but {table.label} "
            f"has {len(names):,}. Give just those columns in their order, or name them x0, x1 and so on."
        )
    warnings.warn("The model has no column names, so columns are matched by position.", stacklevel=2)
    return names


def _number_or_date(name: str, chunk: Chunk) -> Column:
    """An encoding does not say which of its numbers were dates, so the cells decide."""
    cells = chunk.cells[name]
    with suppress(CellError):
        to_numbers(cells, chunk.dialect.decimal)
        return Column(name, "number", np.nan)
    texts = [text for text in cells.cast(pa.string()).unique().to_pylist() if text]
    return Column(
        name, "date" if share_of_dates(texts[:500]) >= 0.5 else "number", np.nan, date_order=order_shown(texts)
    )
