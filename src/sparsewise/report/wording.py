"""What a fitted model shows, in words that need no training in statistics."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sparsewise.report.fitted import (
    LIKELY,
    chose_weakest_penalty,
    count_groups,
    group_names,
    has_diffuse_part,
    is_posterior,
)
from sparsewise.report.summary import number, printable
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.words import counted

_STRONG = 0.9  # an inclusion
_NEGLIGIBLE = 0.05  # of σ: a distance from the exact fit that no reader would notice
_FEW_ROWS = 50


@dataclass(frozen=True)
class Verdict:
    """A few words, one sentence, and any further paragraphs."""

    headline: str
    sentence: str
    details: list[str] = field(default_factory=list)
    warning: bool = False


def figure(value: float, digits: int = 3) -> str:
    """A few significant digits, with a true minus sign."""
    value = float(f"{value:.{digits}g}") + 0.0
    return (f"{number(value / 1e9)} billion" if 1e9 <= abs(value) < 1e12 else number(value)).replace("-", "−")


def percent(share: float) -> str:
    """A share that is never rounded to a certainty."""
    return ">99%" if share > 0.99 else "<1%" if share < 0.01 else f"{share:.0%}"


def listed(names: Any, most: int = 4) -> str:
    most += len(names) == most + 1  # one more name is as short as "1 more"
    words = [printable(name) for name in names[:most]]
    if len(names) > most:
        words.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def finding(model: Any, ranked: pd.DataFrame, shown: pd.DataFrame, n_sets: int) -> Verdict:
    """Which columns came out, from `ranked_columns`, `leading_columns` and the count of sets of correlated columns.

    Columns that were forced in are no finding.
    """
    groups = ranked[~ranked["forced"]].drop_duplicates("group").set_index("group")["importance"]
    if not hasattr(model, "inclusion_"):
        return _chosen(model, groups)
    likely = groups[groups >= LIKELY]
    if len(likely):
        headline = f"{len(likely):,} of {counted(count_groups(model), 'column')}"
        headline += " stands out" if len(likely) == 1 else " stand out"
        sentence = _evidence(model, likely)
    else:
        headline = "No single column stands out"
        if n_sets:
            sentence = f"The evidence points to {counted(n_sets, 'set')} of columns that are too alike to tell apart."
        else:
            sentence = "Any signal is weak, or is shared among many columns or similar ones."
        if len(groups):
            sentence += f" In the lead: {_named(model, groups.head(3))}."
    if has_diffuse_part(model):  # a column that does not stand out can still have a clear effect
        clear = shown[~shown["forced"] & (shown["importance"] < LIKELY) & ((shown["lower"] > 0) | (shown["upper"] < 0))]
        if len(clear):
            sentence += f" The 95% range {'also ' * bool(len(likely))}excludes zero for {listed(clear.index, 3)}."
    return Verdict(headline, sentence)


def _chosen(model: Any, groups: pd.Series) -> Verdict:
    if not len(groups):
        return Verdict("No column chosen", "The method found no column worth adding.")
    if hasattr(model, "diagnostics_"):
        return Verdict("A blend of all the columns", f"The strongest: {_named(model, groups.head(3))}.")
    headline = f"{len(groups):,} of {counted(count_groups(model), 'column')} chosen"
    return Verdict(headline, f"By strength: {_named(model, groups)}.")


def _evidence(model: Any, likely: pd.Series) -> str:
    if not is_posterior(model):
        return f"At least half of the weight goes to fits that use {_named(model, likely)}."
    grades = {"strong": likely[likely >= _STRONG], "moderate": likely[likely < _STRONG]}
    parts = [f"{grade} for {_named(model, groups, 3)}" for grade, groups in grades.items() if len(groups)]
    return f"The evidence is {', and '.join(parts)}."


def _named(model: Any, groups: pd.Series, most: int = 4) -> str:
    return listed(group_names(model, groups.index), most)


def certainty(model: Any) -> list[str]:
    """How far the table of columns can be trusted, which depends on the method."""
    if has_diffuse_part(model):
        paragraphs = [
            "The model gives every column a small effect and lets a few stand out with a large one. The chance shown "
            "is the probability that a column is one of those few, given these data and the model's assumptions. "
            "The 95% ranges allow for not knowing which columns they are."
        ]
        if model.coef_.any():
            paragraphs.append(
                f"Columns that stand out carry about {model.sparse_share_:.0%} of the fitted signal. "
                "The rest is spread thinly over all the columns."
            )
        return paragraphs
    if is_posterior(model):
        return [
            "The model averages over combinations of columns, and trusts each as far as the data support it. The "
            "chance shown is the probability that a column belongs in the model, given these data and the model's "
            "assumptions. The 95% ranges allow for not knowing which columns belong."
        ]
    if hasattr(model, "inclusion_"):
        return [
            "The model averages fits on many combinations of columns, with weights that are designed to predict "
            "well. A column's weight is the share that went to fits that use it. It is not a probability that the "
            "column matters, and this method gives no ranges for the effects."
        ]
    paragraphs = [
        "This method does not say how sure it is of each column. The same data picked the columns and measured "
        "their effects, so ordinary standard errors and p-values would overstate the evidence, and none are shown. "
        "Another sample could well favour other columns, above all among those that resemble each other."
    ]
    if hasattr(model, "alpha_") and not getattr(model, "refit", False):
        return [*paragraphs, "The effects are pulled towards zero on purpose, which steadies the predictions."]
    return [*paragraphs, "The effects of chosen columns tend to look larger than they are."]


def accuracy(observed: Floats, predicted: Floats, target: str) -> Verdict:
    """The error on held-out rows, beside that of their own average."""
    error, spread = np.sqrt(np.mean((observed - predicted) ** 2)), observed.std()
    details = [
        f"On {counted(len(observed), 'row')} that were held out of fitting, the typical error was {figure(error)}, in "
        f"the units of {target}. Always guessing the average of those rows gives {figure(spread)}. Half of the "
        f"predictions were within {figure(np.median(np.abs(observed - predicted)))} of the truth, and nine in ten "
        f"within {figure(np.quantile(np.abs(observed - predicted), 0.9))}."
    ]
    if len(observed) < _FEW_ROWS:
        details.append("With so few rows, these figures are rough.")
    if not np.ptp(observed):
        return Verdict(f"Typical error {figure(error)}", "The held-out rows all have the same value.", details)
    if error >= spread:
        sentence = f"On held-out rows the typical error is {figure(error)}, and the average gives {figure(spread)}."
        return Verdict("No better than the average", sentence, details, warning=True)
    return Verdict(
        f"{percent(1 - (error / spread) ** 2)} of the variation explained",
        f"On held-out rows the typical error is {figure(error)}, against {figure(spread)} with no model.",
        details,
    )


def computation(model: Any) -> Verdict:
    """Whether the answer is exact, converged or proven."""
    if hasattr(model, "diagnostics_"):
        return _sampling(model.diagnostics_)
    return _search(model) if hasattr(model, "certified_") else _optimisation(model)


def _sampling(run: Any) -> Verdict:
    if run.sampler == "exact":
        sentence = f"Nothing was sampled: the average covers {counted(run.n_steps, 'combination')} of columns."
        if run.converged:
            return Verdict("Exact", sentence)
        return Verdict("Not converged", "The estimate of the noise level did not settle.", [sentence], warning=True)
    error = f"about {figure(run.mc_error)}" if np.isfinite(run.mc_error) else "an unknown amount"
    details = [
        f"The answer was estimated by random sampling, in {counted(run.n_steps, 'step')}. The sampling leaves an "
        f"error of {error} in a typical fitted value."
    ]
    if run.inclusion_error:
        points = figure(100 * run.inclusion_error, 2)
        details.append(f"Of the percentages in the table, the least settled has an error of about {points} points.")
    if run.converged:
        return Verdict("Converged", "Independent runs of the sampler agree with each other.", details)
    cause = "Time ran out before" if run.timed_out else "The sampler stopped before"
    details.append(f"Treat the results as provisional, and fit again with more {'time' if run.timed_out else 'steps'}.")
    return Verdict("Not converged", f"{cause} its independent runs agreed closely enough.", details, warning=True)


def _search(model: Any) -> Verdict:
    details = ["The size stopped at a limit, so a larger subset may be better."] if model.at_cap_ else []
    if model.candidates is not None:
        return Verdict("Best of those given", "Only the listed candidate subsets were compared.", details)
    if model.certified_:
        details.append("The proof is about the score on these data. It does not show that these are the true columns.")
        rivals = "of this size fits" if model.size is not None or model.criterion == "cv" else "scores"
        return Verdict("Proven best", f"No other allowed subset of columns {rivals} better.", details)
    if not model.gap_:
        sentence = "The subset is the best of its size, but the searches that chose the size were not all complete."
    else:
        sentence = "This is the best subset that the search found, but a better one may exist."
        details.append("With many columns a proof is often out of reach, and the answer can still predict well.")
    return Verdict("Not proven", sentence, details, warning=True)


def _optimisation(model: Any) -> Verdict:
    # The objective is at least |X(β − β*)|²/2n above its minimum, and at most the duality gap.
    distance = np.sqrt(2 * max(model.dual_gap_, 0.0))
    stage = "Before the refit, its" if model.refit else "Its"
    bound = "a ten-thousandth of the noise" if distance < 1e-4 * model.sigma_ else figure(distance, 2)
    details = [f"{stage} fitted values are proven to differ from the exact solution's by at most {bound}, on average."]
    if hasattr(model, "alphas_") and len(model.alphas_) < model.n_alphas:
        sentence = f"Time ran out after {len(model.alphas_)} of {model.n_alphas} penalties had been tried."
        return Verdict("Stopped early", sentence, details, warning=True)
    if chose_weakest_penalty(model):
        details.append("The best penalty was the weakest that was tried, so a weaker one may predict better still.")
    if distance > _NEGLIGIBLE * model.sigma_:
        return Verdict("Not proven", "The solver may have stopped short of the exact solution.", details, warning=True)
    return Verdict("Converged", "The solver reached the best fit for its penalty.", details)
