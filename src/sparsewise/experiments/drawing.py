"""The pieces that the experiments' figures share."""

from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsewise.report.plot.canvas import BLUE, GREY, ORANGE, PALE, axes, logarithmic

THEORY: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1.2}


def panels(count: int, xlabel: str, ylabel: str, width: float = 4.6, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    """A row of axes, with `ylabel` on the first."""
    figure = Figure((count * width, height), layout="constrained")
    row = figure.subplots(1, count, squeeze=False)[0]
    return figure, [axes(ax, xlabel, ylabel * (i == 0)) for i, ax in enumerate(row)]


def legend_below(figure: Figure) -> None:
    """One legend for all the panels."""
    entries = {
        label: handle for ax in figure.axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=6, frameon=False)


def box_plots(records: pd.DataFrame, table: pd.DataFrame, by: str, title: str, ylabel: str) -> Figure:
    """A panel for each value of `by`, with a box of errors for each method and the published mean beside it."""
    figure, row = panels(records[by].nunique(), "", ylabel, width=6.4, height=4.6)
    for ax, (value, own) in zip(row, records.groupby(by, sort=False), strict=True):
        means = table[table[by] == value]
        places = range(len(means))
        ax.boxplot(
            [own["error"][own["method"] == method] for method in means["method"]],
            positions=places,
            widths=0.6,
            patch_artist=True,
            boxprops={"facecolor": PALE, "edgecolor": BLUE},
            medianprops={"color": BLUE},
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": GREY},
        )
        ax.plot(places, means["error"], "o", color=BLUE, markersize=4, label="Our mean", zorder=3)
        if means["published"].notna().any():
            ax.plot(places, means["published"], "D", color=ORANGE, markersize=5, label="Published mean", zorder=3)
        ax.set_xticks(places, [fill(method, 9) for method in means["method"]], fontsize="small")
        ax.set_title(title.format(value))
        logarithmic(ax, "y")
    legend_below(figure)
    return figure
