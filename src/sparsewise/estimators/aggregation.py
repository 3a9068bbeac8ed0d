"""Weights that combine the predictions of several candidates."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from sparsewise.convex import constrained
from sparsewise.convex.constrained import ConstrainedFit
from sparsewise.estimators.base import as_generator
from sparsewise.estimators.screening import ExponentialScreening
from sparsewise.patterns.averaging import estimate_noise
from sparsewise.patterns.refit import least_squares
from sparsewise.patterns.selection import select_size
from sparsewise.patterns.space import Space
from sparsewise.problem.encoding import Encoding
from sparsewise.problem.factors import factor_of, is_tall
from sparsewise.problem.hashing import first_copies
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import Sample, Stacked, read_sample
from sparsewise.report.summary import Summary, number
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_choice, check_flag, check_number
from sparsewise.runtime.running import Run
from sparsewise.runtime.words import counted

METHODS = {
    "screening": "Exponential Screening",
    "select": "the best single candidate",
    "exponential": "exponential weights",
    "q": "Q-aggregation",
    "simplex": "least squares on the simplex",
    "l1": "least squares on the ℓ1 ball",
    "linear": "least squares",
    "sparse": "the best subset",
    "sparse-l1": "the best subset on the ℓ1 ball",
}
_UNCONSTRAINED = ("screening", "linear", "sparse")


@dataclass(frozen=True)
class Aggregate:
    """A combination of candidates: ``predictions @ weights + intercept``.

    Attributes
    ----------
    weights : array
    intercept : float
    method : str
    names : tuple of str, or None
        The candidates' names, if they had any.
    errors : array
        Each candidate's mean squared error on the rows that set the weights.
    sigma : float or None
        The noise level that "screening" or "exponential" used.
    converged : bool
        False if a search ran out of time, or a sampler fell short of its tolerance.
    """

    weights: Floats
    intercept: float
    method: str
    names: tuple[str, ...] | None
    errors: Floats
    n_samples: float
    sigma: float | None
    converged: bool

    def predict(self, predictions: Any) -> Floats:
        """Combine new predictions, whose columns are the same candidates in the same order."""
        values, names = _read_predictions(predictions)
        if values.shape[1] != len(self.weights):
            raise ValueError(f"predictions has {values.shape[1]} candidates, but {len(self.weights)} were aggregated.")
        if names and self.names and names != self.names:
            raise ValueError(f"The candidates must be {list(self.names)}, in that order; got {list(names)}.")
        return values @ self.weights + self.intercept

    def summary(self, max_rows: int = 20) -> Summary:
        """The heaviest candidates by name, each with its weight and its own mean squared error."""
        check_number("max_rows", max_rows, at_least=0, whole=True)
        index = pd.Index(self.names or [f"x{j}" for j in range(len(self.weights))], name="candidate")
        table = pd.DataFrame({"weight": self.weights, "error": self.errors}, index=index)
        facts = {
            "Data": f"{counted(self.n_samples, 'row')}, {counted(len(table), 'candidate')}",
            **({"Noise (sigma)": number(self.sigma)} if self.sigma is not None else {}),
            **({"Intercept": number(self.intercept)} if self.intercept else {}),
            **({} if self.converged else {"Computation": "NOT converged"}),
        }
        notes = ["Error is each candidate's own mean squared error on the rows that set the weights."]
        if len(table) > max_rows:
            notes.insert(0, f"Not shown: {counted(len(table) - max_rows, 'more candidate')}.")
        shown = np.argsort(-np.abs(self.weights), kind="stable")[:max_rows]
        return Summary(f"Aggregation by {METHODS[self.method]}", facts, table.iloc[shown], notes)


def aggregate(
    predictions: Any,
    y: Any,
    method: str = "screening",
    size: int | None = None,
    sigma: float | None = None,
    *,
    radius: float = 1.0,
    fit_intercept: bool | str = "auto",
    sample_weight: Any = None,
    weight_kind: str = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
    max_time: float | None = 60,
    progress: bool | str = "auto",
) -> Aggregate:
    """Find weights that combine the candidates' predictions of y.

    Parameters
    ----------
    predictions : array, DataFrame or dict of columns, rows × candidates
        They should come from rows that the candidates were not fitted to. `Aggregator` sees to that.
    y : array
    method : str, default="screening"
        "screening" is Exponential Screening, which reaches the optimal rate in all five problems.
        "select", "exponential" (weights ∝ exp(−RSS/4σ²)) and "q" compete with the best single candidate.
        "simplex", "l1", "linear", "sparse" and "sparse-l1" are least squares: on the simplex, on the ℓ1
        ball, with no constraint, with at most `size` non-zeros, and with at most `size` on the ball.
    size : int, optional
        "sparse" and "sparse-l1" need it.
    sigma : float, optional
        The noise level, for "screening" and "exponential". By default it is estimated.
    radius : float, default=1.0
        Of the ℓ1 ball.
    fit_intercept : bool or "auto", default="auto"
        "auto" fits one for "screening", "linear" and "sparse" only.
    sample_weight, weight_kind, random_state, n_jobs, max_time, progress
        As for the estimators.

    Returns
    -------
    Aggregate

    Examples
    --------
    >>> import sparsewise as sw
    >>> sw.aggregate({"low": [0, 1, 2], "high": [4, 5, 6]}, [1, 2, 3], "simplex").weights.round(3)
    array([0.75, 0.25])
    """
    check_method(method, size, sigma, radius, fit_intercept)
    screening = ExponentialScreening(
        sigma,
        fit_intercept=method in _UNCONSTRAINED if fit_intercept == "auto" else bool(fit_intercept),
        weight_kind=weight_kind,
        random_state=random_state,
        n_jobs=n_jobs,
        max_time=max_time,
        progress=progress,
    )
    screening._check_parameters()
    X, names = _read_predictions(predictions)
    sample = read_sample(X, y, sample_weight, weight_kind)
    errors = _mean_squared_errors(sample)
    if method == "screening":
        fit = screening.fit(Stacked(sample))
        converged = fit.diagnostics_.converged
        return Aggregate(fit.coef_, fit.intercept_, method, names, errors, sample.n, fit.sigma_, converged)

    # Exponential weights count every candidate. In the other methods, copies would tie.
    kept = np.arange(len(errors)) if method == "exponential" else _distinct_columns(sample)
    distinct = sample if len(kept) == len(errors) else read_sample(X[:, kept], sample.y, sample_weight, weight_kind)
    weights, rng, centred = np.zeros(len(errors)), as_generator(random_state), screening.fit_intercept
    with Run(max_time, n_jobs, progress) as run:
        sigma = (sigma or _noise(distinct, rng, run)) if method == "exponential" else None
        if method in _UNCONSTRAINED:
            found = _least_squares(distinct, centred, size if method == "sparse" else None, rng, run)
        else:
            found = _constrained(method, *_weighted_rows(distinct, centred), size, sigma, radius, run)
    weights[kept], converged = found.weights, found.certified
    if not converged:
        message = "max_time ended the search, so these weights are not proven to be the best. Raise max_time."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    intercept = float(np.average(sample.y - X @ weights, weights=sample.weights)) if centred else 0.0
    return Aggregate(weights, intercept, method, names, errors, sample.n, sigma, converged)


def check_method(method: str, size: int | None, sigma: float | None, radius: float, fit_intercept: bool | str) -> None:
    """Raise ValueError unless these parameters of `aggregate` name a method in full."""
    check_choice("method", method, METHODS)
    if size is None and method.startswith("sparse"):
        raise ValueError(f"method={method!r} needs size, the largest number of candidates to use.")
    check_number("size", size, at_least=1, whole=True, optional=True)
    check_number("sigma", sigma, above=0, optional=True)
    check_number("radius", radius, above=0)
    if fit_intercept != "auto":
        check_flag("fit_intercept", fit_intercept)


def _read_predictions(predictions: Any) -> tuple[Floats, tuple[str, ...] | None]:
    if isinstance(predictions, Mapping):
        predictions = pd.DataFrame({name: np.asarray(column) for name, column in predictions.items()})
    labels = list(getattr(predictions, "columns", ()))
    names = tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else None
    values = check_array(predictions, dtype=np.float64, ensure_all_finite=False, input_name="predictions")
    if not np.isfinite(values).all():
        row, j = np.argwhere(~np.isfinite(values))[0]
        kind = "NaN" if np.isnan(values[row, j]) else "infinity"
        raise ValueError(f"Candidate {repr(names[j]) if names else j} predicts {kind}, first at row position {row}.")
    return values, names


def _mean_squared_errors(sample: Sample) -> Floats:
    """Of each candidate, from a few rows at a time so that X is never copied."""
    height = max(2**16 // sample.X.shape[1], 1)
    blocks = (slice(top, top + height) for top in range(0, len(sample.y), height))
    squares = sum(sample.weights[at] @ (sample.X[at] - sample.y[at, None]) ** 2 for at in blocks)
    return np.asarray(squares) / sample.total_weight


def _distinct_columns(sample: Sample) -> Ints:
    """The positions of the columns that equal no earlier one on the rows with weight."""
    columns = (sample.X if sample.weights.all() else sample.X[sample.rows]).T
    return np.unique(first_copies(Encoding(columns.shape[1]), columns, np.zeros(len(columns))))


def _space(sample: Sample, centred: bool) -> Space:
    return Space.of(prepare(sample, Terms.read(sample.encoding, centred)))


def _noise(sample: Sample, rng: np.random.Generator, run: Run) -> float:
    """σ from the pilot run, which a bias that all the candidates share does not inflate."""
    space = _space(sample, True)
    return float(space.problem.scaling.y_norm * np.sqrt(estimate_noise(space, rng, run)[0].variance))


def _least_squares(
    sample: Sample, centred: bool, size: int | None, rng: np.random.Generator, run: Run
) -> ConstrainedFit:
    """Weights with at most `size` non-zeros."""
    space = _space(sample, centred)
    problem, certified = space.problem, True
    coefs: Any
    if problem.is_empty:
        coefs = np.zeros(problem.p)
    elif size is None:
        coefs = np.linalg.lstsq(problem.design.take(np.arange(problem.p)).T, problem.y, rcond=1e-10)[0]
    else:
        found = select_size(space, min(size, problem.p), rng, run)
        coefs, certified = least_squares(space, found.fit.pattern), found.certified
    return ConstrainedFit(problem.scaling.to_full(coefs)[:-1], certified)


def _weighted_rows(sample: Sample, centred: bool) -> tuple[Floats, Floats]:
    """An X and a y whose plain sums of squares are the sample's weighted ones."""
    if is_tall(sample):
        factor = factor_of(sample)
        both = np.vstack([factor.R, np.sqrt(factor.weight) * factor.mean * (not centred)])
    else:
        both = np.column_stack([sample.X, sample.y])
        if centred:
            both -= np.average(both, axis=0, weights=sample.weights)
        both *= np.sqrt(sample.weights)[:, None]
    both *= np.sqrt(sample.n / sample.total_weight)
    return both[:, :-1], both[:, -1]


def _constrained(
    method: str, X: Floats, y: Floats, size: int | None, sigma: float | None, radius: float, run: Run
) -> ConstrainedFit:
    """Weights on the simplex or the ball."""
    if method in ("select", "exponential"):
        return ConstrainedFit(_exponential_weights(((X - y[:, None]) ** 2).sum(axis=0), sigma), True)
    if method == "q":
        return constrained.q_aggregation(X, y, run)
    if method == "simplex":
        return constrained.simplex_least_squares(X, y, run)
    if method == "sparse-l1" and size is not None:
        return constrained.sparse_l1_least_squares(X, y, size, radius, run)
    return constrained.l1_least_squares(X, y, radius, run)


def _exponential_weights(rss: Floats, sigma: float | None) -> Floats:
    """∝ exp(−RSS/4σ²). With no noise that is selection, its limit as σ falls to zero."""
    if not sigma:
        return 1.0 * (np.arange(len(rss)) == rss.argmin())
    with np.errstate(over="ignore"):  # the best keeps a finite score, however small σ is
        return softmax((rss.min() - rss) / sigma / (4 * sigma))
