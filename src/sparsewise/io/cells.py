"""Cells as numbers or as text. Each distinct spelling is handled once, and clean numbers never in Python."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparsewise.io.names import tidy

MISSING_LEVEL = "(missing)"
GAPS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"})
# These can be real levels ("None" for a garage), so they are gaps only among numbers and dates.
NUMBER_GAPS = GAPS | {"None", "none", "na", "NAN", "Null", ".", "?", "-", "--", "–", "—"}

_NUMBER_GAP_ARRAY = pa.array(list(NUMBER_GAPS))
_DECISIVE_VOTES = 1000
_TRUTH = {"true": 1.0, "false": 0.0}
_CURRENCY = re.compile("[$€£¥₹]")
_DIGITS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{group} '’]\d{{3}})+{lakhs}))"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, group, lakhs in ((".", ",", r"|(?:,\d\d)+,\d{3}"), (",", ".", ""))
}
_WITH_UNIT = re.compile(r"([A-Z]{3} |[A-Z]{1,2}\$ ?)?[-+]?\d[\d.,]*( ?[^\d.,]{1,8}[23]?)?")


class CellError(Exception):
    """A cell that cannot be read. Whoever knows the column and the line turns it into a ValueError."""

    def __init__(self, row: int, problem: str) -> None:
        self.row = row
        self.problem = problem


def refuse(bad: np.ndarray, problem: str) -> None:
    """Raise CellError for the first row where `bad` is true."""
    if bad.any():
        raise CellError(int(bad.argmax()), problem)


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def spellings(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The distinct texts of a column, tidied, and the position of each row among them."""
    encoded = cells.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    return [tidy(text) for text in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()


def to_levels(cells: pa.ChunkedArray) -> pd.Categorical:
    """A column as categories, in which the gaps are a level of their own."""
    texts, rows = spellings(cells)
    # One gap makes pandas write the codes 1 and 2 as 1.0 and 2.0.
    labels = [MISSING_LEVEL if text in GAPS else re.sub(r"^(-?\d+)[.,]0$", r"\1", text) for text in texts]
    return pd.Categorical(labels)[rows]


def plain_numbers(cells: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """Text as float64 if Arrow can read every cell, and otherwise the column as it was."""
    if cells.type == pa.string() and decimal:
        text = pc.ascii_trim_whitespace(cells)
        text = pc.if_else(pc.is_in(text, _NUMBER_GAP_ARRAY), None, text)
        if decimal == ",":
            # Points are thousands marks here, so they must make the cast fail.
            text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64())
    return cells


def to_numbers(cells: pa.ChunkedArray, decimal: str | None) -> np.ndarray:
    """A column as float64 with NaN for gaps. `decimal` is the decimal mark, or None if it is unknown."""
    cells = plain_numbers(cells, decimal)
    if is_numeric(cells.type):
        values = (cells if cells.type == pa.float64() else cells.cast(pa.float64(), safe=False)).to_numpy()
    else:
        values = _spelt_numbers(cells, decimal)
    refuse(np.isinf(values), "is not finite. Correct it, or empty the cell")
    return values


def _spelt_numbers(cells: pa.ChunkedArray, decimal: str | None) -> np.ndarray:
    texts, rows = spellings(cells)
    values = np.full(len(texts), np.nan)
    currencies: set[str] = set()
    for position, text in enumerate(texts):
        if text in NUMBER_GAPS:
            continue
        readings = {read_number(text, mark) for mark in decimal or ".,"} - {None}
        currencies.update(_CURRENCY.findall(text))
        if len(readings) == 1 and len(currencies) < 2:
            values[position] = readings.pop()
        else:
            refuse(rows == position, _number_problem(text, len(readings), decimal))
    return values[rows]


def _number_problem(text: str, n_readings: int, decimal: str | None) -> str:
    if n_readings == 1:
        return "is in another currency than the cells above it. Convert the column to one currency"
    if n_readings == 2:
        return "could have a decimal mark or a thousands mark. Set the decimal option to '.' or ','"
    if is_number(text):
        return f"does not have the table's decimal mark {decimal!r}. Correct it, or set the decimal option"
    return "is not a number. Correct it or empty the cell"


def read_number(text: str, decimal: str) -> float | None:
    """The number that a person or a spreadsheet writes as `text`, or None."""
    if text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    if not text.isascii():
        text = "".join(char if char in "²³¹" else unicodedata.normalize("NFKC", char) for char in text)
    text = re.sub(rf" ?{_CURRENCY.pattern} ?", "", text, count=1).replace("−", "-").replace("–", "-").strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    digits = text.removesuffix("%").rstrip()
    if not _DIGITS[decimal].fullmatch(digits):
        return None
    value = float(re.sub(rf"[^-+\deE{decimal}]", "", digits).replace(",", "."))
    return value / 100 if text.endswith("%") else value


def is_number(text: str) -> bool:
    return any(read_number(text, mark) is not None for mark in ".,")


def mostly_numbers(texts: Sequence[str]) -> bool:
    """Whether these distinct texts are meant as numbers, so that the exceptions are mistakes."""
    others = [text for text in texts if not is_number(text)]
    # Measurements such as "12 kg" count too: they must be refused, not given one level each.
    units = Counter(match.groups() for text in others if (match := _WITH_UNIT.fullmatch(text)))
    with_unit = max((count for count in units.values() if count > 5), default=0)
    return 2 * (len(texts) - len(others) + with_unit) >= len(texts)


def decimal_mark(texts: Iterable[str], separator: str) -> str | None:
    """The decimal mark that a sample of cells shows, or None if it leaves both open."""
    votes: Counter[str] = Counter()
    in_doubt = separator == ";"
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if read_number(text, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if votes[marks[0]] == _DECISIVE_VOTES:
                    break
            in_doubt |= len(marks) == 2 and "," in text
    if votes:
        return votes.most_common(1)[0][0]
    return None if in_doubt else "."
