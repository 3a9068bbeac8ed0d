import copy
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.report.page import render_page
from sparsewise.report.summary import Summary

MARKUP = '"><img src=x onerror=alert(1)>{{ 7 * 7 }}'
COMPARISON = pd.DataFrame(
    {"method": [MARKUP, "b", "c"], "error": [16, 4, np.nan], "std_error": [4, 1, np.nan], "seconds": [1, 2, 3]}
)
# The page may run no script, so the measuring is done by a parent page that holds it in frames.
PROBE = """<body><script>
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument;
  page.querySelectorAll("details").forEach(details => details.open = true);
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => image.naturalWidth),
    names: [...page.querySelectorAll("tbody th")].map(cell => cell.textContent),
    title: page.title,
    scripts: page.scripts.length,
    requests: frame.contentWindow.performance.getEntriesByType("resource").length,
  };
}));
</script>"""


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def changed(model, **attributes):
    model = copy.copy(model)
    vars(model).update(attributes)
    return model


@pytest.fixture(scope="module")
def pages(models, data):
    texts = {"title": MARKUP, "target": MARKUP, "data_notes": [MARKUP, "N" * 200], "held_out_note": MARKUP}
    return {
        name: render_page(model, observed=data.y, predicted=model.predict(data.X), held_out=COMPARISON, **texts)
        for name, model in models.items()
    }


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("auto", ["Chance it stands out", "95% range", "spread thinly"]),
        ("bayes", ["7 of 9 columns stand out", "Chance it matters", "Exact"]),
        ("screening", ["not a probability", "random sampling"]),
        ("subset", ["Proven best", "p-values would overstate", "larger than they are"]),
        ("lasso", ["Converged", "p-values would overstate", "pulled towards zero"]),
        ("ewa", ["blend of all", "random sampling"]),
    ],
)
def test_each_method_is_described_in_its_own_terms(pages, name, phrases):
    text = words(pages[name])
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert ("Chance" in text) == ("95% range" in text) == (name in ("auto", "bayes"))


def test_pages_are_self_contained(pages):
    for page in pages.values():
        assert "<script" not in page
        assert "<img src=x" not in page
        assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_held_out_figures(models, pages):
    observed = np.array([-5.0, 5.0, -5.0, 5.0])
    text = words(render_page(models["bayes"], observed=observed, predicted=observed + 3))
    assert "64% of the variation explained On held-out rows the typical error is 3, against 5" in text
    assert "figures are rough" in text
    assert "No better than the average" in words(render_page(models["bayes"], observed=observed, predicted=-observed))
    assert f"b 2 ± 0.25 2.00 {MARKUP} 4 ± 0.5 1.00 c no result" in words(pages["lasso"])
    assert "Not measured" in words(render_page(models["bayes"]))


def test_unfinished_work_is_flagged(models):
    stopped = replace(models["ewa"].diagnostics_, converged=False, timed_out=True)
    for model, phrase in [
        (changed(models["ewa"], diagnostics_=stopped), "Not converged. Time ran out"),
        (changed(models["subset"], certified_=False, gap_=1.0), "a better one may exist"),
        (changed(models["subset"], certified_=False), "not all complete"),
        (changed(models["lasso"], dual_gap_=1.0), "stopped short"),
        (changed(models["lasso"], n_alphas=500), "100 of 500 penalties"),
    ]:
        page = render_page(model)
        assert phrase in words(page)
        assert 'class="status warning"' in page


def test_forced_columns_are_no_finding_and_twins_are_a_set(data):
    X = data.X.assign(twin=data.X["_a"])
    text = words(render_page(sw.BayesianAveraging(include=["g"]).fit(X, data.y)))
    assert "g always in" in text
    assert "very probably matters: _a and twin" in text


def test_only_the_columns_listed_get_intervals(described):
    X = np.random.default_rng(0).normal(size=(40, 300))
    page = render_page(sw.SparseRegressor().fit(X, 5 * X[:, 0] + np.sin(np.arange(40))))
    assert len(described) == page.count('<th scope="row">') == 100


def test_the_finding_tells_of_twins_that_split_their_inclusion(data):
    X = data.X[["g", "h"]].assign(**dict.fromkeys(["a", "b", "c"], data.y + data.X["_a"]))
    text = words(render_page(sw.BayesianAveraging().fit(X, data.y)))
    assert "No single column stands out The evidence points to 1 set of columns" in text


def test_the_finding_tells_of_a_clear_effect_that_does_not_stand_out(models):
    inclusion = np.select([np.arange(18) == 1, np.arange(18) == 2], [0.7, 0.2], 0.01)
    text = words(render_page(changed(models["auto"], inclusion_=inclusion)))
    assert "The evidence is moderate for $x_1$. The 95% range also excludes zero for _a," in text


def test_a_penalty_at_the_end_of_its_range_is_flagged(models):
    model = models["lasso"]
    for alpha, flagged in ((model.alphas_[-1], True), (model.alphas_[-2], False)):
        assert ("weakest that was tried" in words(render_page(changed(model, alpha_=alpha)))) == flagged


def test_a_model_with_no_column(data):
    model = sw.Lasso(alpha=1e6).fit(data.X, data.y)
    assert "No column is in the model" in words(render_page(model, observed=data.y, predicted=model.predict(data.X)))


def test_the_page_owes_nothing_to_the_users_style(models):
    expected = render_page(models["lasso"])
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert render_page(models["lasso"]) == expected
        assert matplotlib.rcParams["axes.facecolor"] == "black"


def test_bad_arguments(models):
    with pytest.raises(ValueError, match="both observed and predicted"):
        render_page(models["lasso"], observed=[1.0])
    with pytest.raises(ValueError, match="no column 'seconds'"):
        render_page(models["lasso"], held_out=COMPARISON.drop(columns="seconds"))


def test_a_summary_keeps_names_as_text():
    name = "<b>\x1b[2J\u00a0€"
    summary = Summary("Heading", {"Fact": name}, pd.DataFrame({"coef": [1.0]}, index=[name]), [name])
    assert summary.count("<b>\\x1b[2J\u00a0€") == 3
    assert "<b>" not in summary._repr_html_()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_pages_in_a_browser(pages, data, tmp_path):
    frames = [(page, width) for page in pages.values() for width in (320, 1200)]
    probe = tmp_path / "probe.html"
    tags = "".join(f'<iframe width={width} srcdoc="{html.escape(page)}"></iframe>' for page, width in frames)
    probe.write_text(f'<meta charset="utf-8">{PROBE}{tags}', encoding="utf-8")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{feature}" for feature in quiet)]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    results = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert len(results) == len(frames)
    for seen in results:
        assert (seen["overflow"], seen["scripts"], seen["requests"], seen["title"]) == (0, 0, 0, MARKUP)
        assert len(seen["images"]) >= 3
        assert min(seen["images"]) > 0
        assert {*data.names[:5], MARKUP} <= set(seen["names"])
