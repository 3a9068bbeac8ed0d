import json
import pickle
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import sparsewise as sw
from sparsewise.io import learn_recipe, models, open_table
from sparsewise.io.atomic import atomic_write
from sparsewise.io.models_schema import METHODS, RECORDS

FORMAT_1 = Path(__file__).with_name("format1")
ESTIMATORS = [
    sw.SparseRegressor(include=["rooms"]),
    sw.ExponentialScreening(),
    sw.ExponentialScreening(sampler="uniform", prior=np.array([0, -1, -2, -np.inf])),
    sw.BayesianAveraging(model_prior=(1, 2), groups={"area": "size", "rooms": "size"}),
    sw.BayesianAveraging(sampler="adaptive", fit_intercept=False),
    sw.BestSubset(max_time=np.inf),
    sw.BestSubset("cv", cv=3),
    sw.Lasso(penalty_factor={"area": 0}),
    sw.Lasso(alpha=np.float32(0.5)),
    sw.LaplaceEWA(),
]


@pytest.fixture
def data(houses):
    X = houses.drop(columns="price")
    return X, 2 * X["area"] + 30 * (X["district"] == "west") + houses["price"] / 10


@pytest.fixture
def saved(data, tmp_path):
    sw.save(sw.BayesianAveraging().fit(*data), tmp_path / "model.sw")
    return tmp_path / "model.sw"


def reloaded(model, folder, **options):
    sw.save(model, folder / "model.sw", **options)
    return sw.load(folder / "model.sw")


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_a_loaded_model_behaves_as_before(estimator, data, tmp_path):
    model = clone(estimator).fit(*data)
    loaded, X = reloaded(model, tmp_path), data[0]
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys(), "the schema must list every fitted attribute"
    assert loaded.summary() == model.summary()
    assert np.array_equal(loaded.predict(X), model.predict(X))
    for name in ("coef_table", "top_models", "credible_sets"):
        if hasattr(model, name):
            pd.testing.assert_frame_equal(getattr(loaded, name)(), getattr(model, name)(), check_exact=True)
    if hasattr(model, "predict_interval"):
        assert np.array_equal(loaded.predict_interval(X, 0.8), model.predict_interval(X, 0.8))
    assert np.array_equal(clone(loaded).fit(*data).coef_, model.coef_)


def test_the_schema_lists_every_field_of_its_records():
    for record in RECORDS.values():
        assert set(record.fields) == {field.name for field in fields(record.build)}


def test_a_loaded_model_gives_the_same_page(data, tmp_path):
    from sparsewise.report.page import render_page

    model = sw.SparseRegressor().fit(*data)
    assert render_page(reloaded(model, tmp_path)) == render_page(model)


@pytest.mark.parametrize("method", METHODS)
def test_files_of_format_1_still_load(method):
    expected = pd.read_csv(FORMAT_1 / "expected.csv")
    model = sw.load(FORMAT_1 / f"{method}.sw")
    np.testing.assert_allclose(model.predict(expected), expected[method], rtol=1e-12)
    assert "area" in model.summary()
    if hasattr(model, "predict_interval"):
        np.testing.assert_allclose(model.predict_interval(expected), expected.filter(like=f"{method}_"), rtol=0.02)


def test_a_file_holds_no_rows_and_no_python_names(tmp_path):
    X, y, *_ = sw.datasets.make_correlated(37, 60)
    sw.save(sw.SparseRegressor().fit(X, y), tmp_path / "model.sw")
    with zipfile.ZipFile(tmp_path / "model.sw") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(value.tobytes() in content for value in [*X[0], *y])
    assert b"SparseRegressor" not in content
    assert b"sparsewise." not in content


@pytest.mark.parametrize("cv", [KFold(3), list(KFold(3).split(range(30))), KFold(3).split(range(30))])
def test_splitters_and_generators_do_not_stop_a_save(cv, data, tmp_path):
    model = sw.Lasso(cv=cv, random_state=np.random.default_rng(0)).fit(*data)
    loaded = reloaded(model, tmp_path)
    assert np.array_equal(loaded.predict(data[0]), model.predict(data[0]))
    with pytest.raises(ValueError, match=r"cv must be .* not saved"):
        loaded.fit(*data)


def test_a_model_with_a_recipe_takes_the_users_own_dataframe(houses, write, tmp_path):
    houses["sold"] = pd.date_range("2020-01-01", periods=30, freq="37D")
    houses["postcode"] = np.tile([1010, 2020], 15)
    houses.loc[3, "area"] = houses.loc[4, "district"] = None
    table = open_table(write(houses))
    recipe = learn_recipe(table, "price", categories=["postcode"], squares=["area"])
    X, y, _ = recipe.load(table)
    model = sw.Lasso(alpha=0.01).fit(X, y)
    loaded = reloaded(reloaded(model, tmp_path, recipe=recipe), tmp_path)
    for frame in (houses, houses.iloc[:, ::-1], houses.convert_dtypes(), pd.read_csv(table.sources[0].path)):
        with pytest.warns(UserWarning, match="Filled 1 gap"):
            np.testing.assert_allclose(loaded.predict(frame), model.predict(X), rtol=1e-12)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(loaded)).predict(X), model.predict(X), rtol=1e-12)
    with pytest.raises(ValueError, match="'rooms' was not found"):
        loaded.predict(houses.drop(columns="rooms"))


def test_only_fitted_linear_estimators_are_saved(data, tmp_path):
    with pytest.raises(NotFittedError):
        sw.save(sw.Lasso(), tmp_path / "model.sw")
    with pytest.raises(TypeError, match="Cannot save a Ridge"):
        sw.save(Ridge(), tmp_path / "model.sw")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps({}), b"PK\x05\x06" + bytes(18)])
def test_foreign_files_are_named_as_such(content, write):
    with pytest.raises(ValueError, match="is not a sparsewise model"):
        sw.load(write(content))


def test_cut_or_altered_bytes_never_give_another_model(saved, data):
    whole, expected = saved.read_bytes(), sw.load(saved).predict_interval(data[0])
    for position in np.linspace(2, len(whole) - 1, 60).astype(int):
        saved.write_bytes(whole[:position])
        with pytest.raises(ValueError, match="damaged"):
            sw.load(saved)
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 255]) + whole[position + 1 :])
        try:
            model = sw.load(saved)
        except ValueError:
            continue
        assert np.array_equal(model.predict_interval(data[0]), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document, _: document.update(version=2), "format 2.*Upgrade"),
        (lambda document, _: document.update(method="ridge"), "damaged"),
        (lambda document, _: document["fit"].pop("sigma"), "damaged"),
        (lambda document, _: document["fit"].update(intercept="nan"), "damaged"),
        (lambda document, _: document["fit"]["coef"].update(shape=[10**12]), "damaged"),
        (lambda document, _: document["fit"]["coef"].update(dtype="object"), "damaged"),
        (lambda document, _: document["fit"]["posterior"]["means"].update(shape=[1, 1]), "damaged"),
        (lambda document, _: document["encoding"].update(n_features=10**12), "damaged"),
        (lambda _, members: members.pop("fit/coef"), "damaged"),
        (lambda _, members: members.update(extra=bytes(2**23)), "would unpack to"),
    ],
)
def test_bad_contents_get_a_clear_error(change, message, saved, monkeypatch):
    monkeypatch.setattr(models, "MAX_GROWTH", 2**22)
    rewrite(saved, change)
    with pytest.raises(ValueError, match=message):
        sw.load(saved)


def test_an_interrupted_write_leaves_the_old_file(write, tmp_path):
    path = write("old")

    def interrupted():
        with atomic_write(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
