import doctest
from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import comb
from sklearn.exceptions import ConvergenceWarning

import sparsewise as sw
from sparsewise import theory


def unit_columns(n, p, seed=0):
    X = np.random.default_rng(seed).standard_normal((n, p))
    return X / np.linalg.norm(X, axis=0)


def patterns(p):
    return [list(subset) for k in range(p + 1) for subset in combinations(range(p), k)]


def projections(X, Y):
    """Each pattern's size, and its fit to each row of Y."""
    subsets = patterns(X.shape[1])
    return np.array([len(S) for S in subsets]), np.array([Y @ X[:, S] @ np.linalg.pinv(X[:, S]) for S in subsets])


@pytest.mark.parametrize("name", [name for name in theory.__all__ if name.islower()])
def test_the_docstring_example_runs(name):
    function = getattr(theory, name)
    (example,) = doctest.DocTestFinder().find(function, globs=dict(function.__globals__))
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed


def test_the_risk_and_its_estimate_match_simulation():
    rng, X = np.random.default_rng(1), unit_columns(12, 4)[:, [0, 1, 1, 2, 3]]
    f = rng.standard_normal(12)
    Y = f + 0.7 * rng.standard_normal((3000, 12))
    risk = theory.subset_risk(X, f, [0, 1, 2], 0.7)
    assert ((Y @ X[:, :2] @ np.linalg.pinv(X[:, :2]) - f) ** 2).sum(1).mean() == pytest.approx(risk, rel=0.02)
    assert np.mean([theory.unbiased_risk(X, y, [0, 1, 2], 0.7) for y in Y]) == pytest.approx(risk, rel=0.05)


@pytest.mark.parametrize("n", [3, 20])
def test_the_oracles_match_a_loop_over_patterns(n):
    X = unit_columns(n, 6)[:, [0, 1, 2, 1, 3, 4, 5]] * np.logspace(-9, 9, 7)
    f = unit_columns(n, 6) @ [3, 2, 0.2, 0, 1, 0]
    risks = np.array([theory.subset_risk(X, f, S, 0.5) for S in patterns(7)])
    oracle = theory.oracle_subset(X, f, 0.5)
    assert oracle.risk == pytest.approx(risks.min())
    assert oracle.support.tolist() == patterns(7)[np.argmax(risks < risks.min() + 1e-9)]
    surprise = -theory.pattern_log_prior(7)[[len(S) for S in patterns(7)]]
    assert theory.msc_oracle_bound(X, f, 0.5).risk == pytest.approx((risks + 0.25 * (surprise + 1)).min())


@pytest.mark.parametrize("signal", [0.0, 0.3, 3.0])
@pytest.mark.parametrize("p", [7, 45])
def test_screening_and_msc_obey_their_bounds(signal, p):
    X, coef = np.sqrt(40) * unit_columns(40, p), signal * (np.arange(p) < 2)
    Y = X @ coef + np.random.default_rng(1).standard_normal((40, 40))

    def risk(estimator):
        model = estimator(sigma=1.0, fit_intercept=False)
        return np.mean([np.sum((model.fit(X, y).predict(X) - X @ coef) ** 2) for y in Y])

    assert risk(sw.ExponentialScreening) / 40 < theory.screening_bound(X, coef, 1)
    assert risk(sw.BestSubset) < 3 * theory.msc_oracle_bound(X, X @ coef, 1).risk


def test_the_remainder_adapts_to_size_norm_and_rank():
    assert theory.screening_remainder(np.zeros(50), 100, 2) == 0
    small = 11 * 2 * 0.05 / 10 * np.sqrt(np.log(1 + 3 * np.e * 50 * 2 / 0.5))
    assert theory.screening_remainder(np.full(50, 1e-3), 100, 2) == pytest.approx(small)
    assert theory.screening_remainder(np.ones(50), 100, 2, rank=2) == pytest.approx(0.72 * np.log(25 * np.e))


