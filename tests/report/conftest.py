from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import sparsewise as sw
from sparsewise.patterns.posterior import Posterior

NAMES = ["<script>document.title='run'</script>", "$x_1$", "_a", r"$\frac{$", "W" * 150, "温度\x1b[31m", "g", "h"]


@pytest.fixture(scope="session")
def data():
    """Awkward names on the columns that matter, and a text column."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, len(NAMES))), columns=NAMES)
    X["shop"] = rng.choice(list("abcdefghij"), len(X))
    y = X[NAMES[:6]].to_numpy() @ [6, -5, 4, -3, 2, 1.5] + 9 * (X["shop"] == "a").to_numpy() + rng.normal(size=len(X))
    return SimpleNamespace(X=X, y=y, names=NAMES)


@pytest.fixture(scope="session")
def models(data):
    estimators = {
        "auto": sw.SparseRegressor(),
        "bayes": sw.BayesianAveraging(sampler="exact"),
        "screening": sw.ExponentialScreening(sampler="adaptive"),
        "subset": sw.BestSubset("cv", cv=3),
        "lasso": sw.Lasso(cv=3),
        "ewa": sw.LaplaceEWA(cv=3),
    }
    return {name: estimator.fit(data.X, data.y) for name, estimator in estimators.items()}


@pytest.fixture
def described(monkeypatch):
    """The positions of all the columns whose intervals have been computed."""
    positions, describe = [], Posterior.describe_coefs

    def recorded(self, columns, *rest):
        positions.extend(columns)
        return describe(self, columns, *rest)

    monkeypatch.setattr(Posterior, "describe_coefs", recorded)
    return positions


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()
