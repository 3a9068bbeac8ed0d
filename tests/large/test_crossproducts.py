import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import sparsewise as sw
from sparsewise.problem import crossproducts
from sparsewise.problem.factors import RowFactor
from sparsewise.problem.prepare import Terms, prepare
from sparsewise.problem.sample import read_sample


def chunked(*columns, size=700, **options):
    chunks = ([column[start : start + size] for column in columns] for start in range(0, len(columns[1]), size))
    return sw.CrossProducts.from_chunks(chunks, **options)


def counts(products):
    return [factor.count for factor in products.factors.values()]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Lasso", {}),
        ("Lasso", {"cv": 5, "rule": "1se", "fit_intercept": False}),
        ("BestSubset", {"include": ["b"]}),
        ("BestSubset", {"criterion": "cv"}),
        ("ExponentialScreening", {}),
        ("BayesianAveraging", {}),
        ("SparseRegressor", {}),
        ("LaplaceEWA", {}),
    ],
)
def test_estimators_give_the_in_memory_answer(data, name, options):
    model = getattr(sw, name)(**options)
    expected, found = clone(model).fit(*data), model.fit(chunked(*data))
    tolerance = 0.02 if name in ("SparseRegressor", "LaplaceEWA") else 1e-6  # these two sample
    assert_allclose(found.predict(data[0]), expected.predict(data[0]), atol=tolerance)
    assert found.sigma_ == pytest.approx(expected.sigma_, rel=tolerance)
    assert found.n_samples_ == 3200
    assert list(found.coef_table().index) == list(expected.coef_table().index)
    if hasattr(expected, "cv_errors_"):
        assert_allclose(found.cv_errors_, expected.cv_errors_, rtol=1e-6)


def test_functions_take_cross_products(data):
    products = chunked(*data)
    pd.testing.assert_frame_equal(sw.best_subsets(products), sw.best_subsets(*data))
    X = data[0].drop(columns="site")
    assert_allclose(sw.lasso_path(chunked(X, data[1])).coefs, sw.lasso_path(X, data[1]).coefs, atol=1e-7)


@pytest.mark.parametrize(("kind", "scale"), [("auto", 1), ("auto", 0.3), ("relative", 50), ("frequency", 50)])
def test_weights(data, kind, scale):
    weights = np.random.default_rng(0).integers(0, 4, 3200) * scale
    weights[:700] = 0
    expected = sw.Lasso(weight_kind=kind).fit(*data, weights)
    for found in (
        sw.Lasso(weight_kind=kind).fit(chunked(*data, weights)),
        sw.Lasso().fit(chunked(*data, weights, weight_kind=kind)),
    ):
        assert found.n_samples_ == expected.n_samples_
        assert_allclose(found.cv_errors_, expected.cv_errors_, rtol=1e-7)


def test_folds_depend_only_on_the_rows_and_the_seed(monkeypatch):
    monkeypatch.setattr(crossproducts, "_WAITING_CELLS", 5000)
    rng = np.random.default_rng(0)
    X, y = (rng.random((4000, 30)) < 0.3).astype(float), rng.integers(2, size=4000).astype(float)
    whole = sw.CrossProducts().add(X, y)
    assert 330 < min(counts(whole)) <= max(counts(whole)) < 470
    assert counts(chunked(X, y, random_state=1)) != counts(whole)
    order = rng.permutation(4000)
    for same in (X[order], np.asfortranarray(X[order], "f4"), sparse.csr_array(X[order]), X[order].astype(bool)):
        for found, expected in zip(chunked(same, y[order]).factors.values(), whole.factors.values(), strict=True):
            assert_allclose(found.mean, expected.mean, atol=1e-12)
            assert_allclose(found.R.T @ found.R, expected.R.T @ expected.R, atol=1e-9)


def test_identical_rows_and_groups_share_a_fold(data):
    assert counts(chunked(np.ones((50, 2)), np.ones(50), size=7)) == [50]
    groups = np.arange(3200) // 2
    found = sw.Lasso().fit(chunked(*data, np.ones(3200), groups.astype(float)))
    assert_allclose(found.cv_errors_, sw.Lasso().fit(*data, fold_groups=groups).cv_errors_, rtol=1e-7)


def test_merging_and_pickling(data):
    X, y = data
    first, second = sw.CrossProducts().add(X[:1000], y[:1000]), sw.CrossProducts().add(X[1000:], y[1000:])
    expected = sw.Lasso().fit(X, y).cv_errors_
    for merged in (first.merge(second), sw.CrossProducts().merge(second).merge(pickle.loads(pickle.dumps(first)))):
        assert_allclose(sw.Lasso().fit(merged).cv_errors_, expected, rtol=1e-7)
    assert repr(first) == "CrossProducts(rows=1000, columns=8, folds=10)"
    assert second.n_rows == 2200


def test_categories_keep_their_order(data):
    X = data[0].astype({"site": pd.CategoricalDtype(["west", "unused", "north", "east", "south"])})
    assert chunked(X, data[1]).encoding == sw.Lasso(0.1).fit(X, data[1]).encoding_


