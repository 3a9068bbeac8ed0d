import numpy as np
import pytest
from obvious import all_fits, inclusion, regression
from realdata import load, reference
from scipy import optimize, stats
from scipy.special import betaln, logsumexp, softmax

import sparsewise as sw


def g_prior_mixture(X, y, g, log_prior, include=()):
    """Each pattern's weight, and its posterior: a Student t with a mean and a scale matrix."""
    n, full = len(y), np.column_stack([X, np.ones(len(y))])
    fits, fixed = list(all_fits(X, y, include=include)), [*include, X.shape[1]]
    dof, total, s = n - len(fixed), fits[0][3], g / (1 + g)
    scores, means, scales, variances = [], [], [], []
    for columns, size, rank, rss, coef in fits:
        scores.append((dof - rank) / 2 * np.log1p(g) - dof / 2 * np.log1p(g * rss / total) + log_prior(size))
        means.append(s * coef + (1 - s) * fits[0][4])
        scale = np.zeros((full.shape[1],) * 2)
        for share, used in ((s, fixed + columns), (1 - s, fixed)):
            scale[np.ix_(used, used)] += share * np.linalg.inv(full[:, used].T @ full[:, used])
        variances.append((total - s * (total - rss)) / dof)
        scales.append(variances[-1] * scale)
    return [fit[0] for fit in fits], softmax(scores), np.array(means), np.array(scales), np.array(variances), dof


@pytest.mark.parametrize("include", [(), (1, 4)])
def test_the_g_prior_equals_brute_force(include):
    X, y, _ = regression(25, 7, 3, 0.6, 1.5)
    X += 5
    p = 7 - len(include)
    patterns, weights, means, scales, variances, dof = g_prior_mixture(
        X, y, 25, lambda k: betaln(k + 1, p - k + 1), include
    )
    model = sw.BayesianAveraging("g", include=list(include)).fit(X, y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], weights @ means, atol=1e-10)
    np.testing.assert_allclose(model.inclusion_, inclusion(7, patterns, weights, include), atol=1e-10)
    second = weights @ (means**2 + np.einsum("sjj->sj", scales) * dof / (dof - 2))
    np.testing.assert_allclose(
        model.coef_std_, np.sqrt(second - (weights @ means) ** 2)[:-1], rtol=0.03 if include else 1e-8
    )

    def interval(row, noise):
        centre, spread = means @ row, np.sqrt(np.einsum("j,sjk,k->s", row, scales, row) + noise * variances + 1e-18)
        return [
            optimize.brentq(lambda v, q=q: weights @ stats.t.cdf((v - centre) / spread, dof) - q, -99, 99)
            for q in (0.05, 0.95)
        ]

    rows = np.vstack([X[:3], 3 * X[:1]])
    for kind in ("observation", "mean"):
        expected = np.array([interval(np.append(row, 1), kind == "observation") for row in rows])
        assert (np.abs(model.predict_interval(rows, 0.9, kind) - expected) < 0.04 * np.diff(expected)).all()
    expected = np.array([interval(row, 0) for row in np.eye(8)[:7]])
    assert (np.abs(model.coef_interval(0.9) - expected) < 0.15 * model.coef_std_[:, None]).all()


@pytest.mark.parametrize("noise", [1e-3, 1, 100])
def test_zellner_siow_equals_quadrature(noise):
    X, y, _ = regression(30, 6, 2, 0.5, noise)
    fits, u = list(all_fits(X, y)), np.linspace(-8, 70, 8000)
    g, scores, means = np.exp(u), [], []
    for _, _, rank, rss, coef in fits:
        integrand = (29 - rank) / 2 * np.log1p(g) - 29 / 2 * np.log1p(g * rss / fits[0][3]) - u / 2 - 15 / g
        scores.append(logsumexp(integrand))
        means.append(coef[:-1] * (softmax(integrand) @ (g / (1 + g))))
    model = sw.BayesianAveraging(model_prior="uniform").fit(X, y)
    np.testing.assert_allclose(model.inclusion_, inclusion(6, [fit[0] for fit in fits], softmax(scores)), atol=1e-6)
    np.testing.assert_allclose(model.coef_, softmax(scores) @ np.array(means), atol=1e-6 * np.abs(means).max())


