"""What the plots and the page read from a fitted model, whatever its class."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sparsewise.runtime.arrays import Floats, Ints

_MOST_OF_A_GROUP = 6


def require(model: Any, attribute: str, need: str) -> Any:
    """A fitted attribute, or an error that says what is needed instead."""
    if hasattr(model, "fit"):
        check_is_fitted(model)
    value = getattr(model, attribute, None)
    if value is None:
        raise ValueError(f"This needs {need}; got a {type(model).__name__} with no {attribute}.")
    return value


def is_posterior(model: Any) -> bool:
    """Whether inclusions and pattern weights are probabilities. Exponential Screening's are not."""
    return hasattr(model, "coef_interval")


def group_labels(model: Any) -> Ints:
    """One label for each column, shared by the columns that enter together."""
    features = model.encoding_.feature_of_column
    groups = model.visited_.group_of if hasattr(model, "visited_") else np.full(len(features), -1)
    return np.where(groups >= 0, groups, -1 - features)


def ranked_columns(model: Any) -> pd.DataFrame:
    """The rows of `coef_table()` that are in the model, most important first.

    It adds `position`, `importance`, `group`, `forced`, and `crowded` for all but the largest few of a
    group, so that one text column with many levels need not push every other column out of sight.
    """
    table = require(model, "coef_table", "one of sparsewise's linear estimators")()
    encoding, size = model.encoding_, np.abs(model.coef_)
    importance = getattr(model, "inclusion_", getattr(model, "effects_", size))
    forced = np.isin(encoding.feature_of_column, encoding.locate(model.include, "include")) | np.isinf(importance)
    table = table.assign(position=range(len(table)), importance=importance, group=group_labels(model), forced=forced)
    table = table.iloc[np.lexsort((-size, -importance))]
    table = table[(table["importance"] > 0) | (table["coef"] != 0)]
    return table.assign(crowded=table.groupby("group").cumcount().to_numpy() >= _MOST_OF_A_GROUP)


def paired(observed: Any, predicted: Any) -> tuple[Floats, Floats]:
    """Observed and predicted values as two finite vectors of one length."""
    observed, predicted = np.asarray(observed, dtype=float).ravel(), np.asarray(predicted, dtype=float).ravel()
    if len(observed) != len(predicted) or not len(observed):
        raise ValueError(f"There are {len(observed):,} observed values for {len(predicted):,} predictions.")
    if not (np.isfinite(observed).all() and np.isfinite(predicted).all()):
        raise ValueError("The observed and predicted values must be finite, with none missing.")
    return observed, predicted
