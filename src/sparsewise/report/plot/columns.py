"""Plots with one named column in each row: inclusions, coefficients and the map of top models."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from sparsewise.report.fitted import (
    AN_AVERAGE,
    LIKELY,
    count_groups,
    group_labels,
    group_names,
    is_posterior,
    leading_columns,
    ranked_columns,
    require,
)
from sparsewise.report.plot.canvas import (
    BLUE,
    GREY,
    GUIDE,
    ORANGE,
    PALE,
    axes,
    check_names,
    coefficient_label,
    inclusion_label,
    legend,
    name_rows,
    read_scale,
)
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_number
from sparsewise.runtime.words import counted

_CELL_COLOURS = {"Negative": ORANGE, "Group": GREY, "Positive": BLUE}
_NEGATIVE, _GROUP, _POSITIVE, _ABSENT = range(4)


def inclusion(model: Any, n: int = 20, *, ax: Axes | None = None) -> Axes:
    """Bars for the `n` largest inclusions. Columns that enter together share a bar."""
    check_number("n", n, at_least=1, whole=True)
    require(model, "inclusion_", AN_AVERAGE)
    inclusions = _group_inclusions(model)
    check_names("n", n, len(inclusions))
    shown = inclusions.head(n)
    values = shown.to_numpy()
    ax = axes(ax, inclusion_label(model), rows=len(shown))
    bars = ax.barh(range(len(shown)), values, height=0.68, color=[BLUE if v >= LIKELY else PALE for v in values])
    ax.bar_label(bars, [f"{v:.2f}" if v >= 0.005 else "<0.01" for v in values], padding=3, fontsize="small")
    ax.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 5))
    ax.spines["bottom"].set_bounds(0, 1)
    name_rows(ax, group_names(model, shown.index), len(inclusions))
    return ax


def coefficients(model: Any, n: int = 20, *, scale: Any = None, ax: Axes | None = None) -> Axes:
    """The coefficients of the `n` most important columns, with 95% intervals where the model has them.

    They are in the units of X. To compare columns whose units differ, give `scale`: a multiplier for
    each column, in order or by name, such as ``X.std()``.
    """
    check_number("n", n, at_least=1, whole=True)
    ranked = ranked_columns(model)
    check_names("n", n, len(ranked))
    table = leading_columns(model, ranked, n)
    factors = read_scale(scale, model.encoding_.column_names)[table["position"]]
    values, rows, intervals = table["coef"].to_numpy() * factors, np.arange(len(table)), "lower" in table
    ax = axes(ax, coefficient_label(scale) + (", with 95% interval" if intervals else ""), rows=len(table))
    colours = [ORANGE if value < 0 else BLUE for value in values]
    if intervals:
        ax.hlines(rows, table["lower"] * factors, table["upper"] * factors, colors=colours, linewidth=3.5, alpha=0.4)
    ax.scatter(values, rows, color=colours, s=26, zorder=3)
    ax.axvline(0, **GUIDE)
    ax.locator_params(axis="x", nbins=5)  # small coefficients have long labels
    ax.grid(axis="y", color=GREY, alpha=0.18)
    name_rows(ax, table.index, len(model.coef_))
    return ax


def top_models(model: Any, n: int = 30, *, n_columns: int = 20, ax: Axes | None = None) -> Axes:
    """A map of the `n` heaviest patterns, each as wide as its weight, over the `n_columns` that they use most.

    A cell is filled where the pattern holds the column. Its colour is the sign of the averaged coefficient.
    """
    check_number("n_columns", n_columns, at_least=1, whole=True)
    return draw_top_models(model, require(model, "top_models", AN_AVERAGE)(n), n_columns, ax=ax)


def draw_top_models(model: Any, top: pd.DataFrame, n_columns: int, *, ax: Axes | None = None) -> Axes:
    labels, weights = group_labels(model), top["weight"].to_numpy()
    patterns = [labels[list(support)] for support in top["support"]]
    groups = _group_inclusions(model).index.intersection(np.concatenate(patterns).tolist(), sort=False)
    check_names("n_columns", n_columns, len(groups))
    held = np.column_stack([groups.isin(pattern) for pattern in patterns])
    rows = np.argsort(-(held @ weights), kind="stable")[:n_columns]
    kinds = np.array([_cell_kind(model.coef_[labels == group]) for group in groups[rows]], dtype=int)
    measure = "probability" if is_posterior(model) else "weight"
    ax = axes(ax, f"Top {counted(len(top), 'pattern')}, by {measure}", rows=len(rows) + 1)
    edges = np.concatenate([[0], np.cumsum(weights)])
    if len(rows):
        _draw_cells(ax, np.where(held[rows], kinds[:, None], _ABSENT), edges)
        for place in np.flatnonzero((top["size"] == 0) & (weights > edges[-1] / 4)):
            ax.text(edges[place : place + 2].mean(), len(rows) / 2 - 0.5, "Empty\npattern", ha="center", va="center")
    ax.set_xlim(0, edges[-1] or 1)
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    name_rows(ax, group_names(model, groups[rows]), count_groups(model))
    legend(ax)
    return ax


def _cell_kind(coefs: Floats) -> int:
    return _GROUP if len(coefs) > 1 else _NEGATIVE if coefs[0] < 0 else _POSITIVE


def _draw_cells(ax: Axes, cells: Ints, edges: Floats) -> None:
    """A grid of groups × patterns, in which pattern i runs from edges[i] to edges[i + 1]."""
    borders, colours = np.arange(len(cells) + 1) - 0.5, ListedColormap([*_CELL_COLOURS.values(), "#f0f2f5"])
    ax.pcolormesh(edges, borders, cells, cmap=colours, vmin=-0.5, vmax=_ABSENT + 0.5)
    ax.hlines(borders, 0, edges[-1], color="white", linewidth=2)
    # A line beside a very thin pattern would hide it.
    ax.vlines(edges[1:][np.diff(edges) > edges[-1] / 150], borders[0], borders[-1], color="white", linewidth=0.5)
    for kind, (label, colour) in enumerate(_CELL_COLOURS.items()):
        if kind in cells:
            ax.fill([], [], color=colour, label=label)


def _group_inclusions(model: Any) -> pd.Series:
    """Each group's inclusion by its label, largest first."""
    inclusions = pd.Series(model.inclusion_).groupby(group_labels(model), sort=False).max()
    return inclusions.sort_values(ascending=False, kind="stable")
