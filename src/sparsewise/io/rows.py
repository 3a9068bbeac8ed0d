"""From a chunk of cells to typed rows that still have their gaps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsewise.io.cells import CellError, refuse, to_levels, to_numbers
from sparsewise.io.dates import to_days
from sparsewise.io.sources import Chunk


@dataclass(frozen=True)
class Column:
    """A predictor: its kind is "number", "date" or "text".

    `fill` is the training mean, or for text the commonest level. `gaps` counts the training gaps.
    """

    name: str
    kind: str
    fill: float | str = 0.0
    levels: tuple[str, ...] = ()
    gaps: int = 0
    date_order: str | None = None


class Roles(NamedTuple):
    """The columns that training needs beside the predictors."""

    target: str
    weights: str | None = None
    counts: str | None = None

    @property
    def weighting(self) -> str | None:
        return self.weights or self.counts

    @property
    def names(self) -> list[str]:
        return [name for name in self if name]


@dataclass(frozen=True)
class Rows:
    """Rows before anything learnt is applied: NaN for gaps, and whatever levels occur."""

    numbers: pd.DataFrame
    texts: dict[str, pd.Categorical]
    y: np.ndarray | None = None
    weights: np.ndarray | None = None
    fold_groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        """The rows at these positions, or where this mask is true."""
        return Rows(
            self.numbers.iloc[rows],
            {name: levels[rows] for name, levels in self.texts.items()},
            *(None if values is None else values[rows] for values in (self.y, self.weights, self.fold_groups)),
        )


def usable_rows(chunk: Chunk, roles: Roles) -> tuple[Chunk, np.ndarray, np.ndarray | None]:
    """The rows that have a target and a positive weight, with those targets and weights."""
    with _naming_the_cell(chunk, roles.target, "target column"):
        y = to_numbers(chunk.cells[roles.target], chunk.dialect.decimal)
    keep = ~np.isnan(y)
    name = roles.weighting
    if name is None:
        return chunk.take(keep), y[keep], None
    with _naming_the_cell(chunk, name, "counts column" if roles.counts else "weights column"):
        values = to_numbers(chunk.cells[name], chunk.dialect.decimal)
        refuse(keep & ~(values >= 0), "must be a number of at least 0")
        if roles.counts:
            refuse(keep & (values % 1 > 0), "is not a whole number. Use the column as weights instead")
    keep &= values > 0
    return chunk.take(keep), y[keep], values[keep]


def typed_rows(
    chunk: Chunk, columns: Sequence[Column], y: np.ndarray | None = None, weights: np.ndarray | None = None
) -> Rows:
    numeric = [column for column in columns if column.kind != "text"]
    values = np.empty((chunk.cells.num_rows, len(numeric)), order="F")
    for position, column in enumerate(numeric):
        cells = chunk.cells[column.name]
        with _naming_the_cell(chunk, column.name, "column"):
            if column.kind == "date":
                values[:, position] = to_days(cells, chunk.dialect.date_order or column.date_order)
            else:
                values[:, position] = to_numbers(cells, chunk.dialect.decimal)
    texts = {column.name: to_levels(chunk.cells[column.name]) for column in columns if column.kind == "text"}
    return Rows(pd.DataFrame(values, columns=[column.name for column in numeric], copy=False), texts, y, weights)


@contextmanager
def _naming_the_cell(chunk: Chunk, name: str, role: str) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        value = chunk.cells[name][error.row].as_py()
        cell = "an empty cell" if value in (None, "") else repr(str(value)[:60])
        advice = {
            "column": " If the column holds labels, fit with it named in the categories option.",
            "target column": " The target must be numeric.",
        }.get(role, "")
        raise ValueError(
            f"In {role} {name!r}, {chunk.locate(error.row)}: {cell} {error.problem}."
            + (advice if error.problem.startswith("is not a ") else "")
        ) from None
