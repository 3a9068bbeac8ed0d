"""The first pass over a training table, which finds the kind of each column and tallies its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from sparsewise.io import limits
from sparsewise.io.cells import NUMBER_GAPS, is_numeric, mostly_numbers, plain_numbers, spellings
from sparsewise.io.cluster import map_on
from sparsewise.io.dates import is_dated, order_shown, share_of_dates
from sparsewise.io.products import WantedProducts
from sparsewise.io.rows import Column, Roles, Rows, typed_rows, usable_rows
from sparsewise.io.sources import Chunk
from sparsewise.io.table import Table
from sparsewise.io.tally import Tally
from sparsewise.io.totals import PossibleTotal, possible_total, refuse_total

_KIND_SAMPLE = 500


@dataclass
class Survey:
    """What some rows show of the candidate predictors in `names`.

    A column joins `kinds` at the first chunk in which it has a value. `n_read` includes rows that are not usable.
    """

    names: list[str]
    categories: set[str]
    roles: Roles
    products: WantedProducts
    kinds: dict[str, Column]
    identifiers: set[str] = field(default_factory=set)
    tally: Tally = field(default_factory=Tally)
    n_read: int = 0
    total: PossibleTotal | None = None

    def of_files(self, files: Sequence[Table], client: Any) -> "Survey":
        """A survey of all the files, each read on its own and perhaps on a worker."""
        whole = self._emptied()
        if len(files) > 1:  # the first rows settle the kinds for every file
            [start] = map_on(client, partial(self._of_file, first_chunk_only=True), files[:1])
            whole = start._emptied()
        for file, part in zip(files, map_on(client, whole._emptied()._of_file, files), strict=True):
            if any(whole.kinds.get(name, column) != column for name, column in part.kinds.items()):
                # An earlier file has since settled another kind.
                [part] = map_on(client, whole._emptied()._of_file, [file])
            whole._merge(part)
        return whole

    def finish(self) -> tuple[tuple[Column, ...], dict[str, str]]:
        """The usable columns in the order of the table, and the reason against each of the others."""
        if self.total:
            refuse_total(self.total, self.tally)
        unusable = {}
        for name in self.names:
            if name not in self.kinds:
                unusable[name] = "no values"
            elif self.kinds[name].kind == "text" and name not in self.categories:
                levels = list(self.tally.level_weights[name])
                if mostly_numbers(levels):
                    raise ValueError(
                        f"Column {name!r} starts with text ({levels[0]!r}) but later holds mostly numbers. "
                        "Empty the cells with text, or name the column in the categories option."
                    )
                if name in self.identifiers or self._is_identifier(name):
                    unusable[name] = "text that differs in all or nearly all rows"
        return self.tally.fitted(self.kinds[name] for name in self.names if name not in unusable), unusable

    def _emptied(self) -> "Survey":
        """A survey of no rows that knows the same kinds."""
        return replace(
            self, kinds=dict(self.kinds), identifiers=set(self.identifiers), tally=Tally(), n_read=0, total=None
        )

    def _of_file(self, table: Table, first_chunk_only: bool = False) -> "Survey":
        """A survey of `table` alone, or of its first chunk, that starts from the kinds known here."""
        survey, last = self._emptied(), None
        for chunk in table.chunks(self.names + self.roles.names, self.categories):
            survey.n_read += chunk.cells.num_rows
            chunk, y, weights = usable_rows(chunk, self.roles)
            if len(y):
                last = chunk, survey._add(chunk, y, weights)
                if first_chunk_only:
                    break
        survey.total = possible_total(*last) if last else None
        return survey

    def _merge(self, later: "Survey") -> None:
        self.kinds |= later.kinds
        self.identifiers |= later.identifiers
        self.tally.merge(later.tally)
        self.n_read += later.n_read
        if later.tally.n_rows:
            self.total = later.total
        self._check_limits()

    def _add(self, chunk: Chunk, y: np.ndarray, weights: np.ndarray | None) -> Rows:
        for name in self.names:
            if name not in self.kinds and (column := _recognise(name, chunk)):
                self.kinds[name] = column
        active = [column for name, column in self.kinds.items() if name not in self.identifiers]
        rows = typed_rows(chunk, active, y, weights)
        self.tally.add(rows)
        self._check_limits()
        return rows

    def _check_limits(self) -> None:
        self.products.check_count(self.kinds.values())
        for name in [name for name in self.tally.level_weights if name not in self.identifiers]:
            n_levels = len(self.tally.level_weights[name])
            if n_levels > limits.MAX_LEVELS and self._is_identifier(name):
                self.identifiers.add(name)
            else:
                advice = "Drop the column, or merge its rare levels."
                limits.check_limit(n_levels, limits.MAX_LEVELS, f"or more levels in column {name!r}", advice)

    def _is_identifier(self, name: str) -> bool:
        weights = self.tally.level_weights[name]
        n_rows = sum(weights.values()) if self.roles.counts else self.tally.text_rows[name]
        return name not in self.categories and len(weights) > max(0.9 * n_rows, 2)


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
