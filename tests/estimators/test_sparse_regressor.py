from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from obvious import regression
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LassoCV, RidgeCV

import sparsewise as sw
from sparsewise.patterns import background
from sparsewise.patterns.blend import ridge_score
from sparsewise.patterns.sides import Sides
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample
from sparsewise.runtime.running import Run


def by_quadrature(X, y, groups, new, directions=None):
    """The posterior by a sum over S, g and t, from each one's n × n covariance matrix.

    Returns the mean coefficients, the inclusions, and the variance of the mean of y at the `new` rows.
    """
    sample = read_sample(X, y)
    space = Space.of(prepare(sample, Terms.read(sample.encoding, True, None, groups)), every_column=True)
    (n, p), norms = X.shape, np.linalg.norm(X - X.mean(axis=0), axis=0)
    Z, new, y = (X - X.mean(axis=0)) / norms, (new - X.mean(axis=0)) / norms, y - y.mean()
    dense = np.eye(p) if directions is None else directions @ directions.T
    spectrum = np.linalg.eigvalsh(Z @ dense @ Z.T).clip(min=0)
    score = ridge_score(space, spectrum)
    g, t = score.variances.g[:80, None, None, None], score.variances.t[None, :90, None, None]
    prior = (score.variances.log_weight + np.log1p(np.outer(score.variances.t, spectrum)).sum(axis=1) / 2)[:80, :90]
    scores, results = [], []
    for pattern in (S for size in range(len(score.offsets)) for S in combinations(range(space.size), size)):
        held = np.isin(space.group_of, pattern)
        covariance = g * np.diag(held) + t * dense
        marginal = np.eye(n) + Z @ covariance @ Z.T
        pull = covariance @ Z.T @ np.linalg.inv(marginal)
        squares = np.linalg.solve(marginal, y) @ y
        by_size = score.offsets[len(pattern), held.sum() - len(pattern)] - score.variances.size_cost[:80, :90] * len(
            pattern
        )
        scores.append(prior + by_size - np.linalg.slogdet(marginal)[1] / 2 - (n - 1) / 2 * np.log(squares))
        coef = pull @ y
        spread = np.einsum("ij,gtjk,ik->gti", new, covariance - pull @ Z @ covariance, new) + 1 / n
        second = (coef @ new.T) ** 2 + spread * squares[..., None] / (n - 3)
        results.append(np.concatenate([coef, np.broadcast_to(held, coef.shape), second], axis=-1))
    coef, inclusion, second = np.split(np.tensordot(softmax(np.array(scores)), np.array(results), 3), [p, 2 * p])
    return coef / norms, inclusion, second - (new @ coef) ** 2


def assert_matches(model, X, expected, new):
    coef, inclusion, variance = expected
    error = (X - X.mean(axis=0)) @ (model.coef_ - coef)
    assert np.sqrt(np.mean(error**2)) < 4 * model.diagnostics_.mc_error < 0.05
    assert np.abs(model.inclusion_ - inclusion).max() < 4 * model.diagnostics_.inclusion_error
    levels = np.linspace(0.005, 0.995, 100)  # the quantiles of the mixture give its variance
    quantiles = np.hstack([model.predict_interval(new, level, "mean") for level in levels])
    np.testing.assert_allclose(quantiles.var(axis=1), variance, rtol=0.15)


