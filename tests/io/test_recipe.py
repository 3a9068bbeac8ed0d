"""What a recipe learns, and what it does with new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from realdata import data_path

from sparsewise.io import Recipe, Substitutions, learn_recipe, limits, names, open_table


def predictors(recipe, path, substitutions=None):
    batches = recipe.batches(open_table(path), training=False, substitutions=substitutions)
    return pd.concat([batch.X for batch in batches], ignore_index=True)


def test_gaps_are_filled_and_counted(learn):
    recipe, (X, y, _) = learn("a,b,price\n1,x,1\nNA,y,2\n100,z,\n5,,3\n,x,5\n")
    assert X.a.tolist() == [1, 3, 5, 3]
    assert X.b.tolist() == ["x", "y", "(missing)", "x"]
    assert y.tolist() == [1, 2, 3, 5]
    assert recipe.notes() == [
        "Used 4 rows and 2 columns.",
        "Left out 1 row with no value of 'price'.",
        "Filled 2 gaps with the training mean: 2 in 'a'.",
        "Filled 1 gap with the level '(missing)': 1 in 'b'.",
    ]


def test_useless_columns_are_left_out_and_named(houses, learn):
    recipe, _ = learn(houses.assign(owner=[f"owner {n}" for n in range(30)], blank=None).to_csv())
    assert recipe.feature_names == ["area", "district", "rooms"]
    assert list(recipe.left_out) == ["(unnamed column 1)", "owner", "blank"]
    assert all(repr(name) in " ".join(recipe.notes()) for name in recipe.left_out)
    assert "owner 1" not in json.dumps(recipe.to_json())


def test_a_column_that_starts_empty_gets_its_kind_later(houses, learn, small_chunks):
    houses.loc[:19, ["area", "district"]] = np.nan
    recipe, _ = learn(houses)
    area, district, _ = recipe.columns
    assert (area.fill, area.gaps) == (pytest.approx(houses.area.mean()), 20)
    assert (district.levels, district.gaps) == (("north", "south", "west", "(missing)"), 20)


def test_numbers_after_a_chunk_of_text_do_not_become_levels(houses, learn, small_chunks):
    with pytest.raises(ValueError, match="'rooms' starts with text"):
        learn(houses.assign(rooms=["unknown"] * 15 + [1, 2, 3] * 5))


def test_prediction_matches_by_name_and_keeps_every_row(houses, learn, write):
    recipe, _ = learn(houses)
    substitutions = Substitutions()
    path = write("extra,ROOMS,district,area\nq,2,east,50\nq,NA,West,60\nq,4,south,70\n")
    X = predictors(recipe, path, substitutions)
    assert X.to_dict("list") == {
        "area": [50, 60, 70],
        "district": ["north", "west", "south"],
        "rooms": [2, pytest.approx(houses.rooms.mean()), 4],
    }
    assert list(X.district.cat.categories) == ["north", "south", "west"]
    gaps, unseen = substitutions.notes()
    assert "1 in 'rooms'" in gaps
    assert "'east' (1 row)" in unseen
    with pytest.raises(ValueError, match="'rooms' was not found"):
        predictors(recipe, write("area,district\n50,north\n"))


def test_an_empty_line_is_a_gap_in_a_single_column(learn, write):
    recipe, _ = learn("x,price\n1,1\n3,2\n")
    assert predictors(recipe, write("x\n5\n\n7\n")).x.tolist() == [5, 2, 7]


def test_a_fold_learns_from_its_own_rows(write):
    table = open_table(write("a,b,price\n1,x,1\n3,x,2\n,y,3\n50,y,4\n"))
    recipe = learn_recipe(table, "price")
    [rows] = recipe.rows(table)
    train = np.array([True, True, False, False])
    held_out = recipe.relearn([rows.take(train)]).prepare(rows.take(~train))
    assert held_out.X.to_dict("list") == {"a": [2, 50], "b": ["x", "x"]}
    assert held_out.y.tolist() == [3, 4]


def test_json_round_trip(houses, learn):
    recipe, _ = learn(houses.assign(sold="25/01/2024", w=1.5), weights="w", squares=True, drop=["rooms"])
    saved = json.loads(json.dumps(recipe.to_json(), allow_nan=False))
    assert Recipe.from_json(saved) == recipe
    for damage in ({"columns": []}, {"columns": 3}, {"products": [["area", "district"]]}, {"other": 1}):
        with pytest.raises(ValueError, match="damaged"):
            Recipe.from_json(saved | damage)


def test_counts_act_like_repeated_rows(houses, learn):
    houses.loc[4, "area"] = np.nan
    counts = np.arange(30) % 3
    recipe, batch = learn(houses.assign(n=counts), counts="N")
    repeated, _ = learn(houses.loc[houses.index.repeat(counts)])
    assert recipe.columns[0].fill == pytest.approx(repeated.columns[0].fill)
    assert recipe.columns[1].levels == repeated.columns[1].levels
    assert (recipe.weight_kind, batch.weights.sum()) == ("frequency", 30)


def test_choices_and_products(houses, learn):
    recipe, (X, _, _) = learn(houses.assign(lift=[0, 1] * 15), squares=True, interactions=["AREA", "lift"])
    assert list(X) == ["area", "district", "rooms", "lift", "area^2", "rooms^2", "area:lift"]
    np.testing.assert_array_equal(X["area:lift"], X.area * X.lift)
    assert recipe.find(["District"]) == ["district"]
    assert learn(houses, columns=["Rooms", "area"], drop=["area"])[0].feature_names == ["rooms"]


def test_codes_as_categories_keep_their_spelling(learn):
    recipe, _ = learn("zip,price\n01,1\n1,2\n2.0,3\n2,5\n", categories=["ZIP"])
    assert recipe.columns[0].levels == ("01", "1", "2")


def test_odd_names_stay_text(houses, learn):
    odd = ["<script>", "[bold]", "$x_1$", "=A1"]
    _, batch = learn(houses.assign(**dict.fromkeys(odd, houses.area)))
    assert list(batch.X)[3:] == odd


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "prise"}, "target 'prise' was not found. The nearest names are 'price'"),
        ({"target": "district"}, "line 2 .*'north' is not a number.*target must be numeric"),
        ({"target": "blank"}, "No row .* has a value of the target"),
        ({"drop": ["room"]}, "nearest names are 'rooms'"),
        ({"drop": ["price"]}, "Cannot drop 'price'"),
        ({"columns": ["blank"]}, "no column .* to predict"),
        ({"counts": "area"}, "is not a whole number"),
        ({"weights": "blank"}, "an empty cell must be a number of at least 0"),
        ({"weights": "area", "counts": "rooms"}, "not both"),
        ({"squares": ["district"]}, "Only numeric predictors"),
    ],
)
def test_bad_options(houses, learn, options, message):
    with pytest.raises(ValueError, match=message):
        learn(houses.assign(blank=None), **options)


@pytest.mark.parametrize(("label", "summary"), [("Total", "sum"), ("", "sum"), ("Average", "mean")])
def test_a_row_of_totals_is_refused(houses, learn, label, summary):
    houses = houses.astype({"rooms": float})
    houses.loc[30] = houses.drop(columns="district").agg(summary).to_dict() | {"district": label}
    with pytest.raises(ValueError, match=r"line 32 .* looks like a row of totals"):
        learn(houses)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (names, "MAX_COLUMNS", "Save a file with fewer columns"),
        (limits, "MAX_LEVELS", "levels in column 'district'.*merge its rare levels"),
        (limits, "MAX_PRODUCTS", "3 squares and interactions.*Name the columns"),
    ],
)
def test_limits_say_what_to_do(houses, learn, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(ValueError, match=message):
        learn(houses, squares=True, interactions=True)


def test_hitters_as_published():
    table = open_table(data_path("hitters_raw.csv.gz"))
    recipe = learn_recipe(table, "salary")
    X, _, _ = recipe.load(table)
    assert (X.shape, recipe.n_skipped, list(recipe.left_out)) == ((263, 19), 59, ["Player"])
    assert list(X.select_dtypes("category")) == ["League", "Division", "NewLeague"]


def test_a_text_column_with_many_levels_is_pointed_out(houses, learn):
    houses = pd.concat([houses] * 3).assign(start=[f"09:{minute % 45:02}" for minute in range(90)])
    assert learn(houses)[0].notes()[-1].endswith("many levels: 'start' (45).")
