import numpy as np
import pandas as pd
import pytest

from sparsewise.io import delimited, learn_recipe, open_table, parquet


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "area": rng.uniform(40, 200, 30).round(1),
            "district": np.tile(["north", "south", "west"], 10),
            "rooms": rng.integers(1, 7, 30),
            "price": rng.uniform(100, 400, 30).round(2),
        }
    )


@pytest.fixture
def write(tmp_path):
    """Save a DataFrame, text or bytes, and return the path."""

    def write(content, name="table.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def learn(write):
    """The recipe and the training batch of some content."""

    def learn(content, target="price", **options):
        table = open_table(write(content))
        recipe = learn_recipe(table, target, **options)
        return recipe, recipe.load(table)

    return learn


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 150)
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 28)
