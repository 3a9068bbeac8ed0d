import numpy as np
import pandas as pd
import pytest
from obvious import all_fits, regression
from realdata import load, reference
from scipy import sparse, stats
from scipy.optimize import brentq
from scipy.special import comb
from sklearn.model_selection import KFold

import sparsewise as sw
from sparsewise.patterns import proof
from sparsewise.patterns.leaders import BestOfEachSize
from sparsewise.patterns.refit import compact_columns
from sparsewise.patterns.space import Space
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample
from sparsewise.runtime.running import Run

KINDS = ["plain", "dense", "dependent", "ties", "groups", "overlap", "wide", "near-singular", "forced"]


def small_problem(kind, seed):
    rng = np.random.default_rng(seed)
    n, p = (7 if kind == "wide" else rng.integers(14, 40)), 9
    X, y, _ = regression(n, p, p if kind == "dense" else 3, rng.uniform(0, 0.95), rng.uniform(0.05, 3), seed)
    terms = {}
    if kind == "dependent":
        X[:, 5], X[:, 7] = X[:, 0] - X[:, 1], X[:, 2] + X[:, 3] + X[:, 4]
    if kind == "ties":
        X[:, 3], X[:, 6] = -X[:, 0], 3 * X[:, 4]
    if kind in ("groups", "overlap"):
        terms["groups"] = rng.integers(6, size=p)
        if kind == "overlap":
            X[:, 1], X[:, 5] = X[:, 8], X[:, 4] + X[:, 0]
    if kind == "near-singular":
        hidden = rng.normal(size=n)
        X[:, 2], y = X[:, 1] + 10 ** -rng.uniform(3, 7.5) * hidden, y + 2 * hidden
    if kind == "forced":
        terms["include"] = [1, 4]
    return X, y, terms


@pytest.mark.parametrize("kind", KINDS)
def test_every_size_agrees_with_brute_force(kind):
    for seed in range(20):
        X, y, terms = small_problem(kind, seed)
        fits = list(all_fits(X, y, **terms))
        table = sw.best_subsets(X, y, n_best=3, **terms)
        assert table["certified"].all()
        for size in range(1, max(fit[1] for fit in fits) + 1):
            expected = sorted(fit[3] for fit in fits if fit[1] == size)[:3]
            np.testing.assert_allclose(table.query(f"size == {size}")["rss"], expected, rtol=1e-6, atol=1e-12 * y @ y)
        assert table["size"].max() == size


def obvious_criterion(name, sigma, n, dof, p, size, rank, rss):
    surprise = size + np.log(comb(p, size)) - np.log((np.e - 1) / (np.e - np.exp(-p)))
    if name == "msc" and sigma is None:
        d, N = rank + 1, dof - rank - 1
        if N < 1:
            return np.inf

        def excess(x):
            return stats.f.sf(x / (d + 2), d + 2, N) - x / d * stats.f.sf((N + 2) * x / (d * N), d, N + 2)

        return rss * (1 + 1.1 * np.exp(brentq(lambda u: excess(np.exp(u)) - np.exp(-surprise), -9, 40)) / N)
    penalty = {
        "aic": 2 * rank,
        "bic": rank * np.log(n),
        "bic-prior": rank * np.log(n) + 2 * surprise,
        "ebic": rank * np.log(n) + 2 * np.log(comb(p, size)),
        "msc": 1.1 * (np.sqrt(rank) + np.sqrt(2 * surprise)) ** 2,
    }[name]
    return n * np.log(rss / n) + penalty if sigma is None else rss + sigma**2 * penalty


@pytest.mark.parametrize("kind", KINDS)
def test_every_criterion_agrees_with_brute_force(kind):
    for seed in range(20):
        X, y, terms = small_problem(kind, 100 + seed)
        name = ["aic", "bic", "bic-prior", "ebic", "msc"][seed % 5]
        sigma = 0.5 if seed % 2 or kind == "wide" else None
        fits, least = list(all_fits(X, y, **terms)), {}
        for _, size, rank, rss, _ in fits:
            least[size, rank] = min(rss, least.get((size, rank), np.inf))
        n, p, dof = len(y), sum(fit[1] == 1 for fit in fits), len(y) - 1 - len(terms.get("include", []))
        expected = min(obvious_criterion(name, sigma, n, dof, p, *key, rss) for key, rss in least.items())
        model = sw.BestSubset(name, sigma, **terms).fit(X, y)
        assert (model.certified_, model.gap_) == (True, 0)
        assert model.criterion_ == pytest.approx(expected, rel=1e-6, abs=1e-6)
        assert np.sum((y - model.predict(X)) ** 2) == pytest.approx(model.rss_, rel=1e-5, abs=1e-9)


