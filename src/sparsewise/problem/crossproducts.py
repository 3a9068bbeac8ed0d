"""Data reduced to what a linear fit needs, in memory that does not grow with the rows."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.problem.encoding import Encoding
from sparsewise.problem.factors import RowFactor, stack_factors
from sparsewise.problem.hashing import hashed_folds, label_keys, row_keys
from sparsewise.problem.moments import factor_of_moments, read_names, read_part
from sparsewise.problem.sample import WEIGHT_KINDS, Reduced, Sample, check_weights, guess_weight_kind, read_response
from sparsewise.runtime.arrays import Floats, Ints, Matrix
from sparsewise.runtime.checks import check_choice, check_flag, check_number
from sparsewise.runtime.words import counted

MAX_CELLS = 250_000_000  # folds × columns², which is 2 GB
DEFAULT_FOLDS = 10
MAX_FOLDS = 1000
_TILE_CELLS = 2**18
_WAITING_CELLS = 2**22  # over all folds


def max_columns(folds: int) -> int:
    return int((MAX_CELLS / folds) ** 0.5)


def check_width(columns: int, folds: int) -> None:
    """Raise ValueError if cross-products of this many columns would be too large."""
    if columns > max_columns(folds):
        fewer = "Use fewer folds or columns" if folds > 1 else "Use fewer columns"
        raise ValueError(
            f"There are {columns:,} columns, counting each level of a text column, and the limit for cross-products "
            f"in {counted(folds, 'fold')} is {max_columns(folds):,}. {fewer}, or fit the rows in memory, "
            "where wide and sparse data need no cross-products."
        )


class CrossProducts(Reduced):
    """The means and centred cross-products of X and y. Any linear estimator takes it as ``fit(products)``.

    Parameters
    ----------
    folds : int, default=10
        How many folds to keep apart for cross-validation. With 1 there is none, and less memory is used.
    random_state : int, default=0
        Seeds the hash that gives each row its fold.
    weight_kind : {"auto", "frequency", "relative"}, default="auto"
        As for the estimators. "auto" leaves it to the estimator, which judges all the weights together.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> products = sw.CrossProducts().add(X[:200], y[:200]).add(X[200:], y[200:])
    >>> list(X.columns[sw.BestSubset("bic").fit(products).support_])
    ['sex', 'bmi', 'bp', 's3', 's5']
    """

    def __init__(self, folds: int = DEFAULT_FOLDS, random_state: int = 0, weight_kind: str = "auto") -> None:
        check_number("folds", folds, at_least=1, below=MAX_FOLDS + 1, whole=True)
        check_number("random_state", random_state, at_least=0, whole=True)
        check_choice("weight_kind", weight_kind, WEIGHT_KINDS)
        self.folds, self.random_state, self.weight_kind = int(folds), int(random_state), weight_kind
        self.encoding: Encoding | None = None
        self.squared = False
        self._whole_weights = True
        self._factors: dict[int, RowFactor] = {}
        # Rows of [X, y] and their weights, kept by fold until there are enough to be worth a factorisation.
        self._waiting: dict[int, list[tuple[Floats, Floats]]] = {}

    @classmethod
    def from_chunks(cls, chunks: Iterable[Sequence[Any]], **options: Any) -> Self:
        """Accumulate tuples of the arguments of `add`, such as ``(X, y)``. `options` are the constructor's."""
        products = cls(**options)
        for chunk in chunks:
            products.add(*chunk)
        products._settle()
        return products

    @classmethod
    def from_moments(
        cls,
        xtx: Any,
        xty: Any,
        yty: float,
        n: float,
        *,
        x_mean: Any = None,
        y_mean: float | None = None,
        x_sum: Any = None,
        y_sum: float | None = None,
        centred: bool = False,
        total_weight: float | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Take XᵀX, Xᵀy and yᵀy of `n` rows, with either the means or the sums of X and y.

        `centred` says whether the means were subtracted first. For weighted sums, give `total_weight`.
        Names come from `feature_names` or from the columns of a DataFrame `xtx`.
        """
        check_number("n", n, at_least=1)
        check_number("total_weight", total_weight, above=0, optional=True)
        check_flag("centred", centred)
        encoding = read_names(xtx, feature_names)
        p, weight = encoding.n_features, float(total_weight or n)
        check_width(p, 1)
        given = [value is not None for value in (x_mean, y_mean, x_sum, y_sum)]
        if given not in ([True, True, False, False], [False, False, True, True]):
            raise ValueError(
                "Give either x_mean and y_mean, or x_sum and y_sum. Zeros will do for uncentred cross-products "
                "that are fitted with fit_intercept=False."
            )
        kind, of_x, of_y, divisor = ("mean", x_mean, y_mean, 1.0) if given[0] else ("sum", x_sum, y_sum, weight)
        mean = np.append(read_part(f"x_{kind}", of_x, (p,), encoding), read_part(f"y_{kind}", of_y, (), encoding))
        gram = np.empty((p + 1, p + 1))
        gram[:p, :p] = read_part("xtx", xtx, (p, p), encoding)
        gram[p] = gram[:, p] = np.append(read_part("xty", xty, (p,), encoding), read_part("yty", yty, (), encoding))
        single = (xtx if sparse.issparse(xtx) else np.asarray(xtx)).dtype == np.float32
        precision = float(np.finfo(np.float32 if single else np.float64).eps)
        names = [*encoding.column_names, "y"]
        products = cls(folds=1, weight_kind="relative")
        products.encoding, products.squared = encoding, True
        products._factors[0] = factor_of_moments(gram, mean / divisor, float(n), weight, centred, precision, names)
        return products

    @classmethod
    def from_folds(cls, parts: Sequence["CrossProducts"]) -> "CrossProducts":
        """Make each part one fold, such as a site or a year."""
        if not len(parts):
            raise ValueError("from_folds needs at least one CrossProducts.")
        placed = []
        for fold, part in enumerate(parts):
            one = cls(len(parts), weight_kind=part.weight_kind)
            one.encoding, one.squared, one._whole_weights = part.encoding, part.squared, part._whole_weights
            one._factors = {fold: reduce(RowFactor.merge, part.factors.values())} if part.factors else {}
            placed.append(one)
        return reduce(cls.merge, placed)

    @property
    def factors(self) -> dict[int, RowFactor]:
        """The factor of each fold that has rows."""
        self._settle()
        return dict(sorted(self._factors.items()))

    @property
    def n_rows(self) -> int:
        """How many rows with a positive weight were added."""
        return round(sum(factor.count for factor in self.factors.values()))

    def add(self, X: Any, y: Any, sample_weight: Any = None, fold_groups: Any = None) -> Self:
        """Take in more rows, given as for `fit`. A text or categorical column may bring new levels."""
        if len(np.shape(X)) == 2 and np.shape(X)[0] == 0 == len(y):
            return self
        if len(np.shape(X)) == 2:
            check_width(np.shape(X)[1], self.folds)
        encoding, matrix = Encoding.learn(X)
        response = read_response(y, matrix.shape[0])
        weights = check_weights(sample_weight, len(response))
        if fold_groups is not None and len(fold_groups) != len(response):
            raise ValueError(f"fold_groups has {len(fold_groups)} entries, but X has {len(response)} rows.")
        fold = np.zeros(len(response), dtype=np.int64)
        if self.folds > 1:
            keys = row_keys(encoding, matrix, response) if fold_groups is None else label_keys(fold_groups)
            fold = hashed_folds(keys, self.folds, self.random_state)
        joint = self._widen(encoding)
        self._whole_weights &= bool((weights == np.round(weights)).all())
        self._deal(matrix, response, weights, fold, _positions(encoding, joint), len(joint.feature_of_column) + 1)
        return self

    def merge(self, other: "CrossProducts") -> "CrossProducts":
        """The cross-products of both sets of rows. Neither is changed."""
        for name in ("folds", "random_state", "weight_kind"):
            if getattr(self, name) != getattr(other, name):
                raise ValueError(
                    f"Cannot merge cross-products whose {name} differ: "
                    f"{getattr(self, name)!r} and {getattr(other, name)!r}."
                )
        merged, other = copy.copy(self), copy.copy(other)
        if other.encoding is not None:
            other._widen(merged._widen(other.encoding), keep_order=False)
        for fold, factor in other._factors.items():
            merged._absorb(fold, factor)
        merged.squared |= other.squared
        merged._whole_weights &= other._whole_weights
        return merged

    def as_sample(self, weight_kind: str = "auto") -> Sample:
        factors = self.factors
        if self.encoding is None or not factors:
            raise ValueError("These cross-products hold no row with a positive weight.")
        kinds = {weight_kind, self.weight_kind} - {"auto"}
        weight = sum(factor.weight for factor in factors.values())
        if len(kinds) == 2 and weight != self.n_rows:
            raise ValueError(
                f"weight_kind is {weight_kind!r}, but the cross-products were made with {self.weight_kind!r}."
            )
        kind = kinds.pop() if kinds else guess_weight_kind(self._whole_weights, weight / self.n_rows)
        with_counts = [replace(f, count=f.weight) if kind == "frequency" else f for f in factors.values()]
        return stack_factors(self.encoding, with_counts, self.squared, list(factors))[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_factors": self.factors, "_waiting": {}}

    def __repr__(self) -> str:
        columns = 0 if self.encoding is None else len(self.encoding.feature_of_column)
        return f"CrossProducts(rows={self.n_rows}, columns={columns}, folds={self.folds})"

    def _deal(self, X: Matrix, y: Floats, weights: Floats, fold: Ints, columns: Ints, width: int) -> None:
        """Hand each row with weight to its fold. The columns of X go to `columns` of `width`."""
        X = X.tocsr() if sparse.issparse(X) else X
        in_place = np.array_equal(columns, np.arange(width - 1))
        height, enough = max(_TILE_CELLS // width, 256), max(_WAITING_CELLS // (width * max(self.folds, 8)), width)
        fold = np.where(weights > 0, fold, -1)
        for top in range(0, len(y), height):
            at = slice(top, top + height)
            tile = (np.empty if in_place else np.zeros)((len(y[at]), width))
            tile[:, slice(-1) if in_place else columns] = X[at].toarray() if sparse.issparse(X) else X[at]
            tile[:, -1] = y[at]
            for k in np.flatnonzero(np.bincount(fold[at] + 1)[1:]).tolist():
                rows = np.flatnonzero(fold[at] == k)
                waiting = self._waiting.setdefault(k, [])
                waiting.append((tile.take(rows, axis=0), weights[at][rows]))
                if len(waiting) > 256 or sum(len(block) for block, _ in waiting) >= enough:
                    self._reduce(k)

    def _reduce(self, fold: int) -> None:
        block, weights = map(np.concatenate, zip(*self._waiting[fold], strict=True))
        self._absorb(fold, RowFactor.of_scratch(block, weights))
        del self._waiting[fold]

    def _settle(self) -> None:
        for fold in list(self._waiting):
            self._reduce(fold)

    def _absorb(self, fold: int, factor: RowFactor) -> None:
        self._factors[fold] = self._factors[fold].merge(factor) if fold in self._factors else factor

    def _widen(self, encoding: Encoding, keep_order: bool = True) -> Encoding:
        """Make room for the levels of `encoding`, and return the encoding that results."""
        old = self.encoding
        joint = _union(old, encoding) if old is not None and keep_order else encoding
        width = len(joint.feature_of_column)
        check_width(width, self.folds)
        if old is not None and old != joint:
            columns = np.append(_positions(old, joint), width)
            move = sparse.eye_array(width + 1, format="csr")[columns]
            self._factors = {fold: factor.times(move) for fold, factor in self.factors.items()}
        self.encoding = joint
        return joint


def _union(old: Encoding, new: Encoding) -> Encoding:
    """The encoding with the levels of both. Levels that neither lists in full are sorted, as text is."""
    if old == new:
        return old
    if old.n_features != new.n_features:
        raise ValueError(f"These rows have {new.n_features} columns, but earlier rows had {old.n_features}.")
    if old.names != new.names:
        pairs = zip(old.feature_names, new.feature_names, strict=True)
        was, now = next(((a, b) for a, b in pairs if a != b), (old.names, new.names))
        raise ValueError(f"These rows have the column {now!r} where earlier rows had {was!r}.")
    if changed := set(old.levels) ^ set(new.levels):
        raise ValueError(f"Column {old.feature_names[min(changed)]!r} holds text in some rows and numbers in others.")
    levels = {}
    for j, known in old.levels.items():
        both = {*known, *new.levels[j]}
        levels[j] = next((one for one in (known, new.levels[j]) if len(one) == len(both)), tuple(sorted(both)))
    return replace(old, levels=levels)


def _positions(part: Encoding, whole: Encoding) -> Ints:
    """Where each column of `part` is among those of `whole`."""
    feature = part.feature_of_column
    positions = np.searchsorted(whole.feature_of_column, feature)
    for j, levels in part.levels.items():
        positions[feature == j] += pd.Index(whole.levels[j]).get_indexer(levels)
    return positions
