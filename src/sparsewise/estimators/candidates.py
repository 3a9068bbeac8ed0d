"""Fit and query other people's regressors, on any kind of X that they take."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import clone, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from sparsewise.estimators.base import LinearModel
from sparsewise.problem.folds import Split
from sparsewise.runtime.arrays import Floats, Ints


class Rows(NamedTuple):
    """The arguments of `fit`."""

    X: Any
    y: Floats
    weights: Floats | None
    fold_groups: Any


def fit_candidate(name: str, estimator: Any, data: Rows) -> Any:
    """A fitted clone. It gets the weights, and the groups too if it cross-validates as ours do."""
    options = {} if data.weights is None else {weight_argument(name, estimator): data.weights}
    if data.fold_groups is not None and has_fit_parameter(estimator, "fold_groups"):
        options["fold_groups"] = data.fold_groups
    model = clone(estimator)
    with _blaming(name):
        model.fit(data.X, data.y, **options)
    return model


def predict_candidate(name: str, model: Any, X: Any) -> Floats:
    with _blaming(name):
        values = np.asarray(model.predict(X), dtype=float)
    if values.shape not in ((count_rows(X),), (count_rows(X), 1)):
        raise ValueError(f"Candidate {name!r} must predict one number for each row; got shape {values.shape}.")
    return values.ravel()


def predict_held_out(name: str, estimator: Any, data: Rows, split: Split) -> Floats:
    """Predictions for a split's test rows, from a clone fitted to its training rows."""
    if isinstance(estimator, LinearModel) and isinstance(data.X, pd.DataFrame):
        # A rare level may be absent from the training rows, and a categorical column still lists it.
        text = [label for label, column in data.X.items() if pd.api.types.infer_dtype(column) == "string"]
        data = data._replace(X=data.X.astype(dict.fromkeys(text, "category")) if text else data.X)
    model = fit_candidate(name, estimator, Rows(*(take_rows(part, split.train) for part in data)))
    return predict_candidate(name, model, take_rows(data.X, split.test))


def weight_argument(name: str, estimator: Any) -> str:
    """The keyword under which the estimator's `fit` takes weights. A Pipeline's go to its last step."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        step, last = estimator.steps[-1]
        return f"{step}__{weight_argument(name, last)}"
    parameters = inspect.signature(estimator.fit).parameters.values()
    if not any(
        parameter.name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD for parameter in parameters
    ):
        raise ValueError(f"Candidate {name!r} takes no sample_weight. Leave it out, or fit without weights.")
    return "sample_weight"


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X if hasattr(X, "__len__") else np.asarray(X))


def take_rows(X: Any, rows: Ints) -> Any:
    if X is None:
        return None
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows] if hasattr(X, "shape") else [X[i] for i in rows]


def row_labels(X: Any, y: Floats) -> Floats:
    """A number for each row. Two rows with the same y have the same number if they are equal in X."""
    labels, tied = np.zeros(len(y)), np.flatnonzero(pd.Series(y).duplicated(keep=False))
    if len(tied):
        rows = take_rows(X, tied)
        if sparse.issparse(rows):
            rows = rows @ np.random.default_rng(0).random(rows.shape[1])
        if not isinstance(rows, pd.DataFrame):
            rows = pd.DataFrame(
                np.asarray(rows, dtype=object if isinstance(rows, list) else None).reshape(len(tied), -1)
            )
        if rows.shape[1]:  # with no columns, the candidates say what is wrong
            labels[tied] = pd.factorize(pd.util.hash_pandas_object(rows, index=False, categorize=False))[0]
    return labels


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"This came from candidate {name!r}.")
        raise
