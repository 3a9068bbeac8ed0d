"""Compiled moves that leave exp(−F/τ) invariant, for F(β) = |y − Xβ|² + Σ λ_j |β_j|."""

import math
from typing import NamedTuple

from numpy.random import Generator

from sparsewise.convex.half_normal import draw_excess, mills_ratio
from sparsewise.convex.residuals import Entries, Residual, correlation, subtract
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined, kernel, routine

_SLICE_WIDTH = 8.0  # in standard deviations along a direction
_ACCEPTANCE = 0.5  # what Langevin's step is tuned to
# The rows of State.totals, which sum over steps: each coefficient's mean given the others, that mean's slope in
# z = β_j + X_jᵀr, the coefficient before and after its draw, and its square. Langevin's MEANS are its draws.
MEANS, SLOPES, BEFORE, AFTER, SQUARES = range(5)


class Target(NamedTuple):
    """The density."""

    entries: Entries
    penalties: Floats
    tau: float


class State(NamedTuple):
    """One chain's position, and its running totals."""

    coefs: Floats
    residual: Residual
    totals: Floats


class Block(NamedTuple):
    """Directions along which some columns move together. Direction i moves the first i + 1 of them."""

    members: Ints
    directions: Floats  # one in each row
    images: Floats  # directions @ the members' Gram matrix


@routine
def _correlation(target: Target, state: State, j: int) -> float:
    return correlation(target.entries, state.residual, j)


@routine
def _move(target: Target, state: State, j: int, value: float) -> None:
    """Set β_j, and keep the residual in step."""
    subtract(target.entries, state.residual, j, value - state.coefs[j])
    state.coefs[j] = value


@routine
def _sweep(target: Target, state: State, rng: Generator) -> None:
    """Draw each coordinate from its conditional, a mixture of two truncated normals."""
    spread, totals = math.sqrt(target.tau / 2), state.totals
    for j in range(len(state.coefs)):
        old, a = state.coefs[j], target.penalties[j] / 2
        z = old + _correlation(target, state, j)
        above, below = (a - z) * (1 / spread), (a + z) * (1 / spread)
        up, down = mills_ratio(above), mills_ratio(below)
        share = 1 / (up + down)
        sign, edge = (1.0, above) if rng.random() < up * share else (-1.0, below)
        new = sign * spread * draw_excess(edge, rng)
        _move(target, state, j, new)
        totals[BEFORE, j] += old
        totals[AFTER, j] += new
        totals[SQUARES, j] += new**2
        if min(above, below) > 1e4:  # the forms below would cancel, and both halves are exponential
            totals[MEANS, j] += 2 * z / (above * below)
        else:
            tilt = a * (1 / spread)
            totals[MEANS, j] += z - a * (up - down) * share
            totals[SLOPES, j] += 1 - 2 * tilt * share + 4 * (tilt * up * share) * (tilt * down * share)


@routine
def _slide(target: Target, state: State, block: Block, work: Floats, rng: Generator) -> None:
    """Slice-sample along each direction of the block, in O(k) a direction."""
    coefs, correlations, penalties = work[0], work[1], work[2]
    for i, j in enumerate(block.members):
        coefs[i], penalties[i] = state.coefs[j], target.penalties[j]
        correlations[i] = _correlation(target, state, j)
    for last in range(len(coefs)):
        direction, image = block.directions[last], block.images[last]
        slope = curvature = 0.0
        for i in range(last + 1):
            slope += direction[i] * correlations[i]
            curvature += direction[i] * image[i]
        allowed = target.tau * rng.standard_exponential()
        low = -_SLICE_WIDTH * rng.random()
        high = low + _SLICE_WIDTH
        while high - low > 1e-12:
            t = low + (high - low) * rng.random()
            rise = t * (t * max(curvature, 0.0) - 2 * slope)
            for i in range(last + 1):
                rise += penalties[i] * (abs(coefs[i] + t * direction[i]) - abs(coefs[i]))
            if rise <= allowed:
                for i in range(len(coefs)):
                    coefs[i] += t * direction[i]
                    correlations[i] -= t * image[i]
                break
            low, high = (t, high) if t < 0 else (low, t)
    for i, j in enumerate(block.members):
        _move(target, state, j, coefs[i])


@kernel
def gibbs_steps(target: Target, state: State, block: Block, work: Floats, rng: Generator, steps: int) -> None:
    """A step is one pass over the block's directions and one over all coordinates. `work` is 3 × k."""
    for _ in range(steps):
        _slide(target, state, block, work, rng)
        _sweep(target, state, rng)


@inlined
def _proximal_step(coef: float, pull: float, penalty: float, size: float) -> float:
    """A gradient step of this size on the squared error, then the proximal map of the penalty."""
    z = coef + 2 * size * pull
    return math.copysign(max(abs(z) - size * penalty, 0.0), z)


@kernel
def langevin_steps(
    target: Target, state: State, sizes: Floats, work: Floats, tuning: bool, rng: Generator, steps: int
) -> None:
    """Propose β'_j ~ N(proximal step, 2τ·sizes_j), and accept by Metropolis's rule. `work` is 3 × p."""
    coefs, penalties = state.coefs, target.penalties
    old, before, after = work[0], work[1], work[2]  # the last two hold Xᵀ(y − Xβ)
    for j in range(len(coefs)):
        before[j] = _correlation(target, state, j)
    for _ in range(steps):
        log_ratio = 0.0
        for j in range(len(coefs)):
            old[j], noise = coefs[j], rng.standard_normal()
            centre = _proximal_step(old[j], before[j], penalties[j], sizes[j])
            _move(target, state, j, centre + math.sqrt(2 * target.tau * sizes[j]) * noise)
            log_ratio += noise**2 / 2
        for j in range(len(coefs)):
            after[j] = _correlation(target, state, j)
            back = old[j] - _proximal_step(coefs[j], after[j], penalties[j], sizes[j])
            # The trapezoid rule gives the change in a quadratic exactly, and subtracts no large numbers.
            fall = (coefs[j] - old[j]) * (before[j] + after[j]) + penalties[j] * (abs(old[j]) - abs(coefs[j]))
            log_ratio += (fall - back**2 / (4 * sizes[j])) / target.tau
        chance = math.exp(min(log_ratio, 0.0))
        accepted = rng.random() < chance
        growth = math.exp(0.15 * (chance - _ACCEPTANCE)) if tuning else 1.0
        for j in range(len(coefs)):
            if accepted:
                before[j] = after[j]
            else:
                _move(target, state, j, old[j])
            sizes[j] *= growth
            state.totals[MEANS, j] += coefs[j]