def test_bic_weights_with_a_bernoulli_prior():
    X, y, _ = regression(30, 6)
    fits = list(all_fits(X, y))
    weights = softmax([-15 * np.log(rss) - k * np.log(30) / 2 + k * np.log(0.2 / 0.8) for _, k, _, rss, _ in fits])
    model = sw.BayesianAveraging("bic", model_prior=0.2).fit(X, y)
    np.testing.assert_allclose(model.coef_, (weights @ np.array([fit[4] for fit in fits]))[:-1])


def test_forced_columns_do_not_count_in_the_prior():
    X, y, _ = regression(30, 4)
    model = sw.BayesianAveraging("g", g=1e-12, include=[0, 1]).fit(X, y)
    np.testing.assert_allclose(model.top_models()["weight"], [1 / 3, 1 / 3, 1 / 6, 1 / 6])


@pytest.mark.parametrize("coef_prior", ["zellner-siow", "g", "bic"])
@pytest.mark.parametrize("groups", [None, np.arange(14) // 2])
def test_the_sampler_agrees_with_enumeration(coef_prior, groups):
    X, y, _ = regression(40, 14, 4, 0.9)
    exact, model = (
        sw.BayesianAveraging(coef_prior, sampler=s, groups=groups, n_steps=10**6).fit(X, y)
        for s in ("exact", "adaptive")
    )
    assert np.abs(model.inclusion_ - exact.inclusion_).max() < 4 * model.diagnostics_.inclusion_error <= 0.02
    assert np.sqrt(np.mean((model.predict(X) - exact.predict(X)) ** 2)) < 3.5 * model.diagnostics_.mc_error
    np.testing.assert_allclose(model.coef_std_, exact.coef_std_, rtol=0.2)
    np.testing.assert_allclose(model.predict_interval(X), exact.predict_interval(X), atol=0.15)


@pytest.mark.parametrize(
    ("name", "data", "options", "tolerance"),
    [
        ("attitude_g_prior", "attitude", {"coef_prior": "g"}, 1e-9),
        ("uscrime_g_prior", "uscrime_log", {"coef_prior": "g"}, 1e-9),
        ("uscrime_zellner_siow", "uscrime_log", {}, 1e-6),
        ("fls_g_prior", "fls", {"coef_prior": "g", "g": 1681}, 0.015),
    ],
)
def test_published_answers(name, data, options, tolerance):
    (X, y), published = load(data), reference(name)
    model = sw.BayesianAveraging(model_prior="uniform", **options).fit(X, y)
    np.testing.assert_allclose(model.inclusion_, [published["inclusion"][c] for c in X], atol=tolerance)
    error = (model.coef_ - [published["posterior_mean"][c] for c in X]) * X.std() / y.std()
    assert np.abs(error).max() < tolerance
    if model.diagnostics_.sampler == "exact":
        for (_, ours), theirs in zip(model.top_models().iterrows(), published["top_models"], strict=False):
            assert list(ours["features"]) == theirs["variables"]
            assert ours["weight"] == pytest.approx(theirs["probability"], abs=tolerance)


@pytest.mark.parametrize("coef_prior", ["zellner-siow", "g"])
def test_wide_noise_does_not_drift_to_saturated_patterns(coef_prior):
    fits = [sw.BayesianAveraging(coef_prior).fit(*regression(20, 60, 0, seed=seed)[:2]) for seed in range(8)]
    assert np.mean([fit.inclusion_.sum() for fit in fits]) < 1.5


@pytest.mark.parametrize("Model", [sw.BayesianAveraging, sw.SparseRegressor])
def test_credible_sets_hold_the_near_copies(Model):
    X, y, _ = regression(150, 60, 2)
    X[:, 1:3] = X[:, :1] + 0.01 * X[:, 1:3]
    sets = Model().fit(X, y).credible_sets()
    assert sorted(sets["support"]) == [(0, 1, 2), (59,)]
    assert (sets["probability"] >= 0.95).all()
    assert Model().fit(X, regression(150, 1, 0, seed=5)[1]).credible_sets().empty


@pytest.mark.parametrize("Model", [sw.BayesianAveraging, sw.SparseRegressor])
def test_fine_mapping_finds_three_sets_with_one_true_column_each(Model):
    truth = set(reference("n3finemapping_truth")["variables"])
    sets = Model().fit(*load("n3finemapping")).credible_sets()
    assert [len(truth & set(features)) for features in sets["features"]] == [1, 1, 1]
