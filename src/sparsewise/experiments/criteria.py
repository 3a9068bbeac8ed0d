"""Fadili's argument that AIC and BIC fail as p grows and MSC does not, at X = I with σ = 1."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparsewise import theory
from sparsewise.estimators.subset import BestSubset
from sparsewise.experiments.drawing import THEORY, legend_below, panels
from sparsewise.experiments.results import Result
from sparsewise.experiments.trials import Record, Trials, converged, fit, summarise
from sparsewise.report.plot.canvas import LINES, logarithmic

RUNS = 200
WIDTHS = (10, 30, 100, 300, 1000)
_SIZE, _SIGNAL = 3, 10.0


def run(trials: Trials) -> Result:
    records = trials.repeat("Criteria", trial, [{"p": p} for p in WIDTHS])
    sizes, risks = summarise(records, ["p", "method"], "kept"), summarise(records, ["p", "method"])
    cases = list(zip(sizes["method"].str.lower(), sizes["p"], strict=True))
    sizes.insert(4, "expected", [theory.expected_null_size(*case) for case in cases])
    sizes.insert(5, "published", [theory.asymptotic_null_size(*case) for case in cases])
    risks.insert(4, "oracle", float(_SIZE))
    tables = {
        f"Columns kept from pure noise, over {trials.runs} runs, with their expected number and the talk's "
        "asymptotic formula, which for MSC is that of a lighter penalty.": sizes,
        f"Mean of ‖β̂ − β‖² when {_SIZE} coefficients are {_SIGNAL:g} and the rest are zero.": risks,
    }
    return Result(tables, {"growth": _growth(sizes, risks)}, records)


def trial(rng: np.random.Generator, p: int) -> list[Record]:
    X, noise, f, records = np.eye(p), rng.standard_normal(p), _SIGNAL * (np.arange(p) < _SIZE), []
    for criterion in ("aic", "bic", "msc"):
        null, sparse = (fit(BestSubset(criterion, sigma=1.0), X, y, rng) for y in (noise, f + noise))
        error, proven = np.sum((sparse.coef_ - f) ** 2), converged(null) and converged(sparse)
        records.append({"method": criterion.upper(), "kept": null.size_, "error": error, "converged": proven})
    return records


def _growth(sizes: pd.DataFrame, risks: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2, "Columns, p", "Columns kept")
    for (method, own), colour in zip(sizes.groupby("method", sort=False), LINES, strict=False):
        left.plot(own["p"], own["kept"], "o-", color=colour, label=method)
        left.plot(own["p"], own["published"], ":", color=colour)
        right.plot(own["p"], risks["error"][own.index], "o-", color=colour)
    left.plot([], [], ":", color="black", label="The talk's formula")
    left.set_yscale("symlog", linthresh=1)  # MSC's count is usually zero
    left.yaxis.set_major_formatter("{x:g}")
    left.set(title="Pure noise", ylim=(-0.1, None))
    right.axhline(_SIZE, label="Oracle", **THEORY)
    right.set(title=f"{_SIZE} strong columns", ylabel="‖β̂ − β‖²")
    logarithmic(left, "x")
    logarithmic(right)
    legend_below(figure)
    return figure
