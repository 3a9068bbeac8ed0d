"""The Lasso on a prepared problem: its path, and the scaled Lasso that estimates σ as it goes."""

import numpy as np
from scipy import sparse

from sparsewise.convex.lasso_checks import round_columns
from sparsewise.convex.lasso_kernels import Solutions, follow
from sparsewise.convex.lasso_state import BATCH, PROGRESS, Iterate, Task
from sparsewise.convex.residuals import Residual, entries_of
from sparsewise.patterns.factor import Factor, new_factor
from sparsewise.problem.design import DenseDesign
from sparsewise.problem.prepare import Problem
from sparsewise.runtime.arrays import Floats, aligned_zeros
from sparsewise.runtime.running import Run

_MAX_NEWTON_DENSE, _MAX_NEWTON_SPARSE = 3000, 400  # active columns
_COARSE_FROM_CELLS = 2**18  # a smaller X stays in the cache as it is
_CHUNK = 3e8  # multiplications
_STEEPEST_FALL = 0.75  # from one penalty to the next; steps in between are cheaper than a cold start
_LOWEST_STEP = 1e-7  # of the largest penalty, from where the next step may go to zero


def largest_penalty(problem: Problem, weights: Floats, positive: bool) -> float:
    """The least λ that keeps every penalised coefficient at zero."""
    pulls = problem.xty if positive else np.abs(problem.xty)
    return float((pulls[weights > 0] / weights[weights > 0]).max(initial=0))


class LassoSolver:
    """Minimises ½|y − Xβ|² + λ Σ weights_j |β_j| in working units. Each λ starts from the one before."""

    def __init__(self, problem: Problem, weights: Floats, positive: bool, tol: float) -> None:
        design, (rows, p) = problem.design, problem.design.shape
        self.factor = new_factor(64)
        self.max_active = _MAX_NEWTON_DENSE if isinstance(design, DenseDesign) else _MAX_NEWTON_SPARSE
        self.task = _task(problem, weights, positive, tol)
        q, correlations = self.task.entries.loadings.shape[1], problem.xty.copy()
        coefs, earlier, signs, excess, trend, doubts = np.zeros((6, p))
        self.at = Iterate(
            progress=np.zeros(1, PROGRESS),
            coefs=coefs,
            earlier=earlier,
            signs=signs,
            correlations=correlations,
            trend=trend,
            excess=excess,
            near=np.zeros(p, np.int64),
            residual=Residual(np.add(problem.y, 0, out=aligned_zeros(rows)), np.zeros(q)),
            checked=Residual(problem.y.copy(), np.zeros(q)),
            doubts=doubts,
            rounded=np.zeros(self.task.coarse.shape[1], np.int16),
            suspect=np.zeros(p, dtype=bool),
            scratch=Residual(np.zeros(rows), np.zeros(q)),
            solved=np.zeros((BATCH, 2 * min(self.max_active, rows, p) + 80)),
            places=np.zeros(BATCH, np.int64),
        )
        self.largest_penalty = largest_penalty(problem, weights, positive)
        self.penalty = self.largest_penalty

    @property
    def rss(self) -> float:
        values, offset = self.at.residual
        return max(float(values @ values - offset @ offset), 0.0)

    def path(
        self, penalties: Floats, run: Run, label: str | None = None, at_least_one: bool = True
    ) -> tuple[sparse.csr_array, Floats]:
        """The solutions, one in each row, and their duality gaps. It is cut short if time runs out."""
        steps, wanted = self._with_steps_between(penalties)
        at, p = self.at, len(self.at.coefs)
        progress = at.progress[0]
        progress["done"] = progress["stored"] = progress["passes"] = 0
        out = Solutions(
            np.empty(2 * p, np.int64), np.empty(2 * p), np.zeros(len(steps) + 1, np.int64), np.zeros(len(steps))
        )
        while progress["done"] < len(steps) and not (run.expired and progress["done"] > wanted[0] * at_least_one):
            follow(self.task, self.factor, at, steps, out, _CHUNK)
            if progress["stored"] + p > len(out.values):
                out = out._replace(columns=np.tile(out.columns, 3), values=np.tile(out.values, 3))
            rank = int(self.factor.state["rank"][0])
            if rank > self.max_active:
                progress["descending"] = max(progress["descending"], 1)
            elif rank + rank // 8 + 5 >= len(self.factor.z):
                capacity = min(2 * rank + 8, min(self.max_active, len(self.task.y), p) * 8 // 7 + 16)
                self.factor = _grown(self.factor, capacity)
            if label:
                run.show(label, progress["done"] / len(steps))
        done, stored = progress["done"], progress["stored"]
        self.penalty = float(steps[done - 1])
        solutions = sparse.csr_array((out.values[:stored], out.columns[:stored], out.ends[: done + 1]), shape=(done, p))
        wanted = wanted[wanted < done]
        return (solutions if len(wanted) == done else solutions[wanted]), out.gaps[wanted]

    def solve(self, penalty: float, run: Run) -> tuple[Floats, float]:
        """The solution and its gap. If time runs out, the last iterate and an infinite gap."""
        gaps = self.path(np.array([penalty]), run, "Solving the Lasso", at_least_one=False)[1]
        return self.at.coefs.copy(), float(gaps[0]) if len(gaps) else np.inf

    def scaled_penalty(self, level: float, run: Run) -> float:
        """The λ that equals level · |y − Xβ(λ)| (Sun and Zhang 2012). The iteration falls to it monotonically."""
        penalty = level
        for _ in range(100):
            self.solve(penalty, run)
            previous, penalty = penalty, level * max(np.sqrt(self.rss), 1e-7)
            if penalty > previous * (1 - 1e-9) or run.expired:
                break
        return penalty

    def _with_steps_between(self, penalties: Floats) -> tuple[Floats, np.ndarray]:
        steps: list[float] = []
        wanted, last = [], min(self.penalty, self.largest_penalty)
        for penalty in penalties.tolist():
            while (last := last * _STEEPEST_FALL) > max(penalty, _LOWEST_STEP * self.largest_penalty):
                steps.append(last)
            wanted.append(len(steps))
            steps.append(penalty)
            last = min(penalty, self.largest_penalty)
        return np.array(steps), np.array(wanted)


def _task(problem: Problem, weights: Floats, positive: bool, tol: float) -> Task:
    design, (rows, p) = problem.design, problem.design.shape
    coarse, (units, errors) = np.empty((0, 0), np.int8), np.zeros((2, p))
    steps = min(32_000, 2**31 / 130 / np.sqrt(rows))  # so that no product overflows 32 bits
    if not isinstance(design, DenseDesign):
        sums, leaks = abs(design.stored).sum(axis=1), np.linalg.norm(design.loadings, axis=1)
    else:
        sums = leaks = np.empty(0)
        if p > 2 * rows and p * rows > _COARSE_FROM_CELLS:
            coarse = np.zeros((p, -(-rows // 32) * 32), np.int8)  # whole vectors, with no slow remainder
            round_columns(design.columns, coarse, units, errors)
            errors += np.sqrt(rows) / steps
    entries = entries_of(design)
    return Task(
        entries, problem.y, weights, bool(positive), float(tol), sums, leaks, coarse, units, errors, float(steps)
    )


def _grown(old: Factor, capacity: int) -> Factor:
    factor, size = new_factor(capacity), len(old.z)
    factor.state[:], factor.columns[:size], factor.R[:size, :size] = old.state, old.columns, old.R
    return factor
