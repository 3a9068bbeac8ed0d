"""Rigollet's comparison of Exponential Screening with four Lassos, on columns of random signs."""

import numpy as np
from matplotlib.figure import Figure

from sparsewise.datasets import make_rademacher
from sparsewise.estimators.lasso import Lasso
from sparsewise.estimators.screening import ExponentialScreening
from sparsewise.experiments.drawing import THEORY, box_plots, panels
from sparsewise.experiments.results import Result
from sparsewise.experiments.trials import Record, Trials, converged, fit, summarise, with_published
from sparsewise.report.plot.canvas import BLUE, ORANGE

RUNS = 500
SHAPES = ((100, 200, 10), (200, 500, 20))
# Mean errors at the two shapes, from Rigollet and Tsybakov (2011).
PUBLISHED = {
    "ES": (0.12, 0.24),
    "ES, σ unknown": (0.12, 0.25),
    "ES, published chain": (0.12, 0.24),
    "Lasso": (1.48, 3.32),
    "LassoCV": (0.99, 1.76),
    "Lasso-Gauss": (0.70, 2.34),
    "LassoCV-Gauss": (0.30, 0.66),
}
_SHOWN_COLUMNS, _SHOWN_STEPS = 50, 5000


def run(trials: Trials) -> Result:
    records = trials.repeat("Rademacher", trial, [{"shape": shape} for shape in SHAPES])
    table = with_published(summarise(records, ["shape", "method"]), SHAPES, PUBLISHED)
    figures = {
        "errors": box_plots(records, table, "shape", "(n, p, s) = {}", "‖Xβ̂ − f‖² / n"),
        "trace": _trace(trials.generator(1, 0)),
    }
    caption = f"Mean of ‖Xβ̂ − f‖²/n over {trials.runs} runs, with Rigollet and Tsybakov's mean over 500."
    return Result({caption: table.rename(columns={"shape": "(n, p, s)"})}, figures, records)


def trial(rng: np.random.Generator, shape: tuple[int, int, int]) -> list[Record]:
    X, y, coef, sigma = make_rademacher(*shape, random_state=rng)
    tuned = fit(Lasso("cv", sigma), X, y, rng)
    models = {
        "ES": fit(ExponentialScreening(sigma), X, y, rng),
        "ES, σ unknown": fit(ExponentialScreening(), X, y, rng),
        "ES, published chain": fit(ExponentialScreening(sigma, sampler="uniform"), X, y, rng),
        "Lasso": fit(Lasso("theory", sigma), X, y, rng),
        "LassoCV": tuned,
        "Lasso-Gauss": fit(Lasso("theory", sigma, "threshold"), X, y, rng),
        "LassoCV-Gauss": fit(Lasso(tuned.alpha_, sigma, "threshold"), X, y, rng),
    }
    fits = {name: (model.predict(X), converged(model)) for name, model in models.items()}
    fits["Oracle"] = X[:, coef != 0] @ np.linalg.lstsq(X[:, coef != 0], y)[0], True
    return [
        {"method": name, "error": np.mean((fitted - X @ coef) ** 2), "converged": done}
        for name, (fitted, done) in fits.items()
    ]


def _trace(rng: np.random.Generator) -> Figure:
    """The published chain's average, and its iterates as it finds the true columns."""
    X, y, coef, sigma = make_rademacher(*SHAPES[1], random_state=rng)
    model = fit(ExponentialScreening(sigma, sampler="uniform"), X, y, rng)
    figure, (left, right) = panels(2, "Column", "Coefficient", width=5.4)
    figure.suptitle(f"The published chain at (n, p, s) = {SHAPES[1]}: the first {_SHOWN_COLUMNS} columns")
    columns = np.arange(1, _SHOWN_COLUMNS + 1)
    left.step(columns, coef[:_SHOWN_COLUMNS], where="mid", label="Truth", **THEORY)
    left.plot(columns, model.coef_[:_SHOWN_COLUMNS], "o", color=BLUE, markersize=4, label="Average after burn-in")
    left.legend(frameon=False)
    early = model.trace_.step <= _SHOWN_STEPS
    iterates = model.trace_.coefs[early].toarray()[:, :_SHOWN_COLUMNS]
    image = right.pcolormesh(model.trace_.step[early], columns, iterates.T, cmap="RdBu", vmin=-1.5, vmax=1.5)
    right.axvline(model.trace_.burn_in, color=ORANGE, label="End of burn-in")
    right.set(xlabel="Step", ylabel="Column")
    right.legend(loc="upper right")
    figure.colorbar(image, label="Coefficient of the iterate")
    return figure
