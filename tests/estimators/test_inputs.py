"""Awkward arrays, on every linear estimator."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from obvious import regression
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import sparsewise as sw

AVERAGES = [sw.ExponentialScreening, sw.BayesianAveraging, sw.SparseRegressor]
PENALISED = [sw.Lasso, sw.LaplaceEWA]
EVERY = [*AVERAGES, sw.BestSubset, *PENALISED]
every = pytest.mark.parametrize("Model", EVERY)
shapes = pytest.mark.parametrize("shape", [(50, 8), (30, 60)])


def assert_same_fit(a, b, scale=1.0):
    np.testing.assert_allclose(a.coef_ * scale, b.coef_, rtol=1e-5, atol=1e-7 * np.abs(b.coef_).max())
    if hasattr(a, "inclusion_"):
        np.testing.assert_allclose(a.inclusion_, b.inclusion_, atol=1e-7)


@parametrize_with_checks([Model() for Model in EVERY])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every
def test_scikit_learn_name_checks(Model):
    check_dataframe_column_names_consistency(Model.__name__, Model())


@every
def test_pipelines_searches_and_pickles(Model):
    X, y, _ = regression(60, 30)
    pipeline = make_pipeline(StandardScaler(), Model())
    search = GridSearchCV(pipeline, {f"{Model.__name__.lower()}__fit_intercept": [True, False]}, cv=2).fit(X, y + 20)
    assert search.best_estimator_[-1].fit_intercept
    restored = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored.predict(X), search.predict(X))
    assert restored.best_estimator_[-1].summary() == search.best_estimator_[-1].summary()


@every
def test_four_copies_of_a_column(Model):
    X, y = np.tile([[1.0], [0], [0], [0]], 4), np.array([1.0, 2, 4, 8])
    model = Model().fit(X, y)
    assert np.isfinite([*model.coef_, model.sigma_]).all()
    assert model.score(X, y) <= 0.351
    if Model in AVERAGES:
        assert np.ptp(model.inclusion_) <= 6 * model.diagnostics_.inclusion_error + 1e-12


@pytest.mark.parametrize("Model", AVERAGES)
def test_twins_share_their_inclusion_among_thousands(Model):
    X, y, _ = regression(100, 3000, noise=0.5)
    X[:, 1234] = X[:, 0]
    inclusion = Model().fit(X, y).inclusion_
    assert inclusion[0] == pytest.approx(inclusion[1234], abs=0.12)
    assert inclusion[0] + inclusion[1234] > 0.99


@every
@shapes
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_constant_columns_change_nothing(Model, shape, convert):
    X, y, _ = regression(*shape)
    plain, padded = Model().fit(X, y), Model().fit(convert(np.column_stack([X, np.tile([0, 1, 0.1], (len(y), 1))])), y)
    np.testing.assert_allclose(padded.coef_, [*plain.coef_, 0, 0, 0], atol=1e-7)
    assert not padded.coef_[-3:].any()


@every
@pytest.mark.parametrize("level", [3, 0.1])
def test_a_constant_response_gives_the_empty_model(Model, level):
    X = regression(30, 40)[0]
    model = Model().fit(X, np.full(30, level))
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(level)
    assert "nan" not in model.summary().lower()


@pytest.mark.parametrize("model", [sw.Lasso(cv=KFold(5)), sw.LaplaceEWA(cv=KFold(5)), sw.BestSubset("cv", cv=KFold(5))])
def test_a_response_that_is_constant_within_a_fold(model):
    assert np.isfinite(model.fit(regression(20, 4)[0], np.r_[1.0, 2, np.zeros(18)]).coef_).all()


@every
@pytest.mark.parametrize("rows", [np.r_[:60, 0, 1, 2], np.random.default_rng(1).integers(60, size=60)])
def test_repeated_rows_do_not_look_like_zero_noise(Model, rows):
    X, y, _ = regression(560, 300, 0)
    model = Model().fit(X[rows], y[rows])
    assert 0.7 < model.sigma_ < 1.3
    assert np.mean((y[60:] - model.predict(X[60:])) ** 2) < 1.35


@every
@pytest.mark.parametrize("shape", [(20, 5), (10, 30)])
def test_an_exact_fit(Model, shape):
    X = regression(*shape)[0]
    model = Model().fit(X, 1 + 2 * X[:, 1])
    np.testing.assert_allclose(model.coef_, 2 * np.eye(shape[1])[1], atol=0.1 if Model in PENALISED else 1e-4)
    assert np.isfinite(model.coef_table().to_numpy(float)).all()
    if Model is sw.BestSubset:
        assert np.flatnonzero(model.support_).tolist() == [1]
    if Model in AVERAGES:
        assert model.top_models(1)["support"][0] == (1,)
        assert model.diagnostics_.converged
    if hasattr(model, "predict_interval"):
        assert np.isfinite(model.predict_interval(X)).all()


@every
@pytest.mark.parametrize("shape", [(30, 1), (14, 20), (3, 2)])
def test_shapes_keep_their_axes(Model, shape):
    X, y, _ = regression(*shape, size=1)
    model = Model().fit(X, y)
    assert (model.coef_.shape, model.predict(X[:1]).shape) == ((shape[1],), (1,))
    for kind in ("observation", "mean") if hasattr(model, "predict_interval") else ():
        (lower, upper), *others = model.predict_interval(X[:1], kind=kind)
        assert not others
        assert -np.inf < lower < model.predict(X[:1])[0] < upper < np.inf
        assert model.coef_interval().shape == (shape[1], 2)


@every
@shapes
def test_integer_weights_repeat_rows(Model, shape):
    X, y, _ = regression(*shape)
    weights = np.random.default_rng(0).integers(5, size=len(y))
    weighted, repeated = Model().fit(X, y, weights), Model().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same_fit(weighted, repeated)
    for name in ("sigma_", "criterion_", "alphas_"):
        np.testing.assert_allclose(getattr(weighted, name, 0), getattr(repeated, name, 0))


@every
def test_equal_fractions_are_no_weights(Model):
    X, y, _ = regression(40, 25)
    assert_same_fit(Model().fit(X, y, np.full(40, 1 / 40)), Model().fit(X, y))


@every
def test_large_whole_weights_need_a_choice(Model):
    X, y, _ = regression(100, 10, 0)
    weights = np.random.default_rng(0).integers(500, 1500, size=100)
    with pytest.raises(ValueError, match=r"'frequency'.*'relative'"):
        Model().fit(X, y, weights)
    assert_same_fit(Model(weight_kind="relative").fit(X, y, weights), Model().fit(X, y, weights / 7.3))


@every
@shapes
def test_units_do_not_matter(Model, shape):
    X, y, _ = regression(*shape)
    units = np.resize([1e-6, 1e6, 1], shape[1])
    assert_same_fit(Model().fit(X * units, y * 1e6), Model().fit(X, y), units / 1e6)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@every
@shapes
@pytest.mark.parametrize(
    "convert",
    [np.float32, np.bool_, np.int8, read_only, np.asfortranarray, sparse.csr_matrix, sparse.csc_array, pd.DataFrame],
)
def test_storage_does_not_matter(Model, shape, convert):
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random(shape) < 0.3)
    y = 100 + X[:, :3] @ [3, -2, 2] + rng.normal(size=shape[0])
    given, response = convert(X.copy()), y.copy()
    model, plain = Model(include=[5]).fit(given, response), Model(include=[5]).fit(X, y)
    assert_same_fit(model, plain)
    np.testing.assert_allclose(model.predict(given), plain.predict(X))
    if hasattr(model, "predict_interval"):
        np.testing.assert_allclose(model.predict_interval(given), plain.predict_interval(X))
    np.testing.assert_array_equal(given.toarray() if sparse.issparse(given) else given, X)
    np.testing.assert_array_equal(response, y)


@pytest.mark.parametrize("model", [*(Model() for Model in [*AVERAGES, sw.BestSubset]), sw.Lasso("theory")])
def test_sparse_input_is_never_made_dense(model):
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 15_000), density=0.004, format="csr", random_state=rng)
    y = 100 + 5 * X[:, :3].sum(axis=1) + 0.3 * rng.normal(size=4000)
    model.fit(X[:50, :30], y[:50])  # compile before counting
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 15_000 * 8 / 4
    assert sorted(np.argsort(-model.coef_)[:3]) == [0, 1, 2]


@every
def test_text_columns_are_groups_and_the_baseline_does_not_matter(Model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=90), "noise": rng.normal(size=90), "kind": rng.choice(list("abc"), 90)})
    y = frame["x"] + frame["kind"].map({"a": 0, "b": 3, "c": -3}) + rng.normal(size=90) / 2
    model = Model().fit(frame, y)
    assert list(model.coef_table().index) == ["x", "noise", "kind=a", "kind=b", "kind=c"]
    assert model.score(frame, y) > 0.95
    reordered = frame.assign(kind=pd.Categorical(frame["kind"], list("cab")))
    np.testing.assert_allclose(Model().fit(reordered, y).predict(frame), model.predict(frame), atol=0.08)
    with pytest.raises(ValueError, match=r"'kind'.*'d'"):
        model.predict(frame.assign(kind="d"))


@every
def test_forced_columns_are_not_shrunk(Model):
    X, y, _ = regression(60, 6)
    model = Model(include=["x1", 3]).fit(X, y)
    np.testing.assert_allclose(X[:, [1, 3]].T @ (y - model.predict(X)), 0, atol=1e-9)


@every
def test_column_names_are_checked(Model):
    X, y, _ = regression(30, 3)
    model = Model().fit(pd.DataFrame(X, columns=["age", "dose", "mass"]), y)
    with pytest.raises(ValueError, match="dose where age was"):
        model.predict(pd.DataFrame(X, columns=["dose", "age", "mass"]))
    with pytest.raises(ValueError, match="repeated column names: 'age'"):
        model.fit(pd.DataFrame(X, columns=["age", "age", "mass"]), y)
    assert list(model.feature_names_in_) == ["age", "dose", "mass"]


@every
def test_bad_data_are_named(Model):
    X, y, _ = regression(20, 3)
    spoilt = np.arange(20) == 7
    for arguments, cause in [
        (
            (np.where(spoilt[:, None] & [False, True, False], np.nan, X), y),
            "NaN, first in column 'x1' at row position 7",
        ),
        ((sparse.csr_array(np.where(spoilt[:, None], np.inf, X)), y), "infinity"),
        ((X, np.where(spoilt, np.nan, y)), "y contains NaN"),
        ((X, ["a"] * 20), "y must be numeric"),
        ((X, y, 1 - 2 * spoilt), "negative"),
        ((X, y[:-1]), "X has 20 rows and y has 19"),
        ((X, y, np.ones(3)), "sample_weight has shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Model().fit(*arguments)


@every
def test_every_parameter_is_checked(Model):
    X, y, _ = regression(20, 3)
    for name in Model().get_params():
        with pytest.raises(ValueError, match=name):
            Model(**{name: "nonsense"}).fit(X, y)


@pytest.mark.parametrize("make", [sw.Lasso, sw.LaplaceEWA, lambda cv: sw.BestSubset("cv", cv=cv)])
@pytest.mark.parametrize("splitter", [GroupKFold(3), TimeSeriesSplit(3)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_folds_work_as_in_scikit_learn(make, splitter):
    X, y, _ = regression(60, 6)
    groups = np.arange(60) % 7
    by_splitter = make(cv=splitter).fit(X, y, fold_groups=groups)
    by_generator = make(cv=splitter.split(X, y, groups)).fit(X, y)
    np.testing.assert_allclose(by_splitter.cv_errors_, by_generator.cv_errors_)


@every
def test_threads_do_not_change_the_answer(Model):
    X, y, _ = regression(60, 150, 5, 0.7)
    np.testing.assert_array_equal(Model(n_jobs=3).fit(X, y).coef_, Model().fit(X, y).coef_)
