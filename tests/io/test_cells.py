"""Numbers and dates as people write them."""

import numpy as np
import pandas as pd
import pytest

from sparsewise.io import learn_recipe, open_table


def column(*cells):
    return pd.DataFrame({"x": cells, "price": np.sqrt(np.arange(len(cells)) + 2)})


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1\u00a0234.5", 1234.5),
        ("12,34,567", 1234567),
        ("$1,200", 1200),
        ("(12.5)", -12.5),
        ("12.5-", -12.5),
        ("−3", -3),
        ("１２", 12),
        ("25%", 0.25),
        ("TRUE", 1),
        ("?", 1.5),
    ],
)
def test_spellings_of_numbers(learn, cell, value):
    _, batch = learn(column("0.5", "2.5", cell))
    assert batch.X.x[2] == value


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "inf"], "line 4 .*'inf' is not finite"),
        (["1.5", "2.5", "3,5"], "'3,5' does not have the table's decimal mark"),
        (["1.5", "2.5", "#DIV/0!"], "'#DIV/0!' is not a number"),
        (["$1", "$2", "€3"], "another currency"),
        ([f"{n} kg" for n in range(8)] * 2, "'0 kg' is not a number"),
        (["unknown"] * 9 + ["1", "2"], "'unknown' is not a number"),
        (["2024-01-05", "2024-03-01", "2024-02-30"], "line 4 .*'2024-02-30' is not a date"),
        (["13/01/2024", "01/14/2024"], "'01/14/2024' is not a date in the order 'dmy'"),
    ],
)
def test_bad_cells(learn, cells, message):
    with pytest.raises(ValueError, match=message):
        learn(column(*cells))


def test_an_ambiguous_mark_needs_the_option(write):
    path = write("x;price\n1.234;1\n2.500;2\n")
    with pytest.raises(ValueError, match=r"line 2 .*'1\.234' could have a decimal mark or a thousands mark"):
        learn_recipe(open_table(path), "price")
    means = [learn_recipe(open_table(path, decimal=mark), "price").columns[0].fill for mark in ".,"]
    assert means == pytest.approx([1.867, 1867])


DATES = pd.to_datetime(["2024-01-02", "2024-03-25", "1999-12-31"])
DAYS = [19724, 19807, 10956]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%A, %B %d, %Y",
        "%m/%d/%Y 12:00 AM",
        "%Y-%m-%dT05:30:00+05:30",
    ],
)
def test_spellings_of_dates(learn, spelling):
    recipe, batch = learn(column(*DATES.strftime(spelling)))
    assert recipe.columns[0].kind == "date"
    assert batch.X.x.tolist() == DAYS


@pytest.mark.parametrize("dates", [DATES, DATES.date, DATES.tz_localize("UTC").tz_convert("Asia/Tokyo")])
def test_typed_dates(learn, dates):
    _, batch = learn(column(*dates).to_parquet())
    assert batch.X.x.tolist() == DAYS


def test_an_ambiguous_date_needs_the_option_which_the_recipe_keeps(write):
    path = write(column("01/02/1970", "01/03/1970"))
    with pytest.raises(ValueError, match=r"line 2 .*'01/02/1970' could have the day or the month first"):
        learn_recipe(open_table(path), "price")
    for order, days in {"dmy": [31, 59], "mdy": [1, 2]}.items():
        recipe = learn_recipe(open_table(path, date_order=order), "price")
        assert recipe.load(open_table(path)).X.x.tolist() == days
