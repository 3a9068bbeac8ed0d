import doctest

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from obvious import regression
from scipy import sparse
from scipy.special import log_ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw
from sparsewise.estimators import ewa


@parametrize_with_checks([sw.LaplaceEWA(cv=3)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_docstring_example_runs():
    assert doctest.testmod(ewa) == (0, 5)


@pytest.mark.parametrize(("sampler", "tau"), [("gibbs", None), ("gibbs", 18.0), ("langevin", 18.0)])
def test_orthonormal_columns_give_the_closed_form_in_the_users_units(sampler, tau):
    rng, n, alpha = np.random.default_rng(0), 40, 0.1
    X = np.linalg.qr(rng.standard_normal((n, 12)))[0]
    y = X @ np.linspace(-20, 20, 12) + 3 * rng.standard_normal(n)
    model = sw.LaplaceEWA(alpha, tau, 3.0, sampler, fit_intercept=False, standardize=False).fit(X, y)
    assert model.tau_ == (tau or 9 / 12)
    z, a, s = X.T @ y, n * alpha, np.sqrt(model.tau_ / 2)
    exact = z - a * np.tanh((log_ndtr((z - a) / s) - log_ndtr((-z - a) / s)) / 2 - 2 * a * z / model.tau_)
    assert np.sqrt(np.mean((X @ (model.coef_ - exact)) ** 2)) < 3 * model.diagnostics_.mc_error + 1e-9


@pytest.mark.parametrize("alpha", ["cv", "theory", "bound", 0.1])
def test_a_low_temperature_gives_the_lasso(alpha):
    X, y, _ = regression(60, 80, rho=0.5)
    X *= np.geomspace(0.1, 10, 80)
    lasso, model = sw.Lasso(alpha).fit(X, y), sw.LaplaceEWA(alpha, tau=1e-10).fit(X, y)
    assert model.alpha_ == pytest.approx(lasso.alpha_)
    assert_allclose(model.predict(X), lasso.predict(X), atol=1e-4)


def test_the_reported_errors_are_the_real_ones():
    X, y, _ = regression(40, 60, rho=0.8)
    X, y, options = X / X.std(axis=0), 50 * y, {"alpha": 8.0, "sigma": 50.0}
    exact = sw.LaplaceEWA(**options, n_steps=20_000, random_state=99).fit(X, y)
    fits = [sw.LaplaceEWA(**options, random_state=seed).fit(X, y) for seed in range(12)]
    in_fit = [np.std(fit.predict(X) - exact.predict(X)) / fit.diagnostics_.mc_error for fit in fits]
    in_coef = [np.linalg.norm(f.coef_ - exact.coef_) / np.linalg.norm(exact.coef_) / f.relative_error_ for f in fits]
    assert np.sqrt(np.mean(np.square([in_fit, in_coef]), axis=1)) == pytest.approx([1, 1], abs=0.45)


def test_sigma_is_estimated_and_units_do_not_matter():
    X, y, _ = regression(100, 150, noise=0.5)
    model, units = sw.LaplaceEWA().fit(X, y), np.geomspace(1e-6, 1e6, 150)
    assert model.sigma_ == pytest.approx(0.5, rel=0.2)
    assert model.tau_ == pytest.approx(model.sigma_**2 / 150)
    assert "σ²/p" in model.summary()
    assert_allclose(sw.LaplaceEWA().fit(X * units, 1e6 * y).coef_ * units / 1e6, model.coef_, atol=0.02)
    assert_allclose(sw.LaplaceEWA().fit(sparse.csr_array(X), y + 100).coef_, model.coef_, atol=0.02)
    assert_array_equal(sw.LaplaceEWA(n_jobs=2).fit(X, y).coef_, model.coef_)


def test_awkward_data():
    X, y, _ = regression(10, 30)
    constant = sw.LaplaceEWA().fit(X, np.full(10, 3.0))
    assert (constant.intercept_, constant.coef_.any()) == (pytest.approx(3), False)
    assert sw.LaplaceEWA().fit(X, 1 + 2 * X[:, 0]).coef_[0] == pytest.approx(2, abs=0.1)
    twins = sw.LaplaceEWA(0.5).fit(np.tile([[1.0], [0], [0], [0]], 4), [1, 2, 4, 8])
    assert_allclose(twins.coef_, twins.coef_.mean(), rtol=0.06)
    assert np.abs(sw.LaplaceEWA(1e15).fit(X, y).coef_).max() < 1e-20


@pytest.mark.parametrize(("options", "remedy"), [({"n_steps": 4}, "n_steps"), ({"max_time": 0}, "max_time")])
def test_a_short_run_warns(options, remedy):
    with pytest.warns(ConvergenceWarning) as caught:
        model = sw.LaplaceEWA(0.1, **options).fit(*regression(30, 40)[:2])
    assert remedy in str(caught[-1].message)
    assert not model.diagnostics_.converged
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize("options", [{"tau": 0}, {"sampler": "hmc"}, {"n_steps": 0}, {"tol": -1}, {"alpha": "aic"}])
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sw.LaplaceEWA(**options).fit(*regression(20, 4)[:2])
