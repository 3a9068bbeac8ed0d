"""The estimator that combines other regressors."""

from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils import Bunch, Tags, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise.estimators import candidates
from sparsewise.estimators.aggregation import aggregate, check_method
from sparsewise.estimators.base import as_generator
from sparsewise.problem.folds import Split, make_splits
from sparsewise.problem.sample import read_response, read_sample
from sparsewise.report.summary import Summary
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_folds, check_run
from sparsewise.runtime.running import Run


class Aggregator(RegressorMixin, BaseEstimator):
    """A weighted sum of regressors, with weights learnt from rows that they were not fitted to.

    Parameters
    ----------
    estimators : list of (name, regressor) pairs
        Their parameters are ``name__parameter``. A regressor set to "drop" is left out.
    method : str, default="screening"
        Any method of `aggregate`.
    size : int, optional
        The most candidates that "sparse" and "sparse-l1" may use.
    cv : int, splitter, list of splits or "prefit", default=5
        An integer shuffles, and keeps identical rows together. A row that no split tests takes no part in
        the weighting, and one that several test gets their mean. "prefit" uses the regressors as they
        are, so the rows given to `fit` should be new to them.
    sigma, radius, fit_intercept, weight_kind, max_time
        As for `aggregate`. `max_time` limits the weighting, and not the candidates' own fits.
    random_state : int, Generator or None, default=0
        For the folds and the weighting. Candidates keep their own seeds.
    n_jobs : int, optional
        How many fits joblib runs at once.
    progress : bool or "auto", default="auto"

    Attributes
    ----------
    weights_ : array
        One for each of `estimators_`.
    intercept_ : float
    estimators_, named_estimators_ : list, Bunch
        The candidates, fitted to all rows.
    held_out_predictions_ : DataFrame
        What the weights were learnt from, indexed by row position.
    aggregate_ : Aggregate

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> model = sw.Aggregator([("lasso", sw.Lasso()), ("near", KNeighborsRegressor())], method="select")
    >>> model.fit(*load_diabetes(return_X_y=True)).weights_
    array([1., 0.])
    """

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        method: str = "screening",
        size: int | None = None,
        cv: Any = 5,
        *,
        sigma: float | None = None,
        radius: float = 1.0,
        fit_intercept: bool | str = "auto",
        weight_kind: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        max_time: float | None = 60,
        progress: bool | str = "auto",
    ) -> None:
        self.estimators, self.method, self.size, self.cv = estimators, method, size, cv
        self.sigma, self.radius, self.fit_intercept, self.weight_kind = sigma, radius, fit_intercept, weight_kind
        self.random_state, self.n_jobs, self.max_time, self.progress = random_state, n_jobs, max_time, progress

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, fold_groups: Any = None) -> Self:
        """Fit to any X that the candidates take. Rows with one `fold_groups` label share a fold."""
        named, rng = self._checked_candidates(), as_generator(self.random_state)
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        (X,) = indexable(X)
        y = read_response(y, candidates.count_rows(X))
        # X need not be numeric, and the folds need only know which of its rows are equal.
        sample = read_sample(candidates.row_labels(X, y)[:, None], y, sample_weight, self.weight_kind)
        if isinstance(self.cv, str):
            rows, models = np.arange(len(y)), Bunch(**named)
            held_out = _predictions(models, X)
        else:
            splits = make_splits(sample, self.cv, fold_groups, rng, shown=X)
            groups = None if fold_groups is None else np.asarray(fold_groups)
            data = candidates.Rows(X, y, None if sample_weight is None else sample.weights, groups)
            models, held_out = self._fit_candidates(named, data, splits)
            rows = held_out.index.to_numpy()
        shared = ("method", "size", "sigma", "radius", "fit_intercept", "n_jobs", "max_time", "progress")
        result = aggregate(
            held_out,
            y[rows],
            sample_weight=sample.weights[rows],
            weight_kind="frequency" if np.array_equal(sample.counts, sample.weights) else "relative",
            random_state=rng,
            **{name: getattr(self, name) for name in shared},
        )
        validate_data(self, X, skip_check_array=True)
        self.named_estimators_, self.estimators_, self.held_out_predictions_ = models, list(models.values()), held_out
        self.aggregate_, self.weights_, self.intercept_ = result, result.weights, result.intercept
        return self

    def _fit_candidates(
        self, named: dict[str, Any], data: candidates.Rows, splits: list[Split]
    ) -> tuple[Bunch, pd.DataFrame]:
        """Each candidate fitted to all rows, and its mean prediction for each row that is ever held out."""
        if data.weights is not None:
            for pair in named.items():
                candidates.weight_argument(*pair)  # so that a refusal comes before any work
        jobs = [delayed(candidates.fit_candidate)(*pair, data) for pair in named.items()]
        jobs += [delayed(candidates.predict_held_out)(*pair, data, split) for pair in named.items() for split in splits]
        results = []
        with Run(progress=self.progress) as run:
            for result in Parallel(self.n_jobs, return_as="generator")(jobs):
                results.append(result)
                run.show("Fitting the candidates", len(results) / len(jobs))
        tested, position = np.unique(np.concatenate([split.test for split in splits]), return_inverse=True)
        by_candidate = np.concatenate(results[len(named) :]).reshape(len(named), -1)
        means = np.column_stack([np.bincount(position, values) / np.bincount(position) for values in by_candidate])
        return Bunch(**dict(zip(named, results, strict=False))), pd.DataFrame(means, tested, list(named))

    def predict(self, X: Any) -> Floats:
        """The weighted sum of the candidates' predictions."""
        predictions = self.predict_candidates(X)
        return self.aggregate_.predict(predictions)

    def predict_candidates(self, X: Any) -> pd.DataFrame:
        """Each candidate's predictions, in a column with its name."""
        check_is_fitted(self)
        predictions = _predictions(self.named_estimators_, X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return predictions

    def summary(self, max_rows: int = 20) -> Summary:
        """The candidates by name, each with its weight and its held-out mean squared error."""
        check_is_fitted(self)
        return self.aggregate_.summary(max_rows)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also each candidate under its name, and its parameters as ``name__parameter``."""
        parameters = super().get_params(deep)
        for name, estimator in self._pairs() if deep else ():
            parameters.setdefault(name, estimator)
            if hasattr(estimator, "get_params") and not isinstance(estimator, type):
                parameters |= {f"{name}__{key}": value for key, value in estimator.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, replace a candidate by its name, or set its parameters as ``name__parameter``."""
        self.estimators = parameters.pop("estimators", self.estimators)
        if any(name in parameters for name, _ in self._pairs()):
            self.estimators = [(name, parameters.pop(name, estimator)) for name, estimator in self._pairs()]
        return super().set_params(**parameters)

    def _pairs(self) -> list[tuple[str, Any]]:
        """`estimators`, or nothing if it is malformed, which only `fit` may complain of."""
        pairs = self.estimators if isinstance(self.estimators, list | tuple) else []
        valid = all(isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str) for pair in pairs)
        return list(pairs) if valid else []

    def _checked_candidates(self) -> dict[str, Any]:
        check_method(self.method, self.size, self.sigma, self.radius, self.fit_intercept)
        check_run(self.max_time, self.n_jobs, self.progress)
        prefit = isinstance(self.cv, str) and self.cv == "prefit"
        if not prefit:
            check_folds("cv, unless it is 'prefit', a splitter or a list of splits,", self.cv)
        for name, count in Counter(name for name, _ in self._pairs()).items():
            if count > 1 or "__" in name or name in self.get_params(deep=False):
                raise ValueError(f"The name {name!r} is repeated, holds '__' or is a parameter of Aggregator.")
        named = {name: estimator for name, estimator in self._pairs() if estimator != "drop"}
        if not named:
            raise ValueError(f"estimators must be a list of (name, regressor) pairs; got {self.estimators!r}.")
        for name, estimator in named.items():
            usable = hasattr(estimator, "predict") and (prefit or hasattr(estimator, "fit"))
            if not usable or isinstance(estimator, type) or (_has_tags(estimator) and is_classifier(estimator)):
                raise ValueError(f"Candidate {name!r} must be a regressor; got {estimator!r}.")
        return named

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = [get_tags(estimator).input_tags for _, estimator in self._pairs() if _has_tags(estimator)]
        tags.input_tags.sparse = all(theirs.sparse for theirs in inputs)
        tags.input_tags.allow_nan = all(theirs.allow_nan for theirs in inputs)
        return tags


def _has_tags(estimator: Any) -> bool:
    return isinstance(estimator, BaseEstimator)


def _predictions(models: Bunch, X: Any) -> pd.DataFrame:
    return pd.DataFrame({name: candidates.predict_candidate(name, model, X) for name, model in models.items()})