def test_ties_go_to_the_earlier_columns():
    X, y, _ = regression(40, 8, 2, noise=0.1)
    X = np.column_stack([X, X[:, 0], -X[:, 7]])
    assert np.flatnonzero(sw.BestSubset().fit(X, y).support_).tolist() == [0, 7]
    assert sw.best_subsets(X, y, 2)["support"][1] == (0, 7)


@pytest.mark.parametrize("name", ["hitters", "prostate", "detroit", "hald", "diabetes"])
def test_published_best_subsets(name):
    X, y = load("prostate_train" if name == "prostate" else name)
    published, table = reference(f"{name}_best_subset"), sw.best_subsets(X, y).set_index("size")
    for best in published["best"]:
        assert list(table.loc[best["size"], "features"]) == best["variables"]
        assert table.loc[best["size"], "rss"] == pytest.approx(best["rss"], rel=1e-8)
        model = sw.BestSubset(size=best["size"]).fit(X, y)
        np.testing.assert_allclose(model.coef_[model.support_], best["coef"], rtol=1e-7)
        assert model.intercept_ == pytest.approx(best["intercept"], rel=1e-7)
    for criterion, size in published.get("size_chosen", {}).items():
        if criterion == "adjusted_r2":
            assert table[criterion].idxmax() == size
        else:
            assert table[criterion].idxmin() == sw.BestSubset(criterion).fit(X, y).size_ == size


@pytest.mark.parametrize(("entry", "include"), [("best_bic", None), ("best_bic_with_forced", "t2m")])
def test_innsbruck(entry, include):
    (X, y), published = load("ibk_temperature"), reference("ibk_best_bic")[entry]
    include = include and ["t2m", "time", "sin", "cos", "sin2", "cos2"]
    model = sw.BestSubset("bic", include=include).fit(X, y)
    assert list(X.columns[model.support_]) == published["variables"]
    np.testing.assert_allclose(model.coef_[model.support_], published["coef"], rtol=1e-7)


def test_nist_certified_coefficients():
    model, certified = sw.BestSubset(size=6).fit(*load("nist_longley")), reference("nist_longley_certified")
    np.testing.assert_allclose(
        [model.intercept_, *model.coef_], [certified["intercept"], *certified["coef"]], rtol=1e-10
    )
    x, y = load("nist_filip")
    model = sw.BestSubset(size=10).fit(x.to_numpy() ** np.arange(1, 11), y)
    np.testing.assert_allclose(model.coef_, reference("nist_filip_certified")["coef"], rtol=1e-6)


def test_pure_noise_on_the_identity():
    def kept(name, p):
        rng, X = np.random.default_rng(p), sparse.eye_array(p, format="csc")
        model = sw.BestSubset(name, sigma=1.0, fit_intercept=False)
        fits = [(model.fit(X, rng.normal(size=p)).size_, model.certified_) for _ in range(10)]
        assert all(certified for _, certified in fits)
        return np.mean([size for size, _ in fits])

    assert kept("aic", 3000) == pytest.approx(0.157 * 3000, rel=0.05)
    assert kept("bic", 10_000) > 3 * kept("bic", 100) > 0
    assert kept("msc", 3000) < 0.2


def test_an_interrupted_search_gives_a_valid_gap():
    X, y, _ = regression(120, 48, 20, 0.8, 6.0)
    proven, hasty = sw.BestSubset("aic").fit(X, y), sw.BestSubset("aic", max_time=0).fit(X, y)
    assert proven.certified_
    assert not hasty.certified_
    assert hasty.criterion_ - hasty.gap_ <= proven.criterion_ <= hasty.criterion_ + 1e-9
    assert "not certified" in hasty.summary()


def test_threads_find_the_same_table():
    X, y, _ = regression(100, 36, 10, 0.6, 4.0)
    pd.testing.assert_frame_equal(sw.best_subsets(X, y, n_best=2), sw.best_subsets(X, y, n_best=2, n_jobs=3))


def test_wide_data_get_a_good_answer_without_a_certificate():
    X, y, coef = regression(150, 3000, 8, 0.7, 0.7)
    model = sw.BestSubset().fit(X, y)
    assert (model.support_ == (coef != 0)).all()
    assert not model.certified_
    assert 0 < model.gap_ <= model.criterion_
    table = sw.best_subsets(X, y, max_size=12)
    assert table["support"][7] == tuple(np.flatnonzero(coef))
    assert table["certified"][0]
    assert not table["certified"][7]


@pytest.mark.parametrize("name", ["aic", "bic", "cp"])
def test_wide_data_need_more_for_the_classic_criteria(name):
    with pytest.raises(ValueError, match=r"sigma.*'msc' or 'ebic'"):
        sw.BestSubset(name).fit(*regression(20, 30)[:2])


