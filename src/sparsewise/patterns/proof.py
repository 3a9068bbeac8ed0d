"""Drive the branch and bound: share its tree among threads, refit what it finds, and judge what is left."""

from functools import partial

import numpy as np

from sparsewise.patterns import trees
from sparsewise.patterns.branching import Rules, explore
from sparsewise.patterns.leaders import Leaders
from sparsewise.patterns.refit import Pattern, fit_patterns
from sparsewise.patterns.space import Space
from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.running import Run

_FIRST_CHUNK, _LONGEST_CHUNK = 2e5, 1e8  # multiplications between looks at what was found
# Under a second of multiplications, and about four times as many as a fast core does in a second.
BRIEF_ATTEMPT, _GENEROUS_RATE = 2.5e9, 2e10
_BRIEF_BYTES = 2**25  # a path this long has an exponential tree below it
_SAMPLED_BYTES, _LEAST_SAMPLED, _MOST_SAMPLED = 2**23, 8, 64  # the branches of one level, in a forecast


class Proof:
    """A search of the patterns of up to `max_size` groups, which offers `leaders` all that could join them.

    `columns` is `compact_columns` of every member, and `margin` the rounding that they already hold in an RSS.
    """

    def __init__(self, space: Space, columns: Floats, margin: float, leaders: Leaders, max_size: int, run: Run) -> None:
        self.space, self.columns, self.leaders, self.max_size, self.run = space, columns, leaders, max_size, run
        self.keep = leaders.count + 16
        self.walkers = [trees.new_tree(columns, self.keep) for _ in range(run.threads)]
        trees.plant(self.walkers[0], space, columns, margin)
        self.seen: set[Pattern] = set()

    @property
    def complete(self) -> bool:
        return all(map(trees.is_idle, self.walkers))

    def attempt(self, budget: float = BRIEF_ATTEMPT) -> "Proof":
        """Search for this many multiplications at most, and in little memory."""
        self._advance(budget, _BRIEF_BYTES)
        return self

    def pursue(self, rng: np.random.Generator) -> None:
        """Search until the proof is complete, time is up, or what is left would clearly outlast the time."""
        budget = BRIEF_ATTEMPT
        affordable = _GENEROUS_RATE * self.run.threads * self.run.allowed
        while not (self.complete or self.run.expired):
            if affordable < np.inf and self.forecast(rng, affordable) > affordable:
                return
            self._advance(budget, np.inf)
            budget *= 1.5

    def _advance(self, budget: float, max_bytes: float) -> None:
        chunk, spent = _FIRST_CHUNK, 0.0
        while active := [tree for tree in self.walkers if not trees.is_idle(tree)]:
            if spent and (self.run.expired or spent >= budget or max(tree.A.nbytes for tree in active) > max_bytes):
                break
            self.run.map(partial(explore, rules=self._rules(), budget=chunk), active)
            found = {pattern for tree in active for pattern in trees.take_found(tree)}
            if fresh := sorted(found - self.seen):
                self.leaders.offer(fit_patterns(self.space, fresh, self.columns))
            self.seen = self.seen | found if len(self.seen) < 10_000 else found
            spent, chunk = spent + chunk * len(active), min(1.3 * chunk, _LONGEST_CHUNK)
            self.walkers = [trees.with_room(tree) for tree in self.walkers]
            trees.share_work(self.walkers)
            self.run.show("Searching subsets", self.run.elapsed_share if max_bytes == np.inf else spent / budget)

    def lower_bounds(self) -> Floats:
        """For each size, a bound on the RSS of the patterns not yet offered or ruled out: infinite if none is left."""
        lower = np.full(self.max_size + 1, np.inf)
        unseen = 1 if self.space.grouped else 2  # a node has seen its patterns with fewer free groups than this
        for tree in self.walkers:
            for depth in trees.open_depths(tree):
                sizes = lower[tree.nodes[depth]["size"] + unseen :]
                bounds = trees.bounds_below(tree, depth, self.space.grouped)[unseen:][: len(sizes)]
                np.minimum(sizes[: len(bounds)], bounds, out=sizes[: len(bounds)])
        return lower

    def forecast(self, rng: np.random.Generator, limit: float = np.inf) -> float:
        """The multiplications left if the leaders stay as they are, or some number past `limit`.

        It goes down the tree level by level and keeps a random few of each level's branches, which stand for the
        rest (Rubinstein's stochastic enumeration). That is unbiased, so it is rarely far too high.
        """
        tree, rules = trees.new_tree(self.columns, self.keep), self._rules()
        count = int(np.clip(_SAMPLED_BYTES // (tree.A[0].nbytes + tree.H[0].nbytes), _LEAST_SAMPLED, _MOST_SAMPLED))
        level = [branch for walker in self.walkers for branch in trees.open_branches(walker)]
        weight, work = 1.0, 0.0
        while level and work <= limit and not self.run.expired:
            below = []
            for branch in level:
                trees.start_from(tree, branch)
                work += weight * (1 - explore(tree, rules, 1.0))
                below += trees.open_branches(tree)
            level = [below[i] for i in rng.permutation(len(below))[:count]]
            weight *= max(len(below) / count, 1)
        return work

    def _rules(self) -> Rules:
        problem, rows = self.space.problem, self.columns.shape[1]
        dimension = int(min(rows, problem.dof, problem.design.shape[0] - len(problem.scaling.fixed)))
        thresholds = self.leaders.thresholds()[: self.max_size + 1]
        ceilings = np.ascontiguousarray(np.maximum.accumulate(thresholds[::-1])[::-1])
        reachable = int(np.count_nonzero(ceilings[:, 0] > -np.inf)) - 1
        return Rules(thresholds, ceilings, reachable, rows, dimension, self.space.grouped, self.keep)
