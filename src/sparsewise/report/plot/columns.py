"""Plots with one named column in each row: inclusions, coefficients and the map of top models."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from sparsewise.report.fitted import group_labels, is_posterior, ranked_columns, require
from sparsewise.report.plot.canvas import (
    BLUE,
    GREY,
    GUIDE,
    ORANGE,
    PALE,
    axes,
    coefficient_label,
    legend,
    name_rows,
    read_scale,
)
from sparsewise.runtime.checks import check_number

_AVERAGE = "an average over patterns: SparseRegressor, BayesianAveraging or ExponentialScreening"


def inclusion(model: Any, n: int = 20, *, ax: Axes | None = None) -> Axes:
    """Bars for the `n` largest inclusions. Columns that enter together share a bar."""
    check_number("n", n, at_least=1, whole=True)
    require(model, "inclusion_", _AVERAGE)
    groups = _groups(model)
    shown = groups.head(n)
    values = shown["inclusion"].to_numpy()
    label = "Inclusion probability" if is_posterior(model) else "Inclusion weight (not a probability)"
    ax = axes(ax, label, rows=len(shown))
    bars = ax.barh(range(len(shown)), values, height=0.68, color=[BLUE if v >= 0.5 else PALE for v in values])
    ax.bar_label(bars, [f"{v:.2f}" if v >= 0.005 else "<0.01" for v in values], padding=3, fontsize="small")
    ax.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 5))
    ax.spines["bottom"].set_bounds(0, 1)
    name_rows(ax, shown["name"], len(groups))
    return ax


def coefficients(model: Any, n: int = 20, *, scale: Any = None, ax: Axes | None = None) -> Axes:
    """The coefficients of the `n` most important columns, with 95% intervals where the model has them.

    They are in the units of X. To compare columns whose units differ, give `scale`: a multiplier for
    each column, in order or by name, such as ``X.std()``.
    """
    check_number("n", n, at_least=1, whole=True)
    table = ranked_columns(model).query("not crowded").head(n)
    factors = read_scale(scale, model.encoding_.column_names)[table["position"]]
    values, rows, intervals = table["coef"].to_numpy() * factors, np.arange(len(table)), "lower" in table
    ax = axes(ax, coefficient_label(scale) + (", with 95% interval" if intervals else ""), rows=len(table))
    colours = [ORANGE if value < 0 else BLUE for value in values]
    if intervals:
        ax.hlines(rows, table["lower"] * factors, table["upper"] * factors, colors=colours, linewidth=3.5, alpha=0.4)
    ax.scatter(values, rows, color=colours, s=26, zorder=3)
    ax.axvline(0, **GUIDE)
    ax.grid(axis="y", color=GREY, alpha=0.18)
    name_rows(ax, table.index, len(model.coef_))
    return ax


def top_models(model: Any, n: int = 30, *, n_columns: int = 20, ax: Axes | None = None) -> Axes:
    """A map of the `n` heaviest patterns, each as wide as its weight, over the `n_columns` that they use most.

    A cell is filled where the pattern holds the column. Its colour is the sign of the averaged coefficient.
    """
    check_number("n_columns", n_columns, at_least=1, whole=True)
    top = require(model, "top_models", _AVERAGE)(n)
    groups, labels, weights = _groups(model), group_labels(model), top["weight"].to_numpy()
    held = np.column_stack([groups.index.isin(labels[list(support)]) for support in top["support"]])
    use = held @ weights
    rows = np.argsort(-use, kind="stable")[: min(n_columns, np.count_nonzero(use))]
    kinds = groups["sign"].to_numpy()[rows]
    measure = "probability" if is_posterior(model) else "weight"
    ax = axes(ax, f"Top {len(top)} pattern{'s' * (len(top) > 1)}, by {measure}", rows=len(rows) + 1)
    edges = np.concatenate([[0], np.cumsum(weights)])
    palette = {"Negative": ORANGE, "Group": GREY, "Positive": BLUE}
    if len(rows):
        ax.pcolormesh(
            edges,
            np.arange(len(rows) + 1) - 0.5,
            np.where(held[rows], kinds[:, None] + 1, 3),
            cmap=ListedColormap([*palette.values(), "#f0f2f5"]),
            vmin=-0.5,
            vmax=3.5,
        )
        ax.hlines(np.arange(len(rows) + 1) - 0.5, 0, edges[-1], color="white", linewidth=2)
        # A line beside a very thin pattern would hide it.
        ax.vlines(edges[1:][weights > edges[-1] / 150], -0.5, len(rows) - 0.5, color="white", linewidth=0.5)
        for kind, (label, colour) in enumerate(palette.items(), start=-1):
            if kind in kinds:
                ax.fill([], [], color=colour, label=label)
        for place in np.flatnonzero((top["size"] == 0) & (weights > edges[-1] / 4)):
            ax.text(edges[place : place + 2].mean(), len(rows) / 2 - 0.5, "Empty\npattern", ha="center", va="center")
    ax.set_xlim(0, edges[-1] or 1)
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    name_rows(ax, groups["name"].iloc[rows], len(groups))
    legend(ax)
    return ax


def _groups(model: Any) -> pd.DataFrame:
    """Each group's `name`, `inclusion` and `sign` (0 for several columns), by falling inclusion."""
    encoding = model.encoding_
    columns = pd.DataFrame({"feature": encoding.feature_of_column, "inclusion": model.inclusion_, "coef": model.coef_})
    groups = columns.groupby(group_labels(model), sort=False).agg(
        first=("feature", "first"),
        features=("feature", "nunique"),
        width=("feature", "size"),
        inclusion=("inclusion", "max"),
        coef=("coef", "first"),
    )
    names = encoding.feature_names
    groups["name"] = [
        names[first] + (f" (+{count - 1})" if count > 1 else "")
        for first, count in zip(groups["first"], groups["features"], strict=True)
    ]
    groups["sign"] = np.where(groups["width"] > 1, 0, np.where(groups["coef"] < 0, -1, 1))
    return groups.sort_values("inclusion", ascending=False, kind="stable")
