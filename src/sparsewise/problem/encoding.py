"""Turn arrays, sparse matrices and DataFrames into numbers, in the same way at fit and at predict."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.utils import check_array

from sparsewise.runtime.arrays import Ints, Matrix
from sparsewise.runtime.words import quoted

MAX_LEVELS = 10_000
_MAX_DENSE_INDICATORS = 20_000_000  # cells; more than this are stored sparse
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")


@dataclass(frozen=True)
class Encoding:
    """How the user's features become columns.

    A numeric feature is one column. A text or categorical feature is one indicator for each of its
    `levels`, which are keyed by the feature's position. `names` is None when the features had none.
    """

    n_features: int
    names: tuple[str, ...] | None = None
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def learn(cls, X: Any) -> tuple["Encoding", Matrix]:
        """The encoding of a training table, and that table as a matrix."""
        if not isinstance(X, pd.DataFrame):
            matrix = _numeric_matrix(X)
            encoding = cls(matrix.shape[1], _names(X))
            return encoding, encoding._checked(matrix)
        levels = {j: _levels(X.iloc[:, j]) for j, dtype in enumerate(X.dtypes) if not _is_number(dtype)}
        encoding = cls(X.shape[1], _names(X), {j: found for j, found in levels.items() if found})
        return encoding, encoding.transform(X)

    def transform(self, X: Any, owner: str = "the model") -> Matrix:
        """`X` as a finite numeric matrix with one column for each of `column_names`."""
        self._check_names(_names(X))
        if not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(X) if self.levels else _numeric_matrix(X)
        if X.shape[1] != self.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but {owner} is expecting {self.n_features} features as input."
            )
        return self._checked(_numeric_matrix(self._expand(X)) if isinstance(X, pd.DataFrame) else X)

    @property
    def feature_names(self) -> list[str]:
        return list(self.names or (f"x{j}" for j in range(self.n_features)))

    @property
    def column_names(self) -> list[str]:
        if not self.levels:
            return self.feature_names
        names = []
        for j, name in enumerate(self.feature_names):
            names += [f"{name}={level}" for level in self.levels[j]] if j in self.levels else [name]
        return names

    @property
    def feature_of_column(self) -> Ints:
        widths = np.ones(self.n_features, dtype=np.int64)
        widths[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return np.repeat(np.arange(self.n_features), widths)

    @property
    def columns_of_levels(self) -> dict[int, Ints]:
        """The columns of each text or categorical feature."""
        firsts = np.searchsorted(self.feature_of_column, list(self.levels))
        return {j: first + np.arange(len(self.levels[j])) for j, first in zip(self.levels, firsts, strict=True)}

    def features_of(self, columns: Ints) -> tuple[str, ...]:
        """The names of the features that some columns come from."""
        positions = np.unique(self.feature_of_column[columns]).tolist()
        return tuple(f"x{j}" if self.names is None else self.names[j] for j in positions)

    def locate(self, features: Any, parameter: str) -> Ints:
        """The positions of features that the user gave by name, by position or as a mask."""
        if features is None:
            return np.empty(0, dtype=np.int64)
        wanted = list(features) if np.iterable(features) and not isinstance(features, str) else [features]
        if len(wanted) == self.n_features and all(isinstance(item, bool | np.bool_) for item in wanted):
            return np.flatnonzero(wanted)
        by_name = {name: j for j, name in enumerate(self.feature_names)}
        positions = []
        for item in wanted:
            if isinstance(item, str) and item in by_name:
                positions.append(by_name[item])
            elif isinstance(item, Integral) and -self.n_features <= int(item) < self.n_features:
                positions.append(int(item) % self.n_features)
            else:
                raise ValueError(
                    f"{parameter} names {item!r}, which is neither the name nor the position of one of "
                    f"the {self.n_features} columns of X."
                )
        return np.array(positions, dtype=np.int64)

    def per_column(self, values: Any, parameter: str, default: Iterable[Any]) -> list[Any]:
        """Spread one value per feature, or a mapping from some features to values, over the columns."""
        if isinstance(values, Mapping):
            chosen = dict(zip(self.locate(list(values), parameter).tolist(), values.values(), strict=True))
            values = [chosen.get(j, fallback) for j, fallback in enumerate(default)]
        values = list(values) if np.iterable(values) else [values]
        if len(values) != self.n_features:
            raise ValueError(f"{parameter} has {len(values)} entries, but X has {self.n_features} columns.")
        return [values[j] for j in self.feature_of_column]

    def _check_names(self, names: tuple[str, ...] | None) -> None:
        if names is None or self.names is None or names == self.names:
            return
        # The first lines are scikit-learn's, which programs match on.
        message = "The feature names should match those that were passed during fit.\n"
        unseen, missing = sorted(set(names) - set(self.names)), sorted(set(self.names) - set(names))
        if unseen:
            message += "Feature names unseen at fit time:\n" + _bullets(unseen)
        if missing:
            message += "Feature names seen at fit time, yet now missing:\n" + _bullets(missing)
        if not unseen and not missing:
            moved = [f"{a} where {b} was" for a, b in zip(names, self.names, strict=True) if a != b]
            message += "Feature names must be in the same order as they were in fit.\n" + _bullets(moved)
        raise ValueError(message)

    def _expand(self, frame: pd.DataFrame) -> Matrix:
        if not self.levels and all(types.is_numeric_dtype(dtype) for dtype in set(frame.dtypes)):
            return frame.to_numpy(na_value=np.nan) if _uniform(frame) else _floats(frame)
        names, blocks, start = self.feature_names, [], 0
        # Each run of plain numbers is one block, so that a wide table is not read column by column.
        special = [j for j, dtype in enumerate(frame.dtypes) if j in self.levels or dtype.kind not in "biuf"]
        for j in [*special, self.n_features]:
            if start < j:
                blocks.append(frame.iloc[:, start:j].to_numpy(dtype=float, na_value=np.nan))
            if j in self.levels:
                blocks.append(_indicators(frame.iloc[:, j], self.levels[j], names[j]))
            elif j < self.n_features:
                blocks.append(_numbers(frame.iloc[:, j], names[j]))
            start = j + 1
        if len(frame) * sum(map(len, self.levels.values())) > _MAX_DENSE_INDICATORS:
            return sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")
        return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])

    def _checked(self, matrix: Matrix) -> Matrix:
        values = matrix.data if sparse.issparse(matrix) else matrix
        with np.errstate(over="ignore", invalid="ignore"):
            # A sum is the fastest look at every value, and it can be infinite only rarely without cause.
            if values.dtype.kind != "f" or np.isfinite(_total(values)) or np.isfinite(values).all():
                return matrix
        if sparse.issparse(matrix):
            cells = matrix.tocoo()
            first = np.argmin(np.isfinite(cells.data))
            row, column, value = cells.row[first], cells.col[first], cells.data[first]
        else:
            row, column = np.unravel_index(np.argmin(np.isfinite(matrix)), matrix.shape)
            value = matrix[row, column]
        raise ValueError(
            f"X contains {'NaN' if np.isnan(value) else 'infinity'}, first in column "
            f"{self.column_names[column]!r} at row position {row}. Fill in or drop such values."
        )


def _numeric_matrix(X: Any) -> Matrix:
    if isinstance(X, np.ndarray) and X.dtype == object:
        X = X.astype(float)
    matrix = check_array(X, accept_sparse=("csc", "csr"), ensure_all_finite=False, input_name="X")
    return matrix.astype(float) if matrix.dtype == object else matrix


def _total(values: Matrix) -> Any:
    return (values @ np.ones(values.shape[-1], values.dtype)).sum() if values.flags.forc else values.sum()


def _uniform(frame: pd.DataFrame) -> bool:
    """Whether all columns have one NumPy float type, so that the frame is an array with no copy."""
    dtypes = set(frame.dtypes)
    return len(dtypes) == 1 and dtypes <= {np.dtype("float64"), np.dtype("float32")}


def _floats(frame: pd.DataFrame) -> Matrix:
    if frame.shape[1] and all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in set(frame.dtypes)):
        return frame.sparse.to_coo()
    if any(types.is_complex_dtype(dtype) for dtype in set(frame.dtypes)):
        raise ValueError("Complex data not supported.")
    return frame.to_numpy(dtype=float, na_value=np.nan)


def _names(X: Any) -> tuple[str, ...] | None:
    names = list(getattr(X, "columns", ()))
    if not any(isinstance(name, str) for name in names):
        return None
    repeated = [name for name, count in Counter(map(str, names)).items() if count > 1]
    if repeated:
        raise ValueError(f"X has repeated column names: {quoted(repeated)}.")
    return tuple(map(str, names))


def _bullets(items: list[str]) -> str:
    return "".join(f"- {item}\n" for item in items[:5]) + ("- ...\n" if len(items) > 5 else "")


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "biufcmM" and not isinstance(dtype, pd.CategoricalDtype)


def level_name(value: Any) -> str:
    """A level as text. It is the same for 1 and 1.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _levels(column: pd.Series) -> tuple[str, ...]:
    """The levels of a text or categorical column; none if it holds only numbers or dates."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = list(column.cat.categories)
    else:
        values = list(column.dropna().unique())
        numbers = [isinstance(value, Number | np.bool_) for value in values]
        if all(numbers) or types.infer_dtype(values) in ("date", "datetime"):
            return ()
        if any(numbers):
            raise ValueError(
                f"Column {column.name!r} mixes numbers with text such as {values[numbers.index(False)]!r}. "
                "Mend the cell, or make the column categorical."
            )
        values.sort(key=str)
    if len(values) > MAX_LEVELS:
        raise ValueError(
            f"Column {column.name!r} has {len(values):,} levels, and the limit is {MAX_LEVELS:,}. "
            "Drop it if it is an identifier, or merge its rare levels."
        )
    return tuple(dict.fromkeys(map(level_name, values)))


def _indicators(column: pd.Series, levels: tuple[str, ...], name: str) -> Matrix:
    codes, values = pd.factorize(column)
    if (codes < 0).any():
        raise ValueError(
            f"X contains NaN, first in column {name!r} at row position {np.argmin(codes)}. "
            "Give missing values a level of their own, or drop those rows."
        )
    labels = [level_name(value) for value in values]
    positions = pd.Index(levels).get_indexer(labels)
    if (positions < 0).any():
        unseen = [label for label, position in zip(labels, positions, strict=True) if position < 0]
        raise ValueError(
            f"Column {name!r} has levels that fit did not see: {quoted(unseen)}. "
            "To allow them, make it a categorical column that lists every level before fitting."
        )
    n = len(column)
    return sparse.csr_array((np.ones(n), positions[codes], np.arange(n + 1)), shape=(n, len(levels)))


def _numbers(column: pd.Series, name: str) -> Matrix:
    """One numeric column. Dates count days since 1970, and durations count days."""
    if column.dtype.kind == "M" or types.infer_dtype(column) in ("date", "datetime"):
        column = pd.to_datetime(column, utc=True) - _EPOCH
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)[:, None]
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} must be numeric, as it was at fit: {error}.") from None
