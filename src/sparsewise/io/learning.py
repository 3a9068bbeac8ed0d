"""Learning a recipe in one pass over the training table."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsewise.io import limits
from sparsewise.io.cells import NUMBER_GAPS, is_numeric, mostly_numbers, plain_numbers, spellings
from sparsewise.io.dates import is_dated, order_shown, share_of_dates
from sparsewise.io.limits import check_limit
from sparsewise.io.names import find, is_unnamed
from sparsewise.io.recipe import Recipe
from sparsewise.io.rows import Column, Rows, typed_rows, usable_rows
from sparsewise.io.sources import Chunk
from sparsewise.io.table import Table
from sparsewise.io.tally import Tally
from sparsewise.runtime.words import quoted

_TOTAL = re.compile(r"(grand |sub)?totals?:?|(sum|average|mean):?", re.IGNORECASE)
_IDENTIFIER = "text that differs in all or nearly all rows"
_KIND_SAMPLE = 500


def learn_recipe(
    table: Table,
    target: str,
    *,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    categories: Sequence[str] = (),
    weights: str | None = None,
    counts: str | None = None,
    squares: bool | Sequence[str] = False,
    interactions: bool | Sequence[str] = False,
    apply: Callable[..., Iterable["_Survey"]] = map,
) -> Recipe:
    """Learn the kind, the fill-in mean and the levels of each column.

    Parameters
    ----------
    table : Table
        The training table.
    target : str
        The column to predict. Here and below, a name may be in another letter case.
    columns, drop : list of str
        The predictors to use (by default all), and those to leave out.
    categories : list of str
        Columns to read as labels whatever they hold.
    weights, counts : str, optional
        A column of relative weights, or one that says how many times each row occurred.
    squares, interactions : bool or list of str
        The numeric columns to square, and those to multiply in pairs. True means all of them.
    apply : callable, default=map
        Maps a function over the files, perhaps in other processes.
    """
    if weights and counts:
        raise ValueError("Give a column of weights or a column of counts, not both.")
    [target] = find([target], table.names, "target")
    weights = find([weights], table.names, "weights column")[0] if weights else None
    counts = find([counts], table.names, "counts column")[0] if counts else None
    if target in (weights, counts):
        raise ValueError(f"{target!r} cannot be both the target and the weights or counts.")
    roles = [name for name in (target, weights, counts) if name]
    labels = set(find(categories, table.names, "category column"))
    names, left_out = _choose(table, roles, columns, drop)
    squares, interactions = (
        option if isinstance(option, bool) else find(option, table.names, "column to multiply")
        for option in (squares, interactions)
    )

    found = {name: Column(name, "text") for name in names if name in labels}
    survey = _Survey(names, labels, target, weights, counts, squares, interactions, found)
    files = table.split()
    if len(files) > 1:  # the first rows settle the kinds for every file
        [start] = apply(partial(survey.of, first_rows=True), files[:1])
        survey = start.emptied()
    for file, part in zip(files, apply(survey.emptied().of, files), strict=True):
        if any(survey.found.get(name, column) != column for name, column in part.found.items()):
            [part] = apply(survey.emptied().of, [file])  # an earlier file has since settled another kind
        survey.merge(part)
    tally, n_read = survey.tally, survey.n_read
    if not n_read:
        raise ValueError(f"There are no rows below the header of {table.label}.")
    if not tally.n_rows:
        weighted = " and a positive weight" if len(roles) > 1 else ""
        raise ValueError(f"No row of {table.label} has a value of the target {target!r}{weighted}.")

    used, unusable = survey.finish()
    left_out |= unusable
    if not used:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in list(left_out.items())[:5])
        raise ValueError(f"There is no column in {table.label} to predict {target!r} from.{reasons}")
    products = _products(used, squares, interactions, tally)
    recipe = Recipe(target, used, weights, counts, products, left_out, tally.n_rows, n_read - tally.n_rows)
    if clashes := [name for name, count in Counter(recipe.feature_names).items() if count > 1]:
        raise ValueError(f"The table already has {quoted(clashes)}. Drop or rename it to add the product.")
    return recipe


def _choose(
    table: Table, roles: list[str], columns: Sequence[str] | None, drop: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The candidate predictors, and the reason for each column that is not one."""
    chosen = set(table.names if columns is None else find(columns, table.names, "chosen column"))
    dropped = set(find(drop, table.names, "column to drop"))
    if clashes := dropped.intersection(roles):
        raise ValueError(f"Cannot drop {quoted(sorted(clashes))}: it holds the target, weights or counts.")
    left_out = {}
    for name in table.names:
        if name in dropped:
            left_out[name] = "dropped on request"
        elif name not in chosen and name not in roles:
            left_out[name] = "not among the chosen columns"
        elif columns is None and is_unnamed(name) and name not in roles:
            left_out[name] = "no name in the header, as with row numbers"
    return [name for name in table.names if name not in left_out and name not in roles], left_out


