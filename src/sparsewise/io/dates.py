"""Dates as days since 1 January 1970, in UTC where a cell gives its offset."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparsewise.io.cells import NUMBER_GAPS, refuse, spellings

DATE_ORDERS = ("dmy", "mdy")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}(?:,?[ T](?P<time>\d\d?:\d\d.*))?", re.I)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-2]\d|3[01])",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>0[1-9]|1[0-2])",
        rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}",
        rf"{_DAY}[-/ ]?{_MONTH_NAME}[-/, ]*{_YEAR}",
        rf"{_MONTH_NAME}[- ]{_DAY}[-, ]+{_YEAR}",
        rf"{_MONTH_NAME}[- ](?P<year>\d{{4}})",
    )
]
_CLOCK = re.compile(r"(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([AP]M)? ?(?:UTC|GMT|Z)?([-+]\d\d(?::?\d\d)?)?")


def is_dated(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def share_of_dates(texts: Sequence[str]) -> float:
    return sum(bool(_parts(text)) for text in texts) / len(texts)


def order_shown(texts: Sequence[str]) -> str | None:
    """Whether the day or the month comes first in dates such as 31/01/2024, if any of them tells."""
    for parts in map(_parts, texts):
        if "first" in parts and (int(parts["first"]) > 12) != (int(parts["second"]) > 12):
            return "dmy" if int(parts["first"]) > 12 else "mdy"
    return None


def to_days(cells: pa.ChunkedArray, order: str | None) -> np.ndarray:
    """A column as float64 days with NaN for gaps. Without an `order`, the cells have to show it."""
    if cells.type == pa.string():
        with suppress(pa.ArrowInvalid):
            cells = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.timestamp("us"))
    if is_dated(cells.type):
        return _days(cells.to_numpy())
    texts, rows = spellings(cells)
    order = order or order_shown(texts)
    parts = [_parts(text) for text in texts]
    if order is None:
        refuse(
            np.array([part.get("first", "").lstrip("0") != part.get("second", "").lstrip("0") for part in parts])[rows],
            "could have the day or the month first. Set the date order option to 'dmy' or 'mdy'",
        )
    times = pd.to_datetime([_iso(part, order) for part in parts], format="ISO8601", utc=True, errors="coerce")
    written = np.array([text not in NUMBER_GAPS for text in texts])
    expected = f" in the order {order!r}" if order else ""
    refuse((times.isna() & written)[rows], f"is not a date{expected}. Write it like 2024-01-31")
    return _days(times.tz_localize(None).to_numpy())[rows]


def _days(times: np.ndarray) -> np.ndarray:
    return (times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _parts(text: str) -> dict[str, str]:
    return next((match.groupdict("") for form in _FORMS if (match := form.fullmatch(text))), {})


def _iso(parts: dict[str, str], order: str | None) -> str | None:
    clock = _CLOCK.fullmatch(parts.get("time", "").upper() or "0:00")
    if not parts or not clock:
        return None
    if "first" in parts:
        day, month = (parts["first"], parts["second"])[:: -1 if order == "mdy" else 1]
    else:
        day, month = parts.get("day", "1"), parts["month"]
    if month.isalpha():
        month = str(_MONTHS.index(month.lower()) + 1)
    year = parts["year"]
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # the POSIX rule
    hour, rest, half, offset = clock.groups("")
    hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    return f"{year}-{month:0>2}-{day:0>2}T{hours:02}{rest}{offset or 'Z'}"
