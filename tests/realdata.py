"""Real data sets and published answers, from the folder named by SPARSEWISE_DATA."""

import json
import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(os.environ.get("SPARSEWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_path(name):
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"{name} is not in the folder named by SPARSEWISE_DATA")
    return path


@cache
def load(name):
    """(X, y) as a DataFrame and a Series."""
    table = pd.read_csv(data_path(f"{name}.csv.gz"))
    return table.iloc[:, 1:], table.iloc[:, 0]


def reference(name):
    return json.loads(data_path("reference.json").read_text())[name]["values"]
