"""Intervals for linear functions of the coefficients, from the mixture over drawn patterns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import chdtri, ndtri, stdtrit

from sparsewise.patterns.averages import Average
from sparsewise.patterns.blend import Background
from sparsewise.problem.prepare import Problem, Scaling
from sparsewise.runtime.arrays import Floats, Ints, Matrix

# A mixture that is mostly smooth noise is nearly a Student t, whose moments a few draws settle.
# Each pair is a number of draws and the share of the variance that has to be smooth.
_SHORTCUTS = ((64, 0.95), (512, 0.5))
_CHUNK_CELLS = 2**17
_MOST_CONTRASTED = 1000  # levels; the mean of more is nearly certain even under the prior
_MANY_COLUMNS, _FEW_DRAWS = 1000, 400


@dataclass(frozen=True)
class Posterior:
    """Draws of the coefficients in working units.

    In draw s, σ² = squares[s] / χ²(dof[s]), and the pattern's coefficients are means[s] + σ·deviations[s].
    Given those, the intercept, the forced-in columns and any background are normal.
    """

    scaling: Scaling
    means: sparse.csr_array
    deviations: sparse.csr_array
    squares: Floats
    dof: Floats
    background: Background | None = None
    exact_deviations: Floats | None = None  # the coefficients' standard deviations, where enumeration gave them

    @classmethod
    def of(cls, problem: Problem, average: Average, flat: bool, background: Background | None = None) -> "Posterior":
        """With a `flat` prior on the coefficients, each of them costs σ a degree of freedom."""
        usable = np.isfinite(average.draws.info["score"]) & (
            (average.draws.info["step"] > average.burn_in) | (average.sampler == "exact")
        )
        draws = average.draws if usable.all() else average.draws.select(usable)
        dof = np.maximum(problem.dof - flat * draws.info["rank"], 1)
        squares = draws.info["variance"] * (dof if flat else np.maximum(dof - 2, 1))
        means, deviations = (draws.by_column(part, problem.p) for part in (draws.means, draws.deviations))
        exact = (
            None if average.coef_squares is None else np.sqrt(np.maximum(average.coef_squares - average.coefs**2, 0))
        )
        return cls(problem.scaling, means, deviations, squares, dof.astype(float), background, exact)

    def intervals(self, X: Matrix, centres: Floats, noise: float, level: float) -> Floats:
        """Equal-tailed intervals for β₀ + Xβ, plus new noise of variance noise·σ².

        `centres` are the exact means, which the draws are shifted to.
        """
        result, todo = np.empty((X.shape[0], 2)), np.arange(X.shape[0])
        shortcuts = _SHORTCUTS if self.dof.min() > 6 and (noise or self.background) else ()
        for count, smooth_share in (*shortcuts, (len(self.dof), None)):
            if not len(todo):
                break
            mixture = _Mixture(self, count)
            for rows in _chunks(todo, max(count, 1 if sparse.issparse(X) else X.shape[1] // 8)):
                means, deviations, variances = mixture.components(X[rows], 1.0)
                means += centres[rows, None] - means.mean(axis=1, keepdims=True)
                if smooth_share is None:
                    result[rows] = mixture.by_order(means, deviations, variances + noise, level)
                else:
                    result[rows] = mixture.by_moments(means, deviations, variances + noise, level, smooth_share)
            todo = todo[np.isnan(result[todo, 0])]
        return result

    def describe_coefs(self, columns: Ints, level: float, categories: list[Ints]) -> Floats:
        """The standard deviation, lower bound and upper bound of some of the user's coefficients.

        Each of `categories` is the columns of one feature's levels.
        """
        scaling, draws = self.scaling, len(self.dof)
        seen = scaling.per_column(np.bincount(self.means.indices, minlength=len(scaling.free)) / draws, 1.0)[columns]
        moving = np.isin(columns, scaling.free) | (seen > 0) if self.background else seen > 0
        # Of very many columns, most are in too few patterns to move a bound, and a few draws describe them.
        rare = (seen < (1 - level) / 10) & (self.background is not None and scaling.n_columns > _MANY_COLUMNS)
        contrasts, result = self._contrasts(categories), np.zeros((len(columns), 3))
        for chosen, count in ((moving & rare, _FEW_DRAWS), (moving & ~rare, draws)):
            mixture = _Mixture(self, count if chosen.any() else 1)
            for at in _chunks(np.flatnonzero(chosen), count):
                means, deviations, variances = mixture.components(contrasts[columns[at]], 0.0)
                spread = (mixture.variance * (deviations**2 + variances)).mean(axis=1)
                result[at, 0] = np.sqrt(means.var(axis=1) + spread)
                result[at, 1:] = mixture.by_order(means, deviations, variances, level)
        if self.exact_deviations is not None:
            exact = scaling.per_column(self.exact_deviations * scaling.y_norm / scaling.norms, np.nan)[columns]
            result[:, 0] = np.where(np.isnan(exact), result[:, 0], exact)
        return result

    def _contrasts(self, categories: list[Ints]) -> sparse.csr_array:
        """What each coefficient is reported as, in one row each.

        Where every level is kept, the data cannot tell a shift of them all from the intercept. So a level is taken
        less their weighted mean, with the weights under which the posterior mean of that is zero.
        """
        scaling = self.scaling
        contrasts = sparse.eye_array(scaling.n_columns, format="csr")
        if self.background is None or scaling.n_columns not in scaling.fixed:
            return contrasts
        weights = scaling.per_column((scaling.norms / self.background.scales) ** 2, forced=0.0)
        sets = [levels[weights[levels] > 0] for levels in categories if len(levels) <= _MOST_CONTRASTED]
        if not sets:
            return contrasts
        category, level = np.repeat(np.arange(len(sets)), list(map(len, sets))), np.concatenate(sets)
        shares = weights[level] / np.bincount(category, weights[level])[category]
        shape = (len(sets), scaling.n_columns)
        members, means = (
            sparse.csr_array((values, (category, level)), shape) for values in (np.ones(len(level)), shares)
        )
        return sparse.csr_array(contrasts - members.T @ means)


def _chunks(rows: Ints, width: int) -> list[Ints]:
    height = max(_CHUNK_CELLS // width, 16)
    return [rows[start : start + height] for start in range(0, len(rows), height)]


class _Mixture:
    """Some of a posterior's draws, ready to be applied to rows."""

    def __init__(self, posterior: Posterior, count: int) -> None:
        chosen = np.linspace(0, len(posterior.dof) - 1, min(count, len(posterior.dof))).astype(int)
        self.scaling, self.background = posterior.scaling, posterior.background
        self.means, self.deviations = posterior.means[chosen], posterior.deviations[chosen]
        self.squares, self.dof = posterior.squares[chosen] * self.scaling.y_norm**2, posterior.dof[chosen]
        self.variance = self.squares / np.maximum(self.dof - 2, 1)
        if self.background is not None:
            # Given β, u is normal with mean t·XᵀW(y − X_S β) and covariance t·σ²(I − t·XᵀWX).
            directions, self.t = self.background.directions, self.background.t[chosen]
            unscale = sparse.diags_array(1 / self.background.scales)
            gain = self.t[:, None] / (1 + self.t[:, None] * directions.spectrum)
            self.mean_pull = gain * (directions.y - self.means @ unscale @ directions.coordinates)
            self.deviation_pull = -gain * (self.deviations @ unscale @ directions.coordinates)
            distinct, self.t_index = np.unique(self.t, return_inverse=True)
            self.spread = distinct / (1 + np.outer(directions.spectrum, distinct)) / directions.spectrum[:, None]

    @cached_property
    def sigma(self) -> Floats:
        """One value of σ for each draw."""
        return np.sqrt(self.squares / chdtri(self.dof, _evenly_spread(len(self.dof), 3)))

    def components(self, X: Matrix, intercept: float) -> tuple[Floats, Floats, Floats]:
        """For each row and draw, its value is mean + σ·deviation + σ·√variance·Z."""
        scaling = self.scaling
        is_column = scaling.fixed < scaling.n_columns
        fixed = np.full((X.shape[0], len(scaling.fixed)), intercept)
        forced = X[:, scaling.fixed[is_column]]
        fixed[:, is_column] = forced.toarray() if sparse.issparse(forced) else forced
        times, squared_lengths = _working_rows(X[:, scaling.free], fixed, scaling)
        means, deviations = times(self.means.T), times(self.deviations.T)
        variances = ((fixed @ scaling.fixed_root) ** 2).sum(axis=1, keepdims=True)
        if self.background is not None:
            directions, scales = self.background.directions, self.background.scales
            along = times(directions.to_coefs, scales)
            means, deviations = means + along @ self.mean_pull.T, deviations + along @ self.deviation_pull.T
            variances = variances + (along**2 @ self.spread)[:, self.t_index]
            if directions.loadings is None and len(directions.y) < len(scales):  # what the data cannot see
                unseen = np.maximum(squared_lengths(scales) - along**2 @ (1 / directions.spectrum), 0)
                variances += np.outer(unseen, self.t)
        return means * scaling.y_norm + (fixed @ scaling.fixed_base)[:, None], deviations, variances

    def by_order(self, means: Floats, deviations: Floats, variances: Floats, level: float) -> Floats:
        """Quantiles of one value from each draw and its mirror image."""
        count = means.shape[1]
        offsets = self.sigma * (deviations + np.sqrt(variances) * ndtri(_evenly_spread(count, 2)))
        values = np.hstack([means + offsets, means - offsets])
        values.sort(axis=1)
        tail = int(count * (1 - level))
        return values[:, [tail, -1 - tail]]

    def by_moments(self, means: Floats, deviations: Floats, variances: Floats, level: float, share: float) -> Floats:
        """A Student t with the mixture's variance and kurtosis, moved for its skew. NaN where unfit."""
        count, centre = means.shape[1], means.mean(axis=1)
        gap, own = means - centre[:, None], deviations**2
        gap_squared, spread = gap**2, (own + variances) * self.variance
        second = (gap_squared + spread).mean(axis=1)
        third = np.einsum("ij,ij->i", gap, gap_squared + 3 * spread) / count
        fourth = np.einsum("ij,ij->i", gap_squared, gap_squared + 6 * spread) / count
        fourth += (3 * spread**2 - 2 * (own * self.variance) ** 2) @ ((self.dof - 2) / (self.dof - 4)) / count
        with np.errstate(invalid="ignore", divide="ignore"):
            skew, kurtosis = third / second**1.5, fourth / second**2 - 3
            fit = ((variances * self.variance).mean(axis=1) >= share * second) & (kurtosis < 2) & (np.abs(skew) < 0.3)
        grid = np.linspace(1e-9, 2, 41)
        dof = 4 + 6 / grid
        quantile = np.interp(kurtosis, grid, stdtrit(dof, (1 + level) / 2) * np.sqrt(1 - 2 / dof))
        middle = centre + np.sqrt(second) * skew * (ndtri((1 + level) / 2) ** 2 - 1) / 6  # Cornish–Fisher
        half = np.where(fit, np.sqrt(second) * quantile, np.nan)
        return np.column_stack([middle - half, middle + half])


