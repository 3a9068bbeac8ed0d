"""A table gives the same design however it was saved, or a message that names the cause."""

import csv
import gzip
import io
import pickle
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sparsewise.io import cells, learn_recipe, open_table


def assert_reads_as(houses, location, **options):
    table = open_table(location, **options)
    X, y, _ = learn_recipe(table, "PRICE").load(table)
    expected = houses.drop(columns="price").astype({"rooms": float, "district": "category"})
    pd.testing.assert_frame_equal(X, expected, check_exact=True)
    np.testing.assert_array_equal(y, houses.price)


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def workbook(frame, **options):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as book:
        pd.DataFrame({"About": ["House sales"]}).to_excel(book, sheet_name="Cover", index=False)
        frame.to_excel(book, sheet_name="Sales", index=False, **options)
    return content.getvalue()


FORMS = {
    "clean": text,
    "semicolons": lambda h: text(h, sep=";", decimal=","),
    "quoted decimal commas": lambda h: text(h, decimal=","),
    "tabs": lambda h: text(h, sep="\t"),
    "spaces": lambda h: text(h, sep=" "),
    "titled": lambda h: "\ufeffSales 2025,,,\r\n,,,\r\n" + text(h, lineterminator="\r\n") + ",,,\r\n",
    "remarks": lambda h: "sep=,\n# exported\nSource,land registry\n\n" + text(h),
    "empty rows": lambda h: text(h).replace("\n", "\n,,,\n \n", 9),
    "quoted": lambda h: text(h, quoting=csv.QUOTE_ALL),
    "padded": lambda h: text(h).replace(",", " , "),
    "padded quotes": lambda h: text(h, quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "trailing separators": lambda h: text(h).replace("\n", ",\n"),
    "pandas index": lambda h: h.to_csv(),
    "pandas index read back": lambda h: "Unnamed: 0" + h.to_csv(),
    "R row names": lambda h: h.set_axis(h.index + 1).to_csv(index_label=False),
    "gzip": lambda h: gzip.compress(text(h).encode()),
    "parquet": lambda h: h.to_parquet(),
    "parquet index and categories": lambda h: h.astype({"district": "category"}).to_parquet(index=True),
    "parquet decimals": lambda h: h.assign(area=[Decimal(str(a)) for a in h.area]).to_parquet(),
    "xlsx": workbook,
    "xlsx decimal commas": lambda h: workbook(h.assign(area=h.area.astype(str).str.replace(".", ","))),
    "xlsx off the corner": lambda h: workbook(h, startrow=2, startcol=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_design(houses, write, small_chunks, form):
    assert_reads_as(houses, write(FORMS[form](houses)))


@pytest.mark.parametrize("form", ["clean", "gzip", "parquet"])
def test_standard_input(houses, write, monkeypatch, form):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(write(FORMS[form](houses)).read_bytes())))
    assert_reads_as(houses, "-")


def test_several_files_are_matched_by_name(houses, write, tmp_path):
    paths = [
        write(houses[:9].to_parquet(), "a.parquet"),
        write(houses.iloc[9:, ::-1].to_parquet(), "b.parquet"),
    ]
    for location in (paths, tmp_path, tmp_path / "*.parquet"):
        assert_reads_as(houses, location)
    parts = pickle.loads(pickle.dumps(open_table(paths).split()))
    assert [learn_recipe(part, "price").n_rows for part in parts] == [9, 21]
    with pytest.raises(ValueError, match="only one of them has 'rooms'"):
        open_table([*paths, write(houses.drop(columns="rooms"))])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding(houses, write, encoding):
    houses = houses.replace("south", "süd")
    path = write(text(houses).encode(encoding))
    assert_reads_as(houses, path, encoding=encoding)
    with pytest.raises(ValueError, match="Set the encoding option"):
        open_table(path)


def test_line_breaks_in_quotes_survive_chunking(houses, learn, small_chunks):
    recipe, _ = learn(houses.replace("north", 'far\n"north", cold'))
    assert recipe.n_rows == 30
    assert recipe.columns[1].levels == ('far "north", cold', "south", "west")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,price\n", "no rows below the header"),
        ("a,b,price\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* has 2 cells, but the header has 3"),
        ("a,b,price\n1,2,3\n4,5,6,7\n6,7,8\n", "Line 3 .* has 4 cells"),
        ('price,a\n1,x\n2,"y\n3,x\n4,y\n', "Line 3 .* never closed"),
        ("a,a,price\n1,2,3\n", "repeats 'a'"),
        ("a,price\nm2,EUR\n1,2\n3,4\n", "line 2 .*'EUR' is not a number"),
        (gzip.compress(b"a,price\n1,2\n" * 99)[:-9], "Cannot read"),
        (b"PK\x03\x04 cut short", "not a sound workbook"),
        (b"PAR1\x15 cut short", "Cannot read"),
    ],
)
def test_bad_files(learn, content, message):
    with pytest.raises(ValueError, match=message):
        learn(content)


def test_bad_options(houses, write, tmp_path):
    with pytest.raises(ValueError, match="There is no file"):
        open_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="'klingon' is unknown"):
        open_table(write(houses), encoding="klingon")
    with pytest.raises(ValueError, match="nearest names are 'Sales'"):
        open_table(write(workbook(houses)), sheet="sale")


@pytest.mark.parametrize(
    ("form", "place"),
    [("clean", "line 29"), ("titled", "line 31"), ("empty rows", "line 47"), ("xlsx", "row 29")],
)
def test_a_late_typo_is_named_with_its_line(houses, learn, small_chunks, form, place):
    houses = houses.astype({"area": object})
    houses.loc[27, "area"] = "12o.5"
    houses.loc[26, "price"] = np.nan
    with pytest.raises(ValueError, match=f"column 'area', {place} of .*'12o.5' is not a number"):
        learn(FORMS[form](houses))


@pytest.mark.parametrize("form", ["clean", "semicolons", "padded", "parquet"])
def test_clean_numbers_never_become_python_strings(houses, learn, monkeypatch, form):
    monkeypatch.delattr(cells, "spellings")
    houses.loc[3, "area"] = np.nan
    recipe, _ = learn(FORMS[form](houses.drop(columns="district")))
    assert recipe.columns[0].fill == pytest.approx(houses.area.mean())


def test_only_text_cells_of_a_sheet_can_be_ambiguous(learn):
    with pytest.raises(ValueError, match=r"row 3 .*'1,234' could have a decimal mark"):
        learn(workbook(pd.DataFrame({"x": [1.234, "1,234"], "price": [1.125, 2.5]})))


def test_wide_table(learn):
    values = np.random.default_rng(0).normal(size=(8, 3000))
    _, (X, _, _) = learn(pd.DataFrame(values).rename(columns={0: "price"}))
    np.testing.assert_array_equal(X, values[:, 1:])


def test_a_partitioned_folder_has_the_columns_in_its_folders_names(houses, tmp_path):
    houses["district"] = houses["district"].replace({"south": "south/east = 1", "west": None})
    houses.to_parquet(tmp_path / "houses", partition_cols=["district", "rooms"], index=False)
    table = open_table(tmp_path / "houses")
    X, y, _ = learn_recipe(table, "price").load(table)
    found = X.assign(price=y, district=X["district"].astype(str))[list(houses)].sort_values("price")
    assert found.to_numpy().tolist() == houses.fillna("(missing)").sort_values("price").to_numpy().tolist()
    assert sum(chunk.cells.num_rows for chunk in table.chunks(["rooms"])) == 30
