"""The simulated and real problems that the benchmarks share."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.signal import lfilter

DATA = Path(os.environ.get("SPARSEWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))
SPARSE_PROBLEMS = {"A": (100, 200, 10), "B": (200, 500, 20), "C": (500, 5000, 20), "D": (1000, 20000, 30)}


class Simulated(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    sigma: float

    def error(self, coef, intercept=0.0):
        """|Xβ̂ − f|²/n."""
        return float(np.mean((self.X @ (coef - self.coef) + intercept) ** 2))

    def oracle_error(self):
        support, coef = np.flatnonzero(self.coef), np.zeros_like(self.coef)
        coef[support] = np.linalg.lstsq(self.X[:, support], self.y)[0]
        return self.error(coef)


def gaussian(rng, n, p, rho=0.0):
    """Columns with correlation rho^|i − j|."""
    X = rng.standard_normal((n, p))
    if rho:
        X[:, 0] /= np.sqrt(1 - rho**2)
        X = lfilter([np.sqrt(1 - rho**2)], [1, -rho], X, axis=1)
    return X


def evenly(p, size):
    coef = np.zeros(p)
    coef[np.linspace(0, p - 1, size).astype(int)] = 1
    return coef


def with_noise(rng, X, coef, sigma=None, snr=None):
    signal = X @ coef
    sigma = np.sqrt(signal.var() / snr) if sigma is None else sigma
    return Simulated(X, signal + sigma * rng.standard_normal(len(signal)), coef, sigma)


def sparse_problem(name, seed):
    """A and B are the talk's Rademacher problems; C and D are larger and Gaussian."""
    (n, p, size), rng = SPARSE_PROBLEMS[name], np.random.default_rng(seed)
    if name in "AB":
        return with_noise(rng, rng.choice([-1.0, 1.0], (n, p)), 1.0 * (np.arange(p) < size), np.sqrt(size / 9))
    return with_noise(rng, gaussian(rng, n, p, 0.8 * (name == "C")), evenly(p, size), np.sqrt(size / 4))


def sparse_matrix(rng, n, p, density, size=20, snr=3):
    X = sparse.random_array((n, p), density=density, format="csc", rng=rng, data_sampler=rng.standard_normal)
    return with_noise(rng, X, evenly(p, size), snr=snr)


def real(name):
    """X and y of a real data set, as arrays."""
    values = pd.read_csv(DATA / f"{name}.csv.gz").to_numpy(float)
    return np.ascontiguousarray(values[:, 1:]), values[:, 0].copy()
