import _thread
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from obvious import regression, screening
from realdata import data_path, load
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

import sparsewise as sw
from sparsewise.patterns import sampling

TERMS = [
    {},
    {"groups": [0, 0, 1, 2, 2, 2, 3, 4, 0]},
    {"include": [1, 6]},
    {"groups": list("aabbccdde"), "include": [0]},
]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(5, 40), st.floats(0, 0.95), st.floats(0.2, 3), st.sampled_from(TERMS), st.booleans(), st.booleans())
def test_enumeration_equals_brute_force(n, rho, sigma, terms, intercept, dependent):
    X, y, _ = regression(n, 9, 3, rho, seed=n)
    if dependent:
        X[:, 3], X[:, 7] = X[:, 8], X[:, 2] - X[:, 4]
    coef, inclusion, weights = screening(X, y, sigma, 3.0, intercept=intercept, **terms)
    model = sw.ExponentialScreening(sigma, 3.0, fit_intercept=intercept, **terms).fit(X, y)
    assert model.diagnostics_.sampler == "exact"
    np.testing.assert_allclose(model.predict(X), X @ coef[:-1] + coef[-1], atol=1e-9)
    np.testing.assert_allclose(model.inclusion_, inclusion, atol=1e-9)
    np.testing.assert_allclose(model.top_models(5)["weight"], np.sort(weights)[:-6:-1], atol=1e-9)
    if not dependent and n > 10:
        np.testing.assert_allclose(model.coef_, coef[:-1], atol=1e-9)


@pytest.mark.parametrize("sampler", ["adaptive", "uniform"])
@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("design", ["independent", "correlated", "dependent"])
def test_samplers_agree_with_enumeration(sampler, terms, design):
    X, y, _ = regression(30, 9, 3, 0.0 if design == "independent" else 0.95)
    if design == "dependent":
        X[:, 3], X[:, 7] = X[:, 8], X[:, 2] - X[:, 4]
    exact = sw.ExponentialScreening(1.0, **terms).fit(X, y)
    model = sw.ExponentialScreening(1.0, sampler=sampler, n_steps=400_000, **terms).fit(X, y)
    report = model.diagnostics_
    assert report.converged
    assert np.sqrt(np.mean((model.predict(X) - exact.predict(X)) ** 2)) < 3.5 * report.mc_error < 0.03
    assert np.abs(model.inclusion_ - exact.inclusion_).max() < 4 * report.inclusion_error
    np.testing.assert_allclose(model.top_models(2)["weight"], exact.top_models(2)["weight"], rtol=0.05)


@pytest.mark.parametrize("Model", [sw.ExponentialScreening, sw.BayesianAveraging, sw.SparseRegressor])
@pytest.mark.parametrize("rho", [0, 0.9])
def test_the_reported_error_matches_the_spread_over_seeds(Model, rho):
    X, y, _ = regression(80, 200, 6, rho)
    fits = [Model(random_state=seed).fit(X, y) for seed in range(12)]
    spread = np.sqrt(np.var([fit.predict(X) for fit in fits], axis=0, ddof=1).mean())
    assert 0.6 < np.mean([fit.diagnostics_.mc_error for fit in fits]) / spread < 1.6
    assert all(fit.diagnostics_.converged for fit in fits)