def test_parts_as_folds(data):
    X, y = data[0].drop(columns="site"), data[1]
    parts = [sw.CrossProducts().add(X.iloc[test], y.iloc[test]) for _, test in KFold(4).split(X)]
    found = sw.Lasso().fit(sw.CrossProducts.from_folds(parts))
    assert_allclose(found.cv_errors_, sw.Lasso(cv=KFold(4)).fit(X, y).cv_errors_, rtol=1e-7)


@pytest.mark.parametrize("closeness", [1, 1e-3, 1e-8])
def test_factors_are_as_accurate_as_qr(closeness):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 1)) + closeness * rng.normal(size=(5000, 6))
    X = np.column_stack([X, np.eye(4)[rng.integers(4, size=5000)], X[:, 0], np.full(5000, 0.1)])
    y = X[:, 0] - X[:, 1] + 1e-9 * rng.normal(size=5000)
    rows = np.column_stack([X, y])
    expected = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)
    for factor in (RowFactor.of(X, y, np.ones(5000), 5000), chunked(X, y, folds=1).factors[0]):
        values = np.linalg.svd(factor.R, compute_uv=False)
        assert_allclose(values[:10], expected[:10], rtol=1e-5)
        assert values[10:].max() < 1e-14 * values[0]


def moments(X, y, centred=False, **changes):
    A, b = (X - X.mean(axis=0), y - y.mean()) if centred else (X, y)
    given = {"xtx": A.T @ A, "xty": A.T @ b, "yty": b @ b, "n": len(y), "centred": centred}
    given |= {"x_mean": X.mean(axis=0), "y_mean": y.mean()} if centred else {"x_sum": X.sum(axis=0), "y_sum": y.sum()}
    return sw.CrossProducts.from_moments(**given | changes)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_moments_give_the_in_memory_answer(data, centred, fit_intercept):
    X, y = data[0][list("abcd")] + 3, data[1]
    products = moments(X, y, centred)
    found, expected = (sw.BestSubset(fit_intercept=fit_intercept).fit(*given) for given in ([products], [X, y]))
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-9)
    assert found.certified_
    assert list(found.feature_names_in_) == list("abcd")
    assert read_sample(products, None).squared


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.filterwarnings("ignore:The mean of 'x7'")
@pytest.mark.parametrize("shift", [0, 3000])
def test_moments_gain_no_rank_from_rounding(centred, shift):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3)) + shift
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.eye(3)[rng.integers(3, size=2000)], np.full(2000, 0.1)])
    sample = read_sample(moments(X, rng.normal(size=2000), centred), None)
    design = prepare(sample, Terms.read(sample.encoding, True)).design
    assert design.shape[1] == 7
    assert np.linalg.matrix_rank(design.columns, tol=1e-12) == 5


def test_moments_of_nearly_dependent_columns_earn_no_certificate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    X[:, 1] = X[:, 0] + 3e-5 * X[:, 1]
    y = X[:, 2] + rng.normal(size=500)
    assert not sw.BestSubset(size=3).fit(moments(X, y, True)).certified_
    assert sw.BestSubset(size=3).fit(chunked(X, y)).certified_


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"xtx": np.ones((2, 3))}, "square"),
        ({"xtx": np.array([[1e4, 5], [500, 1e4]])}, "symmetric"),
        ({"xty": np.ones(3)}, "xty has shape"),
        ({"xty": pd.Series({"b": 1.0, "a": 2.0})}, "labels of xty"),
        ({"yty": np.nan}, "NaN"),
        ({"yty": -1}, "negative"),
        ({"n": 5}, "negative variance"),
        ({"y_sum": None}, "either x_mean"),
        ({"feature_names": ["a"]}, "feature_names"),
    ],
)
def test_bad_moments(data, changes, message):
    with pytest.raises(ValueError, match=message):
        moments(data[0][["a", "b"]] + 3, data[1], **changes)


def test_moments_warn_when_centring_loses_the_digits(data):
    with pytest.warns(UserWarning, match="mean of 'e'"):
        moments(data[0][["a", "e"]], data[1])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda X, y: sw.Lasso().fit(chunked(X, y, folds=1)), "at least two folds"),
        (lambda X, y: sw.Lasso(cv=KFold()).fit(chunked(X, y)), "cv must be a number"),
        (lambda X, y: sw.Lasso().fit(chunked(X, y), y), "already hold y"),
        (lambda X, y: sw.Lasso().fit(sw.CrossProducts()), "no row"),
        (lambda X, y: sw.Lasso().fit(chunked(X, y, np.full(3200, 50))), "counts or populations"),
        (lambda X, y: chunked(X, y).merge(chunked(X, y, random_state=1)), "random_state differ"),
        (lambda X, y: chunked(X, y).add(X.rename(columns={"a": "z"}), y), "'z' where earlier rows had 'a'"),
        (lambda X, y: chunked(X, y).add(X.assign(site=1), y), "'site' holds text in some rows"),
        (lambda X, y: sw.CrossProducts().add(sparse.csr_array((3200, 10**6)), y), "is 5,000. Use fewer folds"),
    ],
)
def test_misuse(data, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(*data)


def test_dask_is_not_imported_unless_used():
    program = "import sys, sparsewise.io.streaming, sparsewise.estimators.base; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
