import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, cross_val_score

import sparsewise as sw
from sparsewise.io import learn_recipe, open_table, streaming
from sparsewise.io.cluster import connected

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

# The scheduler opens an HTTP port even with no dashboard, so that is held to loopback too.
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.usefixtures("client")
def test_arrays_give_the_in_memory_answer(data):
    X, y = data[0].drop(columns="site").to_numpy(), data[1].to_numpy()
    weights = np.random.default_rng(0).random(3200)
    lazy = da.from_array(X, chunks=(500, 2))
    expected = sw.Lasso(cv=4, random_state=5).fit(X, y, weights)
    found = sw.Lasso(cv=4, random_state=5).fit(lazy, da.from_array(y, chunks=900), weights)
    assert_allclose(found.cv_errors_, expected.cv_errors_, rtol=1e-7)
    predicted = found.predict(lazy)
    assert predicted.chunks == lazy.chunks[:1]
    assert_allclose(predicted.compute(), expected.predict(X), atol=1e-7)
    assert found.score(lazy, y) == pytest.approx(expected.score(X, y))
    assert_allclose(sw.best_subsets(lazy, y)["rss"], sw.best_subsets(X, y)["rss"])
    bayes = sw.BayesianAveraging().fit(lazy, y)
    assert_allclose(bayes.predict_interval(lazy, 0.8).compute(), bayes.predict_interval(X, 0.8))


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("categorical", [False, True])
def test_frames_give_the_in_memory_answer(frame, parts, categorical):
    names = ["a", "site", "c", "e"]
    lazy, frame = dd.read_parquet(parts).dropna(), frame.dropna()
    lazy, frame = (rows[(rows["site"] != "north") | (rows["a"] > 0)] for rows in (lazy, frame))
    if categorical:
        lazy = lazy.astype({"site": "category"})
    expected = sw.BestSubset("cv").fit(frame[names], frame["y"], frame["times"])
    for y in (lazy["y"], frame["y"], lazy["y"].repartition(npartitions=2)):
        found = sw.BestSubset("cv").fit(lazy[names], y, lazy["times"])
        assert found.encoding_ == expected.encoding_
        assert_allclose(found.cv_errors_, expected.cv_errors_, rtol=1e-7)
    predicted = found.predict(lazy[names])
    assert isinstance(predicted, dd.Series)
    assert_allclose(predicted.compute(), expected.predict(frame[names]), atol=1e-7)


@pytest.mark.usefixtures("client")
def test_empty_partitions_and_intervals(data):
    X, y = data
    lazy = dd.from_pandas(X.assign(y=y, row=X.index), npartitions=4)
    lazy = lazy[lazy["row"] >= 1000]
    model = sw.BayesianAveraging().fit(lazy[list(X)], lazy["y"])
    expected = sw.BayesianAveraging().fit(X[1000:], y[1000:]).predict_interval(X[1000:])
    expected = pd.DataFrame(expected, X.index[1000:], ["lower", "upper"])
    pd.testing.assert_frame_equal(model.predict_interval(lazy[list(X)]).compute(), expected, atol=0.05)


def test_bad_input_is_refused_before_computing():
    X = da.zeros((10**9, 3), chunks=(10**8, 3))
    with pytest.raises(ValueError, match="y has 5 rows"):
        sw.Lasso().fit(X, np.zeros(5))
    with pytest.raises(ValueError, match="cv must be a number"):
        sw.Lasso(cv=KFold()).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="limit for cross-products"):
        sw.Lasso().fit(da.zeros((10**6, 10**5), chunks=(10**5, -1)), np.zeros(10**6))


def test_files_are_read_by_the_workers(client, parts):
    table, address = open_table(parts), client.scheduler.address
    recipe = learn_recipe(table, "y", counts="times")
    models = [sw.Lasso(), sw.BestSubset()]
    expected = sw.Lasso().fit(*recipe.load(table))
    errors = streaming.held_out_errors(models, table, recipe, 3).errors
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(type(table), "chunks")  # so that this process cannot read any rows
        assert learn_recipe(table, "y", counts="times", scheduler=address) == recipe
        products = streaming.reduce_table(table, recipe, scheduler=address)
        assert_allclose(streaming.held_out_errors(models, table, recipe, 3, scheduler=address).errors, errors)
        with pytest.raises(ValueError, match=r"target column 'site', row \d+ of .*parquet"):
            learn_recipe(table, "site", scheduler=address)
    assert_allclose(sw.Lasso().fit(products).cv_errors_, expected.cv_errors_, rtol=1e-7)


@pytest.mark.usefixtures("client")
def test_folds_spread_over_joblib(data):
    def process(*_):
        return os.getpid()

    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(sw.BestSubset(), *data, cv=KFold(3, shuffle=True, random_state=0), n_jobs=-1)
        places = cross_val_score(sw.BestSubset(), *data, cv=2, scoring=process, n_jobs=-1)
    assert_allclose(scores, cross_val_score(sw.BestSubset(), *data, cv=KFold(3, shuffle=True, random_state=0)))
    assert os.getpid() not in places


@pytest.mark.usefixtures("client")
def test_fit_survives_the_loss_of_a_worker(data, tmp_path):
    X, y = data[0].drop(columns="site").to_numpy(), data[1].to_numpy()
    mark = str(tmp_path / "died")

    def die_once(block, block_id):
        if block_id[0] == 5 and not Path(mark).exists():
            Path(mark).touch()
            os._exit(1)
        return block

    found = sw.Lasso().fit(da.from_array(X, chunks=(300, -1)).map_blocks(die_once, meta=X[:0]), y)
    assert Path(mark).exists()
    assert found.n_samples_ == 3200
    assert_allclose(found.cv_errors_, sw.Lasso().fit(X, y).cv_errors_, rtol=1e-7)


def test_a_scheduler_with_no_workers_is_refused(parts):
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        pytest.raises(ValueError, match="has no workers"),
    ):
        learn_recipe(open_table(parts), "y", scheduler=cluster.scheduler_address)


def test_the_loss_of_the_scheduler_is_one_error():
    def wait_for_a_task(cluster):
        with connected(cluster.scheduler_address) as client:
            never = client.submit(int, resources={"absent": 1})
            cluster.close()
            never.result()

    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        pytest.raises(ValueError, match="went away"),
    ):
        wait_for_a_task(cluster)