def two_explanations():
    """y is x0 − x1 and equally x2 − x3, and no path of single moves leads from one pair to the other."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 14))
    signal = 3 * rng.normal(size=100)
    X[:, 0], X[:, 2] = 9 * X[:, 1] + signal, 9 * X[:, 3] + signal + 0.02 * rng.normal(size=100)
    return X, signal + rng.normal(size=100) / 2


def test_chains_cross_between_separate_modes():
    X, y = two_explanations()
    exact = sw.ExponentialScreening(0.5).fit(X, y)
    assert 0.1 < exact.inclusion_[0] < 0.9
    model = sw.ExponentialScreening(0.5, sampler="adaptive").fit(X, y)
    assert model.diagnostics_.converged
    np.testing.assert_allclose(model.inclusion_, exact.inclusion_, atol=0.08)


def test_chains_stuck_in_separate_modes_are_not_called_converged(monkeypatch):
    adapted = sampling.adapted_proposal

    def single_moves(*arguments):
        return adapted(*arguments)._replace(jumps=np.empty((0, 0), int), swap_share=0.0, cluster_share=0.0)

    monkeypatch.setattr(sampling, "adapted_proposal", single_moves)
    X, y = two_explanations()
    with pytest.warns(ConvergenceWarning):
        model = sw.ExponentialScreening(0.5, sampler="adaptive", n_steps=40_000).fit(X, y)
    assert not model.diagnostics_.converged


def test_a_single_chain_in_one_of_two_modes_is_not_called_converged():
    X, y = two_explanations()
    with pytest.warns(ConvergenceWarning):
        assert not sw.ExponentialScreening(0.5, sampler="uniform").fit(X, y).diagnostics_.converged


def test_the_published_chain_and_its_trace():
    X, y, _ = regression(50, 12)
    model = sw.ExponentialScreening(1.0, sampler="uniform").fit(X, y)
    trace = model.trace_
    assert (model.diagnostics_.n_steps, trace.burn_in) == (10_000, 3000)
    np.testing.assert_array_equal(trace.step, np.arange(1, 10_001))
    assert np.abs(np.diff(trace.size, prepend=0)).max() == 1
    np.testing.assert_allclose(trace.coefs[3000:].mean(axis=0), model.coef_, atol=1e-12)


def test_a_prior_of_your_own():
    X, y, _ = regression(40, 8)
    k = np.arange(1, 9)
    own = sw.ExponentialScreening(1.0, prior=np.r_[0, k * np.log(k / (16 * np.e))] + 5).fit(X, y)
    np.testing.assert_allclose(own.coef_, sw.ExponentialScreening(1.0).fit(X, y).coef_)
    for sampler in ("exact", "adaptive"):
        pairs = sw.ExponentialScreening(1.0, prior=[-np.inf, -np.inf, 0], sampler=sampler).fit(X, y)
        assert pairs.inclusion_.sum() == pytest.approx(2)


def test_inclusion_follows_permuted_columns():
    X, y, _ = regression(40, 10, 0)
    order = np.random.default_rng(0).permutation(10)
    model, permuted = sw.ExponentialScreening().fit(X, y), sw.ExponentialScreening().fit(X[:, order], y)
    np.testing.assert_allclose(permuted.inclusion_, model.inclusion_[order])


@pytest.mark.parametrize("signal", [0, 1, 1000])
def test_the_noise_is_estimated_at_any_signal_to_noise_ratio(signal):
    estimates = []
    for seed in range(10):
        X, noise, _ = regression(100, 300, 0, seed=seed)
        estimates.append(sw.ExponentialScreening().fit(X, signal * X[:, :6].sum(axis=1) + X[:, 9] + noise).sigma_)
    assert np.mean(estimates) == pytest.approx(1, abs=0.07)


def test_the_talks_problem_is_near_the_oracle():
    errors = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.choice([-1.0, 1.0], (100, 200))
        signal = X[:, :10].sum(axis=1)
        model = sw.ExponentialScreening(fit_intercept=False).fit(X, signal + np.sqrt(10 / 9) * rng.normal(size=100))
        errors.append(np.mean((model.predict(X) - signal) ** 2))
    assert np.mean(errors) < 1.45 * 0.111


def test_the_digit():
    images = np.load(data_path("usps.npz"))["images"]
    noisy = images[0] + 0.5 * np.random.default_rng(0).normal(size=(5, 256))
    fits = [sw.ExponentialScreening(0.5, fit_intercept=False).fit(images[1:].T, y) for y in noisy]
    assert np.mean([np.sum((fit.predict(images[1:].T) - images[0]) ** 2) for fit in fits]) < 21


@pytest.mark.parametrize(("name", "least"), [("cookie", 0.85), ("gasoline", 0.94), ("n3finemapping", 0.12)])
def test_near_singular_real_data(name, least):
    assert (
        cross_val_score(sw.ExponentialScreening(), *load(name), cv=KFold(4, shuffle=True, random_state=0)).mean()
        > least
    )


def test_longley_equals_brute_force():
    X, y = (part.to_numpy(float) for part in load("nist_longley"))
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = screening(standard, y, 300.0)[0][:-1] / X.std(axis=0)
    np.testing.assert_allclose(sw.ExponentialScreening(300.0).fit(X, y).coef_, expected, rtol=1e-9)


@pytest.mark.parametrize("options", [{"n_steps": 10**12}, {"sampler": "exact"}])
def test_max_time_returns_the_best_so_far(options):
    X, y, coef = regression(100, 32, noise=0.3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = sw.ExponentialScreening(0.3, max_time=0.05, **options).fit(X, y)
    assert model.diagnostics_.timed_out
    np.testing.assert_allclose(model.coef_, coef, atol=0.2)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_stops_the_fit_and_keeps_the_earlier_one(n_jobs):
    X, y, _ = regression(50, 40)
    model = sw.ExponentialScreening(n_jobs=n_jobs).fit(X, y)
    before = model.coef_
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_steps=10**12).fit(X, -y)
    assert model.coef_ is before


def test_progress_goes_to_standard_error(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    sw.ExponentialScreening(progress=True).fit(*regression(50, 40)[:2])
    output = capsys.readouterr()
    assert not output.out
    assert "Sampling" in output.err


def test_enumeration_past_its_limit_is_refused():
    with pytest.raises(ValueError, match="sampler='auto'"):
        sw.ExponentialScreening(sampler="exact").fit(*regression(100, 40)[:2])
