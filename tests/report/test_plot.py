import io
import subprocess
import sys
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import sparsewise as sw

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def marked(ax):
    return next(line for line in ax.lines if line.get_linestyle() == "--").get_xdata()[0]


def test_inclusion_has_one_bar_for_each_feature(models, data, ax):
    model = models["bayes"]
    assert sw.plot.inclusion(model, ax=ax) is ax
    bars = dict(zip(row_names(ax), (bar.get_width() for bar in ax.patches), strict=True))
    assert len(bars) == data.X.shape[1]
    assert (bars["g"], bars["shop"]) == (model.inclusion_[6], model.inclusion_[-1])
    assert list(bars.values()) == sorted(bars.values(), reverse=True)
    assert ax.get_xlabel() == "Inclusion probability"


def test_screening_is_not_called_a_probability(models, ax):
    assert "not a probability" in sw.plot.inclusion(models["screening"], ax=ax).get_xlabel()
    assert "probability" not in sw.plot.top_models(models["screening"], ax=ax).get_xlabel()


def test_coefficients_and_intervals_are_the_models_own_times_the_scale(models, ax):
    sw.plot.coefficients(models["bayes"], scale={"_a": 10}, ax=ax)
    row, (intervals, points) = row_names(ax).index("_a"), ax.collections
    assert points.get_offsets()[row, 0] == pytest.approx(10 * models["bayes"].coef_[2])
    assert intervals.get_segments()[row][:, 0] == pytest.approx(10 * models["bayes"].coef_interval()[2])
    assert sum(name.startswith("shop=") for name in row_names(ax)) == 6


@pytest.mark.parametrize("name", ["screening", "subset", "lasso", "ewa"])
def test_no_interval_is_drawn_where_the_model_has_none(models, name, ax):
    sw.plot.coefficients(models[name], ax=ax)
    assert len(ax.collections) == 1
    assert "$x_1$" in row_names(ax)


def test_only_the_coefficients_shown_get_intervals(models, described, ax):
    sw.plot.coefficients(models["auto"], 3, ax=ax)
    assert len(described) == 3


def test_a_level_with_no_rows_stays_with_its_column(data, ax):
    X = data.X.astype({"shop": pd.CategoricalDtype(list("abcdefghijz"))})
    sw.plot.inclusion(sw.BayesianAveraging().fit(X, data.y), ax=ax)
    assert row_names(ax).count("shop") == 1


def test_the_profile_has_a_stem_for_each_column_at_its_place(models, ax):
    model, at = models["auto"], pd.Series(1100.0 + 2 * np.arange(18), name="$nm")
    sw.plot.profile(model, at=at, scale=np.full(18, 2), ax=ax)
    sw.plot.profile(model, "inclusion", at=at, ax=ax)
    for stems, values in zip(ax.collections, (2 * model.coef_, model.inclusion_), strict=True):
        np.testing.assert_array_equal(np.array(stems.get_segments())[:, 1], np.column_stack([at, values])[values != 0])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$nm", "Inclusion probability")


def test_a_crowded_profile_keeps_its_peaks(ax):
    coefs = np.random.default_rng(0).normal(size=100_000)
    coefs[[70_000, 70_001]] = 50, -40
    names = [f"x{j}" for j in range(len(coefs))]
    sw.plot.profile(SimpleNamespace(coef_table=True, coef_=coefs, encoding_=SimpleNamespace(column_names=names)), ax=ax)
    tips = np.array(ax.collections[0].get_segments())[:, 1].tolist()
    assert len(tips) <= 4000
    assert [70_000, 50] in tips
    assert [70_001, -40] in tips


def test_the_largest_residuals_are_named_by_their_index(ax):
    x, y = np.zeros(4), np.array([1.0, -5, 0, 3])
    sw.plot.residuals(SimpleNamespace(predict=np.asarray), x, pd.Series(y, list("abcd")), 2, ax=ax)
    sw.plot.residuals(SimpleNamespace(predict=np.asarray), x, y, 1, ax=ax)
    assert [(text.get_text(), text.xy[1]) for text in ax.texts] == [("b", -5), ("d", 3), ("1", -5)]


