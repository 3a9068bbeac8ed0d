from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.cli.shell_terms import in_shell_terms
from sparsewise.io import streaming

FIT = "fit homes.csv --target price"


def coefs(result):
    return list(result["coefficients"].values())


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", sw.SparseRegressor()),
        ("--seed 3 --force-in AGE,rooms", sw.SparseRegressor(random_state=3, include=["age", "rooms"])),
        ("-m screening --sigma 9 --temperature 2", sw.ExponentialScreening(9, 2)),
        ("-m screening --prior 0,-3,-inf", sw.ExponentialScreening(prior=[0, -3, -np.inf])),
        ("-m subset --size 0", sw.BestSubset(size=0)),
        ("-m subset --criterion bic --group area,age", sw.BestSubset("bic", groups={"area": 0, "age": 0})),
        ("-m lasso --rule 1se --cv 4 --refit", sw.Lasso(rule="1se", cv=4, refit=True)),
        ("-m lasso --alpha 2 --no-intercept --no-standardize", sw.Lasso(2, fit_intercept=False, standardize=False)),
        ("-m ewa --alpha theory --tau 5", sw.LaplaceEWA("theory", 5)),
        ("-m bayes --coef-prior g --g 20 --model-prior 1,4", sw.BayesianAveraging("g", 20, (1, 4))),
    ],
)
def test_the_shell_gives_the_librarys_fit(options, model, shell, homes):
    result = shell.json(f"{FIT} {options}")
    model.fit(homes.drop(columns="price"), homes["price"])
    assert result["n_rows"] == 60
    assert result["coefficients"] == pytest.approx(model.coef_table()["coef"].to_dict())
    assert result["intercept"] == pytest.approx(model.intercept_)
    assert model.title in shell(f"{FIT} {options}").stdout


def test_reader_options_and_standard_input(shell, homes):
    expected = coefs(shell.json(f"{FIT} -m bayes"))
    text = homes.rename(columns={"area": "Fläche"}).to_csv(sep=";", decimal=",").encode("cp1252")
    result = shell.json("fit - -t PRICE -m bayes --encoding cp1252 --separator ';' --decimal ,", stdin=text)
    assert coefs(result) == pytest.approx(expected)
    assert "no name in the header" in " ".join(result["notes"])


def test_columns_are_chosen_and_multiplied(shell):
    result = shell.json(f"{FIT} -m lasso --drop district --square area --interact area,age --categories rooms")
    assert {"area^2", "area:age", "rooms=3"} < set(result["coefficients"])
    result = shell.json(f"{FIT} -m lasso --columns area --columns age --squares --interactions")
    assert list(result["coefficients"]) == ["area", "age", "area^2", "age^2", "area:age"]


def test_counts_repeat_rows_and_weights_have_no_scale(shell, homes):
    homes.assign(big=homes["rooms"] * 1000, n=homes["rooms"]).to_csv("weighted.csv", index=False)
    homes.loc[homes.index.repeat(homes["rooms"])].to_csv("repeated.csv", index=False)

    def fit(options):
        return coefs(shell.json(f"fit {options} -t price -m bayes"))

    assert fit("weighted.csv --counts n --drop big") == pytest.approx(fit("repeated.csv"))
    assert fit("weighted.csv --weights n --drop big") == pytest.approx(fit("weighted.csv --weights big --drop n"))


def test_large_files_are_reduced_to_the_same_fit(shell, homes, monkeypatch):
    expected = shell.json(f"{FIT} -m bayes --drop district")
    homes[:25].to_parquet("a.parquet")
    homes[25:].to_parquet("b.parquet")
    monkeypatch.setattr(streaming, "LARGE_CELLS", 0)
    result = shell.json("fit a.parquet b.parquet -t price -m bayes --drop district --report page.html")
    assert "cross-products" in result["notes"][-1]
    assert coefs(result) == pytest.approx(coefs(expected))
    assert [row["method"] for row in result["held_out"]] == ["bayes", "mean only"]


