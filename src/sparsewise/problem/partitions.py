"""Dask arrays and DataFrames, reduced and predicted one partition at a time. Dask is imported only for them."""

import copy
from collections.abc import Callable, Sequence
from functools import partial, reduce, wraps
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sparsewise.problem.crossproducts import CrossProducts, check_width

Method = TypeVar("Method", bound=Callable[..., Any])

_FAN_IN = 4


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def reduce_partitions(X: Any, y: Any, sample_weight: Any, fold_groups: Any, cv: Any, seed: int) -> CrossProducts:
    """The cross-products of a Dask X in `cv` folds, computed wherever Dask is set to compute."""
    from dask import delayed

    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions; got {X.ndim}.")
    if not isinstance(cv, Integral):
        raise ValueError("With Dask input, cv must be a number of folds. Give fold_groups to keep rows together.")
    check_width(len(X.columns) if _is_frame(X) else X.shape[1], int(cv))
    blocks = _blocks(X)
    others = {"y": y, "sample_weight": sample_weight, "fold_groups": fold_groups}
    lengths: tuple[int, ...] = ()
    columns = []
    for name, values in others.items():
        if values is None or np.isscalar(values):
            columns.append([values] * len(blocks))
        elif is_dask(values) and _split_alike(X, values):
            columns.append(_blocks(values))
        else:
            lengths = lengths or _lengths(X)
            columns.append(_cut(name, values, lengths))
    reduce_chunk = delayed(partial(_reduce_chunk, folds=int(cv), random_state=seed))
    return merge_by_tree([reduce_chunk(*chunk) for chunk in zip(blocks, *columns, strict=True)]).compute()


def merge_by_tree(parts: Sequence[Any]) -> Any:
    """The delayed merge of delayed cross-products, a few at a time, so that no worker holds them all."""
    from dask import delayed

    while len(parts) > 1:
        parts = [delayed(_merge)(*parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
    return parts[0]


def lazy_on_dask(*names: str) -> Callable[[Method], Method]:
    """Let a method that gives each row of X one value for each of `names` take Dask input, and stay lazy."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def wrapper(model: Any, X: Any, *arguments: Any, **options: Any) -> Any:
            if not is_dask(X):
                return method(model, X, *arguments, **options)
            check_is_fitted(model)
            # The copy keeps this fit, whatever happens to the model before Dask computes.
            apply = partial(_predict_block, copy.copy(model), method.__name__, arguments, options, names)
            if _is_frame(X):
                return X.map_partitions(apply, meta=apply(pd.DataFrame(index=X._meta.index)))
            X = X.rechunk({1: -1})
            if len(names) == 1:
                return X.map_blocks(apply, drop_axis=1, meta=np.empty(0))
            return X.map_blocks(apply, chunks=(X.chunks[0], (len(names),)), meta=np.empty((0, 0)))

        return cast(Method, wrapper)

    return decorate


def _predict_block(model: Any, method: str, arguments: Any, options: Any, names: tuple[str, ...], X: Any) -> Any:
    values = getattr(model, method)(X, *arguments, **options) if X.shape[0] else np.empty(0)
    values = values.reshape(-1, len(names)) if len(names) > 1 else values
    if not isinstance(X, pd.DataFrame):
        return values
    return pd.DataFrame(values, X.index, names) if len(names) > 1 else pd.Series(values, X.index, name=names[0])


def _reduce_chunk(*chunk: Any, **options: Any) -> CrossProducts:
    return CrossProducts.from_chunks([chunk], **options)


def _merge(*parts: CrossProducts) -> CrossProducts:
    return reduce(CrossProducts.merge, parts)


def _is_frame(data: Any) -> bool:
    return hasattr(type(data), "map_partitions")


def _blocks(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows."""
    if _is_frame(data):
        # Optimising would fuse the partitions of a narrow y differently from those of X.
        return data.to_delayed(optimize_graph=False)
    return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())


def _known_lengths(data: Any) -> tuple[int, ...] | None:
    return None if _is_frame(data) or np.isnan(data.shape[0]) else data.chunks[0]


def _split_alike(X: Any, values: Any) -> bool:
    """Whether both have the same partitions. Where Dask knows neither's lengths, their number has to do."""
    counts = {data.npartitions if _is_frame(data) else data.numblocks[0] for data in (X, values)}
    return len(counts) == 1 and _known_lengths(X) == _known_lengths(values)


def _lengths(data: Any) -> tuple[int, ...]:
    from dask import compute

    return _known_lengths(data) or compute(*(block.shape[0] for block in _blocks(data)))


def _cut(name: str, values: Any, lengths: tuple[int, ...]) -> list[Any]:
    """`values` in runs of the given lengths."""
    import dask.array as da

    if not is_dask(values):
        values = da.from_array(np.asarray(values), chunks=-1)
    elif _is_frame(values):
        values = values.to_dask_array(lengths=_lengths(values), optimize=False)
    elif _known_lengths(values) is None:
        values = values.copy().compute_chunk_sizes()
    if len(values) != sum(lengths):
        raise ValueError(f"{name} has {len(values):,} rows, but X has {sum(lengths):,}.")
    return _blocks(values.rechunk({0: lengths}))