class _Total(NamedTuple):
    """A last row that may hold totals: it is labelled so, or its target is the sum of those above."""

    place: str
    labelled: bool
    numbers: pd.Series


@dataclass
class _Survey:
    """The state of the pass. A column gets its kind from the first chunk in which it has a value."""

    names: list[str]
    labels: set[str]
    target: str
    weights: str | None
    counts: str | None
    squares: bool | Sequence[str]
    interactions: bool | Sequence[str]
    found: dict[str, Column]
    identifiers: set[str] = field(default_factory=set)
    tally: Tally = field(default_factory=Tally)
    n_read: int = 0
    total: _Total | None = None

    def emptied(self) -> "_Survey":
        """A survey of no rows that knows the same kinds."""
        return replace(
            self, found=dict(self.found), identifiers=set(self.identifiers), tally=Tally(), n_read=0, total=None
        )

    def of(self, table: Table, first_rows: bool = False) -> "_Survey":
        """A survey of `table` alone, or of its first chunk, that starts from the kinds known here."""
        survey, last = self.emptied(), None
        roles = [name for name in (self.target, self.weights, self.counts) if name]
        for chunk in table.chunks(self.names + roles, self.labels):
            survey.n_read += chunk.cells.num_rows
            chunk, y, weights = usable_rows(chunk, self.target, self.weights, self.counts)
            if len(y):
                last = chunk, survey.add(chunk, y, weights)
                if first_rows:
                    break
        survey.total = _possible_total(*last) if last else None
        return survey

    def merge(self, later: "_Survey") -> None:
        self.found |= later.found
        self.identifiers |= later.identifiers
        self.tally.merge(later.tally)
        self.n_read += later.n_read
        if later.tally.n_rows:
            self.total = later.total
        self._check_limits()

    def add(self, chunk: Chunk, y: np.ndarray, weights: np.ndarray | None) -> Rows:
        for name in self.names:
            if name not in self.found and (column := _recognise(name, chunk)):
                self.found[name] = column
        active = [column for name, column in self.found.items() if name not in self.identifiers]
        rows = typed_rows(chunk, active, y, weights)
        self.tally.add(rows)
        self._check_limits()
        return rows

    def _check_limits(self) -> None:
        _check_products(list(self.found.values()), self.squares, self.interactions)
        for name in [name for name in self.tally.level_weights if name not in self.identifiers]:
            n_levels = len(self.tally.level_weights[name])
            if n_levels > limits.MAX_LEVELS and self._is_identifier(name):
                self.identifiers.add(name)
            else:
                advice = "Drop the column, or merge its rare levels."
                check_limit(n_levels, limits.MAX_LEVELS, f"or more levels in column {name!r}", advice)

    def finish(self) -> tuple[tuple[Column, ...], dict[str, str]]:
        """The usable columns in the order of the table, and the reason against each of the others."""
        if self.total:
            _refuse_total_row(self.total, self.tally)
        unusable = {}
        for name in self.names:
            if name not in self.found:
                unusable[name] = "no values"
            elif self.found[name].kind == "text" and name not in self.labels:
                levels = list(self.tally.level_weights[name])
                if mostly_numbers(levels):
                    raise ValueError(
                        f"Column {name!r} starts with text ({levels[0]!r}) but later holds mostly numbers. "
                        "Empty the cells with text, or name the column in the categories option."
                    )
                if name in self.identifiers or self._is_identifier(name):
                    unusable[name] = _IDENTIFIER
        return self.tally.fitted(self.found[name] for name in self.names if name not in unusable), unusable

    def _is_identifier(self, name: str) -> bool:
        weights = self.tally.level_weights[name]
        n_rows = sum(weights.values()) if self.counts else self.tally.text_rows[name]
        return name not in self.labels and len(weights) > max(0.9 * n_rows, 2)


