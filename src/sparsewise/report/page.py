"""One self-contained HTML page about a fitted model, for a reader who is no statistician."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib import style
from matplotlib.figure import Figure

from sparsewise import __version__
from sparsewise.report import plot, wording
from sparsewise.report.fitted import LIKELY, has_diffuse_part, is_posterior, leading_columns, paired, ranked_columns
from sparsewise.report.plot.columns import draw_top_models
from sparsewise.report.plot.errors import draw_predictions, draw_residuals
from sparsewise.report.summary import printable
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.words import counted

_FIRST_ROWS, _MOST_ROWS, _MOST_SETS = 12, 100, 5
_MAP_PATTERNS, _MAP_ROWS = 30, 12
_WIDTH, _HEIGHT = 4.3, 3.2  # inches: two fit side by side on a desktop, and one is legible on a phone
_INK = "#39424e"
_STYLE = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "svg.fonttype": "none",  # the browser draws the text, so that names in any script are legible
    "svg.hashsalt": "sparsewise",  # the same model gives the same page
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], _INK),
}


class Picture(NamedTuple):
    source: str
    title: str
    caption: str


def render_page(
    model: Any,
    *,
    title: str = "Regression report",
    target: str = "y",
    data_notes: Sequence[str] = (),
    observed: Any = None,
    predicted: Any = None,
    held_out: pd.DataFrame | None = None,
    held_out_note: str | None = None,
) -> str:
    """The page as text, to be saved as UTF-8. It has no script and makes no request.

    Parameters
    ----------
    model
        Any fitted linear estimator.
    title, target : str
        The page's heading, and the name of y.
    data_notes : list of str
        What was done to the data, one sentence each.
    observed, predicted : arrays, optional
        Values of y, and predictions of them by a fit that did not see those rows.
    held_out : DataFrame, optional
        A comparison, with columns `method`, `error` (mean squared), `std_error` and `seconds`.
    held_out_note : str, optional
        How the rows were held out.
    """
    ranked, target = ranked_columns(model), printable(str(target))
    if (observed is None) != (predicted is None):
        raise ValueError("Give both observed and predicted, or neither.")
    pairs = None if observed is None else paired(observed, predicted)
    shown = leading_columns(model, ranked, _MOST_ROWS)
    rows = _rows(model, shown)
    sets = model.credible_sets().query("size > 1").to_dict("records") if is_posterior(model) else []
    return _template().render(
        title=str(title),
        target=target,
        version=__version__,
        model=model,
        facts=model.summary(0).facts,
        finding=wording.finding(model, ranked, shown, len(sets)),
        measure=_measure(model),
        first_rows=rows[:_FIRST_ROWS],
        further_rows=rows[_FIRST_ROWS:],
        unlisted=len(ranked) - len(shown),
        intervals=is_posterior(model),
        certainty=wording.certainty(model),
        sets=sets[:_MOST_SETS],
        accuracy=pairs and wording.accuracy(*pairs, target),
        comparison=[] if held_out is None else _comparison(held_out),
        held_out_note=held_out_note,
        computation=wording.computation(model),
        data_notes=[data_notes] if isinstance(data_notes, str) else list(data_notes or ()),
        pictures=_pictures(model, pairs),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("sparsewise.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=wording.figure, percent=wording.percent, counted=counted, listed=wording.listed, plain=printable
    )
    return environment.get_template("page.html")


def _measure(model: Any) -> str:
    """The heading of the bars in the table of columns."""
    if not hasattr(model, "inclusion_"):
        return "Relative strength"
    if not is_posterior(model):
        return "Weight"
    return "Chance it stands out" if has_diffuse_part(model) else "Chance it matters"


def _rows(model: Any, columns: pd.DataFrame) -> list[dict[Any, Any]]:
    """The table of columns, with each bar's length as `share`."""
    importance, averaged = columns["importance"].where(~columns["forced"], 0.0), hasattr(model, "inclusion_")
    share = importance if averaged else importance / (importance.max() or 1.0)
    label = share.map(wording.percent if averaged else "{:.2f}".format)
    return columns.assign(name=columns.index, share=share, label=label, faint=averaged & (share < LIKELY)).to_dict(
        "records"
    )


def _comparison(held_out: pd.DataFrame) -> list[dict[Any, Any]]:
    """Root mean squared errors, best first. By the delta method, se(√e) = se(e) / 2√e."""
    if missing := sorted({"method", "error", "std_error", "seconds"} - set(held_out)):
        raise ValueError(f"held_out has no column {missing[0]!r}.")
    table = held_out.astype({"method": str, "error": float, "std_error": float, "seconds": float})
    table = table.sort_values("error", kind="stable").reset_index(drop=True)
    root = np.sqrt(table["error"])
    spread = (table["std_error"] / (2 * root)).mask(root == 0, 0.0)
    table = table.assign(error=root, std_error=spread, share=root / (root.max() or 1.0))
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _pictures(model: Any, pairs: tuple[Floats, Floats] | None) -> dict[str, list[Picture]]:
    """The plots that this model supports, by section."""
    sections: dict[str, list[Picture]] = {"certainty": [], "accuracy": [], "computation": []}

    def add(section: str, draw: Callable[..., Any], title: str, caption: str) -> None:
        sections[section].append(Picture(_image(draw), title, caption))

    if hasattr(model, "top_models") and (top := model.top_models(_MAP_PATTERNS))["size"].iloc[0]:
        add(
            "certainty",
            partial(draw_top_models, model, top, _MAP_ROWS),
            "The leading combinations of columns",
            "Each vertical strip is one combination, as wide as its weight. An unbroken row is a column that they all "
            "use. Rows that take turns are columns that can stand in for each other.",
        )
    if pairs:
        add(
            "accuracy",
            partial(draw_predictions, *pairs),
            "Predictions against the truth",
            "The closer the held-out rows lie to the dashed line, the better.",
        )
        add(
            "accuracy",
            partial(draw_residuals, *pairs),
            "The errors",
            "An even band around zero is healthy. A curve or a funnel is a pattern that the model misses.",
        )
    if hasattr(model, "cv_errors_"):
        add(
            "computation",
            partial(plot.cross_validation, model),
            "How the size or penalty was chosen",
            "Each setting was scored on rows left out of its fit, and lower is better. The winner's score is a little "
            "optimistic, because it was picked for being low.",
        )
    if getattr(model, "trace_", None) is not None:
        add(
            "computation",
            partial(plot.trace, model),
            "The sampler's runs",
            "Each colour is an independent run. They should overlap, and show no lasting drift.",
        )
    return sections


def _image(draw: Callable[..., Any]) -> str:
    """A plot as the address of an image, in a style that owes nothing to the user's settings."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        figure, svg = Figure(figsize=(_WIDTH, _HEIGHT), layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
