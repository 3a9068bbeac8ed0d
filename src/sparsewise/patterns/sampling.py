"""Run chains until their average is accurate, and say how accurate it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from sparsewise.patterns.averages import Average
from sparsewise.patterns.draws import draws_of, join_draws
from sparsewise.patterns.greedy import NO_GROUPS, Mode
from sparsewise.patterns.moves import Proposal
from sparsewise.patterns.proposals import adapted_proposal, guess_inclusion, uniform_proposal
from sparsewise.patterns.scores import Score
from sparsewise.patterns.space import Columns, Space
from sparsewise.patterns.tally import BACKGROUND_DOF, COUNT, RANK, SCORE, VARIANCE, Tally
from sparsewise.patterns.walkers import Start, Walkers
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.running import Run

CHAINS, BATCHES = 4, 4
PUBLISHED_BURN_IN, PUBLISHED_STEPS = 3000, 7000
_MAX_TRACE = 20_000


@dataclass(frozen=True)
class Goal:
    """When to stop. Work is counted in steps at a nominal cost, so that the clock never decides."""

    fit_tolerance: float  # Monte Carlo error of the fit, over its statistical error
    inclusion_tolerance: float
    least_seconds: float  # nominal; small problems get more accuracy than asked for, at no felt cost
    most_seconds: float
    fine_inclusion: float = np.inf  # a tighter tolerance, pursued for fine_seconds but not required
    fine_seconds: float = 1.5
    with_coefs: bool = False  # whether draws carry coefficients
    label: str = "Sampling"
    effort: float = 1.0  # scales the burn-in and the first round
    n_steps: int | None = None  # over all chains, in place of the tolerances
    burn_in: int | None = None  # for each chain


@dataclass(frozen=True)
class Target:
    """A score, the columns that it reads, and how its coefficients become those of the working design."""

    space: Space
    columns: Columns
    score: Score
    noise_variance: float | None = None  # where the score was given one
    to_working: Callable[[Floats, Floats], tuple[Floats, Floats]] | None = None  # sparse and diffuse parts

    def step_seconds(self, rank: float) -> float:
        """The nominal cost of a step. It is the same for dense and sparse storage, and so are the answers."""
        rows = 0 if len(self.columns.gram) else min(self.space.problem.design.shape[0], len(self.columns.xty), 2000)
        width = float(np.sqrt(self.space.widths).mean()) ** 2
        return 1e-9 * width * (80 + 12 * rank + 0.07 * rank**2 + 0.08 * rows * (rank + 6))


class Opening(NamedTuple):
    """What chains know before their first step."""

    starts: list[Start]  # one for each chain
    modes: list[Ints]  # to jump between
    inclusion: Floats  # a guess

    @classmethod
    def at(cls, space: Space, score: Score, modes: list[Mode]) -> "Opening":
        """From modes that were found under this score, best first."""
        patterns = [mode.pattern for mode in modes[:CHAINS]]
        starts = [Start(patterns[i % len(patterns)]) for i in range(CHAINS)]
        return cls(starts, patterns, guess_inclusion(space, score, modes))


class Errors(NamedTuple):
    fit: float
    statistical: float
    inclusion: float

    def excess(self, goal: Goal) -> float:
        """The worst ratio of an error to its tolerance."""
        return max(self.fit / (goal.fit_tolerance * self.statistical), self.inclusion / goal.inclusion_tolerance)


def sample_uniformly(target: Target, goal: Goal, modes: list[Mode], rng: np.random.Generator, run: Run) -> Average:
    """The published chain: one, started empty, that flips a uniformly chosen group.

    A lone chain cannot see what it never reaches, so it is also held to the `modes` found by search.
    """
    burn_in = PUBLISHED_BURN_IN if goal.burn_in is None else goal.burn_in
    steps = goal.n_steps or PUBLISHED_STEPS
    draws = min(max(burn_in, steps) + 1, _MAX_TRACE) // 2 * 2
    if target.score.offsets[0, 0] == -np.inf:
        raise ValueError("sampler='uniform' starts from the empty pattern, to which prior gives no weight.")
    walkers = Walkers(target.columns, target.score, [Start(NO_GROUPS)], CHAINS * BATCHES, draws, True, rng, run)
    proposal, cost = uniform_proposal(target.space), target.step_seconds(min(target.space.max_rank, 50))
    early = []
    if burn_in:
        walkers.advance(proposal, burn_in, cost, goal.label, burn_in + steps)
        early.append(walkers.draws())
        walkers.clear()
    average = _average(
        target, walkers, goal, "uniform", walkers.advance(proposal, steps, cost, goal.label, burn_in + steps)
    )
    rivals = [mode.pattern for mode in modes if mode.score > average.leaders.info["score"][0] - 3]
    always = np.flatnonzero(average.inclusion == 1)
    reached = all(average.inclusion[rival].all() and np.isin(always, rival).all() for rival in rivals)
    return replace(average, draws=join_draws([*early, average.draws]), converged=average.converged and reached)


def sample_adaptively(target: Target, goal: Goal, opening: Opening, rng: np.random.Generator, run: Run) -> Average:
    """Several chains, whose proposal adapts during burn-in and is then frozen."""
    space, score, draws = target.space, target.score, 1024 if goal.with_coefs else 256
    walkers = Walkers(target.columns, score, opening.starts, BATCHES, draws, goal.with_coefs, rng, run)
    guess = inclusion = opening.inclusion
    size = float(guess.sum()) + 2
    cost = target.step_seconds(float(guess @ space.widths))

    def adapt() -> Proposal:
        nonlocal inclusion, size, cost
        if walkers.steps:
            seen = walkers.means((0, 1))
            trust = min(walkers.steps / (walkers.steps + 50 * size), 0.98)
            inclusion = np.where(seen.inclusion > 0.5, seen.inclusion, trust * seen.inclusion + (1 - trust) * guess)
            size, cost = float(seen.inclusion.sum()) + 2, target.step_seconds(seen.scalars[RANK])
            walkers.clear()
        return adapted_proposal(space, score, inclusion, walkers.entry_odds(), opening.modes)

    def advance(proposal: Proposal, steps: float, horizon: float) -> bool:
        return walkers.advance(proposal, int(steps), cost, goal.label, horizon)

    proposal = adapt()
    affordable = goal.most_seconds / cost / CHAINS
    burn_in = min(goal.effort * 25 * size + 100, affordable / 8 + 20) if goal.burn_in is None else goal.burn_in
    if burn_in:
        advance(proposal, burn_in, CHAINS * affordable)
        _recall_laggards(walkers)
        proposal = adapt()
    if goal.n_steps is not None:
        proposal = proposal._replace(tally_every=1) if goal.n_steps < 1000 else proposal
        finished = advance(proposal, -(-goal.n_steps // CHAINS), walkers.total_steps + goal.n_steps)
        return _average(target, walkers, goal, "adaptive", finished)

    steps = max(min(goal.effort * 80 * size + 200, affordable / 4), goal.least_seconds / cost / CHAINS)
    while True:
        unit = BATCHES * proposal.tally_every
        steps = unit * np.ceil(steps / unit)
        finished = advance(proposal, steps, walkers.total_steps + 1.25 * CHAINS * steps)
        errors = _errors(target, walkers)
        excess, seconds = errors.excess(goal), goal.most_seconds
        if excess <= 1:
            excess, seconds = errors.inclusion / goal.fine_inclusion, goal.fine_seconds
        left = (seconds / cost - walkers.total_steps) / CHAINS
        if not finished or excess <= 1 or left < walkers.steps / 4:
            return _average(target, walkers, goal, "adaptive", finished, errors)
        taken = walkers.steps
        needed = 1.1 * taken * min(excess, 100) ** 2  # the error falls as the square root of the steps
        # Far from the goal, the steps so far are worth more as burn-in than as samples.
        if excess > 1.5 and left > 4 * taken:
            _recall_laggards(walkers)
            proposal = adapt()
            steps = min(needed, 6 * taken, left)
        else:
            steps = min(max(needed - taken, taken / 4), 3 * taken, left)


def _recall_laggards(walkers: Walkers) -> None:
    """Move a chain to the leader's place if its region has no weight to speak of beside the leader's.

    The log of a region's weight is its mean score plus its entropy.
    """
    means = walkers.means(1)
    entropy = (entr(means.inclusion) + entr(1 - means.inclusion)).sum(axis=1)
    mass = means.scalars[:, SCORE] + entropy
    leader = walkers.all[int(np.argmax(mass))]
    for walker, own in zip(walkers.all, mass, strict=True):
        if own < mass.max() - 15 and own < mass.max() - 15 - 4 * leader.draws.info["score"].std():
            walker.move_to(leader.position)


def _errors(target: Target, walkers: Walkers) -> Errors:
    """Standard errors from the spread between batches or, where that is larger, between chains."""
    tally, overall = walkers.tally, walkers.means((0, 1))
    chains, per_chain = tally.scalars.shape[:2]
    count, counts = chains * per_chain, tally.scalars[..., COUNT].reshape(-1, 1)
    variance = overall.scalars[VARIANCE] if target.noise_variance is None else target.noise_variance
    # A fit that is exact to rounding has nothing to be compared with but rounding.
    statistical = np.sqrt(max(variance * max(overall.scalars[RANK] + overall.scalars[BACKGROUND_DOF], 1), 1e-16))
    if not counts.all():
        return Errors(np.inf, statistical, np.inf)
    sums, *diffuse = _working(target, Tally(*(part.reshape(count, -1) for part in tally)))
    fits = target.space.problem.design.dot((sums + diffuse[0] if diffuse else sums).T).T / counts
    fits -= fits.mean(axis=0)
    fit = (fits**2).sum() / (count * (count - 1))
    if chains > 1:
        fit = max(fit, (fits.reshape(chains, per_chain, -1).mean(axis=1) ** 2).sum() / (chains * (chains - 1)))
    visited = tally.inclusion.reshape(count, -1)[:, overall.inclusion > 0.002] / counts
    return Errors(float(np.sqrt(fit)), statistical, float(np.sqrt(visited.var(axis=0).max(initial=0) / (count - 1))))


def _working(target: Target, means: Tally) -> tuple[Floats, ...]:
    return (means.coefs,) if target.to_working is None else target.to_working(means.coefs, means.background)


def _average(
    target: Target, walkers: Walkers, goal: Goal, sampler: str, finished: bool, errors: Errors | None = None
) -> Average:
    errors = errors or _errors(target, walkers)
    means = walkers.means((0, 1))
    coefs, *diffuse = _working(target, means)
    # Single moves cannot cross a size that the prior forbids.
    connected = bool((np.diff(np.flatnonzero(np.isfinite(target.score.offsets).any(axis=1))) == 1).all())
    return Average(
        inclusion=means.inclusion,
        coefs=coefs,
        diffuse=diffuse[0] if diffuse else None,
        variance=float(means.scalars[VARIANCE]),
        draws=walkers.draws(),
        burn_in=walkers.burn_in,
        leaders=draws_of([w.best for w in walkers.all], [w.chain.walk["best_score"][0] for w in walkers.all]),
        sampler=sampler,
        n_steps=walkers.total_steps,
        n_chains=len(walkers.all),
        converged=finished and connected and errors.excess(goal) <= 1,
        timed_out=not finished,
        fit_error=errors.fit,
        statistical_error=errors.statistical,
        inclusion_error=errors.inclusion,
    )
