"""The commands and their options. Each imports its work only when it runs."""

from types import SimpleNamespace
from typing import Annotated

import typer

from sparsewise import __version__
from sparsewise.cli import options as o
from sparsewise.cli.reproduce import reproduce
from sparsewise.cli.terminal import guarded

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sparsewise {__version__}")
        raise typer.Exit


@app.callback()
def sparsewise(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Linear regression with many candidate predictors. Start with: sparsewise demo"""


def demo(
    save: o.Save = None,
    report: o.Report = None,
    data: Annotated[
        o.Text, typer.Option(metavar="FILE", help="Write the data as CSV, to try other commands on.")
    ] = None,
) -> None:
    """Analyse the diabetes data that scikit-learn ships."""
    from sparsewise.cli.demo import run

    run(save, report, data)


def fit(
    data: o.Data,
    target: o.Target,
    method: Annotated[
        o.Method,
        typer.Option(
            "--method",
            "-m",
            metavar="NAME",
            help="auto (when in doubt), screening (Exponential Screening), subset (best subset), lasso, "
            "ewa (Laplace exponential weights) or bayes (Bayesian model averaging).",
        ),
    ] = o.Method.auto,
    as_json: o.Json = False,
    save: o.Save = None,
    report: o.Report = None,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="The most coefficients to print.")] = 20,
    columns: o.Columns = None,
    drop: o.Drop = None,
    include: o.Include = None,
    group: o.Group = None,
    categories: o.Categories = None,
    weights: o.Weights = None,
    counts: o.Counts = None,
    squares: o.Squares = False,
    square: o.Square = None,
    interactions: o.Interactions = False,
    interact: o.Interact = None,
    fold_groups: o.FoldGroups = None,
    no_intercept: o.NoIntercept = False,
    no_standardize: o.NoStandardize = False,
    sigma: o.Sigma = None,
    prior: o.Prior = None,
    temperature: o.Temperature = None,
    sampler: o.Sampler = None,
    steps: o.Steps = None,
    burn_in: o.BurnIn = None,
    criterion: o.Criterion = None,
    size: o.Size = None,
    max_size: o.MaxSize = None,
    k: o.K = None,
    alpha: o.Alpha = None,
    rule: o.Rule = None,
    refit: o.Refit = False,
    positive: o.Positive = False,
    tau: o.Tau = None,
    cv: o.Cv = None,
    coef_prior: o.CoefPrior = None,
    g: o.G = None,
    model_prior: o.ModelPrior = None,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    sheet: o.Sheet = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    max_time: o.MaxTime = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Fit a model to a table, and say which columns matter.

    For example: sparsewise fit houses.csv --target price --save houses.sw --report houses.html
    """
    given = SimpleNamespace(**locals())
    from sparsewise.cli.fit import run

    run(given)


def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from fit --save or sw.save.")],
    data: o.Data,
    output: Annotated[o.Text, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")] = None,
    keep: Annotated[
        o.Names, typer.Option(metavar="NAMES", help="Columns to copy to the output, such as an ID.")
    ] = None,
    level: Annotated[
        o.Real, typer.Option(metavar="X", help="The probability within the bounds. Default: 0.95.")
    ] = None,
    mean: Annotated[bool, typer.Option("--mean", help="Bound the expected value, not a new observation.")] = False,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    sheet: o.Sheet = None,
) -> None:
    """Write a CSV with a prediction for each row, and bounds where the model has them.

    For example: sparsewise predict houses.sw new.csv --keep address --output prices.csv
    """
    given = SimpleNamespace(**locals())
    from sparsewise.cli.predict import run

    run(given)


def compare(
    data: o.Data,
    target: o.Target,
    methods: Annotated[
        o.Names,
        typer.Option("--methods", "--method", "-m", metavar="NAMES", help=f"Default: {','.join(o.Method)}."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="The number of folds.")] = 10,
    as_json: o.Json = False,
    columns: o.Columns = None,
    drop: o.Drop = None,
    include: o.Include = None,
    categories: o.Categories = None,
    weights: o.Weights = None,
    counts: o.Counts = None,
    squares: o.Squares = False,
    square: o.Square = None,
    interactions: o.Interactions = False,
    interact: o.Interact = None,
    fold_groups: o.FoldGroups = None,
    no_intercept: o.NoIntercept = False,
    no_standardize: o.NoStandardize = False,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    sheet: o.Sheet = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    steps: o.Steps = None,
    max_time: o.FoldTime = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Cross-validate each method on a table, beside predicting the mean.

    For example: sparsewise compare houses.csv --target price --methods auto,lasso
    """
    given = SimpleNamespace(**locals())
    from sparsewise.cli.compare import run

    run(given)


for _command in (demo, fit, predict, compare, reproduce):
    app.command()(guarded(_command))
