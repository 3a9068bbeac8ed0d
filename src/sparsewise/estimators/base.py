"""What every linear estimator shares: validation, prediction, the coefficient table and the summary."""

import copy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sparsewise.problem.encoding import Encoding
from sparsewise.problem.hashing import seed_of
from sparsewise.problem.partitions import is_dask, lazy_on_dask, reduce_partitions
from sparsewise.problem.prepare import Problem, Terms
from sparsewise.problem.sample import Sample, read_sample
from sparsewise.report.summary import Summary, number
from sparsewise.runtime.arrays import Floats, Ints, Matrix
from sparsewise.runtime.checks import check_flag, check_folds, check_number, check_run
from sparsewise.runtime.running import Run
from sparsewise.runtime.words import counted

COMMON_PARAMETERS = """fit_intercept : bool, default=True
    standardize : bool, default=True
        Whether a penalty sees columns of unit variance. Coefficients are always in the units of X.
    include : list of names or positions, optional
        Columns that are always in, and never shrunk.
    weight_kind : {"auto", "frequency", "relative"}, default="auto"
        Whether a weight of 2 is the row twice, or only ratios of weights matter. "auto" reads
        fractions as relative and whole numbers with a mean of at most 10 as frequencies.
    random_state : int, Generator or None, default=0
        The same seed gives the same answer at any `n_jobs`, unless `max_time` ends the run.
    n_jobs : int, optional
        Threads, by joblib's convention.
    max_time : float, optional
        Seconds after which the fit returns its best so far, and says so.
    progress : bool or "auto", default="auto"
        "auto" shows a bar for long work on a terminal."""
GROUPS_PARAMETER = """groups : list or dict, optional
        One label per column; columns with the same label enter together. The indicators of a text or
        categorical column always do."""


