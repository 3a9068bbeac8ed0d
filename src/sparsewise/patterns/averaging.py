"""Exponential Screening and Bayesian averaging on a prepared problem: choose a score, then average."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.patterns.averages import Average, empty_average
from sparsewise.patterns.enumeration import enumerate_patterns, enumeration_work
from sparsewise.patterns.greedy import Mode, climb, find_modes, worth_keeping
from sparsewise.patterns.priors import bernoulli, beta_binomial, log_prior
from sparsewise.patterns.sampling import Goal, Opening, Target, sample_adaptively, sample_uniformly
from sparsewise.patterns.scores import bayes_score, pilot_score, screening_score
from sparsewise.patterns.space import Space
from sparsewise.runtime.running import Run

SAMPLERS = ("auto", "exact", "adaptive", "uniform")
_CHEAP_ENUMERATION = 1.5 * 2**20  # about what a converged chain costs
_SCREENING = Goal(fit_tolerance=0.1, inclusion_tolerance=0.035, least_seconds=0.002, most_seconds=10)
_BAYES = Goal(0.1, 0.02, least_seconds=0.01, most_seconds=10, fine_inclusion=0.0055, with_coefs=True)
# The pilot need only be right about σ, which varies far less than the fit does.
_PILOT = Goal(0.3, np.inf, least_seconds=0.0005, most_seconds=2, label="Estimating the noise", effort=0.4)


def average(
    target: Target, goal: Goal, sampler: str, rng: np.random.Generator, run: Run, seeds: list[Mode] | None = None
) -> tuple[Average, list[Mode]]:
    """The average under the target's score, and the modes from which any chains started.

    `seeds` are modes of a similar score, which spare a new search of all the columns.
    """
    space, score = target.space, target.score
    if len(score.offsets) == 1:
        return empty_average(space), []
    enumerating = sampler == "exact" or (sampler == "auto" and enumeration_work(space, score) <= _CHEAP_ENUMERATION)
    if enumerating and (exact := enumerate_patterns(space, score, goal.with_coefs, rng, run)):
        return exact, []
    if seeds:
        modes = worth_keeping([climb(space, score, seed.pattern, seed.pool) for seed in seeds])
        modes = worth_keeping([*modes, climb(space, score, modes[0].pattern, modes[0].pool, patience=8)])
    else:
        modes = find_modes(space, score, run, rng)
    if sampler == "uniform":
        result = sample_uniformly(target, goal, modes, rng, run)
    else:
        result = sample_adaptively(target, goal, Opening.at(space, score, modes), rng, run)
    # Where time ended the enumeration, a short chain is a better answer than part of the sum.
    return (replace(result, converged=False, timed_out=True) if enumerating else result), modes


def estimate_noise(space: Space, rng: np.random.Generator, run: Run) -> tuple[Average, list[Mode]]:
    """A pilot run with σ integrated out. Its `variance` is the mean of RSS/(n′ − k), in working units."""
    if space.problem.is_empty:
        return empty_average(space), []
    return average(Target(space, space.columns, pilot_score(space)), _PILOT, "auto", rng, run)


def exponential_screening(
    space: Space,
    sigma: float | None,
    temperature: float,
    prior: str | ArrayLike,
    sampler: str,
    n_steps: int | None,
    burn_in: int | None,
    rng: np.random.Generator,
    run: Run,
) -> Average:
    """The Exponential Screening average. Its `variance` is the σ² that it used, in working units."""
    if space.problem.is_empty:
        return empty_average(space)
    seeds: list[Mode] = []
    if sigma is None:
        pilot, seeds = estimate_noise(space, rng, run)
        variance = pilot.variance
        if seeds:  # the pilot's chains may have found more than the search did
            best = int(np.argmax(pilot.leaders.info["score"]))
            found = pilot.leaders.patterns()[best]
            if pilot.leaders.info["score"][best] > seeds[0].score + 1e-6:
                seeds.insert(0, seeds[0]._replace(pattern=found))
    else:
        variance = (sigma / space.problem.scaling.y_norm) ** 2
    target = Target(space, space.columns, screening_score(space, prior, variance, temperature), variance)
    result, _ = average(target, replace(_SCREENING, n_steps=n_steps, burn_in=burn_in), sampler, rng, run, seeds)
    if sigma is None and pilot.sampler != "exact":
        result = replace(
            result,
            n_steps=result.n_steps + pilot.n_steps * (sampler in ("auto", "adaptive") and n_steps is None),
            converged=result.converged and pilot.converged,
            timed_out=result.timed_out or pilot.timed_out,
        )
    return replace(result, variance=variance)


def bayesian_average(
    space: Space,
    coef_prior: str,
    g: float | None,
    model_prior: str | float | tuple[float, float],
    sampler: str,
    n_steps: int | None,
    burn_in: int | None,
    rng: np.random.Generator,
    run: Run,
) -> Average:
    """The posterior mean under a prior on the coefficients and one on the patterns."""
    if space.problem.is_empty:
        return empty_average(space)
    p, largest = space.size, min(space.size, space.max_rank)
    if model_prior == "beta-binomial":  # with (1, 1), wide data drift to saturated patterns
        weights = beta_binomial(p, largest, 1, 1 if p < space.problem.n / 2 else p)
    elif isinstance(model_prior, str):
        weights = log_prior(model_prior, p, largest)
    elif isinstance(model_prior, tuple | list):
        weights = beta_binomial(p, largest, *model_prior)
    else:
        weights = bernoulli(p, largest, model_prior)
    target = Target(space, space.columns, bayes_score(space, coef_prior, g, weights))
    return average(target, replace(_BAYES, n_steps=n_steps, burn_in=burn_in), sampler, rng, run)[0]
