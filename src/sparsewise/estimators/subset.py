"""The estimator that selects one subset of columns."""

import warnings
from collections.abc import Sized
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsewise.estimators.base import CrossValidatedModel
from sparsewise.patterns.criteria import CRITERIA, Criterion
from sparsewise.patterns.leaders import BestOverall
from sparsewise.patterns.priors import log_prior
from sparsewise.patterns.refit import Fit, Pattern, fit_patterns, least_squares
from sparsewise.patterns.scores import RSS_FLOOR, Score, criterion_score, size_score
from sparsewise.patterns.selection import (
    NOTHING,
    Selected,
    best_of_each_size,
    full_model_sigma,
    proven,
    select,
    select_size,
)
from sparsewise.patterns.space import Space
from sparsewise.problem.folds import cross_validate, make_splits, pool_errors, reduce_splits
from sparsewise.problem.prepare import Problem, Terms, prepare
from sparsewise.problem.sample import Sample
from sparsewise.report.summary import number
from sparsewise.runtime.arrays import Floats, Ints, Mask
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.runtime.running import Run

_MAX_CROSS_VALIDATED_SIZE = 100


class _Choice(NamedTuple):
    """A fit, and the attributes of these names that go with it."""

    fit: Fit
    criterion: float
    certified: bool = True
    gap: float = 0.0
    at_cap: bool = False