def test_a_choice_on_the_cap_is_reported():
    X, y, _ = regression(60, 10, 6, noise=0.1)
    assert "cap" in sw.BestSubset(max_size=3).fit(X, y).summary()
    assert not sw.BestSubset().fit(X, y).at_cap_


def test_sizes_stop_at_the_rank():
    X, y, _ = regression(10, 100)
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)
    with pytest.warns(UserWarning, match="rank"):
        assert sw.best_subsets(X, y, max_size=15)["size"].max() == 9
    with pytest.warns(UserWarning, match="rank"):
        assert sw.BestSubset(size=15).fit(X, y).size_ == 9
    X = np.random.default_rng(0).normal(size=(30, 3)) @ np.random.default_rng(1).normal(size=(3, 8))
    with pytest.warns(UserWarning, match="rank"):
        assert sw.BestSubset(size=5).fit(X, np.arange(30.0)).size_ == 3


def test_cross_validation_redoes_the_search_in_each_fold():
    X, y, _ = regression(45, 6, 2, 0.5)
    errors = np.zeros(7)
    for train, test in KFold(3).split(X):
        fits = list(all_fits(X[train], y[train]))
        for size in range(7):
            coef = min((fit for fit in fits if fit[1] == size), key=lambda fit: fit[3])[4]
            errors[size] += np.mean((y[test] - X[test] @ coef[:-1] - coef[-1]) ** 2) / 3
    model = sw.BestSubset("cv", cv=KFold(3)).fit(X, y)
    np.testing.assert_allclose(model.cv_errors_["error"], errors)
    assert (model.size_, model.certified_) == (errors.argmin(), True)


@pytest.mark.parametrize("criterion", ["bic", "cv", "msc"])
def test_choosing_among_candidates(criterion):
    X, y, _ = regression(80, 6, 2, noise=0.5)
    candidates = [["a"], ["a", "f", "b"], [], ["b", "c"]]
    model = sw.BestSubset(criterion, candidates=candidates).fit(pd.DataFrame(X, columns=list("abcdef")), y)
    assert np.flatnonzero(model.support_).tolist() == [0, 1, 5]


def test_the_best_pair_need_not_hold_the_best_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    X[:, 2] = X[:, 0] + X[:, 1] + X[:, 2] / 2
    assert sw.best_subsets(X, X[:, 0] + X[:, 1] + rng.normal(size=200) / 10)["support"][:2].tolist() == [
        (2,),
        (0, 1),
    ]


def test_bic_keeps_a_small_effect_beside_a_huge_one():
    X, noise, _ = regression(200, 10, 0)
    assert sw.BestSubset("bic").fit(X, 100 * X[:, 0] + X[:, 1] + noise).support_[:2].all()


def test_a_size_past_the_limit_is_refused():
    X, y, _ = regression(1100, 1050)
    with pytest.raises(ValueError, match="limit is 1,000"):
        sw.BestSubset(size=1001).fit(X, y)


def hard_problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return X, X[:, :3].sum(axis=1) + rng.normal(size=n)


def test_the_forecast_is_the_work_that_the_search_then_does(monkeypatch):
    X, y = hard_problem(60, 36)
    sample = read_sample(X, y)
    space = Space.of(prepare(sample, Terms.read(sample.encoding, True)))
    columns, leaders = compact_columns(space, space.members), BestOfEachSize(36, 1, 0)
    assert proof.Proof(space, columns, 0.0, leaders, 36, Run()).attempt().complete  # so that the leaders are final
    search = proof.Proof(space, columns, 0.0, leaders, 36, Run())
    forecasts = [search.forecast(np.random.default_rng(seed)) for seed in range(20)]
    spent, explore = [], proof.explore
    monkeypatch.setattr(
        proof, "explore", lambda tree, rules, budget: spent.append(budget - explore(tree, rules, budget))
    )
    assert search.attempt().complete
    assert np.mean(forecasts) == pytest.approx(sum(spent), rel=0.4)


def test_a_hopeless_proof_is_given_up_and_small_sizes_are_still_proven():
    X, y = hard_problem(105, 100)
    table = sw.best_subsets(X, y, max_time=3600)
    assert table["certified"][:4].all()
    assert not table["certified"][40]
    for size in (2, 4):
        assert table["rss"][size - 1] == pytest.approx(sw.BestSubset(size=size).fit(X, y).rss_)


def test_the_table_is_not_tied_to_its_first_choices():
    X, y = load("cookie")  # adding wavelengths one by one, with swaps, ends half as high again at size 4
    assert sw.best_subsets(X, y, max_size=5)["rss"][3] <= 1.2 * sw.BestSubset(size=4).fit(X, y).rss_
