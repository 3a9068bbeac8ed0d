"""Refusing a spreadsheet's closing row of totals, which would dominate the fit."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsewise.io.rows import Rows
from sparsewise.io.sources import Chunk
from sparsewise.io.tally import Tally

_LABEL = re.compile(r"(grand |sub)?totals?:?|(sum|average|mean):?", re.IGNORECASE)
_ROUNDING = 1e-4


class PossibleTotal(NamedTuple):
    """A last row that may hold totals: it is labelled so, or its target is the sum of those above."""

    place: str
    labelled: bool
    numbers: pd.Series


def possible_total(chunk: Chunk, rows: Rows) -> PossibleTotal | None:
    labelled = any(_LABEL.fullmatch(levels[-1]) and (levels == levels[-1]).sum() == 1 for levels in rows.texts.values())
    y = np.asarray(rows.y)
    summed = len(y) > 5 and y[-1] != 0 and np.isclose(y[:-1].sum(), y[-1], rtol=_ROUNDING, atol=0)
    if not (labelled or summed):
        return None
    return PossibleTotal(chunk.locate(len(y) - 1), labelled, rows.numbers.iloc[-1].dropna())


def refuse_total(total: PossibleTotal, tally: Tally) -> None:
    """Raise ValueError if the row's label, or the sums of half its columns, give it away."""
    sums = tally.numbers["sum"][total.numbers.index]  # these include the row, so a total is half of its sum
    if total.labelled or np.isclose(sums, 2 * total.numbers, rtol=_ROUNDING, atol=0).sum() >= len(sums) / 2:
        raise ValueError(f"The last row, {total.place}, looks like a row of totals. Remove it.")
