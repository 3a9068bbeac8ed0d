"""The exponentially weighted aggregate with a Laplace prior: the mean of exp(−F/τ), and its error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.convex.ewa_chains import N_CHAINS, Chains
from sparsewise.problem.prepare import Problem
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.runtime.running import Run

SAMPLERS = ("gibbs", "langevin")
_FIRST_BATCH = {"gibbs": 1, "langevin": 100}
_MIN_BATCHES = 4
_BUDGET_OPERATIONS = 1e10  # for one chain
_LEAST_BUDGET, _MOST_BUDGET = 64, 200_000  # in steps


@dataclass(frozen=True)
class EWAFit:
    """The estimated mean, in working units."""

    coefs: Floats
    mc_error: float  # estimates |coefs − the exact mean| / |coefs|; infinite if too few steps were taken
    converged: bool  # whether that is within `tol`
    n_steps: int  # of each chain, after the warm-up
    fit_error: float = 0.0  # estimates |X(coefs − the exact mean)|
    timed_out: bool = False


def solve_ewa(
    problem: Problem,
    penalties: ArrayLike,
    tau: float,
    start: Floats,
    rng: np.random.Generator,
    run: Run,
    sampler: str = "gibbs",
    n_steps: int | None = None,
    tol: float = 0.01,
) -> EWAFit:
    """The mean of exp(−F/τ), where F(β) = |y − Xβ|² + Σ penalties_j |β_j| on the working columns.

    Each chain takes `n_steps` steps or, by default, goes on until the relative Monte Carlo error is within
    `tol` or a budget of operations is spent. `start` should be the Lasso's solution, which is the mode.

    Both samplers warm up by Gibbs steps. Langevin chains that all began at the mode would agree with each
    other long before they had explored, and so would understate their error.
    """
    check_choice("sampler", sampler, SAMPLERS)
    check_number("n_steps", n_steps, at_least=1, whole=True, optional=True)
    check_number("tol", tol, above=0)
    if problem.is_empty:  # the density is symmetric about zero
        return EWAFit(np.zeros(problem.p), 0.0, True, 0)
    check_number("tau", tau, above=0)
    start = np.array(start, dtype=float)
    if start.shape != (problem.p,) or not np.isfinite(start).all():
        raise ValueError(f"start must hold {problem.p} finite coefficients.")

    chains = Chains(problem, _checked_penalties(problem, penalties), float(tau), start, rng, run)
    chains.warm_up()
    if sampler == "langevin":
        chains.switch_to_langevin()
    budget = n_steps or int(np.clip(_BUDGET_OPERATIONS / chains.step_cost, _LEAST_BUDGET, _MOST_BUDGET))
    length = max(n_steps // 8, 1) if n_steps else min(chains.batch_steps(_FIRST_BATCH[sampler]), budget // _MIN_BATCHES)
    batches, done, coefs, error, timed_out = _Batches(), 0, start, np.inf, False
    while done < budget and (n_steps or error > tol):
        if not n_steps and batches.thin():
            length *= 2
            chains.adapt()  # ever more rarely, so the limit is unchanged
        steps = chains.advance(min(length, budget - done))
        if not steps:
            timed_out = True
            break
        batches.add(chains.sums(), steps)
        done += steps
        coefs = batches.mean()
        # y has unit length, so a mean below the floor is zero to rounding.
        error = batches.error() / max(float(np.linalg.norm(coefs)), 1e-12)
        run.show("Sampling", max(done / budget, 0 if n_steps else (tol / max(error, tol)) ** 2))
    return EWAFit(coefs, error, error <= tol, done, batches.error(problem.design.dot), timed_out)


def _checked_penalties(problem: Problem, penalties: ArrayLike) -> Floats:
    values = np.array(penalties, dtype=float)
    if values.shape not in ((), (problem.p,)) or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"penalties must be one finite number of at least 0, or {problem.p} of them.")
    values = np.full(problem.p, values)
    free = np.flatnonzero(values == 0)
    if len(free) > problem.design.shape[0] or (np.linalg.eigvalsh(problem.design.gram(free)) < 1e-12).any():
        raise ValueError("The columns with no penalty are collinear, so there is no mean. Raise the penalty.")
    return values


class _Batches:
    """Each chain's sums over consecutive stretches of steps."""

    def __init__(self) -> None:
        self.sums: list[Floats] = []
        self.steps: list[int] = []

    def add(self, sums: Floats, steps: int) -> None:
        self.sums.append(sums)
        self.steps.append(steps)

    def thin(self) -> bool:
        """When there are nine, forget the oldest, and the start with it, and join the rest in pairs."""
        if len(self.steps) <= 2 * _MIN_BATCHES:
            return False
        self.sums = [a + b for a, b in zip(self.sums[1::2], self.sums[2::2], strict=True)]
        self.steps = [a + b for a, b in zip(self.steps[1::2], self.steps[2::2], strict=True)]
        return True

    def mean(self) -> Floats:
        return np.sum(self.sums, axis=(0, 1)) / (N_CHAINS * sum(self.steps))

    def error(self, image: Callable[[Floats], Floats] = np.asarray) -> float:
        """The root mean square length of the mean's error, after a linear map of column vectors.

        Batch means give a steady estimate of the error, but miss what is slower than a batch. The spread
        between chains sees that, with few degrees of freedom. The larger is reported.
        """
        if len(self.steps) < _MIN_BATCHES:
            return np.inf
        total, mean = sum(self.steps), self.mean()
        gaps = [image((sums - m * mean).T) for sums, m in zip(self.sums, self.steps, strict=True)]
        scatter = sum((gap**2).sum() / m for gap, m in zip(gaps, self.steps, strict=True))
        within = scatter / (N_CHAINS * len(self.steps) - 1) / total
        between = ((np.sum(gaps, axis=0) / total) ** 2).sum() / (N_CHAINS - 1)
        return float(np.sqrt(max(within, between) / N_CHAINS))