@pytest.mark.parametrize(("largest", "scale"), [(200, "log"), (20, "linear")])
def test_a_steep_criterion_is_drawn_on_a_log_scale(largest, scale, ax):
    table = pd.DataFrame({"size": [1, 2, 3], "rank": 1, "certified": True, "msc": [largest, 10, 11]})
    assert sw.plot.criterion(table, ax=ax).get_yscale() == scale


def test_the_map_holds_each_pattern_at_its_weight(models, ax):
    top = models["bayes"].top_models(4)
    mesh = sw.plot.top_models(models["bayes"], 4, ax=ax).collections[0]
    assert np.diff(mesh.get_coordinates()[0, :, 0]).tolist() == pytest.approx(top["weight"].to_numpy())
    cells = dict(zip(row_names(ax), mesh.get_array().tolist(), strict=True))
    assert [cell != 3 for cell in cells["g"]] == ["g" in features for features in top["features"]]
    assert (cells["$x_1$"][0], cells["shop"][0], cells["_a"][0]) == (0, 1, 2)


@pytest.mark.parametrize(("name", "best"), [("bic", "idxmin"), ("adjusted_r2", "idxmax")])
def test_criterion_marks_the_best_size(data, name, best, ax):
    table = sw.best_subsets(data.X, data.y, n_best=2)
    table.loc[table["size"] > 7, "certified"] = False
    sw.plot.criterion(table, name, ax=ax)
    assert ax.lines[0].get_ydata() == pytest.approx(table.query("rank == 1")[name].to_numpy())
    assert marked(ax) == table["size"][getattr(table[name], best)()]
    assert {"Not proven", "Runners-up"} < {text.get_text() for text in ax.get_legend().get_texts()}
    with pytest.raises(ValueError, match="no value of 'cp'"):
        sw.plot.criterion(table.assign(cp=np.nan), "cp")


def test_criterion_of_a_cross_validated_subset(models, ax):
    assert marked(sw.plot.criterion(models["subset"], ax=ax)) == models["subset"].size_


@pytest.mark.parametrize("name", ["lasso", "ewa"])
def test_cross_validation_marks_alpha(models, name, ax):
    assert marked(sw.plot.cross_validation(models[name], ax=ax)) == models[name].alpha_
    assert ax.lines[0].get_ydata() == pytest.approx(models[name].cv_errors_)


def test_the_path_names_its_lines_without_overlap(data, ax):
    path = sw.lasso_path(data.X, data.y)
    sw.plot.lasso_path(path, alpha=0.5, ax=ax)
    assert {text.get_text(): text.xy[1] for text in ax.texts}["_a"] == path.coefs[2, -1]
    assert np.diff(sorted(text.xyann[1] for text in ax.texts)).min() > 0.05
    assert marked(ax) == 0.5
    assert ax.xaxis_inverted()


@pytest.mark.parametrize("what", ["score", "size"])
def test_trace_has_a_line_for_each_chain(models, what, ax):
    model = models["screening"]
    sw.plot.trace(model, what, ax=ax)
    assert len(ax.lines) == model.diagnostics_.n_chains
    assert np.isin(ax.lines[0].get_ydata(), getattr(model.trace_, what)).all()


def test_residuals_and_predictions(models, data, ax):
    fitted = models["lasso"].predict(data.X)
    sw.plot.residuals(models["lasso"], data.X, data.y, ax=ax)
    sw.plot.predictions(models["lasso"], data.X, data.y, ax=ax)
    for points, heights in zip(ax.collections, (data.y - fitted, data.y), strict=True):
        np.testing.assert_allclose(points.get_offsets(), np.column_stack([fitted, heights]))


