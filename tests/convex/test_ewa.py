import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import erfcx, log_ndtr
from sklearn.linear_model import Lasso

from sparsewise.convex.ewa import SAMPLERS, solve_ewa
from sparsewise.convex.ewa_chains import Chains
from sparsewise.convex.ewa_kernels import MEANS
from sparsewise.convex.half_normal import mills_ratio
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample
from sparsewise.runtime.running import Run


def problem_of(X, y, intercept=True):
    sample = read_sample(X, y)
    return prepare(sample, Terms.read(sample.encoding, intercept))


def correlated(n, p, rho, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - rho) * rng.standard_normal((n, p)) + np.sqrt(rho) * rng.standard_normal((n, 1))
    return X, X[:, :3].sum(axis=1) + 0.5 * rng.standard_normal(n)


def lasso(problem, penalty):
    X = problem.design.take(np.arange(problem.p)).T
    model = Lasso(penalty / (2 * len(X)), fit_intercept=False, tol=1e-9, max_iter=10**6)
    return model.fit(X, problem.y).coef_


def solve(problem, penalty, tau, start=None, seed=0, n_jobs=1, **options):
    start = np.zeros(problem.p) if start is None else start
    with Run(n_jobs=n_jobs) as run:
        return solve_ewa(problem, penalty, tau, start, np.random.default_rng(seed), run, **options)


def distance(coefs, reference):
    return np.linalg.norm(coefs - reference) / np.linalg.norm(reference)


@pytest.mark.parametrize("tau", [1.0, 1e-2, 1e-4, 1e-7])
def test_orthonormal_columns_give_the_closed_form(tau):
    rng = np.random.default_rng(0)
    problem = problem_of(np.linalg.qr(rng.standard_normal((30, 12)))[0], rng.standard_normal(30), False)
    penalties = np.linspace(0, 0.6, 12)
    z, a, s = problem.design.transpose_dot(problem.y), penalties / 2, np.sqrt(tau / 2)
    exact = z - a * np.tanh((log_ndtr((z - a) / s) - log_ndtr((-z - a) / s)) / 2 - penalties * z / tau)
    assert_allclose(solve(problem, penalties, tau).coefs, exact, atol=1e-9)
    fit = solve(problem, penalties, tau, exact, sampler="langevin", n_steps=4000)
    assert distance(fit.coefs, exact) < 3 * fit.mc_error


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("shape", [(40, 8), (10, 20)])
def test_draws_satisfy_the_identity_from_integration_by_parts(sampler, shape):
    problem, penalty, tau = problem_of(*correlated(*shape, 0.7)), 0.1, 0.01
    chains = Chains(problem, np.full(problem.p, penalty), tau, np.zeros(problem.p), np.random.default_rng(0), Run())
    chains.warm_up()
    if sampler == "langevin":
        chains.switch_to_langevin()
    values = []
    for _ in range(1000):
        chains.advance(2 if sampler == "gibbs" else 30)
        draws = np.array([state.coefs for state in chains.states]).T
        fitted = problem.design.dot(draws)
        values.append(2 * (fitted * (fitted - problem.y[:, None])).sum(axis=0) + penalty * np.abs(draws).sum(0))
    assert np.mean(values) == pytest.approx(problem.p * tau, rel=0.06)


def test_the_mills_ratio_is_scipys():
    ratio, points = numba.njit(lambda t: mills_ratio(t)), np.linspace(-25, 60, 4001)
    assert_allclose([ratio(t) for t in points], np.sqrt(np.pi / 2) * erfcx(points / np.sqrt(2)), rtol=1e-11)


def test_the_control_variate_removes_all_the_error_of_a_normal_density():
    problem = problem_of(*correlated(40, 8, 0.9))
    exact = np.linalg.solve(problem.design.gram(), problem.xty)
    chains = Chains(problem, np.zeros(8), 1e-8, exact, np.random.default_rng(0), Run())
    chains.advance(1)
    plain = np.abs(chains.totals[:, MEANS] - exact).max()
    assert np.abs(chains.sums() - exact).max() < 1e-3 * plain


