"""Cross-validation folds, from an integer, a scikit-learn splitter or a list of splits."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import check_cv

from sparsewise.problem.factors import factor_of, is_tall, stack_factors
from sparsewise.problem.hashing import hashed_folds, label_keys, row_keys, seed_of
from sparsewise.problem.prepare import Problem, Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_number

# Hashed folds are even enough from this many distinct rows, in all and for each fold.
_HASHED_ROWS = 1000
_HASHED_ROWS_PER_FOLD = 50


class Split(NamedTuple):
    train: Ints
    test: Ints


def make_splits(sample: Sample, cv: Any, fold_groups: Any, rng: np.random.Generator, shown: Any = None) -> list[Split]:
    """The splits of `cv` that have weight on both sides.

    An integer shuffles, and keeps identical rows and the rows of one group together. With many rows it gives
    the folds that `CrossProducts` would. A splitter is `shown` that X, and by default the sample's.
    """
    if sample.fold is not None:
        return _stored_splits(sample.fold, cv, fold_groups)
    if fold_groups is not None and len(fold_groups) != len(sample.y):
        raise ValueError(f"fold_groups has {len(fold_groups)} entries, but X has {len(sample.y)} rows.")
    if isinstance(cv, Integral):
        check_number("cv", cv, at_least=2, whole=True)
        rows = sample.rows
        labels = sample.first_copy if fold_groups is None else np.asarray(fold_groups)
        units, distinct = pd.factorize(labels[rows], use_na_sentinel=False)
        folds = min(int(cv), len(distinct))
        if len(distinct) > max(_HASHED_ROWS, _HASHED_ROWS_PER_FOLD * folds):
            keys = row_keys(sample.encoding, sample.X, sample.y) if fold_groups is None else label_keys(labels)
            fold = hashed_folds(keys[rows], folds, seed_of(rng))
        else:
            fold = (rng.permutation(len(distinct)) % folds)[units]
        pairs = [(rows[fold != k], rows[fold == k]) for k in range(folds)]
    else:
        everyone = np.arange(len(sample.y))
        found = check_cv(cv).split(sample.X if shown is None else shown, sample.y, fold_groups)
        pairs = [(everyone[np.asarray(train)], everyone[np.asarray(test)]) for train, test in found]
    splits = [Split(*pair) for pair in pairs if all(sample.weights[side].any() for side in pair)]
    if not splits:
        raise ValueError(
            f"cv gives no split with rows on both sides (n_samples={len(sample.rows)}). Cross-validation "
            "needs two distinct rows or groups, and a generator of splits serves one fit only."
        )
    return splits


def _stored_splits(stored: Ints, cv: Any, fold_groups: Any) -> list[Split]:
    """The splits of rows that came as cross-products. A `cv` below the number of their folds joins some."""
    if fold_groups is not None or not isinstance(cv, Integral):
        raise ValueError(
            "Cross-products have their folds already, so cv must be a number and fold_groups None. Give "
            "fold_groups to CrossProducts.add, or use CrossProducts.from_folds."
        )
    fold = stored % int(cv)
    if len(np.unique(fold)) < 2:
        raise ValueError(
            "Cross-validation needs at least two folds, and these cross-products have rows in only one. Make "
            "them with CrossProducts(folds=10) or CrossProducts.from_folds, or choose an alpha or a criterion "
            "other than 'cv'."
        )
    return [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def reduce_splits(sample: Sample, splits: list[Split]) -> tuple[Sample, list[Split]]:
    """The same splits on triangular factors, where that is cheaper.

    Rows that every split treats alike form one cell, and each cell is reduced once.
    """
    if not is_tall(sample, len(splits)):
        return sample, splits
    cell = np.zeros(len(sample.y), dtype=np.int64)
    for side in (side for split in splits for side in split):
        times = np.bincount(side, minlength=len(cell))
        cell = pd.factorize(cell * (times.max() + 1) + times)[0]
    cells = np.flatnonzero(np.bincount(cell, sample.weights))
    if not is_tall(sample, len(cells)):
        return sample, splits
    members = [np.flatnonzero(cell == c) for c in cells]
    reduced, blocks = stack_factors(sample.encoding, [factor_of(sample.subset(rows)) for rows in members])

    def translate(side: Ints) -> Ints:
        times = np.bincount(side, minlength=len(cell))
        return np.concatenate([np.tile(b, times[rows[0]]) for b, rows in zip(blocks, members, strict=True)])

    return reduced, [Split(*map(translate, split)) for split in splits]


def cross_validate(
    sample: Sample, terms: Terms, splits: list[Split], fit: Callable[[Problem], Any], apply: Callable[..., Any]
) -> list[Floats]:
    """Each fold's test errors. `fit` gives working coefficients with one fit in each row, and `apply` maps.

    A fold is centred, scaled and projected on its own training rows.
    """

    def errors(split: Split) -> Floats:
        problem = prepare(sample.subset(split.train), terms)
        coefs = problem.scaling.to_sparse(sparse.csr_array(fit(problem)))
        return sample.subset(split.test).mean_squared_error(*coefs)

    return list(apply(errors, splits))


def pool_errors(sample: Sample, splits: list[Split], errors: list[Floats]) -> tuple[Floats, Floats]:
    """The weighted mean over folds of each column of `errors`, and its standard error."""
    return mean_over_folds(errors, [sample.subset(split.test).total_weight for split in splits])


def mean_over_folds(errors: ArrayLike, shares: ArrayLike | None) -> tuple[Floats, Floats]:
    """The mean of folds × fits errors, with each fold weighted by its share, and its standard error."""
    by_fold = np.asarray(errors, dtype=float)
    weights = None if shares is None else np.asarray(shares, dtype=float)
    mean = np.average(by_fold, axis=0, weights=weights)
    spread = np.average((by_fold - mean) ** 2, axis=0, weights=weights)
    return mean, np.sqrt(spread / max(len(by_fold) - 1, 1))
