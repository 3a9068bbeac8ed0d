from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.io import streaming
from sparsewise.io.cluster import connected


def errors(result):
    return {row["method"]: row["error"] for row in result["methods"]}


def test_every_method_beats_the_mean(shell):
    rows = shell.json("compare homes.csv -t price --folds 3")["methods"]
    assert len(rows) == 7
    assert rows[-1]["method"] == "mean only"
    assert all(row["r2"] > 0.9 and 0 < row["std_error"] < row["error"] and row["seconds"] > 0 for row in rows[:-1])


def test_gaps_are_filled_inside_each_fold(shell, homes):
    homes.loc[::7, "area"] = None
    homes.to_csv("gaps.csv", index=False)
    fitted, mean = [], []
    for _, test in homes.groupby("district"):
        train = homes.drop(test.index)
        X, new = (part[["area", "rooms", "age"]].fillna(train["area"].mean()) for part in (train, test))
        fitted.append(np.mean((sw.BayesianAveraging().fit(X, train["price"]).predict(new) - test["price"]) ** 2))
        mean.append(np.mean((train["price"].mean() - test["price"]) ** 2))
    result = shell.json("compare gaps.csv -t price -m bayes --fold-groups district")
    assert result["folds"] == 3
    assert errors(result) == pytest.approx({"bayes": np.mean(fitted), "mean only": np.mean(mean)})
    assert result["methods"][0]["std_error"] == pytest.approx(np.std(fitted, ddof=1) / np.sqrt(3))


def test_a_level_in_one_row_and_a_constant_target_are_no_trouble(shell, homes):
    homes.loc[0, "district"] = "east"
    homes.assign(price=3).to_csv("flat.csv", index=False)
    assert shell.json("compare flat.csv -t price -m lasso,subset --folds 3")["methods"][0]["r2"] is None
    assert "'ridge'" in shell.error("compare homes.csv -t price -m ridge")


def test_steps_reach_the_methods_that_sample(shell):
    assert (
        "Warning: ewa, in 2 of 2 folds" in shell("compare homes.csv -t price -m ewa,lasso --folds 2 --steps 4").stderr
    )
    assert "--steps does not apply" in shell.error("compare homes.csv -t price -m lasso --steps 4")


def test_a_scheduler_gives_the_same_results(shell, homes, monkeypatch):
    dask = pytest.importorskip("dask")
    distributed = pytest.importorskip("distributed")
    homes[:25].to_parquet("a.parquet")
    homes[25:].to_parquet("b.parquet")
    line = "compare *.parquet -t price -m lasso --folds 3"
    setting = dask.config.get("scheduler", None)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert errors(shell.json(f"{line} --scheduler {cluster.scheduler_address}")) == pytest.approx(
            errors(shell.json(line))
        )
        assert any("_one_fold" in str(entry) for entry in cluster.scheduler.transition_log)
        with connected(cluster.scheduler_address):
            assert dask.config.get("scheduler", None) == setting
        monkeypatch.setattr(streaming, "LARGE_CELLS", 0)
        line = "fit *.parquet -t price -m lasso --drop district --fold-groups age --report page.html"
        remote, here = shell.json(f"{line} --scheduler {cluster.scheduler_address}"), shell.json(line)
        assert any("cross-products" in note for note in remote["notes"])
        assert remote["coefficients"] == pytest.approx(here["coefficients"])
    assert dask.config.get("scheduler", None) == setting


def test_the_demo_writes_only_what_is_asked_for(shell):
    text = shell("demo --data diabetes.csv --save model.sw").stdout
    assert all(part in text for part in ("Exponential Screening", "Top models", "log_triglycerides", "mean only"))
    assert sorted(path.name for path in Path().iterdir()) == ["diabetes.csv", "homes.csv", "model.sw"]
    data = pd.read_csv("diabetes.csv")
    assert sw.load("model.sw").score(data, data["progression"]) > 0.5
