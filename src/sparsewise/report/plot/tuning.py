"""Plots against a model's size or penalty: criteria, cross-validation and the Lasso path."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.optimize import isotonic_regression

from sparsewise.report.fitted import chose_weakest_penalty, require
from sparsewise.report.plot.canvas import (
    BLUE,
    GREY,
    GUIDE,
    LINES,
    ORANGE,
    PALE,
    PLAIN,
    axes,
    check_names,
    coefficient_label,
    legend,
    logarithmic,
    read_scale,
    short,
    whole_ticks,
)
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_choice, check_number

_CRITERIA = {
    "msc": "MSC",
    "aic": "AIC",
    "cp": "Mallows' Cp",
    "bic": "BIC",
    "ebic": "Extended BIC",
    "rss": "Residual sum of squares",
    "r2": "R²",
    "adjusted_r2": "Adjusted R²",
}
_SIZE, _ALPHA, _ERROR = "Size of the subset", "Penalty α (weaker to the right)", "Mean squared error"


def criterion(subsets: Any, name: str = "msc", *, ax: Axes | None = None) -> Axes:
    """A criterion against size, from the table of `best_subsets` or from ``BestSubset(criterion="cv")``.

    `name` is a column of the table. Hollow points are subsets that are not proven to be the best of their size.
    """
    if not isinstance(subsets, pd.DataFrame):
        need = "the table from best_subsets, or BestSubset(criterion='cv')"
        if not isinstance(require(subsets, "cv_errors_", need), pd.DataFrame):
            raise ValueError(f"This needs {need}. For a {type(subsets).__name__}, use cross_validation.")
        return cross_validation(subsets, ax=ax)
    check_choice("name", name, _CRITERIA)
    if missing := sorted({"size", "rank", "certified", name} - set(subsets)):
        raise ValueError(f"This needs the table from best_subsets, and this one has no column {missing[0]!r}.")
    table = subsets[np.isfinite(subsets[name])]
    if table.empty:
        raise ValueError(f"The table has no value of {name!r}: these data cannot support it. Try another name.")
    ax = axes(ax, _SIZE, _CRITERIA[name])
    best, others = table[table["rank"] == 1], table[table["rank"] > 1]
    ax.plot(best["size"], best[name], color=BLUE, linewidth=1.3)
    area = np.clip(900 / max(len(best), 1), 6, 26)
    for part, face, edge, label in (
        (best[best["certified"]], BLUE, BLUE, None),
        (best[~best["certified"]], "white", BLUE, "Not proven"),
        (others, PALE, PALE, "Runners-up"),
    ):
        if len(part):
            order = 1.5 if part is others else 3
            ax.scatter(part["size"], part[name], s=area, facecolor=face, edgecolor=edge, label=label, zorder=order)
    if name not in ("rss", "r2"):  # these always prefer the largest size
        size = table["size"].iloc[table[name].argmax() if name == "adjusted_r2" else table[name].argmin()]
        _mark(ax, size, f"Best: {size}")
    if name in ("msc", "rss"):  # the others may be negative
        _error_axis(ax, table[name].to_numpy())
    whole_ticks(ax.xaxis)
    legend(ax)
    return ax


def cross_validation(model: Any, *, ax: Axes | None = None) -> Axes:
    """The cross-validated error and its standard error, against α or against size, with the choice marked."""
    errors = require(model, "cv_errors_", "a cross-validated model: alpha='cv', or BestSubset(criterion='cv')")
    if isinstance(errors, pd.DataFrame):
        ax = axes(ax, _SIZE, _ERROR)
        # Given candidates may share a size, and then no line can join them.
        style = "o-" if errors["size"].is_unique and errors["size"].is_monotonic_increasing else "o"
        ax.errorbar(errors["size"], errors["error"], errors["std_error"], fmt=style, color=BLUE, ecolor=PALE, ms=3.5)
        ax.plot([], [], color=PALE, label="± 1 standard error")
        whole_ticks(ax.xaxis)
        _error_axis(ax, (errors["error"] - errors["std_error"]).to_numpy())
        _mark(ax, model.size_, f"Chosen: {model.size_}")
    else:
        ax, spread = axes(ax, _ALPHA, _ERROR), model.cv_std_errors_
        band: dict[str, Any] = {"color": PALE, "alpha": 0.5, "linewidth": 0, "label": "± 1 standard error"}
        ax.fill_between(model.alphas_, errors - spread, errors + spread, **band)
        ax.plot(model.alphas_, errors, color=BLUE, marker="o" if len(errors) < 20 else None, markersize=3.5)
        _mark(ax, model.alpha_, f"Chosen: {model.alpha_:.3g}" + (", the last" if chose_weakest_penalty(model) else ""))
        _error_axis(ax, errors - spread)
        _alpha_axis(ax)
    legend(ax)
    return ax


def lasso_path(path: Any, n: int = 8, *, alpha: float | None = None, scale: Any = None, ax: Axes | None = None) -> Axes:
    """Coefficients against α, from the result of `sparsewise.lasso_path`, with the `n` largest named.

    `alpha` marks one value, such as a fitted Lasso's `alpha_`. `scale` is as for `coefficients`.
    A value of α = 0 has no place on the logarithmic axis, and is left out.
    """
    check_number("n", n, at_least=0, whole=True)
    check_number("alpha", alpha, above=0, optional=True)
    coefs = require(path, "coefs", "the result of sparsewise.lasso_path(X, y)")
    positive, moving = path.alphas > 0, np.flatnonzero(coefs.any(axis=1))
    if positive.sum() < 2:
        raise ValueError("A path needs at least two values of alpha above 0 to be drawn.")
    check_names("n", n, len(moving))
    alphas, names = path.alphas[positive], path.feature_names
    lines = coefs[moving][:, positive] * read_scale(scale, names)[moving, None]
    order = np.argsort(-np.abs(lines).sum(axis=1), kind="stable")
    ax = axes(ax, _ALPHA, coefficient_label(scale))
    rest = [np.column_stack([alphas, line]) for line in lines[order[n:]]]
    ax.add_collection(LineCollection(rest, colors=GREY, linewidths=0.7, alpha=0.4, rasterized=len(rest) > 500))
    named = list(zip(order[:n], cycle(LINES)))
    for j, colour in named:
        ax.plot(alphas, lines[j], color=colour, linewidth=1.6)
    ax.axhline(0, **GUIDE)
    if alpha is not None:
        _mark(ax, alpha, f"α = {alpha:.3g}")
    ax.margins(x=0)
    _alpha_axis(ax)
    legend(ax)
    low, high = ax.get_ylim()
    heights = _spread_out((lines[order[:n], -1] - low) / (high - low))
    for (j, colour), height in zip(named, heights, strict=True):
        ax.annotate(
            short(names[moving[j]], ax),
            (alphas[-1], lines[j, -1]),
            (1.04, height),
            textcoords="axes fraction",
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5), "patchA": None},
            color=colour,
            fontsize="small",
            va="center",
            **PLAIN,
        )
    return ax


def _mark(ax: Axes, position: float, label: str) -> None:
    ax.axvline(position, color=ORANGE, linestyle="--", linewidth=1.1, label=label, zorder=1, clip_on=False)


def _alpha_axis(ax: Axes) -> None:
    logarithmic(ax, "x")
    ax.xaxis.set_inverted(True)


def _error_axis(ax: Axes, errors: Floats) -> None:
    """Logarithmic where the largest errors would otherwise flatten the curve around its minimum."""
    if 0 < 10 * errors.min() < errors.max():
        logarithmic(ax, "y")


def _spread_out(heights: Floats) -> Floats:
    """The heights in [0, 1] nearest to the given ones that keep their order and leave room for a line of text."""
    if not len(heights):
        return heights
    order, spread = np.argsort(heights), np.empty(len(heights))
    steps = np.arange(len(heights)) * min(0.055, 1 / len(heights))
    # With the room taken out, the heights need only rise.
    spread[order] = np.clip(isotonic_regression(heights[order] - steps).x, 0, 1 - steps[-1]) + steps
    return spread
