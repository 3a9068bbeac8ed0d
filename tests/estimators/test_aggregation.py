import doctest
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from obvious import regression, screening
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw
from sparsewise.estimators import aggregation, aggregator
from sparsewise.estimators.aggregation import METHODS

X, y, _ = regression(60, 4, noise=0.7)
P = y[:, None] * [0.9, 0.7, 0.8, -0.3] + np.random.default_rng(1).standard_normal((60, 4))


def pair():
    return [("ridge", Ridge()), ("tree", DecisionTreeRegressor(max_depth=3, random_state=0))]


def rss(weights, intercept=0.0):
    return np.sum((y - P @ weights - intercept) ** 2)


@pytest.mark.parametrize("module", [aggregation, aggregator])
def test_the_docstring_example_runs(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


def test_the_closed_forms():
    each, ones = np.array([rss(e) for e in np.eye(4)]), np.column_stack([P, np.ones(60)])
    assert_array_equal(sw.aggregate(P, y, "select").weights, np.eye(4)[each.argmin()])
    assert_allclose(sw.aggregate(P, y, "exponential", sigma=3).weights, softmax(-each / 36))
    for method, exact in [("linear", np.linalg.lstsq(ones, y)[0]), ("screening", screening(P, y, 2)[0])]:
        fit = sw.aggregate(P, y, method, sigma=2)
        assert_allclose([*fit.weights, fit.intercept], exact, atol=1e-10)
        assert_allclose(fit.errors, each / 60)
    fit = sw.aggregate(P, y, "sparse", size=2)
    least = min(np.linalg.lstsq(ones[:, [*S, 4]], y)[1][0] for S in combinations(range(4), 2))
    assert rss(fit.weights, fit.intercept) == pytest.approx(least)


@pytest.mark.parametrize("method", ["simplex", "q", "l1", "sparse-l1"])
def test_the_constrained_methods_match_scipy(method):
    on_ball, costs = "l1" in method, (method == "q") * np.array([rss(e) for e in np.eye(4)])

    def least(support):
        vertices = np.eye(4)[list(support)]
        vertices = 0.8 * np.vstack([vertices, -vertices]) if on_ball else vertices
        options = {"bounds": [(0, 1)] * len(vertices), "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
        start = np.full(len(vertices), 1 / len(vertices))
        return minimize(lambda w: (rss(w @ vertices) + w @ vertices @ costs) / 60, start, tol=1e-12, **options).fun

    fit = sw.aggregate(P, y, method, size=2, radius=0.8)
    best = min(map(least, combinations(range(4), 2 if method == "sparse-l1" else 4)))
    assert (rss(fit.weights) + fit.weights @ costs) / 60 == pytest.approx(best)
    assert fit.intercept == 0


@pytest.mark.parametrize("method", METHODS)
def test_weights_units_and_intercepts(method):
    counts, plain = np.random.default_rng(0).integers(5, size=60), sw.aggregate(P, y, method, 2)
    repeated = sw.aggregate(P.repeat(counts, axis=0), y.repeat(counts), method, 2)
    assert_allclose(sw.aggregate(P, y, method, 2, sample_weight=counts).predict(P), repeated.predict(P), atol=1e-8)
    assert_allclose(sw.aggregate(P, y, method, 2, sample_weight=[1 / 60] * 60).weights, plain.weights, atol=1e-8)
    assert_allclose(sw.aggregate(1e6 * P, 1e6 * y, method, 2).weights, plain.weights, atol=1e-8)
    shifted, centred = (sw.aggregate(P, y + shift, method, 2, fit_intercept=True) for shift in (100, 0))
    assert_allclose(shifted.predict(P), centred.predict(P) + 100)


@pytest.mark.parametrize("method", METHODS)
def test_awkward_candidates(method):
    assert sw.aggregate(np.column_stack([P, y]), y, method, 2).predict([[1, 1, 1, 1, 5]]) == pytest.approx([5])
    assert np.isfinite(sw.aggregate(P, np.full(60, 3.0), method, 2).predict(P)).all()
    assert sw.aggregate(np.zeros((60, 1)), y, method, 2).weights.shape == (1,)
    if method not in ("screening", "exponential"):
        twice, once = (sw.aggregate(P[:, S], y, method, 3).predict(P[:, S]) for S in ([0, 0, 1], [0, 1]))
        assert_allclose(twice, once)
    if method in ("select", "exponential", "q", "simplex"):
        assert sw.aggregate(-P[:, :3], y, method).weights.sum() == pytest.approx(1)


def test_a_search_that_runs_out_of_time_says_so():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        fit = sw.aggregate(P, y, "sparse-l1", 2, max_time=0)
    assert "NOT converged" in fit.summary()
    assert np.count_nonzero(fit.weights) <= 2


def test_bad_predictions_are_named():
    with pytest.raises(ValueError, match="Candidate 'b' predicts NaN, first at row position 1"):
        sw.aggregate({"a": [1, 2, 3], "b": [1, np.nan, 3]}, [1, 2, 3])
    fit = sw.aggregate(pd.DataFrame(P, columns=list("abcd")), y)
    with pytest.raises(ValueError, match="in that order"):
        fit.predict(pd.DataFrame(P, columns=list("bacd")))
    with pytest.raises(ValueError, match="3 candidates"):
        fit.predict(P[:, :3])


@parametrize_with_checks([sw.Aggregator([("ridge", Ridge(solver="lsqr", tol=1e-14)), ("lasso", sw.Lasso(0.1))], cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_candidates_are_scored_out_of_fold_and_refitted():
    model = sw.Aggregator(pair(), "linear", cv=KFold(4).split(X)).fit(X, y)
    held_out = np.column_stack([cross_val_predict(estimator, X, y, cv=4) for _, estimator in pair()])
    refitted = np.column_stack([estimator.fit(X, y).predict(X) for _, estimator in pair()])
    assert_allclose(model.predict(X), LinearRegression().fit(held_out, y).predict(refitted))
    assert set(model.summary().table.index) == {"ridge", "tree"}
    assert_array_equal(sw.Aggregator(pair(), "linear", cv=KFold(4), n_jobs=2).fit(X, y).weights_, model.weights_)


def test_splitters_that_skip_or_repeat_rows():
    model = sw.Aggregator(pair(), cv=TimeSeriesSplit(3)).fit(X, y)
    assert model.held_out_predictions_.index.tolist() == list(range(15, 60))
    assert_allclose(model.held_out_predictions_["ridge"][:15], Ridge().fit(X[:15], y[:15]).predict(X[15:30]))
    splits = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    both, *halves = (sw.Aggregator(pair(), cv=cv).fit(X, y) for cv in (splits, splits[:2], splits[2:]))
    assert_allclose(both.held_out_predictions_, sum(half.held_out_predictions_ for half in halves) / 2)


@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_a_memoriser_gains_nothing_from_copies_or_groups(jitter):
    rows, near = np.tile(np.arange(60), 3), [("ridge", Ridge()), ("near", KNeighborsRegressor(1))]
    copies = X[rows] + jitter * np.arange(180)[:, None]
    model = sw.Aggregator(near, "select").fit(copies, y[rows], fold_groups=rows if jitter else None)
    assert model.weights_.tolist() == [1, 0]


def test_prefit_candidates_are_used_as_they_are():
    fitted = [(name, estimator.fit(X[:30], y[:30])) for name, estimator in pair()]
    model = sw.Aggregator(fitted, "simplex", cv="prefit").fit(X[30:], y[30:])
    assert model.named_estimators_.ridge is fitted[0][1]
    assert_allclose(model.weights_, sw.aggregate(model.predict_candidates(X[30:]), y[30:], "simplex").weights)
    with pytest.raises(NotFittedError, match="candidate 'ridge'"):
        sw.Aggregator(pair(), cv="prefit").fit(X, y)


def test_weights_reach_the_last_step_of_a_pipeline():
    weights = np.linspace(0.1, 2, 60)
    model = sw.Aggregator([("mean", make_pipeline(StandardScaler(), DummyRegressor()))], "select").fit(X, y, weights)
    assert model.predict(X[:1]) == pytest.approx([np.average(y, weights=weights)])
    with pytest.raises(ValueError, match="'near' takes no sample_weight"):
        sw.Aggregator([("near", KNeighborsRegressor())]).fit(X, y, weights)


def test_text_and_rare_levels():
    texts = [f"{'good' if value > 0 else 'bad'} item{i % 7}" for i, value in enumerate(y)]
    words = sw.Aggregator([("words", make_pipeline(CountVectorizer(), Ridge()))]).fit(texts, np.sign(y))
    assert words.score(texts, np.sign(y)) > 0.9
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=["rare"] + ["common"] * 59)
    assert sw.Aggregator([("lasso", sw.Lasso(0.05))]).fit(frame, y.round()).score(frame, y) > 0.7


def test_nested_parameters():
    given = pair()
    search = GridSearchCV(sw.Aggregator(given, cv=2), {"ridge__alpha": [1e6, 1], "tree": ["drop"]}, cv=2).fit(X, y)
    assert search.best_estimator_.get_params()["ridge__alpha"] == 1
    assert list(search.best_estimator_.named_estimators_) == ["ridge"]
    assert sw.Aggregator(given).set_params(tree=Ridge(), tree__alpha=7).estimators[1][1].alpha == 7
    assert isinstance(given[1][1], DecisionTreeRegressor)


class Broken(DummyRegressor):
    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": [("fine", Ridge()), ("broken", Broken())]}, "'broken' predicts NaN"),
        ({"estimators": [Ridge()]}, "pairs"),
        ({"estimators": [("a", Ridge()), ("a", Ridge())]}, "'a' is repeated"),
        ({"estimators": [("a", LogisticRegression())]}, "'a' must be a regressor"),
        ({"method": "best"}, "method must be one of"),
        ({"method": "sparse"}, "needs size"),
        ({"cv": "loo"}, "prefit"),
        ({"radius": 0}, "radius"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"max_time": -1}, "max_time"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        sw.Aggregator(**{"estimators": pair(), **options}).fit(X, y)


def test_exponential_weights_with_a_vanishing_sigma_select():
    assert_array_equal(sw.aggregate(P, y, "exponential", sigma=1e-200).weights, sw.aggregate(P, y, "select").weights)


def test_a_copy_with_a_negative_zero_is_a_copy():
    column = np.maximum(P[:, 0], 0)
    assert sw.aggregate(np.column_stack([column, np.where(column, column, -0.0)]), y, "linear").weights[1] == 0


@pytest.mark.parametrize("convert", [pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_many_rows_of_any_kind_get_the_same_folds(convert):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = X[:, 0] + rng.normal(size=1500)
    model = sw.Aggregator([("light", Ridge(1.0, tol=1e-12)), ("heavy", Ridge(2000.0, tol=1e-12))], method="exponential")
    expected = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(convert(X), y).predict(convert(X)), expected, atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("method", ["select", "exponential", "q", "simplex", "l1", "sparse-l1"])
def test_many_rows_give_the_same_weights_through_their_factor(monkeypatch, method, fit_intercept):
    rng = np.random.default_rng(0)
    y = 5 + rng.normal(size=700)
    P, weights = y[:, None] + rng.normal(0.1, 1, size=(700, 6)), rng.random(700)
    options = {"size": 2, "sigma": 3.0, "sample_weight": weights, "fit_intercept": fit_intercept}
    reduced = sw.aggregate(P, y, method, **options)
    monkeypatch.setattr("sparsewise.estimators.aggregation.is_tall", lambda sample: False)
    np.testing.assert_allclose(reduced.weights, sw.aggregate(P, y, method, **options).weights, atol=1e-9)
