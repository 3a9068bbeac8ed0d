import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from obvious import regression
from scipy import integrate, stats
from scipy.special import logsumexp

from sparsewise.patterns.criteria import solve_log_dkhi
from sparsewise.patterns.factor import (
    append_group,
    move_group_to_end,
    new_factor,
    rebuild,
    residual,
    solve,
    solve_transposed_rows,
)
from sparsewise.patterns.priors import beta_binomial, log_binomial, log_prior
from sparsewise.patterns.scores import pilot_score
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample


@numba.njit
def flip_each(columns, score, factor, flips):
    held = np.zeros(len(columns.starts), np.bool_)
    rebuild(columns, score, factor)
    for group in flips:
        if held[group]:
            width = move_group_to_end(columns, factor, group)
            factor.state[0].rank -= width
        else:
            append_group(columns, factor, group)
        held[group] = not held[group]
    solve(factor, factor.z, factor.work)
    return residual(factor)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.9, 0.99999]), st.booleans())
def test_the_factor_stays_right_through_thousands_of_updates(seed, rho, with_gram):
    X, y, _ = regression(40, 20, 3, rho, seed=seed)
    rng, sample = np.random.default_rng(seed), read_sample(X, y)
    space = Space.of(prepare(sample, Terms.read(sample.encoding, True, groups=rng.integers(12, size=20))))
    columns = space.columns if with_gram else space.columns_without_gram(space.problem.design)
    factor = new_factor(20, columns)
    rss = flip_each(columns, pilot_score(space), factor, rng.integers(space.size, size=3000))
    rank = factor.state["rank"][0]
    chosen = space.problem.design.take(factor.columns[:rank]).T
    fit = chosen @ np.linalg.lstsq(chosen, space.problem.y)[0]
    np.testing.assert_allclose(chosen @ factor.work[:rank], fit, atol=1e-8)
    assert rss == pytest.approx(np.sum((space.problem.y - fit) ** 2), abs=1e-8)


@pytest.mark.parametrize("p", [1, 7, 5000])
def test_priors_sum_to_one(p):
    for weights in [*(log_prior(name, p) for name in ("size", "independent", "uniform")), beta_binomial(p, p, 1, p)]:
        assert logsumexp(weights + log_binomial(p, np.arange(p + 1))) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("d", "N", "log_target"), [(1, 30, -0.5), (5, 20, -30), (200, 800, -1500), (300, 10**6, -900)])
def test_the_msc_penalty_where_its_prior_underflows(d, N, log_target):
    """D(d, N, x) = E[(F·d − x)₊ · χ²_N/N] / d, and weighting by χ²_N/N turns its N into N + 2."""
    x = np.exp(solve_log_dkhi(np.array([d * 1.0]), np.array([N * 1.0]), np.array([log_target * 1.0]))[0])
    ratio = stats.f(d, N + 2, scale=d * N / (N + 2))
    width = 1e-4 * x / (ratio.logpdf(x) - ratio.logpdf(x * 1.0001))
    area = integrate.quad(lambda u: u * np.exp(ratio.logpdf(x + width * u) - ratio.logpdf(x)), 0, np.inf)[0]
    assert ratio.logpdf(x) + np.log(area * width**2 / d) == pytest.approx(log_target, abs=1e-4)


@pytest.mark.parametrize(("rank", "count"), [(0, 1), (3, 2), (4, 1), (13, 5)])
def test_solving_several_rows_at_once(rank, count):
    rng = np.random.default_rng(rank)
    factor, V = new_factor(16), rng.normal(size=(6, 20))
    factor.R[:] = np.triu(rng.normal(size=factor.R.shape)) + 5 * np.eye(len(factor.R))
    factor.state["rank"], expected = rank, V.copy()
    expected[:count, :rank] = np.linalg.solve(factor.R[:rank, :rank].T, V[:count, :rank].T).T
    numba.njit(lambda factor, V, count: solve_transposed_rows(factor, V, count))(factor, V, count)
    np.testing.assert_allclose(V, expected, atol=1e-12)
