"""All the columns in their own order, for spectra, genomes and lags."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sparsewise.report.fitted import A_LINEAR_MODEL, AN_AVERAGE, require
from sparsewise.report.plot.canvas import BLUE, GUIDE, axes, coefficient_label, inclusion_label, read_scale
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_choice

_MOST_STEMS = 2000  # of each sign


def profile(model: Any, what: str = "coef", *, at: Any = None, scale: Any = None, ax: Axes | None = None) -> Axes:
    """A stem for every column's "coef" or "inclusion". Neighbours that share one signal show as a cluster.

    `at` gives each column's place on the axis, such as its wavelength, and by default is its position.
    `scale` is as for `coefficients`.
    """
    check_choice("what", what, ("coef", "inclusion"))
    if what == "coef":
        require(model, "coef_table", A_LINEAR_MODEL)
        values, label = model.coef_ * read_scale(scale, model.encoding_.column_names), coefficient_label(scale)
    elif scale is None:
        values, label = require(model, "inclusion_", AN_AVERAGE), inclusion_label(model)
    else:
        raise ValueError("scale applies to coefficients, and not to inclusions.")
    places = np.arange(len(values), dtype=float) if at is None else _read_places(at, len(values))
    ax = axes(ax, "Position of the column" if at is None else str(getattr(at, "name", None) or "Column"), label)
    stems = _visible_stems(places, values)
    ax.vlines(stems["place"], 0, stems["value"], color=BLUE, linewidth=1.2)
    ax.axhline(0, **GUIDE)
    ax.update_datalim([(places.min(), 0), (places.max(), 0)])
    ax.autoscale_view()
    ax.locator_params(nbins=5)
    return ax


def _read_places(at: Any, count: int) -> Floats:
    problem = f"at must hold a finite number for each of the {count:,} columns."
    try:
        places = np.asarray(at, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if places.shape != (count,) or not np.isfinite(places).all():
        raise ValueError(problem)
    return places


def _visible_stems(places: Floats, values: Floats) -> pd.DataFrame:
    """Of the stems that would cover each other, the longest of each sign."""
    stems = pd.DataFrame({"place": places, "value": values})[values != 0]
    if len(stems) <= _MOST_STEMS:
        return stems
    strips = pd.cut(stems["place"], _MOST_STEMS, labels=False)
    return stems.loc[stems["value"].abs().groupby([strips, stems["value"] > 0]).idxmax()]