def test_the_rates_match_their_formulas():
    linear = {d: 4 * d / 400 * np.log(1 + np.e * 90 / d) for d in (3, 60)}
    convex = np.sqrt(4 / 400 * np.log(1 + np.e * 90 * 2 / 20))
    expected = {"MS": np.log(90) / 100, "C": convex, "L": linear[60], "L_D": linear[3], "C_D": linear[3]}
    for problem, rate in expected.items():
        assert theory.aggregation_rate(problem, 400, 90, 2, size=3, rank=60) == pytest.approx(rate)
    for size, radius, rate in [(3, None, linear[3]), (60, 1, convex), (60, 0.01, 1e-4), (0, 1, 0), (3, 0, 0)]:
        assert theory.minimax_rate(400, 90, 2, size, radius) == pytest.approx(rate)


@pytest.mark.parametrize("prior", ["size", "independent", "screening", "uniform", [0, -1, -3]])
def test_priors_sum_to_one(prior):
    assert comb(30, np.arange(31)) @ np.exp(theory.pattern_log_prior(30, prior)) == pytest.approx(1)


def test_null_sizes_match_selection_over_all_patterns():
    Y = np.random.default_rng(1).standard_normal((40_000, 3))
    k, fits = projections(np.eye(3), Y)
    rss = ((fits - Y) ** 2).sum(axis=2).T
    msc = 1.1 * (np.sqrt(k) + np.sqrt(-2 * theory.pattern_log_prior(3)[k])) ** 2
    for name, penalty, tolerance in [("aic", 2 * k, 0.02), ("bic", np.log(3) * k, 0.02), ("msc", msc, 0.25)]:
        simulated = k[(rss + penalty).argmin(axis=1)].mean()
        assert theory.expected_null_size(name, 3) == pytest.approx(simulated, rel=tolerance)
    assert theory.expected_null_size("msc", 100) < 0.002
    assert theory.asymptotic_null_size("bic", 10**9) == pytest.approx(theory.expected_null_size("bic", 10**9), 0.05)


@pytest.mark.parametrize("n", [2, 5, 20])
def test_restricted_singular_values_match_eigenvalues(n):
    X = unit_columns(n, 7)
    values = [np.linalg.eigvalsh(X[:, S].T @ X[:, S]) for S in combinations(range(7), 3)]
    assert np.square(theory.restricted_singular_values(X, 3)) == pytest.approx([np.min(values), np.max(values)])


@pytest.mark.parametrize(("n", "c"), [(30, 3.0), (6, 0.3), (30, 0.0), (3, 3.0)])
def test_the_compatibility_factor_matches_scipy(n, c):
    X, least = unit_columns(n, 8), np.inf
    constraints = [
        {"type": "eq", "fun": lambda w: w[:3].sum() - 1},
        {"type": "ineq", "fun": lambda w: c - w[3:].sum()},
    ]
    for signs in product((1, -1), repeat=3):
        A = np.hstack([X[:, :3] * signs, X[:, 3:], -X[:, 3:]])
        options = {"bounds": [(0, None)] * 13, "constraints": constraints, "tol": 1e-13}
        least = min(least, minimize(lambda w, A=A: ((A @ w) ** 2).sum(), np.full(13, 0.1), **options).fun)
    exact, local = (theory.compatibility_factor(X, [0, 1, 2], c, flag) for flag in (True, False))
    assert exact.value == pytest.approx(np.sqrt(3 * least), abs=1e-5)
    assert local.value >= exact.value - 1e-12
    assert (exact.exact, local.exact) == (True, False)


@pytest.mark.parametrize("kind", ["slow", "fast"])
def test_the_lasso_and_ewa_obey_their_bounds(kind):
    X, coef, rng = unit_columns(80, 30), 40.0 * (np.arange(30) < 2), np.random.default_rng(1)
    lasso, ewa = theory.lasso_bound(X, coef, 1, kind=kind), theory.ewa_bound(X, coef, 1, kind=kind, tau=0.5)
    assert ewa.value == pytest.approx(lasso.value + 15)
    # The fast bound's penalty is the estimators' alpha="bound".
    options = {"alpha": "bound" if kind == "fast" else lasso.alpha, "sigma": 1.0, "fit_intercept": False}
    for y in X @ coef + rng.standard_normal((20, 80)):
        mode, mean = sw.Lasso(**options).fit(X, y).coef_, sw.LaplaceEWA(tau=0.5, **options).fit(X, y).coef_
        assert 2 * np.abs(X.T @ (y - X @ mode)).max() == pytest.approx(lasso.penalty, rel=0.01)
        assert ((X @ (mode - coef)) ** 2).sum() < lasso.value
        assert ((X @ (mean - coef)) ** 2).sum() < ewa.value


