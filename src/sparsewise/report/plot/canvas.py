"""The look that all plots share. It is set on each axes, and never in Matplotlib's settings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from sparsewise.report.fitted import is_posterior
from sparsewise.report.summary import printable
from sparsewise.runtime.arrays import Floats

BLUE, ORANGE, PALE, GREY = "#2166ac", "#d9661f", "#a9c6e3", "#8b949e"
LINES = (BLUE, ORANGE, "#1b8a6b", "#8e5bb5", "#c43c5c", "#a68100", "#2a9bc1", "#6b5b4d")
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that holds a user's name
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "zorder": 1}
_LONGEST_NAME, _MOST_NAMES = 40, 3000


def axes(ax: Axes | None, xlabel: str, ylabel: str = "", rows: int | None = None) -> Axes:
    """`ax`, or new axes that are tall enough for `rows` names, with labels and a light frame."""
    if ax is None:
        from matplotlib import pyplot as plt  # only here, so that a caller with its own axes needs no backend

        height = 4.0 if rows is None else 1.1 + 0.22 * max(rows, 4)
        ax = plt.subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.set_xlabel(xlabel, **PLAIN)
    ax.set_ylabel(ylabel, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    return ax


def logarithmic(ax: Axes, which: str = "xy") -> None:
    """Logarithmic scales labelled with plain numbers, more of them where the range is short."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        low, high = sorted(axis.get_view_interval())
        multiples = (1, 2, 3, 5, 7) if high < 20 * low else (1, 2, 5) if high < 90 * low else (1,)
        axis.set_major_locator(LogLocator(subs=multiples))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def check_names(parameter: str, wanted: int, available: int) -> None:
    """Refuse to draw more names than any figure can hold."""
    if min(wanted, available) > _MOST_NAMES:
        raise ValueError(f"A plot holds at most {_MOST_NAMES:,} names; got {parameter}={wanted:,}.")


def short(name: str, ax: Axes) -> str:
    """A name that takes at most half the width of `ax`. It is cut in the middle, since names differ at their ends."""
    room, font = 0.5 * ax.bbox.width * 72 / ax.figure.dpi, FontProperties()  # in points
    label = name = printable(name)
    for half in range(min(len(name) // 2, _LONGEST_NAME // 2), 3, -1):
        if len(label) <= _LONGEST_NAME and text_to_path.get_text_width_height_descent(label, font, False)[0] <= room:
            break
        label = f"{name[:half]}…{name[1 - half :]}"
    return label


def name_rows(ax: Axes, names: Iterable[str], total: int) -> None:
    """Label rows 0, 1, … from the top, and say so if they are only some of the `total`."""
    labels = [short(name, ax) for name in names]
    ax.set_yticks(range(len(labels)), labels, **PLAIN)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    if not labels:
        ax.text(0.5, 0.5, "No column is in the model", ha="center", va="center", transform=ax.transAxes)
    elif len(labels) < total:
        ax.set_ylabel(f"{len(labels)} of {total:,} columns", color=GREY)


def legend(ax: Axes) -> None:
    """A legend of whatever has a label, in a strip added at the top so that it hides no data. Call it last."""
    if ax.get_legend_handles_labels()[0]:
        scale = ax.yaxis.get_transform()
        bottom, top = scale.transform(np.array(ax.get_ylim()))
        ax.set_ylim(*scale.inverted().transform(np.array([bottom, top + 0.1 * (top - bottom)])), auto=None)
        spacing: dict[str, Any] = {"borderaxespad": 0, "handlelength": 1.3, "handletextpad": 0.5, "columnspacing": 1.2}
        ax.legend(loc="upper right", ncols=3, fontsize="small", edgecolor="none", framealpha=1, **spacing)


def read_scale(scale: Any, names: Sequence[str]) -> Floats:
    """One multiplier for each column, given in order or by name. Columns not named keep 1."""
    if scale is None:
        return np.ones(len(names))
    if isinstance(scale, pd.Series) and not scale.index.isin(names).any():
        scale = scale.to_numpy()
    if isinstance(scale, Mapping | pd.Series):
        by_name = dict(scale.items())
        if unknown := by_name.keys() - set(names):
            raise ValueError(f"scale names {min(unknown, key=str)!r}, which is not a column of the model.")
        scale = [by_name.get(name, 1.0) for name in names]
    values = np.asarray(scale, dtype=float)
    if values.shape != (len(names),) or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"scale must hold a finite number of at least 0 for each of the {len(names):,} columns.")
    return values


def coefficient_label(scale: Any) -> str:
    return "Coefficient" if scale is None else "Coefficient × scale"


def inclusion_label(model: Any) -> str:
    return "Inclusion probability" if is_posterior(model) else "Inclusion weight (not a probability)"
