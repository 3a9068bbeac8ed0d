"""The score of a pattern, which is the logarithm of its weight, as data that kernels read."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from sparsewise.patterns.criteria import Criterion
from sparsewise.patterns.priors import log_prior
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined, kernel, routine

# Below this share of the total, a residual sum of squares is rounding error.
RSS_FLOOR = 1e-13
KNOWN_NOISE, LEAST_SQUARES, G_PRIOR, ZELLNER_SIOW, RIDGE = range(5)
_NODES_PER_UNIT = 32
_TABLE_RANKS = 100  # beyond this, an integral costs less than the step that needs it


class Variances(NamedTuple):
    """The grid on which a ridge score learns its variances: g for the pattern and t for the background."""

    g: Floats
    t: Floats
    log_weight: Floats  # g × t: their prior, and the background's log determinant
    size_cost: Floats  # g × t: what one more group costs


class Score(NamedTuple):
    """score = offsets[size, rank − size] − (slope − slope_decay · rank) · f(RSS), where f depends on `kind`.

    Patterns beyond `offsets` have no weight.
    """

    kind: int
    offsets: Floats
    slope: float
    dof: float
    slope_decay: float = 0.0
    g: float = 0.0  # of the g-prior; for Zellner–Siow, the n of its InverseGamma(1/2, n/2)
    table: Floats = np.empty((0, 0, 3))  # Zellner–Siow's integrals by rank and node, filled on first use
    variances: Variances = Variances(np.full(1, np.inf), np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1)))


def tabulate(space: Space, offset: Callable[[Ints, Ints], Floats], max_size: float, max_rank: float) -> Floats:
    """`offset(size, rank)` for every pair that a pattern within the limits can have."""
    max_rank = max(int(min(max_rank, len(space.members))), 0)
    sizes = np.arange(int(min(max_size, max_rank, space.size)) + 1)
    most = np.concatenate([[0], np.cumsum(np.sort(space.widths)[::-1])])[sizes] if space.grouped else sizes
    spare = np.minimum(most, max_rank) - sizes
    size, extra = np.nonzero(np.arange(spare.max() + 1) <= spare[:, None])
    offsets = np.full((len(sizes), spare.max() + 1), -np.inf)
    offsets[size, extra] = offset(size, size + extra)
    allowed = np.flatnonzero(np.isfinite(offsets).any(axis=1))
    if not len(allowed):
        raise ValueError(f"prior gives no weight to any size up to {sizes[-1]}, the most these data allow.")
    return offsets[: allowed[-1] + 1]


def screening_score(space: Space, prior: str | ArrayLike, variance: float, temperature: float) -> Score:
    """exp(−(RSS + 2σ²·rank) / (Tσ²)) times the prior. `variance` is σ² in working units."""
    weights = log_prior(prior, space.size, space.max_rank)
    offsets = tabulate(space, lambda size, rank: weights[size] - 2 * rank / temperature, np.inf, space.max_rank)
    return Score(KNOWN_NOISE, offsets, 1 / (temperature * variance), space.problem.dof)


def pilot_score(space: Space) -> Score:
    """A posterior in which σ and the scale of the coefficients are both integrated out.

    Under a beta-prime prior on g (Maruyama and George 2011), with m = (n′ − k − 1)/2, the Bayes factor is
    RSS^−m · B((k + 1)/2, m) / B(1/2, m). Unlike a fixed g, it stays right at any signal-to-noise ratio.
    """
    dof = space.problem.dof
    limit = min(space.max_rank, dof - 2, dof / 2 if len(space.members) >= dof else np.inf)
    weights = log_prior("size", space.size, space.max_rank)

    def offset(size: Ints, rank: Ints) -> Floats:
        m = np.maximum(dof - rank - 1, 1) / 2
        return weights[size] + betaln((rank + 1) / 2, m) - betaln(0.5, m)

    return Score(LEAST_SQUARES, tabulate(space, offset, np.inf, limit), (dof - 1) / 2, dof, 0.5)


def bayes_score(space: Space, coef_prior: str, g: float | None, weights: Floats) -> Score:
    """The marginal likelihood times the prior `weights` by size. Patterns leave two degrees of freedom."""
    n, dof = space.problem.n, space.problem.dof
    limit = min(space.max_rank, dof - 2)
    if coef_prior == "bic":
        limit = min(limit, n / 2)
        offsets = tabulate(space, lambda size, rank: weights[size] - rank * np.log(n) / 2, np.inf, limit)
        return Score(LEAST_SQUARES, offsets, n / 2, dof)
    if coef_prior == "g":  # (1 + g)^((n′ − k)/2) · (1 + g·RSS)^(−n′/2)
        scale = float(n if g is None else g)
        offsets = tabulate(space, lambda size, rank: weights[size] - rank * np.log1p(scale) / 2, np.inf, limit)
        return Score(G_PRIOR, offsets, dof / 2, dof, g=scale)
    offsets = tabulate(space, lambda size, _: weights[size], np.inf, limit)
    nodes = int(_NODES_PER_UNIT * np.log1p(max(dof, 1) / RSS_FLOOR)) + 4
    return Score(
        ZELLNER_SIOW, offsets, dof / 2, dof, g=n, table=np.zeros((int(np.clip(limit, 0, _TABLE_RANKS)) + 1, nodes, 3))
    )


def criterion_score(space: Space, criterion: Criterion, max_size: float, max_rank: float) -> Score:
    """Minus half the criterion, on the scale of a log-likelihood."""
    offsets = tabulate(space, lambda size, rank: -criterion.penalty(size, rank) / 2, max_size, max_rank)
    if criterion.sigma is None:
        return Score(LEAST_SQUARES, offsets, criterion.n / 2, criterion.dof)
    return Score(KNOWN_NOISE, offsets, (space.problem.scaling.y_norm / criterion.sigma) ** 2 / 2, criterion.dof)


def size_score(space: Space, size: int) -> Score:
    """Only patterns of this size have weight, or of the largest size that the rank allows."""
    size = min(size, space.size, space.max_rank)
    offsets = tabulate(space, lambda k, _: np.where(k == size, 0.0, -np.inf), size, space.max_rank)
    return Score(LEAST_SQUARES, offsets, space.problem.n / 2, space.problem.dof)


@inlined
def log_weight(score: Score, size: int, rank: int, rss: float) -> float:
    """The score of a pattern, less a ridge score's terms in g and t."""
    if size >= score.offsets.shape[0] or rank - size >= score.offsets.shape[1] or rank < size:
        return -np.inf
    offset, rss = score.offsets[size, rank - size], max(rss, RSS_FLOOR)
    if score.kind == KNOWN_NOISE:
        return offset - score.slope * rss
    if score.kind == G_PRIOR:
        rss = (1 + score.g * rss) / (1 + score.g)
    elif score.kind == ZELLNER_SIOW:
        offset += _zellner_siow(score.table, score.dof, score.g, rank, rss)[0]
    return offset - (score.slope - score.slope_decay * rank) * math.log(rss)