class BestSubset(CrossValidatedModel):
    """Least squares on the subset of columns that minimises a criterion, with a proof where one is in reach.

    Parameters
    ----------
    criterion : {"msc", "aic", "cp", "bic", "bic-prior", "ebic", "cv"}, default="msc"
        "cv" chooses the size, and redoes the search in each fold.
    sigma : float, optional
        The noise level. Without it each criterion takes its form for unknown σ.
    K : float, default=1.1
        MSC's constant, above 1.
    prior : {"size", "independent", "screening", "uniform"} or array, default="size"
        For "msc" and "bic-prior"; "bic" also uses any prior but the default. In an array, entry k is the
        log-weight of one pattern of size k.
    size : int, optional
        Ask for the best subset of this size instead.
    max_size : int, optional
    cv : int, splitter or list of splits, default=10
    candidates : list of lists of names or positions, optional
        Choose among these subsets only.
    %(groups)s
    %(common)s

    Attributes
    ----------
    coef_, intercept_, sigma_
    support_ : array of bool
        The chosen columns, and those that are always in.
    size_ : int
        The number of chosen groups.
    criterion_ : float
        The criterion's value: the RSS for a fixed size, and the mean squared error for "cv".
    certified_ : bool
        Whether the subset is proven to be the best.
    gap_ : float
        No subset has a criterion (for "cv", an RSS at this size) more than this below the chosen one's.
    at_cap_ : bool
        Whether a limit on the size may have decided the choice.
    cv_errors_ : DataFrame
        For "cv": the `size`, `error` and `std_error` of each option.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = sw.BestSubset("bic").fit(X, y)
    >>> list(X.columns[model.support_]), model.certified_
    (['sex', 'bmi', 'bp', 's3', 's5'], True)
    """

    title = "Best subset"
    criterion: str
    sigma: float | None
    K: float
    prior: Any
    size: int | None
    max_size: int | None
    candidates: Any

    def __init__(
        self,
        criterion: str = "msc",
        sigma: float | None = None,
        K: float = 1.1,
        prior: Any = "size",
        size: int | None = None,
        max_size: int | None = None,
        cv: Any = 10,
        max_time: float | None = 60,
        *,
        candidates: Any = None,
        groups: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        include: Any = None,
        weight_kind: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._keep_parameters(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("criterion", self.criterion, (*CRITERIA, "cv"))
        check_number("sigma", self.sigma, above=0, optional=True)
        check_number("K", self.K, above=1)
        check_number("size", self.size, at_least=0, whole=True, optional=True)
        check_number("max_size", self.max_size, at_least=0, whole=True, optional=True)
        if self.size is not None and self.max_size is not None and self.size > self.max_size:
            raise ValueError(f"size={self.size} is above max_size={self.max_size}.")
        if self.candidates is not None and not (isinstance(self.candidates, Sized) and len(self.candidates)):
            raise ValueError(f"candidates must be a list of at least one subset; got {self.candidates!r}.")
        log_prior(self.prior, 0)

    def _solve(self, sample: Sample, terms: Terms, fold_groups: Any, rng: np.random.Generator, run: Run) -> None:
        if self.size is not None and self.size > terms.n_candidates:
            raise ValueError(
                f"size={self.size}, but X has only n_features={terms.n_candidates} candidates to choose from."
            )
        options = None if self.candidates is None else [_groups_of(c, sample, terms) for c in self.candidates]
        if self.size is None and self.criterion == "cv":
            space, choice = self._choose_by_cross_validation(sample, terms, options, fold_groups, rng, run)
        else:
            space = Space.of(prepare(sample, terms))
            if self.size is None:
                choice = self._choose_by_criterion(space, options, rng, run)
            else:
                choice = _choose_of_size(space, self.size, options, rng, run)
        fit, self.criterion_, self.certified_, self.gap_, self.at_cap_ = choice
        problem, coefs = space.problem, least_squares(space, fit.pattern)
        self.size_, self.rss_ = len(fit.pattern), fit.rss * problem.scaling.y_norm**2
        self.support_ = support_of(space, fit.pattern, terms)
        self.effects_ = problem.scaling.per_column(np.abs(coefs), forced=np.inf)
        self._keep_fit(problem, coefs, self.sigma or np.sqrt(self.rss_ / max(problem.dof - fit.rank, 1)))
        if self.size is not None and self.at_cap_:
            warnings.warn(f"size={self.size} was asked for, but sizes stop at the rank, {self.size_}.", stacklevel=4)

    def _choose_by_criterion(
        self, space: Space, options: list[Ints] | None, rng: np.random.Generator, run: Run
    ) -> _Choice:
        total = space.problem.scaling.y_norm**2
        if not total or (self.sigma is None and self.criterion == "msc" and space.problem.dof < 2):
            return _Choice(NOTHING, total)
        criterion, max_rank = self._criterion(space, options is None)
        score = criterion_score(space, criterion, np.inf if self.max_size is None else self.max_size, max_rank)
        found: Selected | None
        if options is not None:
            found = _best_option(space, score, options)
        else:
            found = select(space, score, rng, run) if space.size else proven(NOTHING)
        if found is None:
            raise ValueError("prior gives no weight to any subset that these data allow.")
        size, gap = len(found.fit.pattern), 0.0
        at_cap = options is None and 0 < size == len(score.offsets) - 1 < min(space.size, space.max_rank)
        best = float(criterion.value(found.fit.rss * total, size, found.fit.rank)[0])
        if not found.certified:
            sizes, extras = np.nonzero(np.isfinite(score.offsets) & np.isfinite(found.lower)[:, None])
            bounds = criterion.value(np.maximum(found.lower[sizes], RSS_FLOOR) * total, sizes, sizes + extras)
            gap = best - float(bounds.min(initial=best))
        return _Choice(found.fit, best, found.certified, gap, at_cap)

    def _criterion(self, space: Space, searching: bool) -> tuple[Criterion, float]:
        """The criterion, and the largest rank at which it means something."""
        problem, name = space.problem, self.criterion
        if name == "bic" and not (isinstance(self.prior, str) and self.prior == "size"):
            name = "bic-prior"
        criterion = Criterion(name, problem.n, problem.dof, space.size, self.sigma, self.K, self.prior)
        wide = len(space.members) >= problem.dof
        if self.sigma is not None:
            return criterion, space.max_rank
        if name == "cp":
            sigma = full_model_sigma(space)
            if sigma is None:
                raise ValueError(_too_wide("cp", "sigma", problem))
            return replace(criterion, sigma=sigma), space.max_rank
        if wide and searching and self.max_size is None:
            if name in ("aic", "bic"):
                raise ValueError(_too_wide(name, "sigma or max_size", problem))
            return criterion, min(problem.n / 2, problem.dof - 1)
        return criterion, min(space.max_rank, problem.dof - 1)

    def _choose_by_cross_validation(
        self,
        sample: Sample,
        terms: Terms,
        options: list[Ints] | None,
        fold_groups: Any,
        rng: np.random.Generator,
        run: Run,
    ) -> tuple[Space, _Choice]:
        """The best size or option, which sets `cv_errors_`, and then the choice on all the rows."""
        splits, certified = make_splits(sample, self.cv, fold_groups, rng), list[bool]()
        n_groups = terms.n_candidates
        largest = min(n_groups, _MAX_CROSS_VALIDATED_SIZE if self.max_size is None else self.max_size)
        if self.max_size is None and n_groups >= sample.n - 1:
            largest = min(largest, len(sample.rows) // 2)

        def fit_fold(problem: Problem) -> Floats:
            space = Space.of(problem)
            if options is not None:
                return np.array([least_squares(space, _pattern(space, option)) for option in options])
            patterns: list[Pattern] = [()]
            if not problem.is_empty and largest:
                part = run.portion(1 / (len(splits) + 1 - len(certified)))
                table = best_of_each_size(space, min(largest, space.size, space.max_rank), 1, rng, part)
                certified.append(bool(table.certified.all()))
                for fits in table.by_size[1:]:
                    patterns.append(fits[0].pattern if fits else patterns[-1])
            patterns += patterns[-1:] * (largest + 1 - len(patterns))
            return np.array([least_squares(space, pattern) for pattern in patterns])

        reduced, splits = reduce_splits(sample, splits)
        errors, std_errors = pool_errors(reduced, splits, cross_validate(reduced, terms, splits, fit_fold, map))
        sizes = np.arange(largest + 1) if options is None else [len(option) for option in options]
        self.cv_errors_ = pd.DataFrame({"size": sizes, "error": errors, "std_error": std_errors})
        best = int(np.argmax(errors <= errors.min() + 1e-13 * errors.max()))
        space = Space.of(prepare(sample, terms))
        if options is None:
            choice = _choose_of_size(space, best, None, rng, run)
        else:
            choice = _choose_of_size(space, len(_pattern(space, options[best])), [options[best]], rng, run)
        at_cap = options is None and 0 < best == largest < n_groups
        return space, _Choice(choice.fit, float(errors.min()), choice.certified and all(certified), choice.gap, at_cap)

    def _table_columns(self, rows: Ints) -> dict[str, Any]:
        return {"selected": self.support_[rows]}

    def _importance(self) -> Floats:
        return self.effects_

    def _facts(self) -> dict[str, str]:
        name = "RSS" if self.size is not None else self.criterion.upper()
        if self.candidates is not None:
            answer = "the best of the given candidates"
        elif self.certified_:
            answer = "certified: proven to be the best subset"
        elif not self.gap_:
            answer = "not certified: the best of its size, but the searches in the folds were not all complete"
        elif np.isclose(self.gap_, self.criterion_):  # the only bound is zero
            answer = "not certified: the best subset found, with too many columns to bound the others"
        else:
            answer = f"not certified: the best subset found, and none is better by more than {number(self.gap_)}"
        return {"Criterion": f"{name} = {number(self.criterion_)}", "Size": str(self.size_), "Answer": answer}

    def _notes(self) -> list[str]:
        notes = ["Ordinary standard errors and p-values do not hold after selection."]
        if self.at_cap_:
            cap = "the rank of the columns" if self.size is not None else "its cap, so a larger subset may be better"
            notes.insert(0, f"The size stopped at {cap}.")
        return notes


def support_of(space: Space, pattern: Pattern, terms: Terms) -> Mask:
    chosen = np.zeros(space.size, dtype=bool)
    chosen[list(pattern)] = True
    support = np.zeros(space.problem.scaling.n_columns, dtype=bool)
    support[space.problem.scaling.free], support[terms.forced] = chosen[space.group_of], True
    return support


def _choose_of_size(space: Space, size: int, options: list[Ints] | None, rng: np.random.Generator, run: Run) -> _Choice:
    """The subset of this size with the least RSS."""
    if space.problem.is_empty:
        found = proven(NOTHING)
    elif options is not None:
        found = _best_option(space, size_score(space, size), options)
    else:
        found = select_size(space, size, rng, run)
    total, gap = space.problem.scaling.y_norm**2, 0.0 if found.certified else max(found.fit.rss - found.lower[-1], 0.0)
    at_cap = len(found.fit.pattern) < size and bool(space.problem.y.any())
    return _Choice(found.fit, found.fit.rss * total, found.certified, gap * total, at_cap)


def _best_option(space: Space, score: Score, options: list[Ints]) -> Selected:
    leaders = BestOverall(score)
    leaders.offer(fit_patterns(space, [_pattern(space, option) for option in options]))
    if leaders.best is None:
        raise ValueError("candidates has no subset of an allowed size whose columns all add rank.")
    return proven(leaders.best)


def _groups_of(features: Any, sample: Sample, terms: Terms) -> Ints:
    chosen = np.isin(sample.encoding.feature_of_column, sample.encoding.locate(features, "candidates"))
    return np.unique(terms.group_of[chosen])


def _pattern(space: Space, groups: Ints) -> Pattern:
    """Some of the user's groups in the space's own numbers, less any that were projected out."""
    return tuple(np.unique(space.group_of[np.isin(space.problem.group_of, groups)]).tolist())


def _too_wide(name: str, remedy: str, problem: Problem) -> str:
    return (
        f"criterion={name!r} cannot estimate the noise from {problem.p:,} columns and n_samples={problem.n:,.0f}. "
        f"Give {remedy}, or use 'msc' or 'ebic', which are made for wide data."
    )
