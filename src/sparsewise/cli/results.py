"""A fitted model as text, as JSON and as files."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sparsewise.cli.held_out import HeldOut
from sparsewise.cli.study import Study
from sparsewise.cli.terminal import tell
from sparsewise.io.atomic import atomic_write
from sparsewise.io.models import save
from sparsewise.runtime.words import shortened

_SCALARS = ("alpha", "tau", "dual_gap", "size", "criterion", "certified", "gap", "at_cap", "rss", "sparse_share")
_JSON_NAMES = {"coef": "coefficients"}


def paragraph(*sentences: str) -> str:
    return textwrap.fill(" ".join(sentences), 100, break_on_hyphens=False)


def top_models_text(model: Any, count: int = 5) -> str:
    if not hasattr(model, "top_models"):
        return ""
    top = model.top_models(count)
    lines = [f"{row.weight:7.2%}  {shortened(row.features, 8) or '(no column)'}" for row in top.itertuples()]
    beside = ["the columns forced in"] * bool(model.include) + ["the diffuse part"] * hasattr(model, "sparse_share_")
    return "\n".join(["Top models, by weight" + f", beside {' and '.join(beside)}" * bool(beside), *lines])


def model_json(model: Any) -> dict[str, Any]:
    table = model.coef_table()
    result = {"n_columns": len(table), "intercept": model.intercept_, "sigma": model.sigma_}
    result |= {_JSON_NAMES.get(name, name): column.to_dict() for name, column in table.items()}
    result |= {name: getattr(model, f"{name}_") for name in _SCALARS if hasattr(model, f"{name}_")}
    for name in ("top_models", "credible_sets"):
        if hasattr(model, name):
            result[name] = getattr(model, name)().drop(columns="support").to_dict("records")
    return result | ({"diagnostics": asdict(model.diagnostics_)} if hasattr(model, "diagnostics_") else {})


def save_model(model: Any, study: Study, path: str) -> None:
    save(model, path, recipe=study.recipe)
    tell(f"Saved the model to {path}.")


def write_report(model: Any, method: str, study: Study, held_out: HeldOut, path: str) -> None:
    from sparsewise.report.page import render_page

    predicted = held_out.predicted.get(method)
    page = render_page(
        model,
        title=f"{study.recipe.target} in {Path(study.table.label).name}",
        target=study.recipe.target,
        data_notes=study.notes(),
        observed=None if predicted is None else study.batch.y,
        predicted=predicted,
        held_out=held_out.scores[["method", "error", "std_error", "seconds"]],
        held_out_note=f"From {held_out.folds}-fold cross-validation: no row is predicted by a fit that saw it.",
    )
    with atomic_write(path) as file:
        file.write(page.encode())
    tell(f"Wrote the report to {path}.")
