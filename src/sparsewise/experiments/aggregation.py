"""Exponential Screening against the optimal rates of aggregation, and against three kinds of sparsity. σ = 1."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparsewise import theory
from sparsewise.estimators.aggregation import aggregate
from sparsewise.estimators.screening import ExponentialScreening
from sparsewise.experiments.drawing import THEORY, legend_below, panels
from sparsewise.experiments.results import Result
from sparsewise.experiments.trials import Record, Trials, converged, fit, summarise
from sparsewise.report.plot.canvas import BLUE, ORANGE, logarithmic
from sparsewise.runtime.arrays import Floats

RUNS = 50
OWN_METHODS = {"MS": "q", "C": "l1", "L": "linear", "L_D": "sparse", "C_D": "sparse-l1"}
ROWS, CANDIDATES, SIZE = (50, 200, 800, 3200), 30, 3
# A rate is for the worst truth, whose coefficients are a few standard errors from zero.
STRENGTHS = (2, 4, 6)
SPARSITIES = {"non-zeros": (1, 2, 4, 8, 16), "ℓ1 norm": (0.25, 0.5, 1, 2, 4), "rank": (1, 2, 4, 8, 16)}
_N, _P = 100, 200


def run(trials: Trials) -> Result:
    cases: list[Record] = [
        {"problem": name, "n": n, "strength": c} for name, n, c in product(OWN_METHODS, ROWS, STRENGTHS)
    ]
    problems = trials.repeat("Five problems", problem_trial, cases)
    means = summarise(problems, ["problem", "n", "method", "strength"])
    worst = means.loc[means.groupby(["problem", "n", "method"], sort=False)["error"].idxmax()]
    rates = worst[worst["method"] == "ES"].drop(columns=["method", "strength"])
    places = zip(rates["problem"], rates["n"], strict=True)
    rates.insert(4, "published rate", [theory.aggregation_rate(*place, CANDIDATES, 1.0, SIZE) for place in places])
    rates.insert(5, "ratio", rates["error"] / rates["published rate"])
    rates.insert(6, "own method", worst["error"][worst["method"] != "ES"].to_numpy())

    cases = [{"sparsity": kind, "level": float(level)} for kind, levels in SPARSITIES.items() for level in levels]
    sparsities = trials.repeat("Adaptation", sparsity_trial, cases)
    adaptation = summarise(sparsities, ["sparsity", "level"])
    adaptation.insert(4, "published rate", [_minimax_rate(**case) for case in cases])
    adaptation.insert(5, "ratio", adaptation["error"] / adaptation["published rate"])
    tables = {
        f"ES's excess risk over {trials.runs} runs at the hardest of {len(STRENGTHS)} truths, with p = {CANDIDATES} "
        f"and D = {SIZE}. The rates have no constant.": rates,
        f"ES's risk at (n, p) = ({_N}, {_P}), beside the minimax rate ζ for each kind of sparsity.": adaptation,
    }
    figures = {
        "rates": _against_rates(rates, "problem", "n", "Excess risk", "Rows, n"),
        "adaptation": _against_rates(adaptation, "sparsity", "level", "Risk", ""),
    }
    return Result(tables, figures, pd.concat([problems, sparsities], ignore_index=True))


def problem_trial(rng: np.random.Generator, problem: str, n: int, strength: float) -> list[Record]:
    """The truth lies in the problem's own class, so the whole risk is excess."""
    X, height = rng.choice([-1.0, 1.0], (n, CANDIDATES)), min(strength / np.sqrt(n), 1)
    if problem == "MS":  # the weight must be one, so the candidates shrink instead
        X, height = height * X, 1
    size = {"MS": 1, "C": min(int(1 / height), CANDIDATES), "L": CANDIDATES}.get(problem, SIZE)
    height = min(height, 1 / size) if problem.startswith("C") else height
    f = height * X[:, rng.permutation(CANDIDATES)[:size]].sum(axis=1)
    y = f + rng.standard_normal(n)
    own = aggregate(X, y, OWN_METHODS[problem], SIZE, fit_intercept=False, max_time=None, progress=False)
    record = {"method": own.method, "error": np.mean((own.predict(X) - f) ** 2), "converged": own.converged}
    return [_screen(X, y, f, rng), record]


def sparsity_trial(rng: np.random.Generator, sparsity: str, level: float) -> list[Record]:
    """Each truth is sparse in one sense only."""
    X = rng.choice([-1.0, 1.0], (_N, _P))
    if sparsity == "non-zeros":
        coef = 2.0 * (np.arange(_P) < level)
    elif sparsity == "ℓ1 norm":
        coef = 1 / np.arange(1, _P + 1)
        coef *= level / coef.sum()
    else:
        X, coef = X[:, : int(level)] @ rng.standard_normal((int(level), _P)), rng.choice([-1.0, 1.0], _P)
        X /= np.sqrt(np.mean(X**2, axis=0))
    return [_screen(X, X @ coef + rng.standard_normal(_N), X @ coef, rng)]


def _screen(X: Floats, y: Floats, f: Floats, rng: np.random.Generator) -> Record:
    model = fit(ExponentialScreening(1.0), X, y, rng)
    return {"method": "ES", "error": np.mean((model.predict(X) - f) ** 2), "converged": converged(model)}


def _minimax_rate(sparsity: str, level: float) -> float:
    if sparsity == "ℓ1 norm":
        return theory.minimax_rate(_N, _P, 1.0, radius=level)
    return theory.minimax_rate(_N, _P, 1.0, size=int(level))


def _against_rates(table: pd.DataFrame, by: str, x: str, ylabel: str, xlabel: str) -> Figure:
    figure, row = panels(table[by].nunique(), xlabel, ylabel, width=2.7 if xlabel else 3.6, height=3.5)
    for ax, (name, own) in zip(row, table.groupby(by, sort=False), strict=True):
        ax.plot(own[x], own["error"], "o-", color=BLUE, label="ES")
        if "own method" in own:
            ax.plot(own[x], own["own method"], "s-", color=ORANGE, markersize=4, label="The problem's own method")
            ax.set_title(f"{name} ({OWN_METHODS[name]})")
        else:
            ax.set_xlabel(f"Level of sparsity: {name}")
        ax.plot(own[x], own["published rate"], label="Optimal rate, with no constant", **THEORY)
        logarithmic(ax)
        ax.set_xticks(own[x])
    legend_below(figure)
    return figure