def test_fold_groups_give_a_large_file_the_folds_of_a_loaded_one(shell, monkeypatch):
    rng = np.random.default_rng(0)
    patient = rng.integers(0, 1500, 4000)
    X = rng.normal(size=(1500, 3))[patient] + rng.normal(0, 0.1, (4000, 3))
    frame = pd.DataFrame(X, columns=list("abc")).assign(patient=patient, y=X[:, 0] + rng.normal(size=1500)[patient])
    frame.to_csv("visits.csv", index=False)
    lines = [f"{command} visits.csv -t y -m lasso --fold-groups patient --seed 3" for command in ("fit", "compare")]
    loaded_fit, loaded_scores = map(shell.json, lines)
    monkeypatch.setattr(streaming, "LARGE_CELLS", 0)
    fit, scores = map(shell.json, lines)
    assert any("cross-products" in note for note in fit["notes"])
    assert list(fit["coefficients"]) == list("abc")
    assert fit["alpha"] == pytest.approx(loaded_fit["alpha"])
    # The mean has nothing to tune, so its error depends on the outer folds alone.
    for key in ("error", "std_error"):
        assert scores["methods"][-1][key] == pytest.approx(loaded_scores["methods"][-1][key], rel=1e-9)

    frame.assign(patient="one").to_csv("visits.csv", index=False)
    for line in lines:
        assert "'patient' fall into too few folds" in shell.error(line)


def test_names_stay_text_in_the_terminal_and_the_report(shell, homes):
    homes.rename(columns={"area": "<script>[bold]\x1b[2J"}).to_csv("odd.csv", index=False)
    result = shell("fit odd.csv -t price --report page.html")
    assert r"<script>[bold]\x1b[2J" in result.stdout
    assert "\x1b" not in result.output
    page = Path("page.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "5-fold" in page


def test_a_warning_is_one_line_in_shell_terms(shell):
    result = shell(f"{FIT} -m bayes --sampler adaptive --steps 8")
    [warning] = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
    assert warning.startswith("Warning: ")
    assert "--steps" in warning
    assert "n_steps" not in result.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--alpha 1", "--alpha does not apply to --method auto. It is for: lasso, ewa."),
        ("-m lasso --size 0", "--size does not apply"),
        ("-m lasso --alpha 1 --rule 1se", "--rule needs --alpha cv"),
        ("-m lasso --alpha much", "--alpha must be one of"),
        ("-m subset --size 2 --criterion bic", "--criterion has no effect"),
        ("-m subset --size 3 --max-size 2", "--size 3 is above --max-size 2"),
        ("-m bayes --g 3", "--g applies only with --coef-prior 'g'"),
        ("--steps 0", "--steps must be a whole number of at least 1; got 0"),
        ("--seed -1", "--seed must be"),
        ("--include ara", "'area'"),
        ("--group area,age --group age", "two groups"),
        ("--squares --square area", "not both"),
        ("--fold-groups district", "needs folds"),
        ("-m lasso --fold-groups Price", "--fold-groups needs a column of its own"),
        ("--drop age --include age", "'age' is not a predictor. It was left out: dropped on request."),
        ("--scheduler nonsense://", "is not the address of a Dask scheduler"),
        ("--scheduler no-port", "is not the address of a Dask scheduler"),
        ("--date-order ymd", "--date-order must be"),
        ("--encoding utf-16", "Set --encoding"),
        ("--save ./homes.csv", "also an input"),
        ("--save link.csv", "also an input"),
        ("--save out --report ./out", "also the file for --save"),
        ("--save missing/model.sw", "there is no folder"),
        ("--report .", "needs the name of a file"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(options, message, shell):
    before = Path("homes.csv").read_bytes()
    Path("link.csv").symlink_to("homes.csv")
    assert message in shell.error(f"{FIT} {options}")
    assert sorted(path.name for path in Path().iterdir()) == ["homes.csv", "link.csv"]
    assert Path("homes.csv").read_bytes() == before


def test_one_row_is_refused(shell, homes):
    homes[:1].to_csv("one.csv", index=False)
    assert "at least two" in shell.error("fit one.csv -t price")


def test_the_users_own_names_are_not_taken_for_parameters():
    message = "In column 'max_time', line 3 of max_size.csv: 'alpha=1' is not a number."
    assert in_shell_terms(message) == message
