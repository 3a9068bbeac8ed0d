import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.io import delimited


def table(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_rows_stream_through_in_order_and_match_python(shell, homes, monkeypatch):
    shell("fit homes.csv -t price --square area --save model.sw")
    homes.drop(columns="price").iloc[:, ::-1].assign(id=[f"{n:03}" for n in range(60)]).to_csv("new.csv", index=False)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 500)
    result, model = shell("predict model.sw new.csv --keep id --level 0.8 --mean"), sw.load("model.sw")
    assert result.stdout.startswith("id,prediction,lower,upper\n000,")
    assert table(result)["id"].tolist() == list(range(60))
    np.testing.assert_allclose(table(result)["prediction"], model.predict(homes))
    np.testing.assert_allclose(table(result)[["lower", "upper"]], model.predict_interval(homes, 0.8, "mean"))


def test_gaps_and_unseen_levels_are_named_and_formulas_stay_text(shell):
    shell("fit homes.csv -t price -m lasso --save model.sw")
    Path("new.csv").write_text("=A1,area,district,rooms,age\n=1+1,,north,2,3\n-5,80,east,2,3\n")
    result = shell("predict model.sw new.csv --keep =A1 -o out.csv")
    assert not result.stdout
    assert "Filled 1 gap" in result.stderr
    assert "'east'" in result.stderr
    written = pd.read_csv("out.csv")
    assert list(written) == ["'=A1", "prediction"]
    assert written["'=A1"].tolist() == ["'=1+1", "-5"]


def test_a_model_from_python_predicts_a_file(shell, homes):
    homes = homes.assign(sold=pd.date_range("2020-01-01", periods=60, freq="9D"), new=homes["age"] < 20)
    homes["district"] += " "
    X = homes.drop(columns="price").rename(columns={"age": "age  (years)"})
    model = sw.Lasso(alpha=0.01).fit(X, homes["price"])
    sw.save(model, "model.sw")
    X.iloc[:, ::-1].to_csv("new.csv")
    X.to_parquet("new.parquet")
    for name in ("new.csv", "new.parquet"):
        np.testing.assert_allclose(table(shell(f"predict model.sw {name}"))["prediction"], model.predict(X))
    X.assign(area=None).to_csv("new.csv")
    assert "gaps in 'area'" in shell.error("predict model.sw new.csv")
    X.assign(district="east").to_csv("new.csv")
    assert "'east'" in shell.error("predict model.sw new.csv")


def test_a_model_without_names_matches_by_position(shell, homes):
    X = homes[["area", "age"]]
    model = sw.Lasso().fit(X.to_numpy(), homes["price"])
    sw.save(model, "model.sw")
    result = shell("predict model.sw -", stdin=X.to_csv())
    np.testing.assert_allclose(table(result)["prediction"], model.predict(X.to_numpy()))
    assert "by position" in result.stderr
    assert "2 columns without names" in shell.error("predict model.sw homes.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model.sw homes.csv -o model.sw", "also an input"),
        ("model.sw homes.csv -o homes.csv", "also an input"),
        ("model.sw homes.csv --level 0.9", "need a model with bounds"),
        ("model.sw homes.csv --level 95", "--level must be"),
        ("homes.csv model.sw", "not a sparsewise model"),
        ("none.sw homes.csv", "none.sw"),
        ("model.sw typo.csv -o out.csv", "line 62"),
    ],
)
def test_bad_input_leaves_the_output_alone(line, message, shell):
    shell("fit homes.csv -t price -m lasso --alpha 1 --save model.sw")
    Path("typo.csv").write_text(Path("homes.csv").read_text() + "12o,north,1,1,1\n")
    Path("out.csv").write_text("old")
    assert message in shell.error(f"predict {line}")
    assert Path("out.csv").read_text() == "old"
