"""The patterns that an average met, in the user's columns: its trace, its top models and its credible sets."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from sparsewise.patterns.averages import Average
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats, Ints

_MAX_CANDIDATES = 400
_LEAST_INCLUSION = 1e-3
_LEAST_SUBSTITUTION = 0.2  # of a column's draws must lack the set, or it is an effect of its own


@dataclass(frozen=True)
class Trace:
    """The recorded states of the chains, one in each row.

    Attributes
    ----------
    chain, step : arrays of int
        Which chain, and how many steps it had taken. Steps up to `burn_in` are not in the average.
    score : array
        The logarithm of the pattern's weight, up to a constant.
    patterns : sparse array, states × groups
        Which groups the pattern held.
    coefs : sparse array, states × columns, or None
        The pattern's coefficients. Only the published chain records them.
    """

    chain: Ints
    step: Ints
    score: Floats
    patterns: sparse.csr_array
    burn_in: int = 0
    coefs: sparse.csr_array | None = None

    @property
    def size(self) -> Ints:
        return np.diff(self.patterns.indptr)


@dataclass(frozen=True)
class Visited:
    """Draws of the pattern, and the patterns with the highest scores."""

    group_of: Ints  # for each of the user's columns; −1 if it is always in or always out
    trace: Trace  # after enumeration, independent draws
    leaders: sparse.csr_array
    leader_scores: Floats | None  # None where a score depends on more than the pattern
    log_total: float | None
    candidates: Ints  # the groups that a credible set may hold
    correlations: Floats  # among the candidates, in absolute value

    @classmethod
    def of(cls, space: Space, average: Average, with_sets: bool, scored: bool = True) -> "Visited":
        scaling, draws, info = space.problem.scaling, average.draws, average.draws.info
        group_of = np.full(scaling.n_columns, -1)
        group_of[scaling.free] = space.group_of
        published = average.sampler == "uniform"
        coefs = scaling.to_sparse(draws.by_column(draws.means, len(scaling.free)))[0] if published else None
        chain, step, score = (info[name].copy() for name in ("chain", "step", "score"))
        trace = Trace(chain, step, score, draws.membership(space.size), average.burn_in, coefs)
        likely = np.flatnonzero(average.inclusion > _LEAST_INCLUSION) if with_sets else np.empty(0, dtype=np.int64)
        likely = likely[np.argsort(-average.inclusion[likely], kind="stable")[:_MAX_CANDIDATES]]
        correlations = np.abs(space.problem.design.gram(space.columns_of(likely)))
        if space.grouped and len(likely):
            starts = np.cumsum(space.widths[likely]) - space.widths[likely]
            correlations = np.maximum.reduceat(np.maximum.reduceat(correlations, starts), starts, axis=1)
        scores = average.leaders.info["score"].copy() if scored else None
        leaders = average.leaders.membership(space.size)
        return cls(group_of, trace, leaders, scores, average.log_total, likely, correlations)

    def columns_of(self, groups: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.group_of, groups))

    def top(self, count: int) -> list[tuple[Ints, float]]:
        """The heaviest patterns, as groups, with their weights."""
        if self.log_total is not None and self.leader_scores is not None:
            weights = np.exp(self.leader_scores - self.log_total)
            return list(zip(_rows(self.leaders[:count]), weights.tolist(), strict=False))
        counted = self.trace.step > self.trace.burn_in
        patterns = _rows(self.trace.patterns[counted]) + _rows(self.leaders)
        numbers: dict[bytes, int] = {}
        labels = np.array([numbers.setdefault(pattern.tobytes(), len(numbers)) for pattern in patterns])
        first, drawn = np.unique(labels, return_index=True)[1], labels[: counted.sum()]
        if self.leader_scores is None:
            weights = np.bincount(drawn, minlength=len(first)) / len(drawn)
        else:
            scores = np.concatenate([self.trace.score[counted], self.leader_scores])[first]
            weights = np.exp(scores - _log_total(scores, drawn, labels[len(drawn) :]))
        order = np.argsort(-weights, kind="stable")[:count]
        return [(patterns[first[i]], float(weights[i])) for i in order]

    def credible_sets(self, level: float, least_correlation: float) -> list[tuple[Ints, float, float]]:
        """Disjoint sets of correlated groups, each with the chance that it holds one that matters.

        A set grows from the likeliest group left, by whichever correlate covers the most draws that it
        does not yet cover. The third entry is the least correlation within the set.
        """
        counted = (self.trace.step > self.trace.burn_in) | (self.log_total is not None)
        held = self.trace.patterns[counted][:, self.candidates].T.astype(float).tocsr()
        free, found = np.ones(len(self.candidates), dtype=bool), []
        for seed in range(len(self.candidates)):
            members, allowed, missed, joining = [], free.copy(), np.ones(held.shape[1]), seed
            while allowed[joining]:
                members.append(joining)
                missed[held.indices[held.indptr[joining] : held.indptr[joining + 1]]] = 0
                allowed &= self.correlations[joining] >= least_correlation
                allowed[joining] = False
                if 1 - missed.mean() >= level:
                    # A copy of a member is no less likely than that member, whatever the draws say.
                    members += np.flatnonzero(allowed & (self.correlations[members].max(axis=0) > 1 - 1e-9)).tolist()
                    missed[held[members].indices] = 0
                    free[members] = False
                    purity = self.correlations[np.ix_(members, members)].min()
                    found.append((np.sort(self.candidates[members]), 1 - missed.mean(), min(purity, 1.0)))
                    break
                gains = (held @ missed) * allowed
                gains[gains < _LEAST_SUBSTITUTION * np.diff(held.indptr)] = 0
                if gains.sum() < missed.sum() - (1 - level) * len(missed):
                    break
                joining = int(gains.argmax())
        return found


def _rows(matrix: sparse.csr_array) -> list[Ints]:
    return [np.sort(row).astype(np.int64) for row in np.split(matrix.indices, matrix.indptr[1:-1])]


def _log_total(scores: Floats, drawn: Ints, known: Ints) -> float:
    """The log of the sum of all weights, by capture and recapture.

    The patterns in one half of the draws have a known weight, and the other half shows what share of
    the whole that is. With no recapture at all, the weights that follow are upper bounds.
    """
    halves, masses, shares = np.array_split(drawn, 2), [], 0.0
    for marked, others in (halves, halves[::-1]):
        marked = np.union1d(marked, known)
        masses.append(logsumexp(scores[marked]))
        shares += max(np.isin(others, marked).sum(), 0.5) / max(len(others), 1)
    return float(max(logsumexp(masses) - np.log(shares), logsumexp(scores)))
