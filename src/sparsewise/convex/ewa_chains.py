"""The chains behind the Laplace EWA: their states, their tuning and their share of the threads."""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from sparsewise.convex.ewa_kernels import (
    AFTER,
    BEFORE,
    MEANS,
    SLOPES,
    SQUARES,
    Block,
    State,
    Target,
    gibbs_steps,
    langevin_steps,
)
from sparsewise.convex.residuals import Residual, entries_of
from sparsewise.problem.prepare import Problem
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.running import Run

N_CHAINS = 4
_MAX_BLOCK = 1024
_UNFELT_OPERATIONS, _CHUNK_OPERATIONS = 1e5, 5e7
_DRAW_OPERATIONS = 200  # a coordinate's special functions and random numbers, as multiply-adds
_STAGE_STEPS, _MIN_STAGES, _MAX_STAGES = 2, 2, 48
_TUNING_STEPS = 200


class Chains:
    """A fixed number of chains on exp(−F/τ), each with its own generator."""

    def __init__(
        self, problem: Problem, penalties: Floats, tau: float, start: Floats, rng: np.random.Generator, run: Run
    ) -> None:
        self.design, self.run = problem.design, run
        self.target = Target(entries_of(problem.design), penalties, tau)
        residual, q = problem.y - problem.design.dot(start), self.target.entries.loadings.shape[1]
        self.totals = np.zeros((N_CHAINS, 5, problem.p))
        self.states = [State(start.copy(), Residual(residual.copy(), np.zeros(q)), totals) for totals in self.totals]
        self.rngs = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=N_CHAINS)]
        self.widths = np.abs(start)  # the root mean square of each coefficient, lately
        self.slopes, self.slope_count = np.zeros(problem.p), 0  # the sum of SLOPES so far, and of how many
        self.step_sizes: Floats | None = None  # by chain and column, once the moves are Langevin's
        self.adapt()

    @property
    def step_cost(self) -> float:
        """Roughly the multiply-adds in one step of one chain."""
        sweep = 2 * sum(part.size for part in self.target.entries)
        return sweep + _DRAW_OPERATIONS * len(self.widths) + 2 * self.block.directions.size

    def batch_steps(self, least: int) -> int:
        """At least this many steps, and more where they cost less than the Python around them."""
        rows, p = self.design.shape  # and not the step's cost, so that sparse storage changes no answer
        return max(least, int(_UNFELT_OPERATIONS / (p * (2 * rows + _DRAW_OPERATIONS))))

    def advance(self, steps: int, tuning: bool = False) -> int:
        """Take some steps, and return how many were taken before time ran out."""
        self.totals[:] = 0
        done, chunk = 0, max(int(_CHUNK_OPERATIONS / self.step_cost), 1)
        while done < steps and not self.run.expired:
            count = min(chunk, steps - done)
            self.run.map(partial(self._step, steps=count, tuning=tuning), range(N_CHAINS))
            done += count
        if done and self.step_sizes is None:
            self.widths = np.sqrt(self.totals[:, SQUARES].sum(axis=0) / (done * N_CHAINS))
            self.slopes += self.totals[:, SLOPES].sum(axis=0)
            self.slope_count += done * N_CHAINS
        return done

    def sums(self) -> Floats:
        """Each chain's sum of estimates of the mean, over its last `advance`.

        A conditional mean f_j errs because the other coefficients are not at their mean μ. With G − I = L + U split
        by the order of the sweep, and V the mean slopes, f − μ ≈ −V(L(after − μ) + U(before − μ)). Solving for μ
        adds a control variate to f: it has mean zero whatever V is, and removes all the error of a normal density.
        """
        sums, members = self.totals[:, MEANS].copy(), self.block.members
        if self.step_sizes is None and len(members):
            means, before, after = (self.totals[:, row, members] for row in (MEANS, BEFORE, AFTER))
            slopes = np.clip(self.slopes[members] / self.slope_count, 1e-12, 1)
            curvature = self.metric + np.diag(1 / slopes - 1)
            pull = (after - means) @ self.later + (before - means) @ self.later.T
            sums[:, members] += lapack.dposv(curvature, pull.T)[1].T
        return sums

    def adapt(self) -> None:
        """Fit the block moves to the latest widths.

        Single coordinates crawl along the valleys that correlated columns make. The directions here are
        conjugate under 2XᵀX/τ + diag(1/width²), so they follow those valleys and stop short of the kinks
        at zero. A coefficient that the penalty pins near zero mixes well alone, and is left out.
        """
        if self.step_sizes is not None:
            return
        spread = np.sqrt(self.target.tau / 2)
        wide = np.flatnonzero(self.widths > spread / 2)
        members = wide[np.argsort(-self.widths[wide], kind="stable")[:_MAX_BLOCK]]
        gram = self.design.gram(members)
        self.later = gram * (members[:, None] < members)  # U
        self.metric = gram + np.diag((spread / self.widths[members]) ** 2 + 1e-11)
        root = np.linalg.cholesky(self.metric)
        directions = np.ascontiguousarray(spread * lapack.dtrtri(root, lower=True)[0]) if len(members) else root
        self.block = Block(members, directions, directions @ gram)

    def warm_up(self) -> None:
        """Take Gibbs steps until no coefficient is still spreading out."""
        widest = np.maximum(self.widths, np.sqrt(self.target.tau / 2))
        for stage in range(_MAX_STAGES):
            if not self.advance(self.batch_steps(_STAGE_STEPS)):
                return
            self.adapt()
            if stage + 1 >= _MIN_STAGES and (self.widths < 2 * widest).all():
                return
            widest = np.maximum(widest, self.widths)

    def switch_to_langevin(self) -> None:
        """Go on by Langevin steps, sized to each coefficient's width given the others."""
        variances = np.minimum(self.widths**2, self.target.tau / 2)
        sizes = variances / (2 * self.target.tau * np.sqrt(len(variances)))
        self.step_sizes = np.tile(sizes, (N_CHAINS, 1))
        self.advance(_TUNING_STEPS, tuning=True)

    def _step(self, chain: int, steps: int, tuning: bool) -> None:
        state, rng = self.states[chain], self.rngs[chain]
        if self.step_sizes is None:
            gibbs_steps(self.target, state, self.block, np.empty((3, len(self.block.members))), rng, steps)
        else:
            work = np.empty((3, len(state.coefs)))
            langevin_steps(self.target, state, self.step_sizes[chain], work, tuning, rng, steps)
