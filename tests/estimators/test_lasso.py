import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from obvious import regression
from realdata import load, reference
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, TimeSeriesSplit

import sparsewise as sw


def obvious_gap(X, y, coef, alpha, positive=False):
    X, y, n = X - X.mean(axis=0), y - y.mean(), len(y)
    residual = y - X @ coef
    pulls = X.T @ residual / n
    dual = residual / max(1, (pulls if positive else np.abs(pulls)).max() / alpha)
    return residual @ residual / (2 * n) + alpha * np.abs(coef).sum() - (dual @ y - dual @ dual / 2) / n


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(3, 40), st.integers(1, 80), st.sampled_from([0, 0.9, 0.9999]), st.booleans(), st.booleans())
def test_the_path_is_optimal(n, p, rho, positive, repeats):
    X, y, _ = regression(n, p, min(p, 5), rho, seed=n + p)
    X = np.column_stack([X, X[:, ::2], X[:, 0] + X[:, -1]]) if repeats else X
    path = sw.lasso_path(X, y, n_alphas=20, alpha_ratio=1e-4, standardize=False, positive=positive)
    assert not path.coefs[:, 0].any()
    assert not positive or path.coefs.min() >= 0
    for alpha, coef in zip(path.alphas, path.coefs.T, strict=True):
        assert obvious_gap(X, y, coef, alpha, positive) < 1e-8 * y.var()
    np.testing.assert_allclose(path.intercepts, y.mean() - X.mean(axis=0) @ path.coefs, atol=1e-8)


def test_screening_on_rounded_columns_misses_nothing():
    X, y, _ = regression(120, 3000, 10, 0.5)
    path = sw.lasso_path(X**3, y, n_alphas=30, standardize=False)
    assert max(obvious_gap(X**3, y, c, a) for a, c in zip(path.alphas, path.coefs.T, strict=True)) < 1e-10


def test_a_large_sparse_active_set_meets_its_reported_gap():
    rng = np.random.default_rng(0)
    X = sparse.random_array((900, 2000), density=0.02, format="csr", random_state=rng)
    y = X @ rng.normal(size=2000) + 100
    path = sw.lasso_path(X, y, n_alphas=12, standardize=False)
    assert np.count_nonzero(path.coefs[:, -1]) > 600
    gaps = [obvious_gap(X.toarray(), y, c, a) for a, c in zip(path.alphas, path.coefs.T, strict=True)]
    np.testing.assert_allclose(path.gaps, gaps, atol=1e-9)
    assert max(gaps) <= 1e-4 * y.var()


def test_the_published_diabetes_path():
    published = reference("diabetes_lasso_path")
    path = sw.lasso_path(*load("diabetes"), alphas=published["knots"], standardize=False)
    np.testing.assert_allclose(path.coefs.T, published["coef_at_knots"], atol=1e-6)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3)])
def test_cross_validation_matches_scikit_learn(n, cv):
    X, y, _ = regression(n, 12, 4, 0.6, 3.0)
    model = sw.Lasso(cv=cv, standardize=False, n_alphas=25).fit(X, y)
    peer = linear_model.LassoCV(alphas=model.alphas_, cv=cv, tol=1e-13, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(model.cv_errors_, peer.mse_path_.mean(axis=1), rtol=1e-7)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-7)
    cautious = sw.Lasso(cv=cv, standardize=False, n_alphas=25, rule="1se").fit(X, y)
    best = model.cv_errors_.argmin()
    allowed = model.cv_errors_[best] + peer.mse_path_[best].std(ddof=1) / np.sqrt(cv.n_splits)
    assert cautious.alpha_ == model.alphas_[model.cv_errors_ <= allowed].max()


def test_the_talks_penalties():
    X, y, _ = regression(100, 50)
    assert sw.Lasso("theory", 2.0).fit(X, y).alpha_ == pytest.approx(2 * np.sqrt(2 * np.log(50) / 100))
    assert sw.Lasso("bound", 2.0, delta=1.5).fit(X, y).alpha_ == pytest.approx(4 * np.sqrt(3 * np.log(100) / 100))
    scaled = sw.Lasso("theory").fit(X, y)
    assert scaled.sigma_ == pytest.approx(np.sqrt(np.mean((y - scaled.predict(X)) ** 2)))
    assert scaled.alpha_ == pytest.approx(scaled.sigma_ * np.sqrt(2 * np.log(50) / 100))


def test_refit_is_least_squares_on_the_support():
    X, y, coef = regression(80, 30)
    support = sw.Lasso(0.1).fit(X, y).coef_ != 0
    expected = linear_model.LinearRegression().fit(X[:, support], y).coef_
    np.testing.assert_allclose(sw.Lasso(0.1, refit=True).fit(X, y).coef_[support], expected)
    assert ((sw.Lasso(0.1, 1.0, refit="threshold").fit(X, y).coef_ != 0) == (coef != 0)).all()
    assert np.count_nonzero(sw.Lasso(refit=True).fit(X, y).coef_) < np.count_nonzero(sw.Lasso().fit(X, y).coef_)


def test_penalty_factors_rescale_columns():
    X, y, _ = regression(50, 6, 6)
    factors = np.array([1, 2, 0.5, 3, 1e-9, 1e9])
    expected = linear_model.Lasso(0.2, tol=1e-14, max_iter=10**6).fit(X / factors, y).coef_ / factors
    model = sw.Lasso(0.2, penalty_factor=[1, 2, 0.5, 3, 0, np.inf], standardize=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, expected, atol=1e-7)


def test_an_unpenalised_column_can_be_kept_positive():
    X, y, _ = regression(50, 4, 2)
    model = sw.Lasso(10.0, positive=True, penalty_factor=[0, 1, 1, 0]).fit(X * [1, 1, 1, -1], y)
    np.testing.assert_allclose(model.coef_, [np.polyfit(X[:, 0], y, 1)[0], 0, 0, 0])


def test_no_penalty_is_least_squares():
    X, y, _ = regression(50, 8, 4, 0.8)
    np.testing.assert_allclose(sw.Lasso(0.0).fit(X, y).coef_, linear_model.LinearRegression().fit(X, y).coef_)


@pytest.mark.parametrize("Model", [sw.Lasso, sw.LaplaceEWA])
def test_cross_validation_with_no_time_still_answers(Model):
    for seed in range(6):
        X, y, _ = regression(4, 1, 1, seed=seed)
        with warnings.catch_warnings(action="ignore"):
            assert np.isfinite(Model(max_time=0, fit_intercept=False).fit(X, y).coef_).all()


def test_the_default_grid_is_stretched_past_a_pause_in_the_error():
    # A small difference between near-copies carries the signal, as in a spectrum.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 1)) + 0.02 * rng.normal(size=(60, 80))
    y = X[:, 0] + 20 * (X[:, 1] - X[:, 2]) + 0.02 * rng.normal(size=60)
    model, short = sw.Lasso().fit(X, y), sw.Lasso(alpha_ratio=0.01).fit(X, y)
    assert short.alpha_ == short.alphas_[-1]
    assert len(model.alphas_) == 100
    assert model.alphas_[-1] <= model.alpha_ < short.alpha_
    assert model.cv_errors_.min() < short.cv_errors_.min() / 10
