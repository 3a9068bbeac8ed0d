"""The options that `fit`, `predict` and `compare` share or pass on, with their help."""

from enum import StrEnum
from typing import Annotated, Any

import typer


class Method(StrEnum):
    auto = "auto"
    screening = "screening"
    subset = "subset"
    lasso = "lasso"
    ewa = "ewa"
    bayes = "bayes"


def _panel(title: str) -> Any:
    def option(metavar: str | None, text: str, *names: str) -> Any:
        return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=title, show_default=False)

    return option


_file, _column = _panel("Reading the file"), _panel("Columns (a list is a,b or the option repeated)")
_method, _run = _panel("Parameters of the methods"), _panel("Running")
Text = str | None
Names = list[str] | None
Real = float | None
Whole = int | None

Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, gzip, Parquet or xlsx: files with the same columns, a folder of Parquet files, or - for stdin.",
    ),
]
Target = Annotated[str, typer.Option("--target", "-t", metavar="NAME", help="The column to predict.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Report = Annotated[Text, typer.Option(metavar="FILE", help="Write an HTML page, with cross-validated predictions.")]
Save = Annotated[Text, typer.Option(metavar="FILE", help="Save the model for sparsewise predict and sw.load.")]

Encoding = Annotated[str, _file("NAME", "Such as cp1252 or utf-16. Default: utf-8.")]
Separator = Annotated[Text, _file("CHAR", r"Between cells; \t is a tab. Default: what the file shows.")]
Decimal = Annotated[Text, _file("CHAR", "The decimal mark, '.' or ','. Default: what the file shows.")]
DateOrder = Annotated[Text, _file("ORDER", "dmy or mdy, for dates such as 01/02/2024.")]
Sheet = Annotated[Text, _file("NAME", "The sheet of a workbook. Default: the largest.")]

Columns = Annotated[Names, _column("NAMES", "Use only these predictors.")]
Drop = Annotated[Names, _column("NAMES", "Leave these out.")]
Include = Annotated[Names, _column("NAMES", "Force these in, unshrunk.", "--include", "--force-in")]
Group = Annotated[Names, _column("NAMES", "Columns that enter together. Repeat it for each group.")]
Categories = Annotated[Names, _column("NAMES", "Read these as labels, such as postcodes.")]
Weights = Annotated[Text, _column("NAME", "A column of relative weights.")]
Counts = Annotated[Text, _column("NAME", "A column of how many times each row occurred.")]
Squares = Annotated[bool, _column(None, "Add the square of every numeric column.", "--squares")]
Square = Annotated[Names, _column("NAMES", "Add the squares of these only.")]
Interactions = Annotated[bool, _column(None, "Add the product of every pair of numeric columns.", "--interactions")]
Interact = Annotated[Names, _column("NAMES", "Add the products among these only.")]
FoldGroups = Annotated[Text, _column("NAME", "A column whose labels keep rows in one fold, such as a patient's ID.")]
NoIntercept = Annotated[bool, _column(None, "Fit through the origin.", "--no-intercept")]
NoStandardize = Annotated[bool, _column(None, "Penalise columns in their own units.", "--no-standardize")]

Sigma = Annotated[Real, _method("X", "screening, subset, lasso, ewa: the noise level. Default: estimated.")]
Prior = Annotated[
    Text, _method("NAME", "screening, subset: screening, size, independent, uniform, or log-weights by size as a list.")
]
Temperature = Annotated[Real, _method("X", "screening: the temperature. Default: 4.")]
Sampler = Annotated[
    Text, _method("NAME", "screening, bayes: auto, exact, adaptive or uniform. ewa: gibbs or langevin.")
]
Steps = Annotated[
    Whole,
    _method("N", "auto, screening, bayes, ewa: steps to average. Default: until converged.", "--steps", "--n-steps"),
]
BurnIn = Annotated[Whole, _method("N", "auto, screening, bayes: steps that each chain discards first.")]
Criterion = Annotated[Text, _method("NAME", "subset: msc, aic, cp, bic, bic-prior, ebic or cv. Default: msc.")]
Size = Annotated[Whole, _method("N", "subset: the best N columns, instead of a criterion.")]
MaxSize = Annotated[Whole, _method("N", "subset: the largest size to consider.")]
K = Annotated[Real, _method("X", "subset: the constant of msc. Default: 1.1.", "--k")]
Alpha = Annotated[Text, _method("X", "lasso, ewa: the penalty, or cv, theory or bound. Default: cv.")]
Rule = Annotated[Text, _method("NAME", "lasso: min, or 1se for a sparser fit. Default: min.")]
Refit = Annotated[bool, _method(None, "lasso: refit the chosen columns by least squares.", "--refit")]
Positive = Annotated[bool, _method(None, "lasso: allow no negative coefficient.", "--positive")]
Tau = Annotated[Real, _method("X", "ewa: the temperature. Default: the noise variance over the number of columns.")]
Cv = Annotated[Whole, _method("N", "subset, lasso, ewa: the folds that choose the size or alpha. Default: 10.")]
CoefPrior = Annotated[Text, _method("NAME", "bayes: zellner-siow, g or bic. Default: zellner-siow.")]
G = Annotated[Real, _method("X", "bayes: g, with --coef-prior g. Default: the number of rows.", "--g")]
ModelPrior = Annotated[Text, _method("NAME", "bayes: beta-binomial, uniform, a probability, or a,b for a beta prior.")]

Seed = Annotated[int, _run("N", "The same seed gives the same answer. Default: 0.", "--seed", "--random-state")]
Jobs = Annotated[Whole, _run("N", "Cores to use; -1 for all. Default: 1.", "--jobs", "--n-jobs")]
MaxTime = Annotated[Real, _run("SECONDS", "Stop each fit then, with its best so far. Default for subset: 60.")]
Scheduler = Annotated[Text, _run("ADDRESS", "A Dask scheduler, whose workers read the files and fit the folds.")]
FoldTime = Annotated[Real, _run("SECONDS", "Stop each fit then, with its best so far. Default for subset: 2.")]