def test_a_repeated_column_voids_the_fast_and_lower_bounds():
    X = unit_columns(20, 9)[:, [0, *range(9)]]
    assert theory.lasso_bound(X, np.eye(10)[0], 1).value == np.inf
    assert theory.minimax_lower_bound(X, 1, 1) == pytest.approx(0)


def test_a_compatibility_factor_that_runs_out_of_time_is_only_an_upper_bound(monkeypatch):
    X = unit_columns(30, 8)
    with pytest.warns(ConvergenceWarning, match="upper bound"):
        stopped = theory.compatibility_factor(X, [0, 1, 2], max_time=0)
    assert not stopped.exact
    assert theory.compatibility_factor(X, [0, 1, 2]).value < stopped.value < np.inf
    monkeypatch.setattr(
        "sparsewise.theory.lasso.compatibility_factor", partial(theory.compatibility_factor, max_time=0)
    )
    with pytest.raises(ValueError, match="Time ran out"):
        theory.lasso_bound(X, np.arange(8) < 3, 1)


@pytest.mark.parametrize(("size", "exact"), [(10, True), (500, False)])
def test_a_compatibility_factor_of_zero_ends_the_search(size, exact):
    assert theory.compatibility_factor(unit_columns(20, 3000), range(size), exact=exact) == (0, exact)


def test_the_screening_bound_counts_a_short_column_in_the_rank():
    coef, f = np.full(3, 1e3), np.zeros(3)
    short, twins = np.diag([1, 1, 1e-20]), np.eye(3)[:, [0, 1, 1]]
    constant = (9 * np.log1p(3 * np.e) + 4 * np.log(2)) / 3
    for X, rank in ((short, 3), (twins, 2)):
        remainder = theory.screening_bound(X, coef, 1, f) - np.mean((X @ coef) ** 2) - constant
        assert remainder == pytest.approx(3 * rank * np.log(3 * np.e / rank))


def test_the_oracle_risk_of_a_strong_exact_signal_is_its_variance():
    X = unit_columns(30, 8)
    oracle = theory.oracle_subset(X, 1e7 * X[:, [1, 4]].sum(axis=1), 1)
    assert (oracle.support.tolist(), oracle.risk) == ([1, 4], pytest.approx(2))


def test_a_sparse_matrix_is_refused():
    with pytest.raises(TypeError, match="dense X"):
        theory.subset_risk(sparse.eye_array(100_000), np.ones(100_000), [0], 1)


WIDE = unit_columns(30, 100)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (theory.oracle_subset, (WIDE, np.ones(30), 1), "100 columns"),
        (theory.restricted_singular_values, (WIDE, 10), "too many subsets"),
        (theory.restricted_singular_values, (np.ones((100, 5000)), 4999), "too many subsets"),
        (theory.compatibility_factor, (WIDE, range(20)), "exact=False"),
        (theory.compatibility_factor, (WIDE, []), "at least one"),
        (theory.minimax_lower_bound, (WIDE, 21, 1), "p/5"),
        (theory.subset_risk, (WIDE, np.ones(29), [0], 1), "f must have shape"),
        (theory.subset_risk, (WIDE, np.ones(30), [100], 1), "support"),
        (theory.unbiased_risk, (WIDE, np.ones(30), [0], -1), "sigma"),
        (theory.lasso_bound, (2 * WIDE, np.zeros(100), 1), "length at most 1"),
        (theory.screening_bound, (9 * WIDE, np.zeros(100), 1), "length at most √n"),
        (theory.aggregation_rate, ("L_D", 10, 5, 1), "size"),
        (theory.asymptotic_l1_rate, (100, 1, 10), "radius"),
    ],
)
def test_bad_input_and_exponential_work_are_refused(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
