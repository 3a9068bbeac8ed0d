"""What a sampler says about its own accuracy."""

import warnings
from dataclasses import dataclass

from sklearn.exceptions import ConvergenceWarning

from sparsewise.report.summary import number
from sparsewise.runtime.words import counted


@dataclass(frozen=True)
class Diagnostics:
    """How the fit was computed, and how far it may be from the exact answer.

    Attributes
    ----------
    sampler : str
        ``"exact"`` if every pattern was enumerated, and otherwise the sampler's name.
    converged : bool
        Whether the chains agree with each other to within the estimator's tolerances.
    mc_error : float
        The Monte Carlo standard error of the fitted values: a root mean square over the training rows,
        in the units of y. Another seed moves the fit by about √2 times this.
    n_steps : int
        Steps taken by all chains, burn-in included, or the number of patterns enumerated.
    statistical_error : float
        The size of the fit's own error on the scale of `mc_error`, about σ·√(dimension / n).
    inclusion_error : float
        The largest Monte Carlo standard error of an inclusion.
    timed_out : bool
        Whether `max_time` ended the run.
    """

    sampler: str
    converged: bool
    mc_error: float
    n_steps: int
    n_chains: int = 0
    statistical_error: float = 0.0
    inclusion_error: float = 0.0
    timed_out: bool = False

    def __str__(self) -> str:
        if self.sampler == "exact":
            state = "exact" if self.converged else "exact given σ, whose estimate has NOT converged"
            return f"{state}, over {counted(self.n_steps, 'pattern')}"
        state = (
            "converged"
            if self.converged
            else "stopped by max_time, NOT converged"
            if self.timed_out
            else "NOT converged"
        )
        inclusions = f" and at most {self.inclusion_error:.2g} in an inclusion" if self.inclusion_error else ""
        return f"{state} after {self.n_steps:,} steps; Monte Carlo error {number(self.mc_error)} in the fit{inclusions}"

    def warn_unless_converged(self, owner: str) -> None:
        if not self.converged:
            remedy = "Raise max_time" if self.timed_out else "Set a larger n_steps"
            warnings.warn(f"{owner}: {self}. {remedy} for a more exact answer.", ConvergenceWarning, stacklevel=2)
