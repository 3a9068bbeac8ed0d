"""The best patterns so far, and the RSS that another needs in order to join them."""

from collections.abc import Iterable
from functools import cmp_to_key
from typing import Any

import numpy as np

from sparsewise.patterns.refit import Fit
from sparsewise.patterns.scores import KNOWN_NOISE, RSS_FLOOR, Score
from sparsewise.runtime.arrays import Floats


def _rounding(rss: Any) -> Any:
    """Two residual sums of squares that differ by less than this are tied."""
    return 1e-12 * rss + 1e-15 * rss**0.5


def _earlier(a: Fit, b: Fit) -> int:
    """Ties go to the smaller pattern, then to the earlier columns."""
    return -1 if (len(a.pattern), a.pattern) < (len(b.pattern), b.pattern) else 1


def _with_ties(thresholds: Floats) -> Floats:
    """Let ties through, and hold each rank to the most that any larger rank of that size allows."""
    thresholds = np.minimum(thresholds, 2.0)
    thresholds = np.where(thresholds < RSS_FLOOR, -np.inf, thresholds + _rounding(thresholds.clip(min=0)))
    return np.ascontiguousarray(np.maximum.accumulate(thresholds[:, ::-1], axis=1)[:, ::-1])


class BestOfEachSize:
    """The `count` patterns with the least RSS at each size from 1 to `max_size`."""

    def __init__(self, max_size: int, count: int, max_extra: int) -> None:
        self.count, self.max_extra = count, max_extra
        self.by_size: list[list[Fit]] = [[] for _ in range(max_size + 1)]

    def offer(self, fits: Iterable[Fit]) -> None:
        def order(a: Fit, b: Fit) -> int:
            return _earlier(a, b) if abs(a.rss - b.rss) <= _rounding(a.rss) else -1 if a.rss < b.rss else 1

        changed = set()
        for fit in fits:
            size = len(fit.pattern)
            if 0 < size < len(self.by_size) and all(fit.pattern != old.pattern for old in self.by_size[size]):
                self.by_size[size].append(fit)
                changed.add(size)
        for size in changed:
            self.by_size[size] = sorted(self.by_size[size], key=cmp_to_key(order))[: self.count]

    def thresholds(self) -> Floats:
        bars = np.array([fits[-1].rss if len(fits) == self.count else np.inf for fits in self.by_size])
        # Every superset of an exact fit ties with every other, and listing the earliest is not worth 2^p.
        bars[1:][(bars[1:] <= RSS_FLOOR) & (bars[:-1] <= RSS_FLOOR)] = -np.inf
        bars[0] = -np.inf
        return _with_ties(np.repeat(bars[:, None], self.max_extra + 1, axis=1))


class BestOverall:
    """The pattern with the highest score, which falls as the RSS grows."""

    count = 1

    def __init__(self, score: Score) -> None:
        self.score, self.best_score = score, -np.inf
        self.best: Fit | None = None

    def value(self, size: int, extra: int, rss: float) -> float:
        offsets = self.score.offsets
        if size >= len(offsets) or extra >= offsets.shape[1]:
            return -np.inf
        return offsets[size, extra] - self.score.slope * (rss if self.score.kind == KNOWN_NOISE else np.log(rss))

    def offer(self, fits: Iterable[Fit]) -> None:
        for fit in fits:
            size = len(fit.pattern)
            value = self.value(size, fit.rank - size, fit.rss)
            tie = 0.0 if value == -np.inf else value - self.value(size, fit.rank - size, fit.rss + _rounding(fit.rss))
            tied = self.best is not None and abs(value - self.best_score) <= tie
            if (_earlier(fit, self.best) < 0) if self.best and tied else value > self.best_score:
                self.best, self.best_score = fit, value

    def thresholds(self) -> Floats:
        offsets = self.score.offsets
        if self.best is None:
            return _with_ties(np.where(offsets > -np.inf, np.inf, -np.inf))
        size = len(self.best.pattern)
        room = (offsets - offsets[size, self.best.rank - size]) / self.score.slope
        rss = self.best.rss
        return _with_ties(rss + room if self.score.kind == KNOWN_NOISE else rss * np.exp(np.minimum(room, 50)))


Leaders = BestOfEachSize | BestOverall
