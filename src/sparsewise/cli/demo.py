"""`sparsewise demo`."""

import sparsewise as sw
from sparsewise.cli.held_out import cross_validate
from sparsewise.cli.paths import check_outputs
from sparsewise.cli.results import paragraph, save_model, top_models_text, write_report
from sparsewise.cli.study import Study
from sparsewise.cli.terminal import show, tell
from sparsewise.io import Table, learn_recipe
from sparsewise.io.atomic import atomic_write
from sparsewise.io.frames import FrameSource
from sparsewise.io.models_schema import METHODS

_FOLDS = 5
_NEXT = """Next, on a file of your own, or on this one after `sparsewise demo --data diabetes.csv`:

  sparsewise fit diabetes.csv --target progression --save model.sw --report report.html
  sparsewise predict model.sw diabetes.csv
  sparsewise compare diabetes.csv --target progression"""


def run(save: str | None, report: str | None, data: str | None) -> None:
    check_outputs({"--save": save, "--report": report, "--data": data})
    X, y = sw.datasets.load_diabetes()
    frame = X.join(y)
    table = Table([FrameSource(frame, "the diabetes data")])
    study = Study(table, learn_recipe(table, y.name))
    models = {name: getattr(sw, method.estimator)() for name, method in METHODS.items()}
    _section(
        "Diabetes progression",
        paragraph(
            f"{len(X)} patients, with {X.shape[1]} measurements on each and the progression of the disease a year",
            "later (Efron, Hastie, Johnstone and Tibshirani, 2004). Which measurements predict it, and how well?",
        ),
    )
    screening = study.fit(models["screening"])
    _section(
        "1. Which columns matter?",
        paragraph("Exponential Screening averages the least-squares fits on all subsets, favouring small ones."),
        screening.summary(),
        top_models_text(screening),
    )
    default = study.fit(models["auto"])
    (lower, upper), prediction = default.predict_interval(X[:1])[0], default.predict(X[:1])[0]
    _section(
        "2. How sure can we be?",
        paragraph(
            "The default predictor gives every column a share in a diffuse part, lets a few stand out from it, and",
            "gives intervals. Here inclusion is the chance of standing out, so judge a column by its interval.",
        ),
        default.summary(),
        paragraph(
            f"For someone like the first patient it predicts {prediction:.0f}, with a 95% interval from {lower:.0f}",
            f"to {upper:.0f}. That patient's own value was {y.iloc[0]:.0f}.",
        ),
    )
    held_out = cross_validate(study, models, _FOLDS, 0, None, None)
    _section("3. How well does each method predict?", str(held_out))
    show(_NEXT)
    if data:
        with atomic_write(data) as file:
            file.write(frame.to_csv(index=False).encode())
        tell(f"Wrote the data to {data}.")
    if save:
        save_model(default, study, save)
    if report:
        write_report(default, "auto", study, held_out, report)


def _section(heading: str, *blocks: str) -> None:
    show(f"{heading}\n{'=' * len(heading)}", *blocks)
    print(flush=True)