def _recognise(name: str, chunk: Chunk) -> Column | None:
    """The kind of a column, or None while it has only gaps."""
    cells = plain_numbers(chunk.cells[name], chunk.dialect.decimal)
    if cells.null_count == len(cells):
        return None
    if is_dated(cells.type):
        return Column(name, "date")
    # Numbers are looked at as text only if they could be dates such as 20240131.
    if is_numeric(cells.type) and not 19000101 <= cells.drop_null()[0].as_py() <= 20991231:
        return Column(name, "number")
    texts = [text for text in spellings(cells)[0] if text not in NUMBER_GAPS]
    if not texts:
        return None
    sample = texts[:: 1 + len(texts) // _KIND_SAMPLE]
    numbers = mostly_numbers(sample)
    if share_of_dates(sample) >= (1 if numbers else 0.5):
        return Column(name, "date", date_order=chunk.dialect.date_order or order_shown(texts))
    return Column(name, "number" if numbers else "text")


def _possible_total(chunk: Chunk, rows: Rows) -> _Total | None:
    labelled = any(_TOTAL.fullmatch(levels[-1]) and (levels == levels[-1]).sum() == 1 for levels in rows.texts.values())
    y = np.asarray(rows.y)
    summed = len(y) > 5 and y[-1] != 0 and np.isclose(y[:-1].sum(), y[-1], rtol=1e-4, atol=0)
    return _Total(chunk.locate(len(y) - 1), labelled, rows.numbers.iloc[-1].dropna()) if labelled or summed else None


def _refuse_total_row(total: _Total, tally: Tally) -> None:
    """A spreadsheet's closing row of totals would dominate the fit. Its label or its sums give it away."""
    sums = tally.numbers["sum"][total.numbers.index]
    if total.labelled or np.isclose(sums, 2 * total.numbers, rtol=1e-4, atol=0).sum() >= len(sums) / 2:
        raise ValueError(f"The last row, {total.place}, looks like a row of totals. Remove it.")


def _factors(columns: Sequence[Column], option: bool | Sequence[str]) -> list[str]:
    numeric = [column.name for column in columns if column.kind != "text"]
    return numeric if option is True else list(dict.fromkeys(option or ()))


def _check_products(
    columns: Sequence[Column], squares: bool | Sequence[str], interactions: bool | Sequence[str]
) -> None:
    n_factors = len(_factors(columns, interactions))
    check_limit(
        len(_factors(columns, squares)) + n_factors * (n_factors - 1) // 2,
        limits.MAX_PRODUCTS,
        "squares and interactions",
        "Name the columns to multiply, or choose fewer columns.",
    )


def _products(
    columns: Sequence[Column], squares: bool | Sequence[str], interactions: bool | Sequence[str], tally: Tally
) -> tuple[tuple[str, str], ...]:
    squared, factors = _factors(columns, squares), _factors(columns, interactions)
    if others := set(squared + factors).difference(_factors(columns, True)):
        raise ValueError(f"Only numeric predictors can be multiplied, and not {quoted(sorted(others))}.")
    if interactions and len(factors) < 2:
        raise ValueError("Interactions need at least two numeric columns.")
    # The square of a column of 0 and 1 is the column itself.
    not_binary = tally.numbers["not_binary"].to_dict()
    return (*((name, name) for name in squared if not_binary[name]), *combinations(factors, 2))
