"""Several chains run side by side: their storage, their threads and their batch means."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sparsewise.patterns.chain import WALK, Chain, advance
from sparsewise.patterns.draws import Draws, join_draws, new_draws
from sparsewise.patterns.factor import new_factor
from sparsewise.patterns.moves import Proposal
from sparsewise.patterns.scores import Score
from sparsewise.patterns.space import Columns
from sparsewise.patterns.tally import COUNT, Tally
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.running import Run

_SECONDS_PER_CHUNK = 0.05


class Start(NamedTuple):
    pattern: Ints
    g: int = 0
    t: int = 0


class Walker:
    """One chain with its random stream. It grows the chain's storage as the pattern grows."""

    def __init__(
        self, columns: Columns, score: Score, start: Start, rng: np.random.Generator, tally: Tally, draws: Draws
    ) -> None:
        self.columns, self.score, self.rng = columns, score, rng
        self.widths = np.diff(columns.starts)
        self.widest = int(self.widths.max())
        walk, held = np.zeros(1, WALK), np.zeros(len(self.widths), dtype=bool)
        walk["best_score"], walk["batch_length"], walk["draw_every"] = -np.inf, 1, 1
        empty = new_factor(0, columns)
        coefs, offers = np.zeros(len(columns.xty)), np.zeros((len(held), 2))
        self.chain = Chain(walk, empty, empty, held, empty.groups, coefs, offers, tally, draws)
        self.capacity = 0
        self.move_to(start)

    @property
    def position(self) -> Start:
        state = self.chain.factor.state[0]
        return Start(self.chain.factor.groups[: state["size"]].copy(), int(state["g"]), int(state["t"]))

    @property
    def best(self) -> Ints:
        return np.sort(self.chain.best[: self.chain.walk["best_size"][0]])

    @property
    def draws(self) -> Draws:
        walk = self.chain.walk[0]
        return self.chain.draws.select(slice(walk["clock"] // walk["draw_every"]))

    def move_to(self, start: Start, reach: int = 0) -> None:
        """Put the chain at `start`, with room for `reach` more columns."""
        needed = int(self.widths[start.pattern].sum()) + reach + self.widest
        chain = self.chain
        if needed > self.capacity:
            self.capacity = needed + needed // 2 + 12
            factor, spare = new_factor(self.capacity, self.columns), new_factor(self.capacity, self.columns)
            room = len(factor.z)
            draws = join_draws([chain.draws], room)
            best = np.concatenate([chain.best, np.zeros(room - len(chain.best), dtype=np.int64)])
            chain = self.chain = chain._replace(factor=factor, spare=spare, best=best, draws=draws)
        state = chain.factor.state
        state["size"], state["g"], state["t"] = len(start.pattern), start.g, start.t
        chain.factor.groups[: len(start.pattern)] = start.pattern
        chain.held[:] = False
        chain.held[start.pattern] = True
        chain.walk["score"] = np.nan

    def plan(self, steps: int, batches: int) -> None:
        """Spread the next `steps` over the batches, and thin the draws so that they will fit."""
        walk = self.chain.walk[0]
        walk["batch_length"] = max(steps // batches, 1)
        limit = len(self.chain.draws.info)
        if not walk["clock"]:
            walk["draw_every"] = -(-steps // limit)
        while (walk["clock"] + steps) // walk["draw_every"] > limit:
            for part in self.chain.draws:
                part[: limit // 2] = part[1::2]
            walk["draw_every"] *= 2

    def advance(self, proposal: Proposal, steps: int, reach: int) -> None:
        while steps:
            room = self.capacity - reach - self.widest
            steps -= advance(self.columns, self.score, proposal, self.chain, self.rng, steps, room)
            if steps:
                self.move_to(self.position, reach)


class Walkers:
    """A fixed number of chains, so that the answer does not depend on the number of threads."""

    def __init__(
        self,
        columns: Columns,
        score: Score,
        starts: list[Start],
        batches: int,
        draws: int,
        with_coefs: bool,
        rng: np.random.Generator,
        run: Run,
    ) -> None:
        shape = (len(starts), batches)
        sizes = (len(columns.starts) - 1, len(columns.xty), len(columns.spectrum) * (len(score.variances.t) > 1), 5)
        self.tally = Tally(*(np.zeros((*shape, size)) for size in sizes))
        self.all = [
            Walker(
                columns, score, start, stream, Tally(*(part[i] for part in self.tally)), new_draws(draws, 1, with_coefs)
            )
            for i, (start, stream) in enumerate(zip(starts, rng.spawn(len(starts)), strict=True))
        ]
        self.run, self.batches = run, batches
        self.steps = 0  # by each chain since the tally was cleared
        self.total_steps = 0

    def clear(self) -> None:
        """Treat every step so far as burn-in."""
        for part in self.tally:
            part[:] = 0
        for walker in self.all:
            walker.chain.walk["clock"] = 0
        self.steps = 0

    def advance(self, proposal: Proposal, steps: int, step_seconds: float, label: str, horizon: float) -> bool:
        """Run each chain for `steps`, and return False if time ran out first.

        `horizon` is the number of steps in all that the progress bar counts towards.
        """
        widths = self.all[0].widths
        reach = int((widths[proposal.jumps] * (proposal.jumps >= 0)).sum(axis=1).max(initial=0))
        chunk = max(int(_SECONDS_PER_CHUNK / step_seconds), self.batches * proposal.tally_every)
        planned, end = self.steps, self.steps + steps
        while self.steps < end:
            if self.run.expired and self.steps:
                return False
            if self.steps == planned:  # rounds double, so that every batch has its share whenever time runs out
                planned = min(max(2 * self.steps, chunk), end)
                for walker in self.all:
                    walker.plan(planned - self.steps, self.batches)
            length = min(chunk, planned - self.steps)
            self.run.map(partial(Walker.advance, proposal=proposal, steps=length, reach=reach), self.all)
            self.steps += length
            self.total_steps += length * len(self.all)
            self.run.show(label, self.total_steps / horizon)
        return True

    def entry_odds(self) -> Floats:
        """Each group's mean odds of entering when it was asked, or zero if it never was.

        One such figure says more of a rare group than a long record of whether it was in.
        """
        asked, odds = np.sum([walker.chain.offers for walker in self.all], axis=0).T
        return odds / np.maximum(asked, 1)

    def draws(self) -> Draws:
        """Every chain's draws since the tally was cleared, numbered by chain and by step."""
        parts = [walker.draws for walker in self.all]
        for number, (part, walker) in enumerate(zip(parts, self.all, strict=True)):
            since = np.arange(1, len(part.info) + 1) * walker.chain.walk["draw_every"]
            part.info["chain"], part.info["step"] = number, self.burn_in + since
        return join_draws(parts)

    @property
    def burn_in(self) -> int:
        return self.total_steps // len(self.all) - self.steps

    def means(self, axis: int | tuple[int, ...]) -> Tally:
        """Means over the batches of each chain (axis 1), or over everything (0, 1)."""
        sums = Tally(*(part.sum(axis=axis) for part in self.tally))
        counts = np.maximum(sums.scalars[..., COUNT, None], 1)
        return Tally(*(part / counts for part in sums))
