"""What was learnt from a training table, and how it turns any table into a design for the estimators."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsewise.io.cells import MISSING_LEVEL, to_levels
from sparsewise.io.names import find
from sparsewise.io.rows import Column, Roles, Rows, typed_rows, usable_rows
from sparsewise.io.table import Table
from sparsewise.io.tally import Tally
from sparsewise.runtime.words import counted, quoted, shortened

# More than this are often times of day or remarks, which the user did not mean as labels.
_MANY_LEVELS = 30


class Batch(NamedTuple):
    """Rows ready for an estimator. `y` and `weights` are None where they do not apply."""

    X: pd.DataFrame
    y: np.ndarray | None
    weights: np.ndarray | None


class Substitutions:
    """Collects the gaps and the unseen levels that were replaced while rows were prepared."""

    def __init__(self) -> None:
        self.gaps: Counter[str] = Counter()
        self.unseen: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def notes(self) -> list[str]:
        return _gap_note(self.gaps, "with the training mean") + [
            f"Column {name!r} has levels not seen in training: {quoted(levels)} "
            f"({counted(levels.total(), 'row')}). They were read as {fill!r}, its commonest level."
            for (name, fill), levels in self.unseen.items()
        ]


@dataclass(frozen=True)
class Recipe:
    """How a table becomes X, y and weights. Make one with `learn_recipe`.

    `products` holds pairs of column names, where a square is a name twice. `left_out` maps a column to
    the reason. `n_rows` counts the training rows used, and `n_skipped` those with no target or no weight.
    """

    target: str
    columns: tuple[Column, ...]
    weights: str | None = None
    counts: str | None = None
    products: tuple[tuple[str, str], ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    n_rows: int = 0
    n_skipped: int = 0

    @property
    def feature_names(self) -> list[str]:
        """The columns of X, in order."""
        products = [f"{a}^2" if a == b else f"{a}:{b}" for a, b in self.products]
        return [column.name for column in self.columns] + products

    @property
    def roles(self) -> Roles:
        return Roles(self.target, self.weights, self.counts)

    @property
    def weight_kind(self) -> str:
        """The estimators' `weight_kind` that goes with the weights."""
        return "frequency" if self.counts else "relative" if self.weights else "auto"

    def find(self, names: Iterable[str]) -> list[str]:
        """The columns of X that a user means by `names`, such as those to force in."""
        names, features = list(names), self.feature_names
        for name in names:
            if name in self.left_out and name not in features:
                raise ValueError(f"{name!r} is not a predictor. It was left out: {self.left_out[name]}.")
        return find(names, features, "predictor")

    def rows(self, table: Table, *, training: bool = True, fold_column: str | None = None) -> Iterator[Rows]:
        """Typed rows, chunk by chunk. Unless `training`, every row is kept and no target is needed.

        The labels in `fold_column` become the rows' `fold_groups`.
        """
        labels = [fold_column] if fold_column else []
        roles = self.roles.names if training else []
        wanted = list(dict.fromkeys([column.name for column in self.columns] + roles + labels))
        found = find(wanted, table.names, "column")
        texts = {column.name for column in self.columns if column.kind == "text"}.union(labels)
        as_text = {name for name, own_name in zip(found, wanted, strict=True) if own_name in texts}
        for chunk in table.chunks(found, as_text):
            if found != wanted:
                chunk = replace(chunk, cells=chunk.cells.rename_columns(wanted))
            y = weights = None
            if training:
                chunk, y, weights = usable_rows(chunk, self.roles)
            if chunk.cells.num_rows:
                groups = np.asarray(to_levels(chunk.cells[fold_column])) if fold_column else None
                yield replace(typed_rows(chunk, self.columns, y, weights), fold_groups=groups)

    def relearn(self, parts: Iterable[Rows]) -> "Recipe":
        """The same columns, with means and levels from these rows alone, as a fold needs."""
        tally = Tally()
        for rows in parts:
            tally.add(rows)
        if not tally.n_rows:
            raise ValueError("There are no rows to learn from.")
        return replace(self, columns=tally.fitted(self.columns), n_rows=tally.n_rows, n_skipped=0)

    def prepare(self, rows: Rows, substitutions: Substitutions | None = None) -> Batch:
        """Fill the gaps, fix the levels and add the products."""
        substitutions = substitutions or Substitutions()
        names = rows.numbers.columns
        values = rows.numbers.to_numpy()
        gaps = np.isnan(values)
        if gaps.any():
            values = np.where(gaps, [column.fill for column in self.columns if column.kind != "text"], values)
            substitutions.gaps += Counter(dict(zip(names, gaps.sum(axis=0).tolist(), strict=True)))
        features = self.feature_names
        if self.products:
            left, right = (names.get_indexer(list(side)) for side in zip(*self.products, strict=True))
            values = np.hstack([values, values[:, left] * values[:, right]])
        X = pd.DataFrame(values, columns=[name for name in features if name not in rows.texts], copy=False)
        if rows.texts:
            texts = {
                column.name: _known_levels(rows.texts[column.name], column, substitutions)
                for column in self.columns
                if column.kind == "text"
            }
            X = pd.concat([X, pd.DataFrame(texts)], axis=1)[features]
        return Batch(X, rows.y, rows.weights)

    def batches(
        self, table: Table, *, training: bool = True, substitutions: Substitutions | None = None
    ) -> Iterator[Batch]:
        """Prepared rows in bounded memory, in the order of the table."""
        return (self.prepare(rows, substitutions) for rows in self.pieces(table, training=training))

    def pieces(self, table: Table, *, training: bool = True, fold_column: str | None = None) -> Iterator[Rows]:
        """Typed rows, in runs short enough to be prepared in bounded memory."""
        # Products multiply the width of a chunk, so it is prepared in as many pieces.
        pieces = 1 + len(self.products) // len(self.columns)
        for rows in self.rows(table, training=training, fold_column=fold_column):
            size = max(math.ceil(len(rows) / pieces), 100)
            for start in range(0, len(rows), size):
                yield rows.take(slice(start, start + size))

    def load(self, table: Table) -> Batch:
        """All the training rows at once."""
        return self.join(list(self.batches(table)), table)

    def join(self, batches: list[Batch], table: Table) -> Batch:
        """Batches of training rows from `table` as one."""
        if not batches:
            raise ValueError(f"No row of {table.label} has a value of {self.target!r}.")
        frames, ys, weights = zip(*batches, strict=True)
        return Batch(
            pd.concat(frames, ignore_index=True),
            np.concatenate(ys),
            None if weights[0] is None else np.concatenate(weights),
        )

    def notes(self) -> list[str]:
        """Plain sentences on what was used, left out and filled in."""
        notes = [f"Used {counted(self.n_rows, 'row')} and {counted(len(self.columns), 'column')}."]
        if self.products:
            notes.append(f"Added {counted(len(self.products), 'column')} of squares or interactions.")
        weighting = self.roles.weighting
        if weighting:
            notes.append(f"Took {'counts' if self.counts else 'weights'} from {weighting!r}.")
        if self.n_skipped:
            also = f" or with {weighting!r} at 0" if weighting else ""
            notes.append(f"Left out {counted(self.n_skipped, 'row')} with no value of {self.target!r}{also}.")
        for reason in dict.fromkeys(self.left_out.values()):
            notes.append(f"Left out {quoted(n for n, why in self.left_out.items() if why == reason)}: {reason}.")
        texts = [column for column in self.columns if column.kind == "text"]
        numeric_gaps = Counter({column.name: column.gaps for column in self.columns if column.kind != "text"})
        notes += _gap_note(numeric_gaps, "with the training mean")
        notes += _gap_note(Counter({text.name: text.gaps for text in texts}), f"with the level {MISSING_LEVEL!r}")
        if dates := [column.name for column in self.columns if column.kind == "date"]:
            notes.append(f"Read {quoted(dates)} as days since 1970-01-01.")
        if many := [f"{text.name!r} ({len(text.levels):,})" for text in texts if len(text.levels) > _MANY_LEVELS]:
            notes.append(f"Read as labels, with a coefficient for each of many levels: {shortened(many)}.")
        for text in texts:
            folded = Counter(map(_bare, text.levels))
            if twins := [level for level in text.levels if folded[_bare(level)] > 1]:
                notes.append(f"In {text.name!r}, levels that differ only in case or form stay apart: {quoted(twins)}.")
        return notes

    def to_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps`."""
        return vars(self) | {
            "columns": [vars(column) | {"levels": list(column.levels)} for column in self.columns],
            "products": [list(pair) for pair in self.products],
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Recipe":
        """The recipe that `to_json` wrote."""
        try:
            columns = tuple(Column(**one | {"levels": tuple(one["levels"])}) for one in saved["columns"])
            products = tuple((a, b) for a, b in saved["products"])
            recipe = replace(cls(**saved), columns=columns, products=products)
            numeric = {c.name for c in columns if c.kind in ("number", "date") and math.isfinite(float(c.fill))}
            texts = {c.name for c in columns if c.kind == "text" and c.fill in c.levels}
            if len(numeric | texts) == len(columns) > 0 and all(map(numeric.issuperset, recipe.products)):
                return recipe
        except (KeyError, TypeError, ValueError):
            pass
        raise ValueError("The saved description of the columns is damaged. Fit and save the model again.")


def _bare(level: str) -> str:
    """A level without what a typist may vary: case, letter width and a closing full stop."""
    return unicodedata.normalize("NFKC", level).casefold().rstrip(". ")


def _known_levels(found: pd.Categorical, column: Column, substitutions: Substitutions) -> pd.Categorical:
    codes = {level: code for code, level in enumerate(column.levels)}
    folded = Counter(level.casefold() for level in codes)
    in_any_case = {level.casefold(): code for level, code in codes.items() if folded[level.casefold()] == 1}
    fill = str(column.fill)
    recoded = np.array([codes.get(level, in_any_case.get(level.casefold(), -1)) for level in found.categories])
    result = recoded[found.codes]
    if (unseen := result < 0).any():
        substitutions.unseen[column.name, fill].update(found[unseen])
    return pd.Categorical.from_codes(np.where(unseen, codes[fill], result), list(column.levels))


def _gap_note(gaps: Counter[str], how: str) -> list[str]:
    places = [f"{count:,} in {name!r}" for name, count in gaps.items() if count]
    return [f"Filled {counted(gaps.total(), 'gap')} {how}: {shortened(places)}."] if places else []
