"""Rigollet's reconstruction of a noisy digit from a dictionary of all the other images."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sparsewise.estimators.lasso import Lasso
from sparsewise.estimators.screening import ExponentialScreening
from sparsewise.experiments.drawing import box_plots, panels
from sparsewise.experiments.images import Images, load_images
from sparsewise.experiments.results import Result
from sparsewise.experiments.trials import Record, Trials, converged, fit, summarise, with_published
from sparsewise.report.plot.canvas import BLUE
from sparsewise.runtime.arrays import Floats

RUNS = 250
SIGMAS = (0.5, 1.0)
# Mean errors at the two noise levels, from Rigollet and Tsybakov (2011).
PUBLISHED = {
    "ES": (26.57, 51.70),
    "ES, published chain": (26.57, 51.70),
    "Lasso": (59.49, 239.39),
    "Lasso-Gauss": (40.55, 82.95),
}
_HEAVIEST, _BLOCK = 8, 512


def run(trials: Trials, images: Images | None = None) -> Result:
    images = images or load_images(None)
    X, f = images.pixels[1:].T, images.pixels[0]
    records = trials.repeat("Digit", trial, [{"sigma": sigma} for sigma in SIGMAS], X, f)
    table = with_published(summarise(records, ["sigma", "method"]), SIGMAS, PUBLISHED if images.as_published else {})
    examples = {sigma: _fit_all(trials.generator(i, 0), X, f, sigma) for i, sigma in enumerate(SIGMAS)}
    figures = {
        "correlations": _correlations(images.pixels),
        "errors": box_plots(records, table, "sigma", "σ = {:g}", "‖Xβ̂ − f‖²"),
        "reconstructions": _reconstructions(X, f, examples),
        "weights": _heaviest(X, {sigma: models["ES"].coef_ for sigma, (_, models) in examples.items()}),
    }
    beside = "with Rigollet and Tsybakov's mean over 250" if images.as_published else "which are not the published data"
    caption = f"Mean of ‖Xβ̂ − f‖² over {trials.runs} runs on {images.source}, {beside}."
    return Result({caption: table}, figures, records)


def trial(rng: np.random.Generator, X: Floats, f: Floats, sigma: float) -> list[Record]:
    y, models = _fit_all(rng, X, f, sigma)
    records = [
        {"method": name, "error": np.sum((model.predict(X) - f) ** 2), "converged": converged(model)}
        for name, model in models.items()
    ]
    return [*records, {"method": "Noisy image", "error": np.sum((y - f) ** 2), "converged": True}]


def _fit_all(rng: np.random.Generator, X: Floats, f: Floats, sigma: float) -> tuple[Floats, dict[str, Any]]:
    y = f + sigma * rng.standard_normal(len(f))
    models = {
        "ES": ExponentialScreening(sigma),
        "ES, published chain": ExponentialScreening(sigma, sampler="uniform"),
        "Lasso": Lasso("theory", sigma),
        "Lasso-Gauss": Lasso("theory", sigma, "threshold"),
        "Lasso, refitted": Lasso("theory", sigma, True),
    }
    return y, {name: fit(model, X, y, rng) for name, model in models.items()}


def _correlations(pixels: Floats) -> Figure:
    """A histogram over all pairs of images, counted in blocks so that no p × p matrix is formed."""
    centred = pixels - pixels.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    counts = np.zeros(100)
    for start in range(0, len(unit), _BLOCK):
        block = unit[start : start + _BLOCK] @ unit[start:].T
        later = np.arange(block.shape[1]) > np.arange(len(block))[:, None]
        counts += np.histogram(block[later].clip(-1, 1), len(counts), (-1, 1))[0]
    figure, (ax,) = panels(1, "Correlation between two images", "Share of pairs", width=6)
    ax.stairs(counts / counts.sum(), np.linspace(-1, 1, len(counts) + 1), fill=True, color=BLUE)
    ax.set_title(f"All {counts.sum():,.0f} pairs")
    return figure


def _reconstructions(X: Floats, f: Floats, examples: dict[float, tuple[Floats, dict[str, Any]]]) -> Figure:
    rows = {}
    for sigma, (y, models) in examples.items():
        shown = {"Noisy image": y, **{name: model.predict(X) for name, model in models.items()}}
        rows[sigma] = [("Truth", f), *((f"{name}\nerror {np.sum((v - f) ** 2):.1f}", v) for name, v in shown.items())]
    return _gallery("Reconstructions in the first run", rows)


def _heaviest(X: Floats, coefs: dict[float, Floats]) -> Figure:
    rows = {
        sigma: [(f"{coef[j]:.3f}", X[:, j]) for j in np.argsort(-np.abs(coef))[:_HEAVIEST]]
        for sigma, coef in coefs.items()
    }
    return _gallery("The images with ES's largest coefficients in the first run", rows)


def _gallery(title: str, rows: dict[float, list[tuple[str, Floats]]]) -> Figure:
    """A row of titled images for each noise level."""
    width = max(map(len, rows.values()))
    figure = Figure((1.5 * width, 1.9 * len(rows) + 0.3), layout="constrained")
    figure.suptitle(title)
    for row, (sigma, images) in zip(figure.subplots(len(rows), width), rows.items(), strict=True):
        row[0].set_ylabel(f"σ = {sigma:g}")
        for ax, (name, pixels) in zip(row, images, strict=True):
            ax.imshow(pixels.reshape(math.isqrt(len(pixels)), -1), "gray_r", vmin=-1, vmax=1)
            ax.set_title(name, fontsize="small")
            ax.set(xticks=[], yticks=[])
    return figure