@inlined
def shrinkage(score: Score, rank: int, rss: float) -> tuple[float, float, float, float]:
    """Given a pattern, β ~ N(s·β̂, s·σ²·(XᵀX)⁻¹). Returns E s, E s², E σ² and E s·σ²."""
    rss = max(rss, RSS_FLOOR)
    if score.kind == KNOWN_NOISE or score.kind == LEAST_SQUARES:
        variance = rss / max(score.dof - rank, 1)
        return 1.0, 1.0, variance, variance
    s, s_squared = 1.0, 1.0
    if score.kind == G_PRIOR:
        s = score.g / (1 + score.g)
        s_squared = s * s
    elif score.kind == ZELLNER_SIOW:
        _, loss, loss_squared = _zellner_siow(score.table, score.dof, score.g, rank, rss)
        s, s_squared = 1 - loss, 1 - 2 * loss + loss_squared
    spare = max(score.dof - 2, 1)
    return s, s_squared, (1 - s + s * rss) / spare, (max(s - s_squared, 0) + s_squared * rss) / spare


@kernel
def log_weights(score: Score, size: int, ranks: Ints, rss: Floats, out: Floats) -> None:
    """The scores of several patterns of one size."""
    for i in range(len(out)):
        out[i] = log_weight(score, size, ranks[i], rss[i])


@routine
def _zellner_siow(table: Floats, dof: float, n: float, rank: int, rss: float) -> tuple[float, float, float]:
    """log(Bayes factor · RSS^(n′/2)), E 1/(1 + g) and E 1/(1 + g)², by cubic interpolation in the table.

    The last two are kept times 1/RSS and 1/RSS², which makes them nearly constant.
    """
    rss = min(rss, 1.0)
    if rank >= len(table):
        log_factor, loss, loss_squared = _integrate_over_g(dof, n, rank, (1 - rss) / rss)
        return log_factor, loss * rss, loss_squared * rss * rss
    position = _NODES_PER_UNIT * math.log(1 + dof * (1 - rss) / rss)
    first = max(int(position) - 1, 0)
    x = position - first
    lagrange = (
        -(x - 1) * (x - 2) * (x - 3) / 6,
        x * (x - 2) * (x - 3) / 2,
        -x * (x - 1) * (x - 3) / 2,
        x * (x - 1) * (x - 2) / 6,
    )
    log_factor = loss = loss_squared = 0.0
    for i in range(4):
        cell = table[rank, first + i]
        a, b, c = cell[0], cell[1], cell[2]
        if a == 0 or b == 0 or c == 0:  # threads that meet here write the same values
            a, b, c = _integrate_over_g(dof, n, rank, math.expm1((first + i) / _NODES_PER_UNIT) / dof)
            cell[0], cell[1], cell[2] = a, b, c
        log_factor += lagrange[i] * a
        loss += lagrange[i] * b
        loss_squared += lagrange[i] * c
    return log_factor, loss * rss, loss_squared * rss * rss


@routine
def _integrate_over_g(dof: float, n: float, rank: int, odds: float) -> tuple[float, float, float]:
    """The trapezoid rule in log g, outwards from near the mode. `odds` is R²/(1 − R²)."""
    step, centre = min(0.35, 0.8 / math.sqrt(rank + 1)), math.log((n + dof * odds) / (rank + 1))
    peak, total, first, second = -np.inf, 0.0, 0.0, 0.0
    for side in range(2):
        u = centre - side * step
        while True:
            g = math.exp(u)
            value = -(rank * math.log1p(g) + dof * math.log1p(odds / (1 + g)) + u + n / g) / 2
            if value > peak:
                fade, peak = math.exp(peak - value), value
                total, first, second = total * fade, first * fade, second * fade
            weight, loss = math.exp(value - peak), (1 + odds) / (1 + g)
            total, first, second = total + weight, first + weight * loss, second + weight * loss * loss
            if not value > peak - 30:
                break
            u += step * (1 - 2 * side)
    return peak + math.log(total * step * math.sqrt(n / (2 * math.pi))), first / total, second / total
