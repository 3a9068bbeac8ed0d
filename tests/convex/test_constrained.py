from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sparsewise.convex import constrained
from sparsewise.runtime.running import Run

SOLVERS = {
    "simplex": constrained.simplex_least_squares,
    "q": constrained.q_aggregation,
    "l1": constrained.l1_least_squares,
    "sparse": lambda X, y, run=None: constrained.sparse_l1_least_squares(X, y, 2, run=run),
}
each_solver = pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)


def candidates(n, p, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.standard_normal(n)
    return np.outer(y, rng.uniform(-1, 1.5, p)) + rng.standard_normal((n, p)), y


@pytest.mark.parametrize("shape", [(40, 8), (5, 30), (2, 12), (1, 4), (30, 1), (30, 200), (30, 3000)])
@pytest.mark.parametrize("name", ["simplex", "q", "l1"])
def test_the_duality_gap_is_zero(name, shape):
    for seed in range(8):
        X, y = candidates(*shape, seed)
        weights = SOLVERS[name](X, y).weights
        gradient = 2 * X.T @ (X @ weights - y) + (name == "q") * ((X.T - y) ** 2).sum(axis=1)
        if name == "l1":
            assert np.abs(weights).sum() <= 1 + 1e-12
            assert gradient @ weights + np.abs(gradient).max() < 1e-9
        else:
            assert weights.min() >= 0
            assert weights.sum() == pytest.approx(1, abs=1e-12)
            assert gradient @ weights - gradient.min() < 1e-9


@pytest.mark.parametrize(("n", "size", "radius"), [(30, 1, 1), (30, 3, 1), (30, 4, 0.3), (4, 2, 5), (30, 8, 9)])
def test_the_best_subset_matches_brute_force(n, size, radius):
    for seed in range(3):
        X, y = candidates(n, 8, seed)
        parts = (X[:, subset] for subset in combinations(range(8), size))
        least = min(((y - Z @ constrained.l1_least_squares(Z, y, radius).weights) ** 2).sum() for Z in parts)
        fit = constrained.sparse_l1_least_squares(X, y, size, radius)
        assert fit.certified
        assert np.count_nonzero(fit.weights) <= size
        assert np.abs(fit.weights).sum() <= radius * (1 + 1e-12)
        assert ((y - X @ fit.weights) ** 2).sum() == pytest.approx(least, rel=1e-9)


@each_solver
def test_repeats_and_scale_change_nothing(solve):
    X, y = candidates(25, 5)
    weights = solve(X, y).weights
    repeated = X[:, [0, 0, 1, 2, 3, 4, 4, 2]]
    assert_allclose(repeated @ solve(repeated, y).weights, X @ weights, atol=1e-10)
    for scale in (1e-200, 1e200):
        assert_allclose(solve(scale * X, scale * y).weights, weights, atol=1e-10)


def test_a_large_common_offset_leaves_the_simplex_alone():
    X, y = candidates(25, 5)
    assert_allclose(SOLVERS["simplex"](X + 1e9, y + 1e9).weights, SOLVERS["simplex"](X, y).weights, atol=1e-6)


def test_a_slack_ball_is_least_squares_on_columns_of_any_length():
    X, y = candidates(25, 5)
    lengths = np.array([1e1, 1e4, 1e8, 1e12, 1e2])
    assert_allclose(SOLVERS["l1"](X * lengths, y).weights * lengths, np.linalg.lstsq(X, y)[0], atol=1e-9)


@each_solver
def test_a_perfect_candidate_and_all_zero_data(solve):
    X, _ = candidates(25, 5)
    assert_allclose(solve(X, X[:, 3]).weights, np.eye(5)[3], atol=1e-12)
    assert solve(np.zeros((4, 3)), np.zeros(4)).certified
    with pytest.raises(ValueError, match="finite"):
        solve(X, np.full(25, np.nan))


@each_solver
def test_an_expired_run_gives_feasible_weights_and_no_certificate(solve):
    fit = solve(*candidates(25, 9), run=Run(max_time=0))
    assert not fit.certified
    assert np.abs(fit.weights).sum() <= 1 + 1e-12
