"""The trace of a sampler's chains."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from sparsewise.report.fitted import require
from sparsewise.report.plot.canvas import GREY, LINES, axes, legend, whole_ticks
from sparsewise.runtime.checks import check_choice

_LABELS = {"score": "Score (log weight)", "size": "Size of the pattern"}
_MOST_POINTS = 400  # of each chain


def trace(model: Any, what: str = "score", *, ax: Axes | None = None) -> Axes:
    """The "score" or "size" of each chain's pattern against the step. Chains that have mixed overlap."""
    check_choice("what", what, _LABELS)
    states = require(model, "trace_", "an average over patterns that was sampled, not enumerated (sampler='adaptive')")
    ax, values = axes(ax, "Step of each chain", _LABELS[what]), getattr(states, what)
    for chain, colour in zip(np.unique(states.chain), cycle(LINES)):
        own = np.flatnonzero(states.chain == chain)
        own = own[np.argsort(states.step[own], kind="stable")][:: -(-len(own) // _MOST_POINTS)]
        ax.plot(states.step[own], values[own], color=colour, linewidth=0.7, alpha=0.7)
    if states.burn_in and states.step.min() <= states.burn_in:
        ax.axvspan(0, states.burn_in, color=GREY, alpha=0.2, linewidth=0, label="Burn-in, left out of the average")
    ax.margins(x=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    if what == "size":
        whole_ticks(ax.yaxis)
    legend(ax)
    return ax
