import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import sparsewise as sw
from sparsewise.io import Column, Recipe, learn_recipe, open_table, parquet, streaming
from sparsewise.problem import crossproducts
from sparsewise.problem.encoding import Encoding
from sparsewise.problem.hashing import hashed_folds, row_keys

pytestmark = pytest.mark.usefixtures("short_chunks")


@pytest.mark.parametrize("options", [{"counts": "times"}, {"weights": "times", "squares": ["a"]}, {}])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_reduced_table_gives_the_in_memory_answer(frame, parts, form, options):
    frame.to_csv(parts / "table.csv", index=False)
    table = open_table(parts / "table.csv" if form == "csv" else parts)
    recipe = learn_recipe(table, "y", **options)
    X, y, weights = recipe.load(table)
    expected = sw.Lasso(random_state=3, weight_kind=recipe.weight_kind).fit(X, y, weights)
    found = sw.Lasso().fit(streaming.reduce_table(table, recipe, random_state=3))
    assert found.n_samples_ == expected.n_samples_
    assert_allclose(found.cv_errors_, expected.cv_errors_, rtol=1e-6)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-6)


def test_several_files_agree_on_the_kind_of_a_late_column(tmp_path):
    for name, codes in enumerate([[None] * 6, ["x", "y", "z"] * 2, ["1", "1"] * 3]):
        frame = pd.DataFrame({"code": pd.array(codes, "string"), "a": range(6), "y": [3, 1, 4, 1, 5, 9]})
        frame.to_parquet(tmp_path / f"{name}.parquet")
    code, a = learn_recipe(open_table(tmp_path), "y").columns
    assert (code.levels, code.gaps, a.fill) == (("1", "x", "y", "z", "(missing)"), 6, 2.5)


def test_held_out_errors_prepare_each_split_from_its_training_rows(frame, tmp_path):
    frame.loc[1, ["site", "y", "times"]] = "rare", 9.0, 3
    frame = frame.drop(index=3001)
    frame.to_parquet(tmp_path / "table.parquet", index=False)
    table = open_table(tmp_path / "table.parquet")
    recipe = learn_recipe(table, "y", counts="times")
    models = [sw.BestSubset(size=3), sw.BestSubset(size=1), sw.Lasso()]
    errors, seconds = streaming.held_out_errors(models, table, recipe, folds=2)
    assert errors.shape == seconds.shape == (3, 2)
    assert_allclose(errors[2], errors[0], rtol=0.05)

    pieces = list(recipe.rows(table))
    folds = []
    for rows in pieces:
        marked = recipe.prepare(rows).X.assign(gap=rows.numbers["a"].isna().to_numpy())
        folds.append(hashed_folds(row_keys(*Encoding.learn(marked), rows.y), 2, 0))
    for k in range(2):
        train, test = (
            [rows.take((fold == k) == side) for rows, fold in zip(pieces, folds, strict=True)] for side in (False, True)
        )
        own = recipe.relearn(train)
        train, test = (own.join([own.prepare(rows) for rows in side], table) for side in (train, test))
        for model, error in zip(models[:2], errors[:, k], strict=False):
            residuals = test.y - model.fit(*train).predict(test.X)
            assert error == pytest.approx(np.average(residuals**2, weights=test.weights), rel=1e-9)


def test_sampled_rows_are_prepared_rows_from_the_whole_table(parts):
    table = open_table(parts)
    recipe = learn_recipe(table, "y", counts="times")
    everything = recipe.load(table)
    pd.testing.assert_frame_equal(streaming.sample_rows(table, recipe, 10**6).X, everything.X)
    X, y, weights = streaming.sample_rows(table, recipe, 200)
    assert len(X) == 200
    assert "east" in set(X["site"])
    assert set(zip(X["b"], y, weights, strict=True)) <= set(zip(everything.X["b"], *everything[1:], strict=True))


def shaped(rows, columns):
    return Recipe("y", tuple(Column(f"x{j}", "number") for j in range(columns)), n_rows=rows)


def test_which_tables_are_streamed(parts, monkeypatch):
    table = open_table(parts)
    monkeypatch.setattr(streaming, "_free_memory", lambda: 8 * 10**9)
    assert streaming.is_large(table, shaped(10**7, 100))
    assert streaming.is_large(table, shaped(10**7, 5000))
    assert not streaming.is_large(table, shaped(10**4, 100))
    assert not streaming.is_large(table, shaped(5000, 20_000))
    with pytest.raises(ValueError, match=r"8.0 GB is free. Choose fewer rows, or at most 5,000 columns"):
        streaming.is_large(table, shaped(10**6, 20_000))


def test_too_many_levels_are_refused_before_reading(parts):
    text = Column("absent", "text", "0", tuple(map(str, range(6000))))
    with pytest.raises(ValueError, match="6,000 columns"):
        streaming.reduce_table(open_table(parts), replace(shaped(10, 0), columns=(text,)))


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 2**16)
    monkeypatch.setattr(crossproducts, "_WAITING_CELLS", 2**17)
    peaks = []
    for rows in (50_000, 300_000):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 10)), columns=list("abcdefghiy"))
        frame.to_parquet(tmp_path / "table.parquet")
        table = open_table(tmp_path / "table.parquet")
        tracemalloc.start()
        products = streaming.reduce_table(table, learn_recipe(table, "y"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert products.n_rows == rows
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize("row_group_size", [700, 5000])
def test_parquet_read_in_bands_of_columns_gives_the_same_rows(frame, tmp_path, monkeypatch, row_group_size):
    frame = frame.assign(kind=frame["site"].astype("category"), day=pd.date_range("2020-01-01", periods=3200))
    frame.loc[2500, "b"] = np.inf
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=row_group_size)
    table = open_table(tmp_path / "table.parquet")
    recipe = learn_recipe(table, "y", drop=["b"])
    expected = recipe.load(table)
    monkeypatch.setattr(parquet, "OPEN_CELLS", 3 * min(row_group_size, 3200))
    pd.testing.assert_frame_equal(recipe.load(table).X, expected.X)
    assert_allclose(recipe.load(table).y, expected.y, rtol=0)
    frame.assign(y=1.0).to_parquet(tmp_path / "table.parquet", row_group_size=row_group_size)
    with pytest.raises(ValueError, match="column 'b', row 2,501 of"):
        learn_recipe(table, "y")


def test_memory_for_parquet_does_not_grow_with_the_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 2**15)
    monkeypatch.setattr(parquet, "OPEN_CELLS", 10 * 20_000)
    peaks = []
    for width in (20, 100):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, width))).add_prefix("x")
        frame.to_parquet(tmp_path / "table.parquet")
        table, before = open_table(tmp_path / "table.parquet"), pa.total_allocated_bytes()
        peaks.append(max(pa.total_allocated_bytes() - before for _ in table.chunks(table.names)))
    assert peaks[1] < 1.5 * peaks[0]