def test_three_correlated_columns_give_the_integral():
    problem, penalty, tau = problem_of(*correlated(30, 3, 0.9)), 0.4, 0.02
    grid = np.stack(np.meshgrid(*[np.linspace(-0.6, 1.2, 91)] * 3), axis=-1).reshape(-1, 3)
    energy = ((grid @ problem.design.gram() - 2 * problem.xty) * grid + penalty * np.abs(grid)).sum(axis=1)
    exact = np.average(grid, axis=0, weights=np.exp((energy.min() - energy) / tau))
    assert distance(solve(problem, penalty, tau, n_steps=20_000).coefs, exact) < 0.005


def test_a_small_temperature_gives_the_lasso():
    problem = problem_of(*correlated(40, 80, 0.5))
    assert_allclose(solve(problem, 0.1, 1e-10, n_steps=800).coefs, lasso(problem, 0.1), atol=5e-3)
    mode = lasso(problem, 0.1)
    assert_allclose(solve(problem, 0.1, 1e-14, mode).coefs, mode, atol=1e-6)


def test_copies_of_a_column_share_its_coefficient():
    X, y = correlated(50, 10, 0.0)
    problem = problem_of(np.column_stack([X, X[:, 0]]), y)
    start = np.append(lasso(problem_of(X, y), 0.05), 0)
    fits = [solve(problem, 0.05, 1e-7, start, seed) for seed in range(20)]
    assert all(fit.converged for fit in fits)
    assert np.sqrt(np.mean([(fit.coefs[-1] / fit.coefs[0] - 1) ** 2 for fit in fits])) < 0.07


@pytest.mark.parametrize(("sampler", "rho"), [("gibbs", 0.0), ("gibbs", 0.99), ("langevin", 0.3)])
def test_the_reported_error_is_the_real_one(sampler, rho):
    problem = problem_of(*correlated(30, 40, rho))
    mode = lasso(problem, 0.02)
    exact = solve(problem, 0.02, 2e-4, mode, seed=99, n_steps=10_000).coefs
    fits = [solve(problem, 0.02, 2e-4, mode, seed, sampler=sampler, tol=0.02) for seed in range(10)]
    assert all(fit.converged for fit in fits)
    ratios = [distance(fit.coefs, exact) / fit.mc_error for fit in fits]
    assert 0.6 < np.sqrt(np.mean(np.square(ratios))) < 1.5


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_sparse_storage_and_threads_change_nothing(sampler):
    X, y = correlated(40, 15, 0.0)
    X[:, 1:][X[:, 1:] < 0.3] = 0
    options = {"sampler": sampler, "n_steps": 50}
    dense = solve(problem_of(X, y), 0.1, 1e-3, **options)
    assert dense.n_steps == 50
    assert_array_equal(solve(problem_of(X, y), 0.1, 1e-3, n_jobs=3, **options).coefs, dense.coefs)
    stored = solve(problem_of(sparse.csr_array(X), y), 0.1, 1e-3, **options)
    assert_allclose(stored.coefs, dense.coefs, atol=1e-6 if sampler == "gibbs" else 4 * dense.mc_error)


def test_too_little_work_is_not_called_converged():
    problem, start = problem_of(*correlated(20, 30, 0.5)), np.full(30, 0.01)
    assert not solve(problem, 0.1, 0.1, n_steps=8).converged
    fit = solve_ewa(problem, 0.1, 0.1, start, np.random.default_rng(0), Run(max_time=0))
    assert fit.timed_out
    assert not fit.converged
    assert_array_equal(fit.coefs, start)


def test_a_penalty_that_keeps_no_column_and_a_constant_response():
    X, y = correlated(20, 30, 0.5)
    fit = solve(problem_of(X, y), 10.0, 1e-4)
    assert fit.converged
    assert np.abs(fit.coefs).max() < 1e-5
    assert not solve(problem_of(X, np.ones(20)), 0.1, 0.0).coefs.any()


@pytest.mark.parametrize(
    ("penalty", "tau", "message"),
    [(-1, 1, "penalties"), ([1, 2], 1, "penalties"), (1, 0, "tau"), (0, 1, "no mean")],
)
def test_bad_input_is_named(penalty, tau, message):
    with pytest.raises(ValueError, match=message):
        solve(problem_of(*correlated(20, 30, 0.5)), penalty, tau)