def test_a_million_rows_become_a_density_that_counts_them_all(ax):
    x, noise = np.random.default_rng(0).normal(size=(2, 1_000_000))
    sw.plot.residuals(SimpleNamespace(predict=np.asarray), x, 1.5 * x + noise, ax=ax)
    counts, trend = ax.collections[0].get_array(), ax.lines[-1]
    assert len(counts) < 5000
    assert counts.sum() == len(x)
    assert trend.get_ydata() == pytest.approx(0.5 * trend.get_xdata(), abs=0.03)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_twenty_thousand_columns_stay_readable(ax):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 20_000))
    y = 5 * X[:, 12_345] + rng.normal(size=60)
    model = sw.BayesianAveraging(n_steps=4000, burn_in=500).fit(X, y)
    for draw in (sw.plot.inclusion, sw.plot.coefficients, sw.plot.top_models):
        ax.clear()
        names = row_names(draw(model, ax=ax))
        assert names[0] == "x12345"
        assert len(names) <= 20
        assert ax.get_ylabel().endswith("of 20,000 columns")
    with pytest.raises(ValueError, match="at most 3,000 names"):
        sw.plot.inclusion(model, 20_000)
    ax.clear()
    sw.plot.lasso_path(sw.lasso_path(X, y, n_alphas=20), ax=ax)
    assert (len(ax.texts), ax.texts[0].get_text()) == (8, "x12345")


@pytest.mark.parametrize("name", ["inclusion", "coefficients", "top_models", "lasso_path"])
def test_names_stay_plain_text(models, data, name, ax):
    getattr(sw.plot, name)(sw.lasso_path(data.X, data.y) if name == "lasso_path" else models["bayes"], ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    for text in (">$x_1$<", ">_a<", r">$\frac{$<", "&lt;script&gt;"):
        assert text in svg.getvalue()
    assert ax.get_position().width > 0.5  # a very long name leaves room for the plot


@pytest.mark.filterwarnings("error")
def test_a_model_with_no_column_still_draws(data, ax):
    sw.plot.coefficients(sw.Lasso(alpha=1e6).fit(data.X, data.y), ax=ax)
    sw.plot.top_models(sw.BayesianAveraging().fit(data.X, np.ones(len(data.y))), ax=ax)
    assert [text.get_text() for text in ax.texts] == ["No column is in the model"] * 2


@pytest.mark.parametrize(
    ("plot", "name", "options", "message"),
    [
        ("inclusion", "lasso", {}, "average over patterns.*got a Lasso"),
        ("top_models", "subset", {}, "average over patterns"),
        ("trace", "bayes", {}, "sampled, not enumerated"),
        ("trace", "screening", {"what": "rss"}, "what must be one of"),
        ("criterion", "lasso", {}, "use cross_validation"),
        ("criterion", "bayes", {}, "best_subsets"),
        ("cross_validation", "bayes", {}, "cross-validated"),
        ("lasso_path", "lasso", {}, r"sparsewise\.lasso_path"),
        ("profile", "lasso", {"what": "inclusion"}, "average over patterns"),
        ("profile", "bayes", {"what": "inclusion", "scale": [1]}, "not to inclusions"),
        ("profile", "lasso", {"at": ["a"] * 18}, "at must hold a finite number"),
        ("inclusion", "bayes", {"n": 0}, "n must be"),
        ("coefficients", "lasso", {"scale": [1, 2]}, "each of the 18 columns"),
        ("coefficients", "lasso", {"scale": {"nope": 2}}, "'nope'"),
    ],
)
def test_errors_say_what_is_needed(models, plot, name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(sw.plot, plot)(models[name], **options)


def test_unfitted_models_and_bad_rows_are_refused(models, data):
    with pytest.raises(NotFittedError):
        sw.plot.coefficients(sw.Lasso())
    with pytest.raises(ValueError, match="3 observed values for 150"):
        sw.plot.residuals(models["lasso"], data.X, data.y[:3])
    with pytest.raises(ValueError, match="finite"):
        sw.plot.residuals(models["lasso"], data.X, data.y * np.nan)


def test_importing_and_drawing_leave_matplotlib_alone():
    program = """
import sys, matplotlib, numpy
matplotlib.use("pdf")
before = dict(matplotlib.rcParams)
import sparsewise.report.page, sparsewise.report.plot.errors as errors
assert not [name for name in sys.modules if name.startswith(("matplotlib.pyplot", "sparsewise.estimators"))]
assert errors.draw_residuals(numpy.arange(3.0), numpy.ones(3)).figure.number == 1
assert dict(matplotlib.rcParams) == before
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
