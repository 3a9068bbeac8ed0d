import numpy as np
import pandas as pd
import pytest

from sparsewise.io import delimited, parquet


@pytest.fixture
def data():
    """A frame with a text column, a level that comes late, a huge mean and repeated rows, and its y."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 5)), columns=list("abcde"))
    X.insert(2, "site", rng.choice(["north", "south", "west"], 3000))
    X.loc[2000:2100, "site"] = "east"
    y = 2 * X["a"] - X["c"] + 0.1 * X["e"] + (X["site"] == "west") + rng.normal(size=3000)
    X["e"] += 1e5
    rows = np.r_[0:3000, 0:200]
    return X.iloc[rows].reset_index(drop=True), y.iloc[rows].reset_index(drop=True).rename("y")


@pytest.fixture
def frame(data):
    """The same data as a table, with gaps and a column of counts."""
    rng = np.random.default_rng(1)
    frame = pd.concat(data, axis=1).assign(times=rng.integers(0, 4, 3200))
    for name in ("a", "site", "y"):
        frame.loc[rng.random(3200) < 0.1, name] = None
    return frame


@pytest.fixture
def parts(frame, tmp_path):
    """A folder that holds the table as five Parquet files."""
    for start in range(0, 3200, 640):
        frame[start : start + 640].to_parquet(tmp_path / f"{start:04}.parquet", index=False)
    return tmp_path


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 50_000)
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 4000)
