import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from sparsewise.cli import app
from sparsewise.experiments import aggregation, criteria, digit, phase, rademacher
from sparsewise.experiments.images import load_images
from sparsewise.experiments.trials import Trials


def reproduce(folder, *arguments):
    return CliRunner().invoke(app, ["reproduce", "--output", str(folder), "--jobs", "1", *map(str, arguments)])


def drawn(result, folder):
    return {path.stem for path in result.write(folder, "x") if path.read_bytes().startswith(b"\x89PNG")}


def test_screening_beats_the_lassos_on_random_signs(tmp_path):
    result = rademacher.run(Trials(2))
    (table,) = result.tables.values()
    errors = table.groupby("method")["error"].mean()
    assert errors["ES"] < 1.5 * errors["Oracle"] < errors["LassoCV"] < errors["Lasso"]
    assert table.query("method == 'Lasso'")["published"].tolist() == [1.48, 3.32]
    assert drawn(result, tmp_path) == {"x-errors", "x-trace"}


def test_only_msc_survives_many_columns(tmp_path):
    result = criteria.run(Trials(4))
    sizes, risks = (table.query("p == 1000").set_index("method") for table in result.tables.values())
    assert_allclose(sizes["kept"], sizes["expected"], rtol=0.5, atol=0.3)
    assert risks["error"]["MSC"] < 10 < risks["error"]["BIC"] < risks["error"]["AIC"]
    assert drawn(result, tmp_path) == {"x-growth"}


def test_screening_is_within_a_constant_of_every_rate(tmp_path):
    result = aggregation.run(Trials(2))
    rates, adaptation = result.tables.values()
    assert set(rates["problem"]) == {"MS", "C", "L", "L_D", "C_D"}
    assert rates["ratio"].between(0.2, 8).all()
    assert (adaptation["ratio"] < 1.5).all()
    assert drawn(result, tmp_path) == {"x-rates", "x-adaptation"}


def test_every_method_has_a_phase_transition(tmp_path):
    result = phase.run(Trials(1))
    losses = list(result.tables.values())[1][["MSC", "Lasso", "EWA", "ES"]]
    assert (losses.iloc[0] < 0.05).all()
    assert (losses.iloc[-1] > 0.3).all()
    assert drawn(result, tmp_path) == {"x-transition"}


def test_seeds_depend_on_the_place_alone():
    def records(*arguments):
        return Trials(*arguments).repeat("", phase.trial, [{"n": 32, "s": 2}, {"n": 64, "s": 1}])

    assert_frame_equal(records(3, 0, 2).query("run < 2"), records(2, 0, 1))
    assert records(2, 0)["error"].is_unique
    assert not np.isin(records(1, 1)["error"], records(1, 0)["error"]).any()


def test_the_digit_without_data_says_so_and_claims_no_published_figure(tmp_path):
    done = reproduce(tmp_path / "new", "digit", "--runs", 2)
    assert done.exit_code == 0
    assert "scikit-learn's" in done.stderr
    assert "26.57" not in done.stdout
    assert done.stdout == (tmp_path / "new" / "digit.md").read_text(encoding="utf-8")
    assert len(list((tmp_path / "new").glob("digit-*.png"))) == 4
    errors = pd.read_csv(tmp_path / "new" / "digit.csv").groupby("method")["error"].mean()
    assert errors["ES"] < errors["Noisy image"]


@pytest.mark.parametrize("name", ["usps.npz", "zip.train", "zip.train.gz"])
def test_usps_is_read_in_each_form(tmp_path, name):
    pixels = np.random.default_rng(0).uniform(-1, 1, (9, 256)).round(3)
    if name == "usps.npz":
        np.savez(tmp_path / name, images=pixels)
    else:
        text = "".join(f"6.0000 {' '.join(map(str, row))} \n" for row in pixels).encode()
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    assert_allclose(load_images(tmp_path / name).pixels, pixels)
    assert_allclose(load_images(tmp_path).pixels, pixels)


def test_the_histogram_counts_each_pair_once():
    pixels = np.random.default_rng(0).standard_normal((600, 16))
    expected = np.histogram(np.corrcoef(pixels)[np.triu_indices(600, 1)], 100, (-1, 1))[0]
    assert_allclose(digit._correlations(pixels).axes[0].patches[0].get_data().values, expected / expected.sum())


@pytest.mark.parametrize(
    ("name", "message"), [("a.npz", "not the USPS"), ("a.txt", "not the USPS"), ("absent", "absent"), ("", "none of")]
)
def test_bad_data_is_named(tmp_path, name, message):
    for file in ("a.npz", "a.txt"):
        (tmp_path / file).write_text("1 2 3\n")
    done = reproduce(tmp_path, "digit", "--data", tmp_path / name)
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_cluster_gives_the_same_table(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(protocol="tcp://", host="127.0.0.1", **options) as cluster:
        remote = reproduce(tmp_path, "criteria", "--runs", 2, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert remote.exit_code == 0
    assert remote.stdout == reproduce(tmp_path, "criteria", "--runs", 2).stdout
