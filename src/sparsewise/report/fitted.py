"""What the plots and the page read from a fitted model, whatever its class."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sparsewise.runtime.arrays import Floats, Ints

AN_AVERAGE = "an average over patterns: SparseRegressor, BayesianAveraging or ExponentialScreening"
A_LINEAR_MODEL = "one of sparsewise's linear estimators"
LIKELY = 0.5  # the inclusion from which a column is said to stand out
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


def has_diffuse_part(model: Any) -> bool:
    """Whether every column has a small effect, so that an inclusion is only the chance of a large one."""
    return hasattr(model, "sparse_share_")


def chose_weakest_penalty(model: Any) -> bool:
    """Whether cross-validation ended at the edge of the penalties that it tried."""
    return len(getattr(model, "alphas_", ())) > 1 and bool(model.alpha_ <= model.alphas_.min())


def group_labels(model: Any) -> Ints:
    """One label for each column, shared by the columns that enter together."""
    features = model.encoding_.feature_of_column
    labels = -1 - np.arange(model.encoding_.n_features)
    if hasattr(model, "visited_"):  # A level with no rows is in no group, but it still belongs with its feature.
        grouped = model.visited_.group_of >= 0
        labels[features[grouped]] = model.visited_.group_of[grouped]
    return labels[features]


def count_groups(model: Any) -> int:
    return len(np.unique(group_labels(model)))


def group_names(model: Any, groups: Any) -> list[str]:
    """For some of `group_labels`, the group's first feature and how many more it has."""
    labels, names = group_labels(model), model.encoding_.feature_names
    wanted = np.isin(labels, groups)
    features = pd.Series(model.encoding_.feature_of_column[wanted]).groupby(labels[wanted])
    return [
        names[first] + (f" (+{count - 1})" if count > 1 else "")
        for first, count in features.agg(["first", "nunique"]).loc[groups].to_numpy()
    ]


def ranked_columns(model: Any) -> pd.DataFrame:
    """The `position`, `importance`, `group` and `forced` of the columns in the model, most important first.

    Importance is the inclusion where there is one, and otherwise the size of the standardised coefficient.
    """
    require(model, "coef_table", A_LINEAR_MODEL)
    encoding, magnitude = model.encoding_, np.abs(model.coef_)
    importance = model.inclusion_ if hasattr(model, "inclusion_") else model.effects_
    forced = np.isin(encoding.feature_of_column, encoding.locate(model.include, "include")) | np.isinf(importance)
    used = np.flatnonzero((importance > 0) | (magnitude > 0))
    order = used[np.lexsort((-magnitude[used], -importance[used]))]
    columns = {"importance": importance, "group": group_labels(model), "forced": forced}
    return pd.DataFrame({"position": order, **{name: values[order] for name, values in columns.items()}})


def leading_columns(model: Any, ranked: pd.DataFrame, n: int) -> pd.DataFrame:
    """The first `n` of `ranked_columns`, joined to their rows of `coef_table`. Only these get intervals.

    A group gives only its first few, so that a text column of many levels leaves room for other columns.
    """
    shown = ranked.groupby("group").head(_MOST_OF_A_GROUP).head(n)
    return model.coef_table(shown["position"].to_numpy()).assign(**{name: shown[name].to_numpy() for name in shown})


def paired(observed: Any, predicted: Any) -> tuple[Floats, Floats]:
    """Observed and predicted values as two finite vectors of one length."""
    observed, predicted = np.asarray(observed, dtype=float).ravel(), np.asarray(predicted, dtype=float).ravel()
    if len(observed) != len(predicted) or not len(observed):
        raise ValueError(f"There are {len(observed):,} observed values for {len(predicted):,} predictions.")
    if not (np.isfinite(observed).all() and np.isfinite(predicted).all()):
        raise ValueError("The observed and predicted values must be finite, with none missing.")
    return observed, predicted