@pytest.mark.parametrize(("n", "p", "groups"), [(14, 4, None), (12, 15, np.arange(15) // 5)])
def test_the_sampler_agrees_with_quadrature(n, p, groups):
    X, y, _ = regression(n + 3, p, 2, 0.5, 0.7)
    X, y, new = X[:n], y[:n], X[n:]
    assert_matches(
        sw.SparseRegressor(groups=groups, n_steps=600_000).fit(X, y), X, by_quadrature(X, y, groups, new), new
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
def test_leading_directions_alone_agree_with_quadrature(monkeypatch, convert):
    monkeypatch.setattr(background, "_wanted_directions", lambda design: 2)
    X, y, _ = regression(17, 4, 4, 0.5)
    X, y, new = np.maximum(X[:14], 0), y[:14], X[14:]
    model = sw.SparseRegressor(n_steps=600_000).fit(convert(X), y)
    found = model.posterior_.background.directions
    assert_matches(model, X, by_quadrature(X, y, None, new, found.loadings / np.sqrt(found.spectrum)), new)


@pytest.mark.parametrize("truth", ["sparse", "dense"])
def test_it_rivals_the_method_made_for_the_truth_and_says_which(truth):
    ours, peers, covered, shares = [], [], [], []
    for seed in range(16):
        X, noise, _ = regression(1120, 150, 0, 0.4, seed=seed)
        coef = (
            np.random.default_rng(1000 + seed).normal(size=150) / 6
            if truth == "dense"
            else 1.0 * (np.arange(150) % 30 == 0)
        )
        y = X @ coef + noise
        model = sw.SparseRegressor().fit(X[:120], y[:120])
        peer = (LassoCV() if truth == "sparse" else RidgeCV(np.geomspace(1, 1e4, 20))).fit(X[:120], y[:120])
        for errors, fit in ((ours, model), (peers, peer)):
            errors.append(np.mean((fit.predict(X[120:]) - X[120:] @ coef) ** 2))
        lower, upper = model.predict_interval(X[120:]).T
        covered.append(np.mean((lower < y[120:]) & (y[120:] < upper)))
        shares.append(model.sparse_share_)
    assert np.mean(shares) > 0.9 if truth == "sparse" else np.mean(shares) < 0.3
    assert np.mean(ours) < np.mean(peers) * (0.6 if truth == "sparse" else 1.08)
    assert 0.92 < np.mean(covered) < 0.98
    assert "diffuse" in model.summary()


@pytest.mark.parametrize("standardize", [True, False])
def test_a_level_is_as_certain_as_its_contrast_under_least_squares(standardize):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=5000), "g": rng.choice(list("abc"), 5000, p=[0.6, 0.3, 0.1])})
    y = X["x"] + (X["g"] == "a") + rng.normal(size=5000)
    table = sw.SparseRegressor(standardize=standardize).fit(X, y).coef_table()[1:]
    levels = pd.get_dummies(X["g"]).to_numpy(float)
    weights = levels.var(axis=0) if standardize else np.ones(3)
    contrasts, design = np.eye(3) - weights / weights.sum(), np.column_stack([levels, X["x"]])
    covariance = contrasts @ np.linalg.inv(design.T @ design)[:3, :3] @ contrasts.T
    np.testing.assert_allclose(table["coef"], contrasts @ np.linalg.lstsq(design, y)[0][:3], atol=0.01)
    np.testing.assert_allclose(table["std"], np.sqrt(np.diag(covariance)), rtol=0.1)
    np.testing.assert_allclose((table["lower"] + table["upper"]) / 2, table["coef"], atol=0.01)


def sides_of(X, y):
    sample = read_sample(X, y)
    space = Space.of(prepare(sample, Terms.read(sample.encoding, True)))
    directions = background.find_directions(space.problem.design, space.problem.y, np.random.default_rng(0))
    score = ridge_score(space, directions.spectrum)
    return space, score, Sides(space, score.variances, directions, np.ones(space.size))


@pytest.mark.parametrize("size", [0, 3])
def test_a_start_is_scored_by_its_marginal_likelihood(size):
    space, score, sides = sides_of(*regression(25, 8, 5, 0.5)[:2])
    value, start = sides.best_start(np.arange(size), range(20, 30))
    grid, Z, y = score.variances, space.problem.design.columns.T, space.problem.y
    g, t = grid.g[start.g], grid.t[start.t]
    diffuse = np.eye(25) + t * Z @ Z.T
    marginal = diffuse + g * Z[:, :size] @ Z[:, :size].T
    prior = grid.log_weight[start.g, start.t] - size * grid.size_cost[start.g, start.t] + score.offsets[size, 0]
    determinant = np.linalg.slogdet(marginal)[1] - np.linalg.slogdet(diffuse)[1]  # log_weight holds the second
    assert value == pytest.approx(prior - determinant / 2 - 12 * np.log(y @ np.linalg.solve(marginal, y)))


@pytest.mark.parametrize(("true_columns", "dense"), [(150, True), (45, False)])
def test_chains_start_on_the_side_where_a_large_truth_is(true_columns, dense):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 150))
    space, _, sides = sides_of(X, X[:, :true_columns] @ rng.normal(size=true_columns) + rng.normal(size=800))
    first = sides.opening(space, rng, Run()).starts[0]
    assert (first.t > 0, len(first.pattern) < 32) == (dense, dense)
