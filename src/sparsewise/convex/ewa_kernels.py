"""Compiled moves that leave exp(−F/τ) invariant, for F(β) = |y − Xβ|² + Σ λ_j |β_j|."""

import math
from typing import NamedTuple

from numpy.random import Generator

from sparsewise.convex.residuals import Entries, Residual, correlation, subtract
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined, kernel, routine

_SLICE_WIDTH = 8.0  # in standard deviations along a direction
_ACCEPTANCE = 0.5  # what Langevin's step is tuned to


class Target(NamedTuple):
    """The density."""

    entries: Entries
    penalties: Floats
    tau: float


class State(NamedTuple):
    """One chain's position, and its running totals."""

    coefs: Floats
    residual: Residual
    sums: Floats  # of estimates of the mean, one a step
    squares: Floats  # of the coefficients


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


@inlined
def _mills_ratio(t: float) -> float:
    """Φ(−t)/φ(t) = exp(log Φ(−t) − log φ(t)), which stays near 1/t in tails where Φ underflows."""
    if t < 20:  # below −30 the other half-line has no mass, to rounding
        return math.sqrt(math.pi / 2) * math.erfc(t / math.sqrt(2)) * math.exp(min(t * t / 2, 450.0))
    u = 1 / (t * t)  # the asymptotic series, whose next term is below 1e-15
    return (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u * (1 - 11 * u * (1 - 13 * u))))))) / t


@routine
def _excess(t: float, rng: Generator) -> float:
    """Draw Z − t given Z > t, for a standard normal Z."""
    while t < 0:
        excess = rng.standard_normal() - t
        if excess > 0:
            return excess
    lead = 2 / (t + math.sqrt(t * t + 4))  # the best exponential envelope has rate t + lead
    while True:
        excess = rng.standard_exponential() / (t + lead)
        if 2 * rng.standard_exponential() >= (excess - lead) ** 2:
            return excess


@routine
def _sweep(target: Target, state: State, rng: Generator) -> None:
    """Draw each coordinate from its conditional, a mixture of two truncated normals."""
    spread = math.sqrt(target.tau / 2)
    for j in range(len(state.coefs)):
        z, a = state.coefs[j] + _correlation(target, state, j), target.penalties[j] / 2
        above, below = (a - z) / spread, (a + z) / spread
        positive = 1 / (1 + _mills_ratio(below) / _mills_ratio(above))
        sign, edge = (1.0, above) if rng.random() < positive else (-1.0, below)
        _move(target, state, j, sign * spread * _excess(edge, rng))
        # The conditional mean. Where the first form would cancel, both halves are exponential.
        pinned = min(above, below) > 1e4
        state.sums[j] += 2 * z / (above * below) if pinned else z - a * (2 * positive - 1)
        state.squares[j] += state.coefs[j] ** 2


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
            state.sums[j] += coefs[j]
