"""Running totals over rows, from which fill-in means and levels follow."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sparsewise.io.cells import MISSING_LEVEL
from sparsewise.io.rows import Column, Rows


class Tally:
    """Weighted sums of numbers and levels. A column may join late, if it had only gaps until then."""

    def __init__(self) -> None:
        self.n_rows = 0
        self.weight = 0.0
        self.numbers = pd.DataFrame(columns=["sum", "weight", "rows", "not_binary"], dtype=float)
        self.level_weights: defaultdict[str, dict[str, float]] = defaultdict(partial(defaultdict, float))
        self.text_rows: Counter[str] = Counter()

    def add(self, rows: Rows) -> None:
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self.n_rows += len(rows)
        self.weight += weights.sum()
        values = rows.numbers.to_numpy()
        # Only columns whose sum is NaN have gaps, and the first rows show most columns not to be binary.
        sums = np.einsum("i,ij->j", weights, values)
        totals = {"sum": sums, "weight": np.full(len(sums), weights.sum()), "rows": np.full(len(sums), len(rows))}
        for j in np.flatnonzero(np.isnan(sums)):
            present = ~np.isnan(values[:, j])
            sums[j] = (weights * values[:, j])[present].sum()
            totals["weight"][j], totals["rows"][j] = weights[present].sum(), present.sum()
        totals["not_binary"] = not_binary = _not_binary(values[:32])
        not_binary[~not_binary] = _not_binary(values[:, ~not_binary])
        self.numbers = self.numbers.add(pd.DataFrame(totals, rows.numbers.columns, dtype=float), fill_value=0)
        for name, levels in rows.texts.items():
            self.text_rows[name] += int((levels != MISSING_LEVEL).sum())
            for level, weight in zip(levels.categories, np.bincount(levels.codes, weights), strict=False):
                if weight and level != MISSING_LEVEL:
                    self.level_weights[name][level] += weight

    def merge(self, other: "Tally") -> None:
        """Take in the totals of other rows."""
        self.n_rows += other.n_rows
        self.weight += other.weight
        self.numbers = self.numbers.add(other.numbers, fill_value=0)
        self.text_rows.update(other.text_rows)
        for name, weights in other.level_weights.items():
            for level, weight in weights.items():
                self.level_weights[name][level] += weight

    def fitted(self, columns: Iterable[Column]) -> tuple[Column, ...]:
        """The columns with the means, levels and gaps of the rows so far."""
        means = (self.numbers["sum"] / self.numbers["weight"]).fillna(0.0).to_dict()
        present = self.numbers["rows"].to_dict()
        return tuple(
            self._fitted_text(column)
            if column.kind == "text"
            else replace(column, fill=means[column.name], gaps=self.n_rows - int(present[column.name]))
            for column in columns
        )

    def _fitted_text(self, column: Column) -> Column:
        weights = self.level_weights[column.name]
        gaps = self.n_rows - self.text_rows[column.name]
        levels = sorted(weights)
        commonest = max(levels, key=weights.__getitem__, default=MISSING_LEVEL)
        return replace(column, fill=commonest, levels=(*levels, *[MISSING_LEVEL] * (gaps > 0)), gaps=gaps)


def _not_binary(values: np.ndarray) -> np.ndarray:
    return ((values != 0) & (values != 1) & ~np.isnan(values)).any(axis=0)
