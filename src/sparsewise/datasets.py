"""Small problems to try the estimators on. None of them needs a download."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn import datasets

from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_number

_DIABETES_NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s4": "cholesterol_ratio",
    "s5": "log_triglycerides",
    "s6": "glucose",
}


class Simulation(NamedTuple):
    """y = X @ coef + sigma · standard normal noise."""

    X: Floats
    y: Floats
    coef: Floats
    sigma: float


def make_rademacher(n: int = 100, p: int = 200, size: int = 10, random_state: Any = 0) -> Simulation:
    """Rigollet and Tsybakov's problem: entries of ±1, the first `size` coefficients at 1, and σ² = size / 9.

    Examples
    --------
    >>> import sparsewise as sw
    >>> problem = sw.datasets.make_rademacher(100, 200, 9)
    >>> problem.X.shape, problem.sigma
    ((100, 200), 1.0)
    """
    _check_shape(n, p, size)
    rng = np.random.default_rng(random_state)
    return _observe(rng.choice([-1.0, 1.0], (n, p)), (np.arange(p) < size).astype(float), size / 9, rng)


def make_correlated(
    n: int = 100, p: int = 200, size: int = 5, correlation: float = 0.5, snr: float = 4.0, random_state: Any = 0
) -> Simulation:
    """Standard normal columns with correlation^|i − j| between them, and `size` evenly spaced coefficients of 1.

    `snr` is the variance of the signal over that of the noise, in the population.
    """
    _check_shape(n, p, size)
    check_number("correlation", correlation, above=-1, below=1)
    check_number("snr", snr, above=0)
    rng = np.random.default_rng(random_state)
    shocks = rng.standard_normal((n, p))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    support, coef = np.linspace(0, p - 1, size).astype(int), np.zeros(p)
    coef[support] = 1
    signal = (correlation ** np.abs(support[:, None] - support)).sum()
    return _observe(lfilter([1], [1, -correlation], shocks, axis=1), coef, signal / snr, rng)


def load_diabetes() -> tuple[pd.DataFrame, pd.Series]:
    """Ten measurements on 442 patients, in their own units, and the disease's progression a year later.

    The data are from Efron, Hastie, Johnstone and Tibshirani (2004), and ship with scikit-learn.
    """
    X, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return X.rename(columns=_DIABETES_NAMES), y.rename("progression")


def _check_shape(n: int, p: int, size: int) -> None:
    check_number("n", n, at_least=1, whole=True)
    check_number("p", p, at_least=1, whole=True)
    check_number("size", size, at_least=1, below=p + 1, whole=True)


def _observe(X: Floats, coef: Floats, noise_variance: float, rng: np.random.Generator) -> Simulation:
    sigma = float(np.sqrt(noise_variance))
    return Simulation(X, X @ coef + sigma * rng.standard_normal(len(X)), coef, sigma)