def _working_rows(
    free: Matrix, fixed: Floats, scaling: Scaling
) -> tuple[Callable[..., Floats], Callable[[Floats], Floats]]:
    """Products with, and squared lengths of, rows on the working columns (each also times `scales`)."""
    if not sparse.issparse(free):
        rows = (free - fixed @ scaling.fixed_slopes) / scaling.norms
        return (lambda right, scales=1.0: (rows * scales) @ right), (lambda scales: rows**2 @ scales**2)

    def parts(scales: Floats | float) -> tuple[Matrix, Floats]:
        factors = scales / scaling.norms
        stored = sparse.csr_array(free, dtype=float, copy=True)
        stored.data *= factors[stored.indices]
        return stored, scaling.fixed_slopes * factors

    def times(right: Matrix, scales: Floats | float = 1.0) -> Floats:
        stored, slopes = parts(scales)
        product = stored @ right
        product = product.toarray() if sparse.issparse(product) else product
        return product - fixed @ (slopes @ right) if fixed.any() else product

    def squared_lengths(scales: Floats) -> Floats:
        stored, slopes = parts(scales)
        return stored.power(2).sum(axis=1) + ((fixed @ (slopes @ slopes.T) - 2 * stored @ slopes.T) * fixed).sum(axis=1)

    return times, squared_lengths


def _evenly_spread(count: int, prime: int) -> Floats:
    """Stratified uniforms, in an order that is unrelated to the draws' and to that for another prime."""
    return (np.argsort(np.argsort(np.arange(count) * np.sqrt(prime) % 1)) + 0.5) / count