class LinearModel(RegressorMixin, BaseEstimator):
    """A subclass checks its own parameters and implements `_solve`."""

    title: ClassVar[str]
    fit_intercept: bool
    standardize: bool
    include: Any
    weight_kind: str
    random_state: Any
    n_jobs: int | None
    max_time: float | None
    progress: bool | str

    encoding_: Encoding
    coef_: Floats
    intercept_: float
    sigma_: float
    n_samples_: float

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__:
            cls.__doc__ = cls.__doc__.replace("%(groups)s", GROUPS_PARAMETER).replace("%(common)s", COMMON_PARAMETERS)

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array, a sparse matrix or a DataFrame, whose text and categorical columns are groups."""
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, fold_groups: Any) -> Self:
        self._check_parameters()
        rng = as_generator(self.random_state)
        with Run(self.max_time, self.n_jobs, self.progress) as run:
            folds = getattr(self, "cv", 1) if cross_validates(self) else 1
            sample, terms = self._read(X, y, sample_weight, fold_groups, folds, seed_of(rng))
            # Solving on a copy leaves an earlier fit whole if this one fails or is interrupted.
            fitted = copy.copy(self)
            _forget_fit(fitted)
            fitted._solve(sample, terms, None if is_dask(X) else fold_groups, rng, run)
        _forget_fit(self)
        self.__dict__.update(vars(fitted), encoding_=sample.encoding)
        if hasattr(self, "diagnostics_"):
            self.diagnostics_.warn_unless_converged(type(self).__name__)
        return self

    def _read(
        self, X: Any, y: Any, sample_weight: Any, fold_groups: Any = None, folds: Any = 1, seed: int = 0
    ) -> tuple[Sample, Terms]:
        """The rows and the terms. Dask input is read once, so its `folds` are made as it is reduced."""
        if is_dask(X):
            X, y, sample_weight = reduce_partitions(X, y, sample_weight, fold_groups, folds, seed), None, None
        sample = read_sample(X, y, sample_weight, self.weight_kind)
        return sample, Terms.read(sample.encoding, self.fit_intercept, self.include, getattr(self, "groups", None))

    def _check_parameters(self) -> None:
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("standardize", self.standardize)
        check_run(self.max_time, self.n_jobs, self.progress)

    def _solve(self, sample: Sample, terms: Terms, fold_groups: Any, rng: np.random.Generator, run: Run) -> None:
        raise NotImplementedError

    def _keep_fit(self, problem: Problem, coefs: Floats, sigma: float) -> None:
        """Store working coefficients in the user's units."""
        full = problem.scaling.to_full(coefs)
        self.coef_, self.intercept_ = full[:-1], float(full[-1])
        self.sigma_, self.n_samples_ = float(sigma), problem.n

    @property
    def n_features_in_(self) -> int:
        return self.encoding_.n_features

    @property
    def feature_names_in_(self) -> Any:
        if self.encoding_.names is None:
            raise AttributeError("X had no column names at fit.")
        return np.array(self.encoding_.names, dtype=object)

    @lazy_on_dask("prediction")
    def predict(self, X: Any) -> Floats:
        """The fitted mean of y at each row of X."""
        return self._predict(self._encode(X))

    def _encode(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return self.encoding_.transform(X, type(self).__name__)

    def _predict(self, matrix: Matrix) -> Floats:
        return matrix @ self.coef_ + self.intercept_

    def coef_table(self, rows: ArrayLike | None = None) -> pd.DataFrame:
        """One row for each entry of `coef_`, or for those at the positions `rows`, indexed by column name."""
        check_is_fitted(self)
        chosen = np.arange(len(self.coef_))[slice(None) if rows is None else np.asarray(rows)]
        names = self.encoding_.column_names
        index = pd.Index([names[j] for j in chosen.tolist()], name="feature", dtype=str)
        return pd.DataFrame({"coef": self.coef_[chosen], **self._table_columns(chosen)}, index=index)

    def summary(self, max_rows: int = 20) -> Summary:
        """What was fitted, how it was computed, and the columns that matter most."""
        check_number("max_rows", max_rows, at_least=0, whole=True)
        check_is_fitted(self)
        importance = self._importance()
        shown = np.argsort(-importance, kind="stable")[: min(max_rows, np.count_nonzero(importance))]
        facts = {
            "Data": f"{counted(self.n_samples_, 'row')}, {counted(len(self.coef_), 'column')}",
            "Noise (sigma)": number(self.sigma_)
            + (" (estimated)" if getattr(self, "sigma", None) is None else " (given)"),
            **({"Intercept": number(self.intercept_)} if self.fit_intercept else {}),
            **self._facts(),
            **({"Computation": str(self.diagnostics_)} if hasattr(self, "diagnostics_") else {}),
        }
        notes = self._notes()
        if hidden := int(np.count_nonzero(np.delete(self.coef_, shown))):
            notes.insert(0, f"Not listed: {counted(hidden, 'more column')} with a coefficient other than zero.")
        return Summary(self.title, facts, self.coef_table(shown), notes)

    def _table_columns(self, rows: Ints) -> dict[str, Any]:
        return {}

    def _importance(self) -> Floats:
        """The order in which the summary lists columns. Those at zero are left out."""
        raise NotImplementedError

    def _facts(self) -> dict[str, str]:
        return {}

    def _notes(self) -> list[str]:
        return []

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class CrossValidatedModel(LinearModel):
    """A linear estimator that may choose among its fits by cross-validation."""

    cv: Any

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, fold_groups: Any = None) -> Self:
        """Fit to an array, a sparse matrix or a DataFrame. Rows with one `fold_groups` label share a fold."""
        return self._fit(X, y, sample_weight, fold_groups)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_folds("cv", self.cv)


def cross_validates(model: LinearModel) -> bool:
    """Whether the model's own fit makes folds."""
    return "cv" in (getattr(model, "alpha", None), getattr(model, "criterion", None))


def as_generator(random_state: Any) -> np.random.Generator:
    """A fresh generator from a seed, None, a Generator or a RandomState."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    elif isinstance(random_state, np.random.Generator):
        random_state = random_state.integers(2**63)
    elif not (random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0)):
        raise ValueError(f"random_state must be a seed of at least 0, a generator or None; got {random_state!r}.")
    return np.random.default_rng(random_state)


def _forget_fit(model: LinearModel) -> None:
    for name in [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]:
        delattr(model, name)
