"""Plots with one point for each row: residuals, and observed against predicted values."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from sparsewise.report.fitted import paired, require
from sparsewise.report.plot.canvas import BLUE, GUIDE, ORANGE, PALE, PLAIN, axes, check_names, legend, short
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_number

_MOST_POINTS = 3000  # more rows than this are drawn as a density
_MOST_BINS = 20


def residuals(model: Any, X: Any, y: Any, n: int = 3, *, ax: Axes | None = None) -> Axes:
    """Residuals against predictions, with their local mean. A curve or a funnel shows what the model misses.

    The `n` largest are named, by the index of a pandas X or y and otherwise by position.
    """
    check_number("n", n, at_least=0, whole=True)
    observed, predicted = _observed_and_predicted(model, X, y)
    check_names("n", n, len(observed))
    ax, errors = draw_residuals(observed, predicted, ax=ax), observed - predicted
    index = next((data.index for data in (X, y) if isinstance(data, pd.DataFrame | pd.Series)), range(len(errors)))
    for row in np.argsort(-np.abs(errors), kind="stable")[:n]:
        beside: dict[str, Any] = {"xytext": (4, 0), "textcoords": "offset points", "va": "center", "fontsize": "small"}
        ax.annotate(short(str(index[row]), ax), (predicted[row], errors[row]), **beside, **PLAIN)
    return ax


def predictions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Observed against predicted values. Give rows that the model has not seen for an honest picture."""
    return draw_predictions(*_observed_and_predicted(model, X, y), ax=ax)


def draw_residuals(observed: Floats, predicted: Floats, *, ax: Axes | None = None) -> Axes:
    ax, errors = axes(ax, "Predicted", "Observed − predicted"), observed - predicted
    _cloud(ax, predicted, errors)
    ax.axhline(0, **GUIDE)
    count = min(int(np.sqrt(len(errors)) / 3), _MOST_BINS)
    if count >= 3 and np.ptp(predicted):
        # Equal predictions share a bin, or else the order of the rows would draw a trend.
        edges = np.quantile(predicted, np.arange(1, count) / count)
        bins = np.searchsorted(edges, predicted)
        sizes = np.bincount(bins)
        centres, means = (np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (predicted, errors))
        ax.plot(centres, means, color=ORANGE, linewidth=1.8, label="Local mean")
    legend(ax)
    return ax


def draw_predictions(observed: Floats, predicted: Floats, *, ax: Axes | None = None) -> Axes:
    ax = axes(ax, "Predicted", "Observed")
    _cloud(ax, predicted, observed)
    ends = [min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]
    ax.plot(ends, ends, color=ORANGE, linestyle="--", linewidth=1.1, label="Perfect prediction")
    legend(ax)
    return ax


def _observed_and_predicted(model: Any, X: Any, y: Any) -> tuple[Floats, Floats]:
    return paired(y, require(model, "predict", "a fitted model")(X))


def _cloud(ax: Axes, x: Floats, y: Floats) -> None:
    if len(x) <= _MOST_POINTS:
        few = len(x) <= 300
        ax.scatter(x, y, s=20 if few else 9, color=BLUE, alpha=0.65 if few else 0.35, linewidth=0)
    else:  # Every row counts, and a lone outlier keeps a visible cell.
        shades = LinearSegmentedColormap.from_list("density", [PALE, BLUE, "#0b2545"])
        ax.hexbin(x, y, gridsize=55, bins="log", mincnt=1, cmap=shades, linewidths=0.1)
        ax.plot([], [], "h", color=BLUE, label="Darker: more rows")
    ax.locator_params(nbins=5)
