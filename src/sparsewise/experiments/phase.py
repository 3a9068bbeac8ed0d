"""Fadili's phase transition: estimation is good while s log(p/s)/n is small, and poor beyond."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparsewise.estimators.ewa import LaplaceEWA
from sparsewise.estimators.lasso import Lasso
from sparsewise.estimators.screening import ExponentialScreening
from sparsewise.estimators.subset import BestSubset
from sparsewise.experiments.drawing import THEORY, legend_below, panels
from sparsewise.experiments.results import Result
from sparsewise.experiments.trials import Record, Trials, converged, fit
from sparsewise.report.plot.canvas import LINES, logarithmic

RUNS = 100
ROWS, SIZES = (8, 16, 32, 64, 128), (1, 2, 4, 8)
_P, _SIGMA = 32, 0.25  # few enough columns for MSC's subset to be proven best at every n
_RATE = "s log(p/s)/n"


def run(trials: Trials) -> Result:
    records = trials.repeat("Phase transition", trial, [{"n": n, "s": s} for n, s in product(ROWS, SIZES)])
    records[_RATE] = records["s"] * np.log(_P / records["s"]) / records["n"]
    places = ["n", "s", _RATE]
    risks, losses = (
        records.pivot_table(value, places, "method", sort=False).reset_index().sort_values(_RATE)
        for value in ("error", "coef error")
    )
    figure = _transition(risks, losses)
    risks = risks.join(records.groupby(places)["converged"].mean(), on=places)
    tables = {
        f"Mean of ‖Xβ̂ − f‖²/(nσ²) over {trials.runs} runs at p = {_P}, beside the published order {_RATE}.": risks,
        "Mean of ‖β̂ − β‖²/‖β‖², which is 1 for the empty model.": losses,
    }
    return Result(tables, {"transition": figure}, records)


def trial(rng: np.random.Generator, n: int, s: int) -> list[Record]:
    X, coef = rng.standard_normal((n, _P)), 1.0 * (rng.permutation(_P) < s)
    X /= np.sqrt(np.mean(X**2, axis=0))
    y = X @ coef + _SIGMA * rng.standard_normal(n)
    models = {
        "MSC": BestSubset("msc", _SIGMA),
        "Lasso": Lasso("theory", _SIGMA),
        "EWA": LaplaceEWA("theory", sigma=_SIGMA),
        "ES": ExponentialScreening(_SIGMA),
    }
    misses = {name: fit(model, X, y, rng).coef_ - coef for name, model in models.items()}
    return [
        {
            "method": name,
            "error": np.mean((X @ miss) ** 2) / _SIGMA**2,
            "coef error": miss @ miss / s,
            "converged": converged(models[name]),
        }
        for name, miss in misses.items()
    ]


def _transition(risks: pd.DataFrame, losses: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2, _RATE, "‖Xβ̂ − f‖² / (nσ²)", width=5.2, height=4.2)
    for ax, table in ((left, risks), (right, losses)):
        for method, colour, marker in zip(table.columns[3:], LINES, "so+^", strict=False):
            ax.plot(table[_RATE], table[method], marker, color=colour, markerfacecolor="none", label=method)
    left.plot(risks[_RATE], risks[_RATE], label=_RATE, **THEORY)
    left.set_title("Risk in the fitted values")
    right.set(title="Error in the coefficients", ylabel="‖β̂ − β‖² / ‖β‖²")
    logarithmic(left)
    right.axhline(1, color="black", linestyle=":", linewidth=1, label="The empty model")
    logarithmic(right)
    legend_below(figure)
    return figure
